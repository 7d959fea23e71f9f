"""One process's part in a run: claim the folder, run the loop, and record the result."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from padless.errors import UserError
from padless.notices import chose, command_line, note, waiting, warn
from padless.runs.atomic import write_text
from padless.runs.best_model import exports_in, save_best_model
from padless.runs.checkpoints import State, checkpoint_path, keep_only, read_state, save_checkpoint
from padless.runs.experiment import Experiment
from padless.runs.folder import Run, claim
from padless.runs.metrics_log import append_metrics, read_metrics
from padless.runs.quotes import write_quotes
from padless.runs.record import (
    BEST_MODEL,
    CONFIG,
    REPLACING,
    REPORT,
    Findings,
    Record,
    Results,
    TrainResult,
)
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
    findings: Findings
    test_seconds: float = 0.0
    quotes: dict[str, Any] = field(default_factory=dict)
    """The details that hold the user's text, laid out as `findings.details` is."""


@dataclass
class Job:
    """One rank's part in a run. Only the first rank has the `run`, and only it writes."""

    experiment: Experiment
    world: World
    run: Run | None
    is_finished: bool
    state: State
    _first_step: int
    """The checkpoint to load first. It is earlier than `state` if the best model has been lost."""
    _stack: ExitStack
    _track: Callable[[dict[str, Any]], None] = lambda line: None

    @property
    def best_model(self) -> Path:
        return self.experiment.folder / BEST_MODEL

    def replan(self, experiment: Experiment) -> None:
        """Take a recipe's plan for the same request. Call it before `train` or `keep`."""
        self.experiment = experiment
        if self.run:
            created = {"created": self.run.record.created}
            self.run.record = experiment.record().model_copy(update=created)

    def train(self, build: Callable[[], L], start: Callable[[L], None] = lambda learner: None) -> L:
        """Make the updates that are left. `start` prepares a learner that has no checkpoint."""
        path, run = self.experiment.folder, self.run
        with waiting("Preparing the model"):
            learner = build()
        if self._first_step:
            learner.load_checkpoint(checkpoint_path(path, self._first_step))
        else:
            start(learner)
        if run:
            self._begin(run, learner.parameters, learner.trainable)
            if run.lost_step is not None:
                save_best_model(path, learner.save_model, restores=True)
        if self._first_step != self.state.step:
            learner.load_checkpoint(checkpoint_path(path, self.state.step))
        events = _events(self.experiment, self.world, learner, self.state)
        if run:
            self._lead(run, learner, events)
        else:
            deque(events, maxlen=0)
        return learner

    def keep(self, save: Callable[[Path], None], parameters: int) -> None:
        """Save a model that needs no updates as the run's best, in place of `train`."""
        assert self.run
        self._begin(self.run, parameters, 0)
        save_best_model(self.run.path, save)

    def finish(self, conclusion: Conclusion) -> TrainResult:
        """On the first rank: write the model card, the report and then the finished record."""
        run, settings, findings = self.run, self.experiment.settings, conclusion.findings
        assert run
        state = run.state
        if test := findings.metrics.get("test"):
            epoch = self.experiment.schedule.epoch(state.step)
            scores = cast(Mapping[str, float], test)
            self._log(Evaluated("test", state.step, epoch, scores, conclusion.test_seconds))
        totals: dict[str, Any] = {"seconds": round(state.seconds, 3), "tokens": state.tokens}
        results = Results(steps=state.step, best_step=state.best_step, **totals, **dict(findings))
        write_quotes(run.path, conclusion.quotes)
        if state.best_step > self.state.step:
            for export in exports_in(run.path):
                warn(f"{export} holds an earlier model. Export again to serve this one.")
        if not settings.keep_checkpoints:
            # The last lengthens the run, and the best restores a lost model.
            keep_only(run.path, {state.step, state.best_step})
        # The record comes last: a run that says "finished" has everything.
        finished = run.record.model_copy(update={"status": "finished", "results": results})
        publish(run.path, finished, with_report=not settings.is_temporary)
        run.end("finished", results)
        if not (settings.keep_checkpoints or settings.can_be_lengthened):
            keep_only(run.path, set())  # only now, as a killed run would have to start again
        return TrainResult.of(run.path, run.record)

    def result(self) -> TrainResult | None:
        """The finished run's result. Only the first rank may ask."""
        return TrainResult.of(self.run.path, self.run.record) if self.run else None

    def _begin(self, run: Run, parameters: int, trainable: int) -> None:
        is_temporary = self.experiment.settings.is_temporary
        run.check_space(parameters, 0 if is_temporary else trainable)
        run.begin(self.experiment.config())
        if not is_temporary:
            self._stack.enter_context(_status_kept(run))
        tracker = track(self.experiment, run.path, read_metrics(run.path))
        self._track = self._stack.enter_context(tracker)

    def _log(self, event: Stepped | Evaluated) -> None:
        append_metrics(self.experiment.folder, event.line())
        self._track(event.line())

    def _lead(self, run: Run, learner: Learner, events: Iterator[Event]) -> None:
        schedule, every = self.experiment.schedule, self.experiment.settings.log_every
        with show_progress(schedule, run.state.step, "valid" in self.experiment.data) as show:
            for event in events:
                match event:
                    case Stepped(step=step) if step % every and step != schedule.steps:
                        pass
                    case Stepped() | Evaluated():
                        self._log(event)
                    case ModelDue():
                        save_best_model(run.path, learner.save_model)
                    case CheckpointDue(state=state):
                        if not self.experiment.settings.is_temporary:
                            save_checkpoint(run.path, state, learner.save_checkpoint)
                        run.state = state
                show(event)
        state = run.state
        if not is_over(self.experiment, state):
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


