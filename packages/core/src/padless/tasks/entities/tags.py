"""Between entities and the tags of words: `O`, and `B-` and `I-` for each label.

Tag 0 is `O`. Label `i` begins with tag `2i + 1` and goes on with `2i + 2`, so that a new label
adds its tags at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from padless.classify.ragged import Ragged, flattened, split_rows
from padless.tasks.base import Floats, Integers


def tag_names(labels: Sequence[str]) -> tuple[str, ...]:
    return ("O", *(f"{part}-{label}" for label in labels for part in "BI"))


def listed_spans(targets: Ragged) -> tuple[Integers, Integers]:
    """The row of every entity, and its start, end and label as [entities, 3]."""
    spans, counts = flattened(targets)
    return np.repeat(np.arange(len(targets)), counts), spans.reshape(-1, 3).astype(np.int64)


def true_tags(rows: Integers, starts: Integers, ends: Integers, targets: Ragged) -> Integers:
    """The tags of words or tokens, given in order. One that an entity cuts counts as part of it."""
    owners, spans = listed_spans(targets)
    if not len(spans):
        return np.zeros(len(rows), np.int64)
    # A row and an offset as one number, so that one search finds every word's entity.
    entity = ((owners << 32) + spans[:, 1]).searchsorted((rows << 32) + starts, "right")
    at = entity.clip(max=len(spans) - 1)
    inside = (entity == at) & (owners[at] == rows) & (spans[at, 0] < ends)
    entity = np.where(inside, entity, -1)
    return np.asarray(inside * (2 * spans[at, 2] + 1 + (np.diff(entity, prepend=-1) == 0)))


@dataclass(frozen=True)
class Words:
    """The scored words of some rows, end to end.

    A model gives each row a table with a line for each word: its start, its end, and a logit for
    each tag.
    """

    starts: Integers
    ends: Integers
    logits: Floats
    lengths: Integers
    """The number of words in each row."""

    @classmethod
    def of(cls, tables: Ragged) -> Self:
        flat, lengths = flattened(tables)
        flat = flat if flat.size else np.empty((0, max(flat.shape[1], 5)))
        return cls(*flat[:, :2].astype(np.int64).T, flat[:, 2:].astype(np.float64), lengths)  # type: ignore[call-arg]

    def tables(self) -> Ragged:
        return split_rows(np.column_stack([self.starts, self.ends, self.logits]), self.lengths)

    @cached_property
    def rows(self) -> Integers:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def true_tags(self, targets: Ragged) -> Integers:
        return true_tags(self.rows, self.starts, self.ends, targets)

    def decode(self, lean: float = 0.0) -> "Decoded":
        """The entities of the likeliest valid tags, with `lean` added to the logit of `O`."""
        logits = self.logits.copy()
        logits[:, 0] += lean
        tags = best_valid_tags(logits, np.diff(self.rows, prepend=-1) > 0)
        goes_on = np.append((tags[1:] > 0) & (tags[1:] % 2 == 0), False)[: len(tags)]
        firsts, lasts = np.flatnonzero(tags % 2), np.flatnonzero((tags > 0) & ~goes_on)
        return Decoded(self, logits, tags, firsts, lasts)


@dataclass(frozen=True)
class Decoded:
    words: Words
    logits: Floats
    tags: Integers
    firsts: Integers
    lasts: Integers
    """The first and the last word of each entity."""

    @property
    def rows(self) -> Integers:
        return self.words.rows[self.firsts]

    @property
    def spans(self) -> Integers:
        starts, ends = self.words.starts[self.firsts], self.words.ends[self.lasts]
        return np.column_stack([starts, ends, self.tags[self.firsts] // 2])

    def by_row(self, values: NDArray[np.generic]) -> Ragged:
        """Split a table with a line for each entity."""
        return split_rows(values, np.bincount(self.rows, minlength=len(self.words.lengths)))

    def confidence(self, temperature: float) -> Floats:
        """For each entity, the probability that its words have its tags, and the next has not."""
        inside, rows = np.flatnonzero(self.tags), self.words.rows
        own = log_softmax(self.logits[inside] / temperature)
        own = own[np.arange(len(inside)), self.tags[inside]]
        total = np.bincount(np.cumsum(self.tags[inside] % 2) - 1, own, len(self.firsts))
        after = (self.lasts + 1).clip(max=len(rows) - 1)
        goes_on = np.exp(log_softmax(self.logits[after] / temperature))
        goes_on = goes_on[np.arange(len(after)), self.tags[self.firsts] + 1]
        has_next = (after > self.lasts) & (rows[after] == self.rows)
        return np.asarray(np.exp(total) * (1 - goes_on * has_next))


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def best_valid_tags(logits: Floats, opens_row: NDArray[np.bool_]) -> Integers:
    """The tags with the highest sum of logits in which `I-` follows only its own label.

    Most words are `O` whatever the others are: `O` leads by more than the next word could lose in
    going from `I-` to `B-`. The short runs between those go through Viterbi's algorithm together.
    """
    begins, insides = logits[:, 1::2], logits[:, 2::2]
    loss = np.roll(((insides - begins) * ~opens_row[:, None]).clip(min=0), -1, axis=0)
    is_open = logits[:, 0] < (np.maximum(begins, insides) + loss).max(axis=1)
    words = np.flatnonzero(is_open)
    opens_run = opens_row[words] | (np.diff(words, prepend=-2) > 1)
    firsts = np.flatnonzero(opens_run)
    lengths = np.diff(firsts, append=len(words))

    # best[w, t]: the highest sum up to word w of a run, if that word has tag t.
    best = logits[words]
    best[firsts, 2::2] = -np.inf
    for place in range(1, lengths.max(initial=0)):
        at = firsts[lengths > place] + place
        before = best[at - 1]
        reached = before.max(axis=1, keepdims=True).repeat(best.shape[1], axis=1)
        reached[:, 2::2] = np.maximum(before[:, 1::2], before[:, 2::2])
        best[at] += reached
    chosen = best.argmax(axis=1)
    for place in range(lengths.max(initial=0) - 1, 0, -1):
        at = firsts[lengths > place] + place
        at = at[(chosen[at] > 0) & (chosen[at] % 2 == 0)]
        tag = chosen[at]
        chosen[at - 1] = tag - (best[at - 1, tag - 1] >= best[at - 1, tag])
    tags = np.zeros(len(logits), np.int64)
    tags[words] = chosen
    return tags
