"""What the page is told about a text, and about the work so far."""

from collections import Counter
from dataclasses import asdict
from itertools import islice
from typing import Any

from padless.serve.labelling.labeller import Labeller
from padless.studies.labelling.project import Project

_RECENT, _DOUBTED, _PREVIEW_CHARACTERS = 5, 20, 300


def describe_text(labeller: Labeller, row: int) -> dict[str, Any]:
    """With every label, the likeliest first."""
    project, known = labeller.project, labeller.probabilities(row)
    labels = sorted(project.task.labels, key=lambda label: -known.get(label, 0))
    listed = [{"label": label, "probability": round(known.get(label, 0), 4)} for label in labels]
    return _text(project, row) | {"labels": listed}


def describe_status(labeller: Labeller, tab: str) -> dict[str, Any]:
    project, journal, found = labeller.project, labeller.journal, labeller.review
    counts = Counter(label for answer in project.answers.values() for label in answer.labels)
    needy = [labeller.reviewed_labels[at] for at in found.needy] if found else []
    recent = islice(reversed(journal.answered), _RECENT)
    return {
        "texts": len(project),
        "labelled": len(project.answers),
        "skipped": len(journal.skipped),
        "multi_label": project.task.cell == "labels",
        "labels": [
            {"label": one, "description": project.descriptions.get(one, ""), "rows": counts[one]}
            for one in project.task.labels
        ],
        "estimate": found
        and {
            "metric": found.metric,
            "scored_rows": found.scored_rows,
            "curve": [*map(asdict, found.curve)],
            "advice": found.advice,
        },
        "needy": [{"label": label, "rows": counts[label]} for label in needy],
        "doubted": _doubted(labeller),
        "recent": [_text(project, row, _PREVIEW_CHARACTERS) for row in recent],
        "can_undo": journal.last(tab) is not None,
        "problem": next(iter(labeller.problems.copy().values()), None),
    }


def _doubted(labeller: Labeller) -> list[dict[str, Any]]:
    """An answer that a person has looked at again is not doubted a second time."""
    project, doubted = labeller.project, []
    for row, value in labeller.review.doubted if labeller.review else []:
        suggested, answer = value if isinstance(value, list) else [value], project.answers.get(row)
        if answer and row not in labeller.journal.checked and {*answer.labels} != {*suggested}:
            doubted.append(_text(project, row, _PREVIEW_CHARACTERS) | {"suggested": suggested})
    return doubted[:_DOUBTED]


def _text(project: Project, row: int, characters: int | None = None) -> dict[str, Any]:
    text, answer = project.text(row), project.answers.get(row)
    if characters and len(text) > characters:
        text = text[:characters] + "…"
    labels = None if answer is None else list(answer.labels)
    return {"id": project.key(row), "line": project.line(row), "text": text, "answer": labels}
