"""What the report shows of a split beyond its metrics. It is stored in the run, so it is capped."""

import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.abstaining import Outcomes, coverage
from padless.classify.baselines import commonest_baseline
from padless.classify.calibration import calibration_error, confidences, reliability
from padless.classify.head import Head
from padless.classify.metrics import Scored, per_class
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.tasks.base import Classification, Floats, Targets, Value
from padless.tasks.bootstrap import Interval, resamples

_MATRIX_CLASSES, _CLASSES, _CONFUSIONS = 16, 300, 10
_MISTAKES, _CHARACTERS, _NAMED_LABELS = 30, 400, 8
_POINTS = 500


def analyse(
    head: Head, scored: Scored, train: Examples, chosen_on: Scored | None = None, whole: bool = True
) -> dict[str, Any]:
    """Unless `whole`, only the baseline and intervals. `chosen_on` sets thresholds to abstain."""
    schema, logits, answers, rows = head.schema, scored.logits, scored.answers, scored.rows
    task, targets = schema.task_type, rows.targets
    details: dict[str, Any] = {"rows": len(rows)}
    if not np.isfinite(logits).all():
        return details
    details["baseline"] = asdict(commonest_baseline(train, rows, schema))
    details["intervals"], label_spans = intervals(answers, targets, schema)
    if not whole:
        return details
    details |= {"seen": int(scored.seen.sum()), "per_class": per_class(answers, targets, schema)}
    if not isinstance(task, Classification):
        shown = np.random.default_rng(0).permutation(len(rows))[:_POINTS]
        return details | {"points": [[_rounded(targets[n]), _rounded(answers[n])] for n in shown]}
    missed, extra = task.error_counts(answers, targets)
    details["wrong"] = int(task.differs(answers, targets).sum())
    details["classes"] = {
        task.labels[at]: {
            "interval": label_spans[at],
            "missed": int(missed[at]),
            "extra": int(extra[at]),
        }
        for at in _commonest(task.label_counts(targets), _CLASSES)
    }
    details["coverage"] = coverage(
        _outcomes(head, scored.unseen), _outcomes(head, chosen_on.unseen) if chosen_on else None
    )
    stages = {"before": replace(head, temperature=1), "after": head}
    for name, measure in (("reliability", reliability), ("calibration_error", calibration_error)):
        details[name] = {stage: measure(one, logits, targets) for stage, one in stages.items()}
    if task.one_label:
        details["confusion"] = _confusion(answers, targets, schema.labels)
    return details


def _outcomes(head: Head, scored: Scored) -> Outcomes:
    wrong = head.schema.task_type.differs(scored.answers, scored.rows.targets)
    return confidences(head, scored.logits, scored.answers), ~wrong


def _confusion(answers: Targets, targets: Targets, labels: tuple[str, ...]) -> dict[str, Any]:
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


def mistakes(head: Head, scored: Scored) -> list[dict[str, Any]]:
    """The most confident wrong answers or, for regression, the largest errors. A text once."""
    rows, answers = scored.rows, scored.answers
    task, targets = head.schema.task_type, rows.targets
    severity = task.severity(scored.logits / head.temperature, answers, targets)
    order = np.argsort(-severity, kind="stable")[: np.count_nonzero(severity)]
    first = np.sort(np.unique(rows.keys()[order], return_index=True)[1])

    return [
        {
            "line": int(rows.lines[row]),
            "text": shortened(rows.texts[row]),
            "text_pair": shortened(rows.text_pairs[row]) if rows.text_pairs else None,
            "true": in_brief(task.value(targets[row])),
            "predicted": in_brief(task.value(answers[row])),
            "confidence" if task.has_labels else "error": _rounded(severity[row]),
        }
        for row in order[first[:_MISTAKES]]
    ]


def _commonest(counts: NDArray[np.int64], most: int) -> list[int]:
    return sorted(np.argsort(-counts, kind="stable")[:most].tolist())


def in_brief(value: Value) -> Value:
    if isinstance(value, list) and len(value) > _NAMED_LABELS:
        return [*value[:_NAMED_LABELS], "…"]
    return _rounded(value) if isinstance(value, float) else value


def shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")


def intervals(
    answers: Targets, targets: Targets, schema: Schema
) -> tuple[dict[str, Interval], list[Interval | None]]:
    """95% confidence intervals: by metric, and for each label's F1.

    A bootstrap resample is a weight for each row. A score that none moves gets no interval.
    """
    from scipy import stats

    rows, measure = len(targets), schema.task_type.weighted_metrics(answers, targets)
    samples = [measure(weights) for weights in resamples(rows)]
    spans = _middles(np.array([list(metrics.values()) for metrics, _ in samples]))
    found = {name: span for name, span in zip(samples[0][0], spans, strict=True) if span}
    if "accuracy" in samples[0][0]:
        # Wilson's interval holds for few rows and for a perfect score, where the bootstrap fails.
        hits = stats.binomtest(int(np.sum(answers == targets)), rows)
        low, high = hits.proportion_ci(method="wilson")
        found["accuracy"] = (float(low), float(high))
    return found, _middles(np.array([f1 for _, f1 in samples]))


def _middles(samples: Floats) -> list[Interval | None]:
    """The middle 95% of each column of [resamples, scores]."""
    if not samples.size:
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about a score that is never defined
        lows, highs = np.nanpercentile(samples, [2.5, 97.5], axis=0).tolist()
    return [(a, b) if b - a > 1e-9 * abs(b) else None for a, b in zip(lows, highs, strict=True)]
