"""Many requests, one model: whatever arrives while the model is busy forms its next batch.

Nothing waits for a batch to fill, so a lone request pays no delay.
"""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from padless.classify.head import Prediction
from padless.classify.scoring import Predictor

BATCH_TEXTS = 256
WAITING_TEXTS = 10_000
# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.2


class Overloaded(Exception):
    """More texts are waiting than the server holds."""


@dataclass(frozen=True)
class _Job:
    texts: Sequence[str]
    pairs: Sequence[str] | None
    future: Future[list[Prediction]] = field(default_factory=Future)


class Batcher:
    """Any thread may `submit`. One thread calls `work`, and only that one touches the model."""

    def __init__(self, predictor: Predictor, batch_texts: int = BATCH_TEXTS) -> None:
        self.predictor, self.batch_texts = predictor, batch_texts
        self.requests = self.texts = self.batches = self.waiting = 0
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def submit(self, texts: Sequence[str], pairs: Sequence[str] | None) -> Future[list[Prediction]]:
        job = _Job(texts, pairs)
        with self._changed:
            if self.waiting + len(texts) > WAITING_TEXTS:
                raise Overloaded
            self.waiting += len(texts)
            self._jobs.append(job)
            self._changed.notify()
        return job.future

    def close(self) -> None:
        """Let `work` return once everything submitted is answered."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def work(self) -> None:
        while jobs := self._next_batch():
            if jobs := [job for job in jobs if job.future.set_running_or_notify_cancel()]:
                self._answer(jobs)

    def _next_batch(self) -> list[_Job]:
        """Whole requests, in order of arrival. One that is larger than a batch goes alone."""
        with self._changed:
            while not self._jobs and not self._closed:
                self._changed.wait(_WAIT_SECONDS)
            jobs: list[_Job] = []
            size = 0
            while self._jobs and (not jobs or size + len(self._jobs[0].texts) <= self.batch_texts):
                jobs.append(self._jobs.popleft())
                size += len(jobs[-1].texts)
            self.waiting -= size
            return jobs

    def _answer(self, jobs: list[_Job]) -> None:
        texts = [text for job in jobs for text in job.texts]
        pairs = [pair for job in jobs for pair in job.pairs or ()]
        try:
            found = self.predictor.predict(texts, pairs or None)
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].future.set_exception(error)
                return
        else:
            self.batches += 1
            self.requests += len(jobs)
            self.texts += len(texts)
            answers = iter(found)
            for job in jobs:
                job.future.set_result([next(answers) for _ in job.texts])
            return
        # Alone, only the request at fault fails. Out here the failed batch's memory is free again.
        for job in jobs:
            self._answer([job])
