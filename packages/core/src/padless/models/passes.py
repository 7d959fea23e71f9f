"""Score texts with a model that takes padded batches of ids, in passes of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import numpy as np

from padless.batching import Indexes, split_by_tokens
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.tasks.base import Scores
from padless.tokens.encoded import Encoded, Windows

# On a CPU, larger passes only fall out of the cache.
CPU_TOKENS, ACCELERATOR_TOKENS = 2048, 16384
NEARLY_FULL = 0.9
"""`Passes.shortest` for a network that computes on padding."""
_PASSES_FOR_A_THREAD = 2
"""With fewer, threads that run whole passes would wait long for the last one."""

Encode = Callable[[Inputs], Windows]
Forward = Callable[[dict[str, Indexes]], Sequence[Scores]]
"""From a padded batch to its logits and, if the model gives them, its vectors."""

_pause: ContextVar[Callable[[], None]] = ContextVar("pause", default=lambda: None)


@dataclass(frozen=True)
class Passes:
    """A network, and how rows are grouped for it."""

    forward: Forward
    tokens: int
    """The most in one pass."""
    shortest: float | None
    """The share of a pass's width that each row must fill. None if padding costs nothing."""
    forward_on_one_thread: Forward | None = None
    threads: int = 1
    """So many passes may run side by side, which wastes less than sharing each among threads."""

    def plan(self, lengths: Indexes) -> list[Indexes]:
        """The rows of each pass, the longest first."""
        order, passes = np.argsort(-lengths, kind="stable"), []
        if self.shortest is None:
            return list(split_by_tokens(order, lengths[order], self.tokens))
        while len(order):
            width = lengths[order[0]]
            rows = order[: max(1, self.tokens // width)]
            passes.append(rows[lengths[rows] >= self.shortest * width])
            order = order[len(passes[-1]) :]
        return passes

    def run(self, encoded: Encoded) -> Iterator[tuple[Indexes, Sequence[Scores]]]:
        """Yield the rows of each pass, with what the network gives for them."""
        lengths, alone = encoded.lengths, self.forward_on_one_thread
        share = int(lengths.sum()) // (_PASSES_FOR_A_THREAD * self.threads)
        if alone is None or share < lengths.max():
            passes = self.plan(lengths)
            yield from ((rows, self.forward(encoded.batch(rows))) for rows in _paced(passes))
            return
        passes = replace(self, tokens=min(self.tokens, share)).plan(lengths)
        pool = ThreadPoolExecutor(self.threads, "passes")
        try:
            found = pool.map(lambda rows: alone(encoded.batch(rows)), passes)
            yield from zip(_paced(passes), found, strict=True)
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class PassModel:
    passes: Passes
    encode: Encode

    def scores(self, inputs: Inputs) -> Outputs:
        windows = self.encode(inputs)
        rows, found = zip(*self.passes.run(windows.rows), strict=True)
        order = np.concatenate(rows).argsort()
        parts = (np.concatenate(part)[order] for part in zip(*found, strict=True))
        logits, *vectors = map(windows.mean, parts)
        return Outputs(logits, next(iter(vectors), None), windows.rows.cut)


@contextmanager
def between_passes(action: Callable[[], None]) -> Iterator[None]:
    """In this block, call `action` before each pass. It may use the model for other rows."""
    token = _pause.set(action)
    try:
        yield
    finally:
        _pause.reset(token)


def _paced(passes: list[Indexes]) -> Iterator[Indexes]:
    for rows in passes:
        _pause.get()()
        yield rows
