"""Which labels are probably wrong, from logits of models that did not train on their rows.

A label is taken to be either right, and then to follow the model, or replaced: by any class, or by
one that often stands in for the true class in other rows. The shares of the three and the model's
temperature are fitted together, and a row's score is the probability that it is a replaced one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.analysis import in_brief, shortened
from padless.classify.linear import other_examples
from padless.data.examples import Examples
from padless.tasks.base import Classification, Floats, Scores, Targets, Task, Value

_FITTED_CELLS, _IN_REPORT = 2_000_000, 15
# Two classes may be one if this share of their rows goes to the other, and some of each.
_CONFUSED, _FEWEST_CONFUSED = 0.2, 3
# A row is no suspect if its class has fewer other rows: no model could learn the class from them.
_FEWEST_EXAMPLES = 2

# The weight of "any class" among the mistakes seen for a class.
_PRIOR = 0.1

# From a log temperature, the log odds that a mistake is a habitual one, and some rows: each label's
# log-likelihood if right, and if replaced.
_Likelihoods = Callable[[float, float, slice], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Suspects:
    task: Task
    scores: Floats
    """For every row."""
    suggested: Targets
    order: NDArray[np.int64]
    """Every row: first those with another suggestion, each part from the highest score down."""
    count: int
    """Of the rows with another suggestion."""

    @property
    def estimated_wrong(self) -> int:
        """How many labels are probably wrong. So many of the first rows are worth a look."""
        return min(round(self.scores.sum()), self.count)

    def suggestion(self, row: int) -> Value:
        return self.task.value(self.suggested[row])


def find_suspects(logits: Scores, rows: Examples, task: Task) -> Suspects:
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    targets = rows.targets
    likelihoods = _likelihoods(logits, targets, task)
    judged = other_examples(rows, task) >= _FEWEST_EXAMPLES
    sample = slice(None, None, -(-logits.size // _FITTED_CELLS))

    def loss(values: Floats) -> float:
        right, replaced = likelihoods(values[0], values[2], sample)
        both = np.logaddexp(right + log_expit(-values[1]), replaced + log_expit(values[1]))
        return -float(both[judged[sample]].sum()) / len(both)

    start, bounds = np.array([0.0, -3.0, 0.0]), [(-2.5, 2.5), (-12, -1), (-6, 6)]
    heat, odds, habit = minimize(loss, start, method="L-BFGS-B", bounds=bounds).x
    right, replaced = likelihoods(heat, habit, slice(None))
    evidence = replaced - right + odds  # log odds, which still rank rows whose score rounds to 1
    suggested = task.decide(logits)
    if task.many_labels:
        suggested = np.where(evidence > 0, 1 - targets, targets)
        evidence = evidence.max(axis=1)
    differs = task.differs(suggested, targets) if task.has_labels else evidence > 0
    evidence, differs = np.where(judged, evidence, -np.inf), differs & judged
    order = np.lexsort((-evidence, ~differs))
    return Suspects(task, expit(evidence), suggested, order, int(differs.sum()))


def _likelihoods(logits: Scores, targets: Targets, task: Task) -> _Likelihoods:
    from scipy.special import log_expit, logsumexp
    from scipy.stats import norm

    def of_classes(heat: float, habit: float, rows: slice) -> tuple[Floats, Floats]:
        assert isinstance(task, Classification)
        logs = task.log_probabilities(logits[rows] / np.exp(heat))
        own = np.arange(len(logs)), targets[rows]
        right, logs[own] = logs[own], -np.inf
        by_any = logsumexp(logs, axis=1) - np.log(task.outputs - 1)
        rival = logs.max(axis=1)
        lead = (np.exp(rival) - np.exp(right)).clip(min=0)
        by_habit = rival + np.log(_swap_shares(logs.argmax(axis=1), own[1], lead**3, task.outputs))
        replaced = np.logaddexp(by_any + log_expit(-habit), by_habit + log_expit(habit))
        return np.asarray(right), replaced

    def of_labels(heat: float, _: float, rows: slice) -> tuple[Floats, Floats]:
        signed = (2 * targets[rows] - 1) * logits[rows] / np.exp(heat)
        return log_expit(signed), log_expit(-signed)

    def of_numbers(heat: float, _: float, rows: slice) -> tuple[Floats, Floats]:
        errors = (targets - logits[:, 0])[rows]
        spread = np.exp(heat) * (float(np.median(np.abs(errors))) or 1.0)
        # Any value at all may be the slip, such as one with a misplaced decimal point.
        anywhere = np.full(len(errors), -np.log(np.ptp(targets) or 1.0))
        return norm.logpdf(errors, scale=spread), anywhere

    return of_classes if task.one_label else of_labels if task.many_labels else of_numbers


def _swap_shares(rivals: Targets, labels: Targets, weights: Floats, classes: int) -> Floats:
    """For each row: of the others that seem mistakes for its rival, the share with its label."""
    pair = np.unique(rivals * classes + labels, return_inverse=True)[1]
    alike, every = (np.bincount(key, weights)[key] - weights for key in (pair, rivals))
    return np.asarray((alike + _PRIOR / (classes - 1)) / (every + _PRIOR))


def confused_pairs(logits: Scores, targets: Targets, task: Task) -> list[dict[str, Any]]:
    """Pairs of classes that are taken for each other so often that they may be one."""
    from scipy import sparse

    if not task.has_labels or task.outputs < 3:
        return []
    truth, answers = (
        sparse.csr_array(task.as_outputs(values), dtype=np.float64)
        for values in (targets, task.decide(logits))
    )
    hits = truth.multiply(answers)
    taken = ((truth - hits).T @ (answers - hits)).todok()
    sizes, found = task.label_counts(targets), []
    for (first, second), count in taken.items():
        back = taken.get((second, first), 0)
        share = (count + back) / (sizes[first] + sizes[second])
        if first < second and back and count + back >= _FEWEST_CONFUSED and share >= _CONFUSED:
            labels = [task.labels[first], task.labels[second]]
            found.append({"labels": labels, "rows": int(count + back), "share": float(share)})
    return sorted(found, key=lambda pair: -pair["share"])


def suspects_in_brief(found: Suspects, rows: Examples) -> list[dict[str, Any]]:
    """The first few, for a run's report."""
    return [
        {
            "line": int(rows.lines[row]),
            "text": shortened(rows.texts[row]),
            "text_pair": shortened(rows.text_pairs[row]) if rows.text_pairs else None,
            "label": in_brief(found.task.value(rows.targets[row])),
            "suggested": in_brief(found.suggestion(row)),
            "score": float(found.scores[row]),
        }
        for row in found.order[: min(found.estimated_wrong, _IN_REPORT)]
    ]
