"""Dynamic batching: the requests that arrive while the model is busy form its next batch.

No request waits for a batch to fill. A batch holds as many tokens as the model reads in a fraction
of a second, so a large request goes in slices and holds up no other. A text that is longer than
that goes alone, and shorter ones are answered between the passes over its windows.
"""

import threading
import time
from collections.abc import Collection, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate

from padless.classify.head import Prediction
from padless.classify.inputs import Inputs
from padless.models.passes import between_passes
from padless.models.predictor import Predictor

BATCH_TEXTS = 256
WAITING_TEXTS = 10_000
_BATCH_SECONDS = 0.4
_FIRST_TOKENS, _FEWEST_TOKENS = 1024, 256
# Unless it reads texts whole, a model cuts them about here.
_LONGEST_TOKENS = 512
# About how many times the model reads a text to explain it.
_EXPLAINING_COST = 100
# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.2


class Overloaded(Exception):
    """More texts are waiting than the server holds."""


class Stopping(Exception):
    """The server stops before it could answer."""


@dataclass(eq=False)
class _Job:
    inputs: Inputs
    offsets: list[int]
    """The number of tokens before each text, and then the total."""
    explains: bool
    taken: int = 0
    """How many texts have gone into batches."""
    found: list[Prediction] = field(default_factory=list)
    future: Future[list[Prediction]] = field(default_factory=Future)
    """Pending until it is answered, so that it can be cancelled between slices."""

    def tokens(self, start: int, stop: int) -> int:
        return self.offsets[stop] - self.offsets[start]


_Batch = dict[_Job, slice]


