"""Share a long prediction among processes: one for each device, or for each core.

Threads share only a network's products. Processes also share the work in Python, which is nearly
all of TF-IDF's.
"""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from queue import SimpleQueue

import psutil

from padless.classify.head import Prediction
from padless.classify.inputs import Inputs
from padless.data.predicting.inputs import RowChunk
from padless.devices.hardware import compute_threads, free_memory
from padless.devices.placement import with_idle_devices
from padless.models.head import Head
from padless.models.loading import Request, load_predictor, main_placement
from padless.models.policy import Policy
from padless.models.predictor import Predictor
from padless.notices import chose, silenced, warn
from padless.runs.model_files import ModelFiles
from padless.training.child import Child, ChildFailed

Answered = tuple[RowChunk, list[Prediction]]

# Each process loads the model again, which takes about ten seconds with torch.
_LONG_SECONDS = 60
_CHUNKS_FOR_A_PROCESS = 4
_MEMORY_SHARE = 0.7


@dataclass(frozen=True)
class Job:
    """All that decides a row's prediction."""

    files: ModelFiles | None
    request: Request
    fast: bool
    head: Head
    policy: Policy
    keeps_probabilities: bool

    def answer(self, predictor: Predictor, inputs: Inputs) -> list[Prediction]:
        found = [*map(self.policy.apply, predictor.predict(inputs))]
        if not (self.keeps_probabilities or self.policy.top_k):
            found = [replace(one, probabilities=None) for one in found]
        return predictor.with_reasons(inputs, found) if self.policy.explain else found


def answer_chunks(
    job: Job, predictor: Predictor, chunks: Iterator[RowChunk], rows: int
) -> Generator[Answered, None, None]:
    """Answer chunks of `rows` rows in all, in order. The second shows how long the rest take."""
    for at, chunk in enumerate(chunks):
        began, size = time.monotonic(), len(chunk.inputs)
        found = job.answer(predictor, chunk.inputs)
        left = rows // max(size, 1) - 2
        is_long = at == 1 and (time.monotonic() - began) * left > _LONG_SECONDS
        yield chunk, found
        if is_long and not job.policy.explain and (places := _places(job, left))[1:]:
            yield from _in_processes(job, predictor, chunks, places)


def _places(job: Job, chunks: int) -> list[str]:
    """The --device of each process."""
    if job.files is None or job.files != ModelFiles.of(job.files.folder):
        return []  # the loaded model is no longer the one on the disk
    with silenced():
        placement = main_placement(job.files.folder, job.request)
        placement = with_idle_devices(placement, job.request.device)
    places = [f"{placement.kind}:{index}" for index in placement.indexes]
    if placement.kind == "cpu":
        places = ["cpu"] * min(compute_threads(), chunks // _CHUNKS_FOR_A_PROCESS)
    return places[: max(int(_MEMORY_SHARE * free_memory() / psutil.Process().memory_info().rss), 0)]


def _in_processes(
    job: Job, predictor: Predictor, chunks: Iterable[RowChunk], places: list[str]
) -> Generator[Answered, None, None]:
    """If a process fails, answer the chunks that were taken here, and leave the rest."""
    flag = "OMP_NUM_THREADS" if places[0] == "cpu" else "--device"
    chose("processes", f"{len(places)}, on {', '.join(dict.fromkeys(places))}", flag)
    threads, idle = max(compute_threads() // len(places), 1), SimpleQueue[Child[list[Prediction]]]()
    pending: deque[tuple[RowChunk, Future[list[Prediction]]]] = deque()

    def answer(inputs: Inputs) -> list[Prediction]:
        worker = idle.get()
        try:
            return worker(inputs)
        finally:
            idle.put(worker)

    def oldest() -> Answered:
        chunk, found = pending[0][0], pending[0][1].result()
        pending.popleft()
        predictor.count(chunk.inputs, found)
        return chunk, found

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(len(places), "workers"))
        for place in places:
            own = replace(job, request=job.request._replace(device=place))
            idle.put(stack.enter_context(Child(_Answerer(own), threads)))
        try:
            for chunk in chunks:
                pending.append((chunk, pool.submit(answer, chunk.inputs)))
                if len(pending) >= 2 * len(places):
                    yield oldest()
            while pending:
                yield oldest()
        except ChildFailed:
            warn("A process ended early, perhaps for lack of memory. This one does the rest alone.")
    yield from ((chunk, job.answer(predictor, chunk.inputs)) for chunk, _ in pending)


@dataclass(frozen=True)
class _Answerer:
    """What a child calls. It loads the model once, when it is there."""

    job: Job

    def __call__(self, inputs: Inputs) -> list[Prediction]:
        return self.job.answer(self._predictor, inputs)

    @cached_property
    def _predictor(self) -> Predictor:
        job = self.job
        assert job.files
        loaded = load_predictor(job.files.folder, *job.request, job.fast)
        if job.files != ModelFiles.of(job.files.folder):  # the parent answers in its place
            raise ChildFailed
        return replace(loaded, head=job.head)
