"""What the report shows of a split beyond its metrics. It goes into `run.json`, so it is capped."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.baselines import commonest_baseline
from padless.classify.calibration import reliability
from padless.classify.head import Head, Scores
from padless.classify.intervals import Interval, intervals
from padless.data.examples import Examples

_MATRIX_CLASSES, _CLASSES, _CONFUSIONS = 16, 300, 10
_MISTAKES, _CHARACTERS, _NAMED_LABELS = 30, 400, 8
_POINTS = 500


def analyse(
    head: Head, logits: Scores, rows: Examples, train: Examples
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The details of all rows, and of those that training never saw (if some are, some not)."""
    if not np.isfinite(logits).all():
        return {}, {}
    schema, answers, targets = head.schema, head.decide(logits), rows.targets
    spans, label_spans = intervals(answers, targets, schema)
    seen = rows.seen_in(train)
    details: dict[str, Any] = {
        "seen": int(seen.sum()),
        "baseline": asdict(commonest_baseline(train, rows, schema)),
        "intervals": spans,
        "mistakes": _mistakes(head, logits, rows),
    }
    if schema.task == "regression":
        shown = np.random.default_rng(0).permutation(len(rows))[:_POINTS]
        details["points"] = [[_rounded(targets[row]), _rounded(answers[row])] for row in shown]
    else:
        details["wrong"] = int((answers != targets).reshape(len(rows), -1).any(axis=1).sum())
        details["classes"] = _classes(answers, targets, schema.labels, label_spans)
        details["reliability"] = {
            "before": reliability(replace(head, temperature=1), logits, targets),
            "after": reliability(head, logits, targets),
        }
    if schema.task == "single-label":
        details["confusion"] = _confusion(answers, targets, schema.labels)
    if seen.all() or not seen.any():
        return details, {}
    return details, {
        "baseline": asdict(commonest_baseline(train, rows.take(~seen), schema)),
        "intervals": intervals(answers[~seen], targets[~seen], schema)[0],
    }


def _classes(
    answers: NDArray[Any],
    targets: NDArray[Any],
    labels: tuple[str, ...],
    spans: list[Interval | None],
) -> dict[str, dict[str, Any]]:
    """For the commonest labels: the interval of F1, and both kinds of error."""
    if targets.ndim == 2:
        truth = targets.astype(bool)
        counts = [part.sum(axis=0) for part in (truth, truth & ~answers, answers & ~truth)]
    else:
        wrong = answers != targets
        parts = (targets, targets[wrong], answers[wrong])
        counts = [np.bincount(part, minlength=len(labels)) for part in parts]
    rows, missed, extra = counts
    return {
        labels[at]: {"interval": spans[at], "missed": int(missed[at]), "extra": int(extra[at])}
        for at in _commonest(rows, _CLASSES)
    }


def _confusion(
    answers: NDArray[Any], targets: NDArray[Any], labels: tuple[str, ...]
) -> dict[str, Any]:
    """`counts` is [true, predicted]. Rare classes share one more row and column."""
    kept = _commonest(np.bincount(targets, minlength=len(labels)), _MATRIX_CLASSES)
    place = np.full(len(labels), len(kept))
    place[kept] = np.arange(len(kept))
    counts = np.zeros((place.max() + 1,) * 2, dtype=np.int64)
    np.add.at(counts, (place[targets], place[answers]), 1)
    codes = (targets * len(labels) + answers)[answers != targets]
    pairs, times = np.unique(codes, return_counts=True)
    return {
        "labels": [labels[at] for at in kept],
        "counts": counts.tolist(),
        "commonest": [
            {
                "true": labels[pairs[at] // len(labels)],
                "predicted": labels[pairs[at] % len(labels)],
                "rows": int(times[at]),
            }
            for at in np.argsort(-times, kind="stable")[:_CONFUSIONS]
        ],
    }


def _mistakes(head: Head, logits: Scores, rows: Examples) -> list[dict[str, Any]]:
    """The most confident wrong answers or, for regression, the largest errors. A text once."""
    task, labels = head.schema.task, head.schema.labels
    answers, targets = head.decide(logits), rows.targets
    if task == "regression":
        gravity = np.abs(answers - targets)
    elif task == "multi-label":
        gravity = (np.abs(head.probabilities(logits) - targets) * (answers != targets)).max(axis=1)
    else:
        gravity = head.probabilities(logits).max(axis=1) * (answers != targets)
    order = np.argsort(-gravity, kind="stable")[: np.count_nonzero(gravity)]
    first = np.sort(np.unique(rows.keys()[order], return_index=True)[1])

    def spell(value: Any) -> str | list[str] | float:
        if task == "multi-label":
            names = [labels[at] for at in np.flatnonzero(value)]
            return names if len(names) <= _NAMED_LABELS else [*names[:_NAMED_LABELS], "…"]
        return _rounded(value) if task == "regression" else labels[int(value)]

    return [
        {
            "line": int(rows.lines[row]),
            "text": _cut(rows.texts[row]),
            "text_pair": _cut(rows.text_pairs[row]) if rows.text_pairs else None,
            "true": spell(targets[row]),
            "predicted": spell(answers[row]),
            "error" if task == "regression" else "confidence": _rounded(gravity[row]),
        }
        for row in order[first[:_MISTAKES]]
    ]


def _commonest(counts: NDArray[Any], most: int) -> list[int]:
    return sorted(np.argsort(-counts, kind="stable")[:most].tolist())


def _cut(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")
