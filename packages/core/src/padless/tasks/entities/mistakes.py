"""Where true and predicted entities differ: four kinds of mistake, and the odds of a wrong row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from padless.tasks.base import Floats, Targets
from padless.tasks.entities.tags import Words, log_softmax

Span = tuple[int, int, int]
"""A start, an end, and the index of a label."""

KINDS = ("missed", "spurious", "wrong_label", "wrong_boundary")
_CONTEXT = 150


@dataclass(frozen=True)
class Mistake:
    kind: str
    true: tuple[Span, ...]
    predicted: tuple[Span, ...]

    def quoted(self, text: str, labels: Sequence[str]) -> dict[str, Any]:
        """The text around the mistake, and its entities with offsets into that."""
        spans = self.true + self.predicted
        start = max(min(span[0] for span in spans) - _CONTEXT, 0)
        end = max(span[1] for span in spans) + _CONTEXT
        lead = "…" * (start > 0)
        shift = len(lead) - start
        sides = {
            name: [{"start": a + shift, "end": b + shift, "label": labels[at]} for a, b, at in side]
            for name, side in (("true", self.true), ("predicted", self.predicted))
        }
        return {"kind": self.kind, "text": lead + text[start:end] + "…" * (end < len(text))} | sides


def find_mistakes(true: Sequence[Span], predicted: Sequence[Span]) -> Iterator[Mistake]:
    """One mistake for each group of wrong entities that overlap."""
    truth, groups, reach = set(true), list[list[Span]](), -1
    for span in sorted(truth.symmetric_difference(predicted)):
        if span[0] >= reach:
            groups.append([])
        groups[-1].append(span)
        reach = max(reach, span[1])
    for group in groups:
        wanted = tuple(span for span in group if span in truth)
        given = tuple(span for span in group if span not in truth)
        if len(group) == 1:
            kind = "missed" if wanted else "spurious"
        else:
            kind = "wrong_label" if wanted[0][:2] == given[0][:2] else "wrong_boundary"
        yield Mistake(kind, wanted, given)


def row_likelihoods(words: Words, targets: Targets, temperature: float) -> tuple[Floats, Floats]:
    """Each row's log-likelihood if it is right, and if one entity has a wrong label or none.

    The candidates are the marked entities, and the model's own where nothing is marked. Each
    is judged by the mean over its words, so that a doubtful end counts for little.
    """
    labels = words.logits.shape[1] // 2
    true, found = words.true_tags(targets), words.decode().tags
    numbers = np.where(true > 0, 2 * np.cumsum(true % 2), 2 * np.cumsum(found % 2) + 1)
    used = np.flatnonzero(true + found)
    _, first, candidate = np.unique(numbers[used], return_index=True, return_inverse=True)
    tags, own = words.logits[used], (true[used[first]] + 1) // 2
    sums = np.zeros((len(first), labels + 1))
    np.add.at(sums, candidate, np.c_[tags[:, 0], np.logaddexp(tags[:, 1::2], tags[:, 2::2])])
    logs = log_softmax(sums / np.bincount(candidate)[:, None] / temperature)
    logs, rows = logs[np.arange(len(first)), own], words.rows[used[first]]
    right = np.bincount(rows, logs, len(targets)).astype(np.float64)
    odds = np.bincount(rows, np.expm1(-logs.clip(min=-50)), len(targets))
    choices = np.bincount(rows, minlength=len(targets)).clip(min=1) * labels
    return right, right + np.log(odds / choices + 1e-300)
