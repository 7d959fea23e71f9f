"""Compare runs on the rows that all of them scored and none trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from padless.report import wording
from padless.report.run import ReportedRun
from padless.runs.row_results import RowResults, read_row_results
from padless.tasks import LOWER_IS_BETTER, get_task
from padless.tasks.base import Targets, dense
from padless.tasks.comparing import Interval, compare_answers

T = TypeVar("T")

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
    baselines: dict[str, float]
    """The scores of the baselines that were trained beside the runs, on the same rows."""

    @property
    def beyond_noise(self) -> bool:
        return self.verdict == "better"

    @property
    def ranking(self) -> dict[str, float]:
        """The runs and the baselines together, the best first. A baseline wins a tie."""
        sign = 1 if self.metric in LOWER_IS_BETTER else -1
        return dict(sorted((self.baselines | self.scores).items(), key=lambda one: sign * one[1]))

    def sentence(self) -> str:
        best, score = next(iter(self.ranking.items()))
        if best in self.scores:
            return self._of_runs()
        return f"{self._of_runs()} No run beats {best}, with {wording.score(score, self.metric)}."

    def _of_runs(self) -> str:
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


def titled(baselines: Mapping[ReportedRun, T | None]) -> dict[str, T]:
    """The scores of the runs' baselines, by a title. If all are equal, they need only one."""
    found = [(run, scores) for run, scores in baselines.items() if scores not in (None, {})]
    if all(scores == found[0][1] for _, scores in found):
        return {run.baseline_name: scores for run, scores in found[:1] if scores is not None}
    return {f"{run.baseline_name} beside {run.name}": one for run, one in found if one is not None}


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
    sizes = {name: len(targets) for name, (targets, _, _) in found.items()}
    scored = min(len(one["valid"].keys) if "valid" in one else np.inf for one in stored)
    split = "validation" if sizes["validation"] > scored / 2 else max(sizes, key=sizes.__getitem__)
    if not sizes[split]:
        return None
    (targets, answers, of_baselines), first = found[split], runs[0]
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
    peers = {run: task.metrics(some, targets)[metric] for run, some in of_baselines.items()}
    outcome = wording.outcome(best)
    return Paired(split, metric, len(targets), ranked, gap, best.interval, outcome, titled(peers))


def _all_labels(runs: Sequence[ReportedRun]) -> tuple[str, ...]:
    return tuple(sorted({label for run in runs for label in run.record.labels}))


def _shared(
    runs: Sequence[ReportedRun], stored: list[dict[str, RowResults]], splits: list[str]
) -> tuple[Targets, list[Targets], dict[ReportedRun, Targets]]:
    """The shared rows' targets, each run's answers, and those of its baseline if it has one.

    Rows that the runs label differently are left out.
    """
    labels, tables = _all_labels(runs), []
    for run, results in zip(runs, stored, strict=True):
        if not (parts := [results[split] for split in splits if split in results]):
            return np.empty(0), [], {}
        has_baseline = run.findings.comparison and parts[0].baseline_answers is not None
        names = ["keys", "targets", "answers", *["baseline_answers"] * bool(has_baseline)]
        keys, *columns = (
            np.concatenate([getattr(part, name)[~part.seen] for part in parts]) for name in names
        )
        tables.append((_numbered(keys), [_in_labels(values, run, labels) for values in columns]))
    shared = reduce(np.intersect1d, (keys for keys, _ in tables))
    places = [np.intersect1d(shared, keys, return_indices=True)[2] for keys, _ in tables]
    truths = [columns[0][at] for (_, columns), at in zip(tables, places, strict=True)]
    task = get_task(runs[0].record.task)
    agreed = ~np.any([task.differs(truths[0], other) for other in truths], axis=0)
    answers = [
        [some[at][agreed] for some in columns[1:]]
        for (_, columns), at in zip(tables, places, strict=True)
    ]
    of_baselines = {run: own[1] for run, own in zip(runs, answers, strict=True) if own[1:]}
    return truths[0][agreed], [own[0] for own in answers], of_baselines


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
