"""--recall and --precision-at: a threshold that meets the target with 95% confidence.

A target is a minimum. The usual answers change as little as it needs, and not at all if they meet
it. The bound is Clopper and Pearson's, which for recall is the same as an order statistic's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from padless.tasks.base import Calibration, Floats, Goal, Mask, Scores, Targets, Task

CONFIDENCE = 0.95
# Precision does not rise steadily with the threshold, so every threshold is another chance to pass
# by luck. With this risk at each, the risk over a thousand of them is about 5%.
_RISK = {"recall": 1 - CONFIDENCE, "precision": 0.005}
_MOST_ROWS = 100_000
# A row's score may differ by this much from one batch to another.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Tally:
    """How the answers fare on one label."""

    hits: int
    answered: int
    actual: int
    rows: int

    @classmethod
    def of(cls, task: Task, answers: Targets, targets: Targets, label: str) -> "Tally":
        given, true = (task.has_any(one, [task.labels.index(label)]) for one in (answers, targets))
        return cls(int((given & true).sum()), int(given.sum()), int(true.sum()), len(true))

    def trials(self, metric: str) -> int:
        return self.actual if metric == "recall" else self.answered

    def shares(self) -> dict[str, float]:
        """`false_alarms` is the share of the rows without the label that are given it."""
        return {
            "recall": self.hits / max(self.actual, 1),
            "precision": self.hits / max(self.answered, 1),
            "false_alarms": (self.answered - self.hits) / max(self.rows - self.actual, 1),
        }


def fit_goals(
    task: Task, calibration: Calibration, goals: Sequence[Goal], logits: Scores, targets: Targets
) -> Calibration:
    """Choose each goal's threshold on held-out rows. It replaces the calibration's own goals."""
    calibration = replace(calibration, goals=())
    usual, odds = task.decide(logits, calibration), task.margins(logits, calibration)
    fitted = []
    for goal in goals:
        at = task.labels.index(goal.label)
        choose = _recall_threshold if goal.metric == "recall" else _precision_threshold
        given, true = task.has_any(usual, [at]), task.has_any(targets, [at])
        fitted.append(replace(goal, threshold=choose(odds[:, at], given, true, goal.wanted)))
    return replace(calibration, goals=tuple(fitted))


def _recall_threshold(odds: Floats, given: Mask, true: Mask, wanted: float) -> float | None:
    """The highest that the bound allows. With too few rows, the one that catches them all."""
    scores = np.sort(np.where(given, np.inf, odds)[true])
    if not len(scores):
        return None
    allowed = lower_bound(len(scores) - np.arange(len(scores)), len(scores), "recall") >= wanted
    threshold = scores[max(allowed.sum() - 1, 0)]
    return float(threshold) - _ROUNDING if np.isfinite(threshold) else None


def _precision_threshold(odds: Floats, given: Mask, true: Mask, wanted: float) -> float | None:
    """The lowest that the bound allows. Failing that, the one that comes nearest to a promise."""
    if not given.any():
        return None
    cuts, place, counts = np.unique(-odds[given], return_inverse=True, return_counts=True)
    hits, answered = np.bincount(place, true[given]).cumsum(), counts.cumsum()
    bounds = lower_bound(hits, answered, "precision")
    allowed = np.flatnonzero(bounds >= wanted)
    best = allowed[-1] if len(allowed) else (bounds + (hits >= wanted * answered)).argmax()
    if best == len(cuts) - 1:
        return None
    return -float(cuts[best] + min(_ROUNDING, (cuts[best + 1] - cuts[best]) / 2))


def lower_bound(hits: Any, trials: Any, metric: str) -> Floats:
    """The true share of hits is at least this, with 95% confidence."""
    from scipy.special import betaincinv

    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), trials - hits + 1, _RISK[metric]), 0)


def rows_needed(goal: Goal, share: float = 1.0) -> int | None:
    """The fewest trials that promise the goal, if this share of them are hits."""
    trials = np.concatenate([np.arange(1, 1000), np.arange(1000, _MOST_ROWS, 100)])
    enough = lower_bound(np.floor(share * trials), trials, goal.metric) >= goal.wanted
    return int(trials[enough.argmax()]) if enough.any() else None


def outcome(
    task: Task,
    calibration: Calibration,
    goal: Goal,
    logits: Scores,
    targets: Targets,
    stands_in: bool = False,
) -> dict[str, Any]:
    """What a fitted goal promises and costs, on the rows that chose it and with the other goals."""
    answers, usual, alone = (
        task.decide(logits, replace(calibration, goals=goals))
        for goals in (calibration.goals, (), (goal,))
    )
    now, before, own = (Tally.of(task, one, targets, goal.label) for one in (answers, usual, alone))
    bound, bound_alone = (
        float(lower_bound(t.hits, t.trials(goal.metric), goal.metric)) for t in (now, own)
    )
    trials, needed = now.trials(goal.metric), rows_needed(goal)
    which = "with that label" if goal.metric == "recall" else "with that answer"
    rows = f"{trials:,} held-out row{'s' * (trials != 1)} {which}"
    more = "Label more rows or, if only some were held out, train with --folds 5 to score all."
    if stands_in:
        verdict = (
            "no promise, as this model was fine-tuned on all its rows and only its earlier stage "
            "was scored. For one, train again with this target, --folds 5 and --overwrite."
        )
    elif bound >= goal.wanted:
        how = "met without a change" if goal.threshold is None else "met"
        verdict = f"{how}, with {CONFIDENCE:.0%} confidence from {rows}."
    elif bound_alone >= goal.wanted:
        verdict = "no promise, as the other targets work against it. Lower or drop one of them."
    elif own.hits > goal.wanted * own.trials(goal.metric) or not own.trials(goal.metric):
        needed = rows_needed(goal, own.shares()[goal.metric] or 1.0)
        enough = f"{needed:,}" if needed else f"over {_MOST_ROWS:,}"
        verdict = f"too few rows to promise it: {rows}, where {enough} would do. {more}"
    else:
        verdict = "no promise, as no threshold reaches it. Lower it, or train a better model."
    shares = [tally.shares() for tally in (before, now)]
    sentence = f"{goal.metric.capitalize()} of {goal.wanted * 100:g}% for {goal.label}: {verdict}"
    if len(targets):
        metric = task.metric_names[0]
        for some, found in zip(shares, (usual, answers), strict=True):
            some[metric] = task.metrics(found, targets)[metric]
        sentence += f" On held-out rows: {changes(*shares)}."
    found_outcome = {"label": goal.label, "metric": goal.metric, "wanted": goal.wanted}
    return found_outcome | {
        "promised": bound >= goal.wanted and not stands_in,
        "threshold": None if goal.threshold is None else _probability(goal.threshold),
        "rows": trials,
        "rows_needed": needed,
        "before": shares[0],
        "after": shares[1],
        "sentence": sentence,
    }


def changes(before: dict[str, float], after: dict[str, float]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ').replace('f1', 'F1')} {share:.1%}"
        + f" (was {before[name]:.1%})" * (share != before[name])
        for name, share in after.items()
    )


def _probability(odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -odds)))
