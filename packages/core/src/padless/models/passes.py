"""Score texts with a model that takes padded batches of ids, in passes of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from padless.batching import Indexes, split_by_tokens
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.tasks.base import Scores
from padless.tokens.encoded import Windows

# On a CPU, larger passes only fall out of the cache.
CPU_TOKENS, ACCELERATOR_TOKENS = 2048, 16384

Encode = Callable[[Inputs], Windows]

_pause: ContextVar[Callable[[], None]] = ContextVar("pause", default=lambda: None)


@dataclass(frozen=True)
class PassModel:
    forward: Callable[[dict[str, Indexes]], Sequence[Scores]]
    """From a padded batch to its logits and, if the model gives them, its vectors."""
    encode: Encode
    tokens_per_pass: int
    pads: bool
    """Whether `forward` computes on padding."""
    equal_lengths: bool = False
    """Whether only rows of one length may share a padded pass."""

    def scores(self, inputs: Inputs) -> Outputs:
        windows = self.encode(inputs)
        lengths = windows.rows.lengths
        passes = plan_passes(lengths, self.tokens_per_pass, self.pads, self.equal_lengths)
        order = np.concatenate(passes)
        found = zip(
            *(self.forward(windows.rows.batch(rows)) for rows in paced(passes)), strict=True
        )
        logits, *vectors = (windows.mean(np.concatenate(part)[order.argsort()]) for part in found)
        return Outputs(logits, next(iter(vectors), None), windows.rows.cut)


@contextmanager
def between_passes(action: Callable[[], None]) -> Iterator[None]:
    """In this block, call `action` before each pass. It may use the model for other rows."""
    token = _pause.set(action)
    try:
        yield
    finally:
        _pause.reset(token)


def paced(passes: list[Indexes]) -> Iterator[Indexes]:
    for rows in passes:
        _pause.get()()
        yield rows


def plan_passes(lengths: Indexes, budget: int, pads: bool, equal_lengths: bool) -> list[Indexes]:
    """The rows of each pass, the longest first."""
    order = np.argsort(-lengths, kind="stable")
    if pads:
        return _of_like_length(order, lengths, budget, 1 if equal_lengths else 0.9)
    return list(split_by_tokens(order, lengths[order], budget))


def _of_like_length(
    order: Indexes, lengths: Indexes, budget: int, shortest: float
) -> list[Indexes]:
    """Passes over rows sorted longest first, in which each row fills the share `shortest`."""
    passes = []
    while len(order):
        width = lengths[order[0]]
        rows = order[: max(1, budget // width)]
        passes.append(rows[lengths[rows] >= shortest * width])
        order = order[len(passes[-1]) :]
    return passes
