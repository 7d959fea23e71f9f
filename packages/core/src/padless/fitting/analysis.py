"""What the report shows of a split beyond its metrics. It is stored in the run, so it is capped."""

from typing import Any

import numpy as np

from padless.classify.head import Value
from padless.data.examples import Examples
from padless.fitting.judging import Judged, Scored
from padless.tasks.base import Scores, Task
from padless.tasks.comparing import intervals

_MISTAKES, _CHARACTERS, _NAMED_LABELS = 30, 400, 8
# The rows quoted for one group, if wrong and if right; and for all groups, the rows and their text.
_WRONG_IN_GROUP, _RIGHT_IN_GROUP, _GROUPED_ROWS, _GROUPED_CHARACTERS = 50, 5, 500, 100_000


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
    learned = set(task.learned_strings(train.texts, train.compact_targets))
    if novel := task.novel_scores(part.rows.texts, part.answered, learned.__contains__):
        details["unseen_entities"] = novel
    per_class = task.per_class(part.answers, part.rows.targets)
    trained = task.label_counts(train.compact_targets).tolist()
    for scores, rows in zip(per_class.values(), trained, strict=True):
        scores["trained"] = rows
    return details | {"seen": int(part.seen.sum()), "per_class": per_class}


def mistakes(model: Judged, split: str) -> list[dict[str, Any]]:
    """The worst mistakes on a split, with each text once."""
    task, part = model.task, model.splits[split]
    within = task.quoted_mistakes(part.rows.texts, part.answered, model.calibration)
    if within is not None:
        return [quoted_row(part.rows, row) | quote for row, quote in within]
    severity = task.severity(part.answered, model.calibration)
    order = np.argsort(-severity, kind="stable")[: np.count_nonzero(severity)]
    first = np.sort(np.unique(part.rows.keys()[order], return_index=True)[1])
    return [_answered_row(task, part, row, severity) for row in order[first[:_MISTAKES]].tolist()]


def grouped_rows(model: Judged, split: str) -> list[dict[str, Any]]:
    """Rows of every group that the report opens, such as a cell of the matrix; the worst first.

    The groups take turns, so that a small one is whole before a large one uses up the room.
    """
    task, part = model.task, model.splits[split]
    if (groups := task.report_groups(part.answered)) is None:
        return []
    severity = task.severity(part.answered, model.calibration)
    order = np.lexsort((-severity, groups))
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    wanted = np.flatnonzero(turn < np.where(severity > 0, _WRONG_IN_GROUP, _RIGHT_IN_GROUP))
    wanted = wanted[np.argsort(turn[wanted], kind="stable")][:_GROUPED_ROWS]
    most = _CHARACTERS * len(part.rows.inputs.sides)
    written = part.rows.inputs[wanted.tolist()].characters().clip(max=most).cumsum()
    kept = wanted[(written <= _GROUPED_CHARACTERS) | (turn[wanted] == 0)]
    worst_first = kept[np.argsort(-severity[kept], kind="stable")]
    return [_answered_row(task, part, row, severity) for row in worst_first.tolist()]


def _answered_row(task: Task, part: Scored, row: int, severity: Scores) -> dict[str, Any]:
    return {
        **quoted_row(part.rows, row),
        "true": in_brief(task.value(part.rows.targets[row])),
        "predicted": in_brief(task.value(part.answers[row])),
        task.severity_name: in_brief(float(severity[row])),
    }


def quoted_row(rows: Examples, row: int) -> dict[str, Any]:
    """A row's place and its texts, cut short."""
    cut = rows.inputs[[row]].map(lambda text: text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS))
    source, unit = rows.all_origins()[row]
    return {"origin": source, "unit": unit, "line": int(rows.lines[row]), **cut.row(0)}


def in_brief(value: Value) -> Value:
    if isinstance(value, list) and len(value) > _NAMED_LABELS:
        return [*value[:_NAMED_LABELS], "…"]
    return float(f"{value:.7g}") if isinstance(value, float) else value