@contextmanager
def open_job(experiment: Experiment, world: World) -> Iterator[Job]:
    """Claim the run's folder on the first rank, and tell the other ranks the run's state."""
    with memory_advice(experiment.settings.MEMORY_ADVICE), ExitStack() as stack:
        _require_one_experiment(experiment, world)
        if world.rank:
            finished, step, first = (int(value) for value in world.total(np.zeros(3)))
            state = State() if finished or not step else _shared_state(experiment, world, step)
            yield Job(experiment, world, None, bool(finished), state, first, stack)
            return
        run = stack.enter_context(claim(experiment))
        is_finished = run.record.status == "finished"
        first = run.state.step if run.lost_step is None else run.lost_step
        world.total(np.array([is_finished, run.state.step, first], dtype=np.float64))
        if not is_finished and experiment.settings.out is None:
            chose("run folder", run.path, "--out")
        yield Job(experiment, world, run, is_finished, run.state, first, stack)


def fit(
    experiment: Experiment,
    world: World,
    build: Callable[[], L],
    conclude: Callable[[L, Path], Conclusion],
) -> TrainResult | None:
    """Train a model that is no classifier, to the report. `conclude` examines `best_model/`."""
    with open_job(experiment, world) as job:
        if job.is_finished:
            return job.result()
        learner = job.train(build)
        return None if world.rank else job.finish(conclude(learner, job.best_model))


def publish(path: Path, record: Record, with_report: bool) -> None:
    """Write a finished run's model card and report."""
    from padless.report.pages import run_page
    from padless.report.run import ReportedRun
    from padless.runs.card import write_card

    write_card(path / BEST_MODEL, record)
    if not with_report:
        return
    try:
        write_text(path / REPORT, run_page(ReportedRun.read(path, record)))
    except Exception as error:  # a page is not worth a finished training
        again = command_line("padless", "report", str(path))
        warn(f"The report failed ({error}). The model is whole; `{again}` tries again.")


def _require_one_experiment(experiment: Experiment, world: World) -> None:
    """Refuse ranks whose settings or copies of the data differ."""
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


def _shared_state(experiment: Experiment, world: World, step: int) -> State:
    if not (checkpoint := checkpoint_path(experiment.folder, step)).is_dir():
        raise UserError(
            f"Rank {world.rank} cannot see {checkpoint}. To resume on several machines, put the "
            "run folder on shared storage or copy it to each."
        )
    return read_state(experiment.folder, step)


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
        if run.record.status == "finished":  # it was only tidying up
            raise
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
