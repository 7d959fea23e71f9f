"""One experiment from start to end: claim the folder, run the loop, act on its events."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from padless.errors import UserError
from padless.notices import chose, note, waiting, warn
from padless.runs.atomic import write_text
from padless.runs.best_model import exports_in, save_best_model
from padless.runs.checkpoints import State, checkpoint_path, read_state, save_checkpoint
from padless.runs.experiment import Experiment
from padless.runs.folder import Run, claim
from padless.runs.metrics_log import append_metrics, read_metrics
from padless.runs.quotes import write_quotes
from padless.runs.record import BEST_MODEL, CONFIG, REPLACING, REPORT, Record, Results, TrainResult
from padless.training.interrupts import deferred_interrupts
from padless.training.learner import Learner, World
from padless.training.loop import (
    CheckpointDue,
    Evaluated,
    Event,
    ModelDue,
    Stepped,
    is_over,
    training_loop,
)
from padless.training.progress import show_progress
from padless.training.tracking import track

L = TypeVar("L", bound=Learner)


@dataclass(frozen=True)
class Conclusion:
    """What a package finds when it examines the best model."""

    metrics: dict[str, Mapping[str, float]]
    """By split."""
    details: dict[str, Any] = field(default_factory=dict)
    test_seconds: float = 0.0
    quotes: dict[str, Any] = field(default_factory=dict)
    """The details that hold the user's text, laid out as `details` is."""


def fit(
    experiment: Experiment,
    world: World,
    build: Callable[[], L],
    conclude: Callable[[L, Path, State], Conclusion],
    start: Callable[[L], None] = lambda learner: None,
) -> TrainResult | None:
    """Train, resume, or return the finished run. Ranks other than the first return None.

    `build` makes the learner, and is not called for a finished run. `conclude` gets it, the best
    model's folder and the last state, on the first rank alone. `start` gets it on every rank,
    where there is no checkpoint to load.
    """
    with memory_advice(experiment.settings.MEMORY_ADVICE):
        _require_one_experiment(experiment, world)
        if world.rank:
            _follow(experiment, world, build, start)
            return None
        with claim(experiment) as run:
            finished = run.record.status == "finished"
            first = run.state.step if run.lost_step is None else run.lost_step
            world.total(np.array([finished, run.state.step, first], dtype=np.float64))
            if not finished:
                if experiment.settings.out is None:
                    chose("run folder", run.path, "--out")
                learner = _restore(build, run.path, first, start)
                run.check_space(learner.parameters, learner.trainable)
                run.begin(experiment.config())
                with _status_kept(run):
                    if run.lost_step is not None:
                        save_best_model(run.path, learner.save_model, restores=True)
                    if first != run.state.step:
                        learner.load_checkpoint(checkpoint_path(run.path, run.state.step))
                    _lead(experiment, world, run, learner, conclude)
            return TrainResult.of(run.path, run.record)


def _lead(
    experiment: Experiment,
    world: World,
    run: Run,
    learner: L,
    conclude: Callable[[L, Path, State], Conclusion],
) -> None:
    schedule, every = experiment.schedule, experiment.settings.log_every
    first_step = run.state.step
    with track(experiment, run.path, read_metrics(run.path)) as send:

        def act(event: Event) -> None:
            match event:
                case Stepped(step=step) if step % every and step != schedule.steps:
                    pass
                case Stepped() | Evaluated():
                    append_metrics(run.path, event.line())
                    send(event.line())
                case ModelDue():
                    save_best_model(run.path, learner.save_model)
                case CheckpointDue(state=state):
                    save_checkpoint(run.path, state, learner.save_checkpoint)
                    run.state = state

        with show_progress(schedule, run.state.step, "valid" in experiment.data) as show:
            for event in _events(experiment, world, learner, run.state):
                act(event)
                show(event)
        state = run.state
        if not is_over(experiment, state):
            raise KeyboardInterrupt
        if state.out_of_time:
            warn(
                f"The machine slowed down, so training stopped at step {state.step:,} of "
                f"{schedule.steps:,} to keep to --time. --config {run.path / CONFIG} makes all."
            )
        elif state.step == schedule.last_step < schedule.steps:
            note(f"Stopped at step {state.step:,}: the folds' models were best at that point.")
        elif state.step < schedule.steps:
            note(f"Stopped early: no better model in {state.stale} validation(s) (--patience).")
        conclusion = conclude(learner, run.path / BEST_MODEL, state)
        if test := conclusion.metrics.get("test"):
            epoch = schedule.epoch(state.step)
            act(Evaluated("test", state.step, epoch, test, conclusion.test_seconds))
    results = Results(
        steps=state.step,
        best_step=state.best_step,
        seconds=round(state.seconds, 3),
        tokens=state.tokens,
        metrics={split: dict(values) for split, values in conclusion.metrics.items()},
        details=conclusion.details,
    )
    write_quotes(run.path, conclusion.quotes)
    if state.best_step > first_step:
        for export in exports_in(run.path):
            warn(f"{export} holds an earlier model. Export again to serve this one.")
    # The record comes last: a run that says "finished" has everything.
    _publish(run.path, run.record.model_copy(update={"status": "finished", "results": results}))
    run.end("finished", results)