class Batcher:
    """A queue before the model. Any thread may `submit`; only the one in `work` runs the model."""

    def __init__(self, predictor: Predictor, batch_texts: int = BATCH_TEXTS) -> None:
        self.predictor, self.batch_texts = predictor, batch_texts
        self.batch_tokens = _FIRST_TOKENS
        self.requests = self.texts = self.batches = self.waiting = 0
        self._jobs: dict[_Job, None] = {}  # unanswered, in order of arrival
        self._changed = threading.Condition()
        self._closed = False

    def submit(self, inputs: Inputs, explains: bool = False) -> Future[list[Prediction]]:
        """Queue texts. Cancelling the future drops those that have not reached the model."""
        sizes = [*map(_estimate_tokens, *inputs.sides)]
        if not self.predictor.head.reads_whole:
            sizes = [min(size, _LONGEST_TOKENS) for size in sizes]
        cost = _EXPLAINING_COST if explains else 1
        job = _Job(inputs, [0, *accumulate(cost * size for size in sizes)], explains)
        with self._changed:
            if self.waiting + len(inputs) > WAITING_TEXTS:
                raise Overloaded
            if not inputs:
                self.requests += 1
                job.future.set_result([])
                return job.future
            self.waiting += len(inputs)
            self._jobs[job] = None
            job.future.add_done_callback(lambda _: self._forget(job))
            self._changed.notify()
        return job.future

    def close(self) -> None:
        """Let `work` return once everything submitted is answered."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def abandon(self) -> None:
        """Fail every unanswered request with `Stopping`."""
        with self._changed:
            for job in list(self._jobs):
                with suppress(InvalidStateError):
                    job.future.set_exception(Stopping())

    def work(self) -> None:
        while batch := self._next_batch():
            self._run(batch)

    def _run(self, batch: _Batch, paused: Collection[_Job] = ()) -> None:
        """Answer a batch. If it is one long text, take turns with much shorter ones."""
        is_long, since = self._is_long(_tokens(batch)), time.perf_counter()

        def give_way() -> None:
            nonlocal since
            waiting, others = [*paused, *batch], _Batch()
            most = max(self.batch_tokens, _LONGEST_TOKENS, _tokens(batch) // 4)
            with self._changed:
                jobs = (job for job in self._smallest() if job not in waiting)
                short = [job for job in jobs if job.tokens(job.taken, job.taken + 1) <= most]
                self._fill(others, short, self.batch_texts, self.batch_tokens)
            if others:
                self._run(others, waiting)
            since = time.perf_counter()

        def pause() -> None:
            if is_long and time.perf_counter() - since >= _BATCH_SECONDS:
                give_way()

        with between_passes(pause):
            self._answer(batch)
        if is_long:
            give_way()

    def _is_long(self, tokens: int) -> bool:
        """Whether so many tokens can only be a single text that no batch holds."""
        return tokens > self.batch_tokens + 2 * _LONGEST_TOKENS

    def _smallest(self) -> list[_Job]:
        left = (job for job in self._jobs if job.taken < len(job.inputs))
        return sorted(left, key=lambda job: job.tokens(job.taken, len(job.inputs)))

    def _forget(self, job: _Job) -> None:
        with self._changed:
            self.waiting -= len(job.inputs) - job.taken
            del self._jobs[job]

    def _next_batch(self) -> _Batch:
        """Wait for texts, and take the next batch."""
        with self._changed:
            while not self.waiting and not self._closed:
                self._changed.wait(_WAIT_SECONDS)
            batch: _Batch = {}
            # Half goes to the oldest requests, so that none starves, and the rest to the smallest.
            self._fill(batch, self._jobs, self.batch_texts // 2, self.batch_tokens // 2)
            self._fill(batch, self._smallest(), self.batch_texts, self.batch_tokens)
            return batch

    def _fill(self, batch: _Batch, jobs: Iterable[_Job], texts: int, tokens: int) -> None:
        """Add texts until the batch reaches either limit. The first may go a little beyond."""
        texts -= sum(rows.stop - rows.start for rows in batch.values())
        tokens, first = tokens - _tokens(batch), True
        for job in jobs:
            for row in range(job.taken, len(job.inputs)):
                tokens, texts = tokens - job.tokens(row, row + 1), texts - 1
                is_too_long = batch and self._is_long(self.batch_tokens - tokens)
                if texts < 0 or (tokens < 0 and (is_too_long or not first)):
                    return
                batch[job] = slice(batch[job].start if job in batch else row, row + 1)
                job.taken, first = row + 1, False
                self.waiting -= 1

    def _answer(self, batch: _Batch) -> None:
        inputs = Inputs.concatenated([job.inputs[rows] for job, rows in batch.items()])
        began = time.perf_counter()
        try:
            found = self._predict(batch, inputs)
        except Exception as error:
            if len(batch) == 1:
                with suppress(InvalidStateError):  # it was cancelled meanwhile
                    next(iter(batch)).future.set_exception(error)
                return
        else:
            self._resize(_tokens(batch), time.perf_counter() - began)
            self._deliver(found)
            return
        # Retry each request alone, so that only the one at fault fails. Outside the `except`
        # block, the failed batch's memory is free again.
        for job, rows in batch.items():
            self._answer({job: rows})

    def _predict(self, batch: _Batch, inputs: Inputs) -> dict[_Job, list[Prediction]]:
        answers, found = iter(self.predictor.predict(inputs)), {}
        for job, rows in batch.items():
            own = [next(answers) for _ in range(rows.start, rows.stop)]
            found[job] = self.predictor.with_reasons(job.inputs[rows], own) if job.explains else own
        return found

    def _deliver(self, found: dict[_Job, list[Prediction]]) -> None:
        self.batches += 1
        for job, own in found.items():
            job.found += own
            if len(job.found) == len(job.inputs) and not job.future.done():
                self.requests += 1
                self.texts += len(job.inputs)
                with suppress(InvalidStateError):
                    job.future.set_result(job.found)

    def _resize(self, tokens: int, seconds: float) -> None:
        """Fit the batch size to the model's measured speed. A small batch says too little."""
        if tokens >= self.batch_tokens // 2:
            fitting = int(tokens * _BATCH_SECONDS / max(seconds, 1e-6))
            self.batch_tokens = max(_FEWEST_TOKENS, min(fitting, 2 * self.batch_tokens))


def _tokens(batch: _Batch) -> int:
    return sum(job.tokens(rows.start, rows.stop) for job, rows in batch.items())


def _estimate_tokens(*texts: str) -> int:
    """Guess a row's tokens. Three bytes are a Chinese character, or most of an English token."""
    return 2 + sum(len(part.encode(errors="replace")) for part in texts) // 3
