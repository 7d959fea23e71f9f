"""Compare runs on the rows that all of them scored and none trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from padless.report import wording
from padless.report.run import ReportedRun
from padless.runs.row_results import RowResults, read_row_results
from padless.tasks import LOWER_IS_BETTER, get_task
from padless.tasks.base import Targets, dense
from padless.tasks.comparing import Interval, compare_answers

NO_SHARED_ROWS = (
    "These runs have no row that all of them scored and none trained on, so they are not ranked. "
    "Train each with the same --test file, or on the same data with --folds."
)


@dataclass(frozen=True)
class Paired:
    split: str
    metric: str
    rows: int
    scores: dict[str, float]
    """Each run's score, the best first."""
    difference: float
    """The best score minus the second best."""
    interval: Interval
    verdict: str
    """`better`, the same within a margin, or too few rows to tell."""

    @property
    def beyond_noise(self) -> bool:
        return self.verdict == "better"

    def sentence(self) -> str:
        (leader, first), (runner_up, second), *_ = self.scores.items()
        what, rows = wording.metric(self.metric), wording.count(self.rows, f"{self.split} row")
        first_score, second_score = (wording.score(v, self.metric) for v in (first, second))
        opening = f"On the {rows} that all runs scored and none trained on,"
        if first == second:
            return f"{opening} {leader} and {runner_up} tie for the best {what}: {first_score}."
        gap, low, high = (wording.score(v, self.metric) for v in (self.difference, *self.interval))
        verdict = "is more than noise" if self.beyond_noise else f"may be noise: {self.verdict}"
        return (
            f"{opening} {leader} has the best {what}: {first_score}, against {second_score} for "
            f"{runner_up}. The difference of {gap} (95% interval {low} to {high}) {verdict}."
        )


def have_row_results(runs: Sequence[ReportedRun]) -> bool:
    return all(run.record.results and read_row_results(run.path) is not None for run in runs)


def compare(runs: Sequence[ReportedRun]) -> Paired | None:
    """Compare the runs row by row. None if they share no rows or differ in their task.

    Validation rows are used if the runs share most of them: choosing by test rows biases those.
    """
    if len(runs) < 2 or len({run.record.task for run in runs}) > 1 or not have_row_results(runs):
        return None
    stored = [read_row_results(run.path) or {} for run in runs]
    choices = {"validation": ["valid"], "test": ["test"], "held-out": ["valid", "test"]}
    found = {name: _shared(runs, stored, splits) for name, splits in choices.items()}
    sizes = {name: len(targets) for name, (targets, _) in found.items()}
    scored = min(len(one["valid"].keys) if "valid" in one else np.inf for one in stored)
    split = "validation" if sizes["validation"] > scored / 2 else max(sizes, key=sizes.__getitem__)
    if not sizes[split]:
        return None
    (targets, answers), first = found[split], runs[0]
    positives = {run.details["schema"].get("positive_label") for run in runs}
    labels = _all_labels(runs)
    task = get_task(first.record.task, labels, positives.pop() if len(labels) == 2 else None)
    agreed = len({run.main_metric for run in runs}) == 1 and not (
        positives and "f1" in task.metric_names
    )
    metric = first.main_metric
    metric = metric if agreed and metric in task.metric_names else task.metric_names[0]
    scores = np.nan_to_num([task.metrics(some, targets)[metric] for some in answers])
    order = np.argsort(scores if metric in LOWER_IS_BETTER else -scores, kind="stable")
    best = compare_answers(answers[order[0]], answers[order[1]], targets, task, metric)
    ranked = {runs[at].name: float(scores[at]) for at in order}
    gap = float(scores[order[0]] - scores[order[1]])
    return Paired(split, metric, len(targets), ranked, gap, best.interval, wording.outcome(best))


def _all_labels(runs: Sequence[ReportedRun]) -> tuple[str, ...]:
    return tuple(sorted({label for run in runs for label in run.record.labels}))


def _shared(
    runs: Sequence[ReportedRun], stored: list[dict[str, RowResults]], splits: list[str]
) -> tuple[Targets, list[Targets]]:
    """The shared rows' targets, and each run's answers. Rows labelled differently are left out."""
    labels, tables = _all_labels(runs), []
    for run, results in zip(runs, stored, strict=True):
        if not (parts := [results[split] for split in splits if split in results]):
            return np.empty(0), []
        keys, targets, answers = (
            np.concatenate([getattr(part, name)[~part.seen] for part in parts])
            for name in ("keys", "targets", "answers")
        )
        recoded = (_in_labels(values, run, labels) for values in (targets, answers))
        tables.append((_numbered(keys), *recoded))
    shared = reduce(np.intersect1d, (keys for keys, _, _ in tables))
    places = [np.intersect1d(shared, keys, return_indices=True)[2] for keys, _, _ in tables]
    truths = [targets[at] for (_, targets, _), at in zip(tables, places, strict=True)]
    task = get_task(runs[0].record.task)
    agreed = ~np.any([task.differs(truths[0], other) for other in truths], axis=0)
    return truths[0][agreed], [t[2][at][agreed] for t, at in zip(tables, places, strict=True)]


def _numbered(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Give each repeat of a text its own key, so that it counts as it does in the run's score."""
    order = np.argsort(keys, kind="stable")
    repeat = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return np.asarray(keys + repeat[order.argsort()].astype(np.uint64))


def _in_labels(values: Targets, run: ReportedRun, labels: tuple[str, ...]) -> Targets:
    """A run's targets or answers, in terms of all the runs' labels."""
    own, task = run.record.labels, run.record.task
    places = np.searchsorted(np.array(labels, dtype=object), np.array(own, dtype=object))
    converted = get_task(task, labels).converted(values, get_task(task, tuple(own)), places)
    return dense(converted).astype(values.dtype)
