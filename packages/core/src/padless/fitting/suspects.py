"""Which labels are probably wrong, from logits of models that did not train on their rows.

A label is taken to be either right, and then to follow the model, or replaced: by any class, or by
one that often stands in for the true class in other rows. The shares of the three and the model's
temperature are fitted together, and a row's score is the probability that it is a replaced one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Value
from padless.data.examples import Examples
from padless.data.holdout import other_examples
from padless.fitting.analysis import in_brief, quoted_row
from padless.tasks.base import Floats, Integers, Scores, Targets, Task

_FITTED_CELLS, _IN_REPORT = 2_000_000, 15
# Two classes may be one if this share of their rows goes to the other, and some of each.
_CONFUSED, _FEWEST_CONFUSED = 0.2, 3
# A row is no suspect if its class has fewer other rows: no model could learn the class from them.
_FEWEST_EXAMPLES = 2


@dataclass(frozen=True)
class Suspects:
    task: Task
    scores: Floats
    """For every row, the probability that its label is wrong."""
    suggested: Targets
    order: NDArray[np.int64]
    """Every row: first those with another suggestion, each part from the highest score down."""
    count: int
    """How many rows have another suggestion."""

    @property
    def estimated_wrong(self) -> int:
        """How many labels are probably wrong: the number of top rows worth checking."""
        return min(round(self.scores.sum()), self.count)

    def suggestion(self, row: int) -> Value:
        return self.task.value(self.suggested[row])


def find_suspects(logits: Scores, rows: Examples, task: Task) -> Suspects:
    return rank_labels(logits, rows.targets, other_examples(rows, task), task)


def rank_labels(logits: Scores, targets: Targets, others: Integers, task: Task) -> Suspects:
    """`others` has, for each row, how many other examples there are of its rarest label."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    judged = others >= _FEWEST_EXAMPLES
    sample = slice(None, None, -(-logits.size // _FITTED_CELLS))

    def loss(values: Floats) -> float:
        log_temperature, wrong_log_odds, confusion_log_odds = values
        right, replaced = task.label_likelihoods(
            logits[sample], targets[sample], np.exp(log_temperature), confusion_log_odds
        )
        shares = log_expit(-wrong_log_odds), log_expit(wrong_log_odds)
        both = np.logaddexp(right + shares[0], replaced + shares[1])
        return -float(both[judged[sample]].sum()) / len(both)

    start, bounds = np.array([0.0, -3.0, 0.0]), [(-2.5, 2.5), (-12, -1), (-6, 6)]
    fitted = minimize(loss, start, method="L-BFGS-B", bounds=bounds)
    log_temperature, wrong_log_odds, confusion_log_odds = fitted.x
    right, replaced = task.label_likelihoods(
        logits, targets, np.exp(log_temperature), confusion_log_odds
    )
    # Log odds, which still rank the rows whose score rounds to 1.
    suggested, evidence, differs = task.suggestions(
        logits, targets, replaced - right + wrong_log_odds
    )
    evidence, differs = np.where(judged, evidence, -np.inf), differs & judged
    order = np.lexsort((-evidence, ~differs))
    return Suspects(task, expit(evidence), suggested, order, int(differs.sum()))


def confused_pairs(logits: Scores, targets: Targets, task: Task) -> list[dict[str, Any]]:
    """Pairs of classes that are taken for each other so often that they may be one."""
    from scipy import sparse

    if task.outputs < 3:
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
    """The first few suspects, for a run's report."""
    return [
        {
            **quoted_row(rows, row),
            "label": in_brief(found.task.value(rows.targets[row])),
            "suggested": in_brief(found.suggestion(row)),
            "score": float(found.scores[row]),
        }
        for row in found.order[: min(found.estimated_wrong, _IN_REPORT)].tolist()
    ]
