"""Which rows go into each batch, and how much padding that costs.

The rows of a step follow from the seed and the step alone, so a resumed run needs no loader state.
`none`, `longest` and `max` share the same random batches; `grouped` sorts rows by length.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from padless.schedule import Schedule
from padless.settings import Padding

Indexes = NDArray[np.int64]

# Rows are sorted within windows of this many updates, as transformers' `group_by_length` does.
_WINDOW = 50


class BatchPlan:
    def __init__(
        self, lengths: Indexes, schedule: Schedule, seed: int, padding: Padding = "none"
    ) -> None:
        self.lengths, self.schedule, self.seed, self.padding = lengths, schedule, seed, padding
        self._order = lru_cache(maxsize=1)(self._shuffle)

    def rows(self, step: int) -> Indexes:
        """The rows of one update, over all devices."""
        epoch, place = divmod(step - 1, self.schedule.steps_per_epoch)
        size = self.schedule.rows_per_step
        return self._order(epoch)[place * size : (place + 1) * size]

    def batches(self, step: int, rank: int = 0) -> list[Indexes]:
        """One device's share of an update. In a short last update it can be empty."""
        rows, size = self.rows(step)[rank :: self.schedule.devices], self.schedule.batch_size
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def padding_share(self, max_length: int) -> float:
        """The share of the first epoch's computed tokens that are padding."""
        computed = sum(
            int(padded_lengths(self.lengths[batch], self.padding, max_length).sum())
            for step in range(1, self.schedule.steps_per_epoch + 1)
            for rank in range(self.schedule.devices)
            for batch in self.batches(step, rank)
        )
        return 1 - int(self.lengths.sum()) / computed

    def _shuffle(self, epoch: int) -> Indexes:
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.lengths))
        if self.padding != "grouped":
            return order
        # The short last update is set aside first. Else it would always hold the shortest rows.
        size = self.schedule.rows_per_step
        full = len(order) // size * size
        for start in range(0, full, size * _WINDOW):
            window = order[start : min(start + size * _WINDOW, full)]
            window[:] = window[np.argsort(-self.lengths[window], kind="stable")]
        order[:full] = random.permutation(order[:full].reshape(-1, size)).ravel()
        return order


def padded_lengths(lengths: Indexes, padding: Padding, max_length: int) -> Indexes:
    """The tokens, real or not, that a model works on for each row of a batch."""
    if padding == "none":
        return lengths
    return np.full_like(lengths, max_length if padding == "max" else lengths.max())


def split_by_tokens(rows: Indexes, costs: Indexes, budget: int) -> Iterator[Indexes]:
    """Cut rows, in order, into passes that cost at most `budget` tokens, or hold one row."""
    start = total = 0
    for place, cost in enumerate(costs.tolist()):
        total += cost
        if total > budget and place > start:
            yield rows[start:place]
            start, total = place, cost
    if len(rows):
        yield rows[start:]


def step_seed(seed: int, step: int, rank: int = 0) -> int:
    """A seed for one device's randomness in one update."""
    return int(np.random.SeedSequence([seed, step, rank, 1]).generate_state(1)[0])