def _publish(path: Path, record: Record) -> None:
    from padless.report.pages import run_page
    from padless.report.run import ReportedRun
    from padless.runs.card import write_card

    write_card(path / BEST_MODEL, record)
    try:
        write_text(path / REPORT, run_page(ReportedRun.read(path, record)))
    except Exception as error:  # a page is not worth a finished training
        warn(f"The report failed ({error}). The model is whole; `padless report` tries again.")


def _require_one_experiment(experiment: Experiment, world: World) -> None:
    """Each machine reads its own copy of the data, and a stale one would go unnoticed."""
    if world.size != experiment.schedule.devices:
        raise UserError(
            f"The job was started for {experiment.schedule.devices} devices, and the framework "
            f"joined {world.size}. Check the launcher's options, and run `padless doctor`."
        )
    digests = np.zeros(world.size)
    digests[world.rank] = int(experiment.digest[:5], 16)  # short enough to be exact in float32
    digests = world.total(digests)
    if others := np.flatnonzero(digests != digests[0]).tolist():
        raise UserError(
            f"Rank {others[0]} has other data or settings than rank 0. "
            "Give every machine the same command and the same files."
        )


def _follow(
    experiment: Experiment, world: World, build: Callable[[], L], start: Callable[[L], None]
) -> None:
    finished, step, first = (int(value) for value in world.total(np.zeros(3)))
    if finished:
        return
    path = experiment.folder
    if step and not checkpoint_path(path, step).is_dir():
        raise UserError(
            f"Rank {world.rank} cannot see {checkpoint_path(path, step)}. To resume on several "
            "machines, put the run folder on shared storage or copy it to each."
        )
    state = read_state(path, step) if step else State()
    learner = _restore(build, path, first, start)
    if first != step:  # in step with the first rank, which restores a lost best model
        learner.load_checkpoint(checkpoint_path(path, step))
    for _ in _events(experiment, world, learner, state):
        pass


def _restore(build: Callable[[], L], run: Path, step: int, start: Callable[[L], None]) -> L:
    with waiting("Preparing the model"):
        learner = build()
    if step:
        learner.load_checkpoint(checkpoint_path(run, step))
    else:
        start(learner)
    return learner


def _events(
    experiment: Experiment, world: World, learner: Learner, state: State
) -> Iterator[Event]:
    def on_any_rank(happened: bool) -> bool:
        return bool(world.total(np.array([float(happened)]))[0])

    def overdue() -> bool:
        return experiment.deadline is not None and on_any_rank(time.time() > experiment.deadline)

    with deferred_interrupts() as received:
        yield from training_loop(
            learner, experiment, state, lambda: on_any_rank(received()), overdue
        )


@contextmanager
def _status_kept(run: Run) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        run.end("interrupted")
        usable = " Its best model so far is ready to use." * (run.path / BEST_MODEL).is_dir()
        if (run.path / REPLACING).exists():
            usable = " Until a new model is saved, it keeps the earlier one."
        raise KeyboardInterrupt(
            f"Interrupted. {run.path} is saved up to step {run.state.step:,}: "
            f"run the same command again, without --overwrite, to resume.{usable}"
        ) from None
    except Exception:
        with suppress(UserError):  # on a full disk, the first error is the one to show
            run.end("failed")
        raise


_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|bad_alloc|memory not enough|not enough memory", re.I
)


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
            raise UserError(f"Out of memory. {advice}") from error
        raise
