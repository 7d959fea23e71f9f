"""What the report shows of a split beyond its metrics. It is stored in the run, so it is capped."""

from typing import Any

import numpy as np

from padless.classify.head import Value
from padless.data.examples import Examples
from padless.fitting.judging import Judged
from padless.tasks.comparing import intervals

_MISTAKES, _CHARACTERS, _NAMED_LABELS = 30, 400, 8


def analyse(model: Judged, name: str, train: Examples) -> dict[str, Any]:
    """The report's details for one split. Its unseen rows get only a baseline and intervals."""
    task, part = model.task, model.parts()[name]
    known = train if len(train) else part.rows  # a model from names alone has no training rows
    answer, metrics = task.constant_answer(known.compact_targets, part.rows.compact_targets)
    spans, label_spans = intervals(part.answers, part.rows.targets, task)
    baseline = {"answer": answer, "metrics": metrics}
    details: dict[str, Any] = {"rows": len(part.rows), "baseline": baseline, "intervals": spans}
    if name not in model.splits:
        return details
    valid = model.splits.get("valid") if name == "test" else None
    chosen_on = valid.unseen.answered if valid else None
    details |= task.details(part.answered, model.calibration, part.unseen.answered, chosen_on)
    for label, span in zip(task.labels, label_spans, strict=True):
        details["classes"].get(label, {})["interval"] = span
    per_class = task.per_class(part.answers, part.rows.targets)
    return details | {"seen": int(part.seen.sum()), "per_class": per_class}


def mistakes(model: Judged, split: str) -> list[dict[str, Any]]:
    """The worst mistakes on a split, with each text once."""
    task, part = model.task, model.splits[split]
    severity = task.severity(part.answered, model.calibration)
    order = np.argsort(-severity, kind="stable")[: np.count_nonzero(severity)]
    first = np.sort(np.unique(part.rows.keys()[order], return_index=True)[1])
    return [
        {
            **quoted_row(part.rows, row),
            "true": in_brief(task.value(part.rows.targets[row])),
            "predicted": in_brief(task.value(part.answers[row])),
            task.severity_name: in_brief(float(severity[row])),
        }
        for row in order[first[:_MISTAKES]].tolist()
    ]


def quoted_row(rows: Examples, row: int) -> dict[str, Any]:
    """A row's line and its texts, cut short."""
    cut = rows.inputs[[row]].map(lambda text: text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS))
    return {"line": int(rows.lines[row]), **cut.row(0)}


def in_brief(value: Value) -> Value:
    if isinstance(value, list) and len(value) > _NAMED_LABELS:
        return [*value[:_NAMED_LABELS], "…"]
    return float(f"{value:.7g}") if isinstance(value, float) else value
