"""The training loop. It yields events; its caller prints, tracks and saves."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from padless.errors import UserError
from padless.runs.checkpoints import State
from padless.runs.experiment import Experiment
from padless.schedule import learning_rate
from padless.tasks import LOWER_IS_BETTER
from padless.training.learner import Learner, Update


@dataclass(frozen=True)
class Stepped:
    step: int
    epoch: int
    lr: float
    update: Update
    seconds: float

    def line(self) -> dict[str, Any]:
        return {
            "split": "train",
            "step": self.step,
            "epoch": self.epoch,
            "loss": self.update.loss,
            "lr": self.lr,
            "rows": self.update.rows,
            "tokens": self.update.tokens,
            "seconds": round(self.seconds, 4),
        }


@dataclass(frozen=True)
class Evaluated:
    split: str
    step: int
    epoch: int
    metrics: Mapping[str, float]
    seconds: float
    best: bool = False

    def line(self) -> dict[str, Any]:
        place = {"split": self.split, "step": self.step, "epoch": self.epoch}
        return {**place, **self.metrics, "seconds": round(self.seconds, 4)}


@dataclass(frozen=True)
class ModelDue:
    """Tells the caller to save the model as it stands, as the best so far."""


@dataclass(frozen=True)
class CheckpointDue:
    state: State


Event = Stepped | Evaluated | ModelDue | CheckpointDue


def training_loop(
    learner: Learner,
    experiment: Experiment,
    state: State,
    interrupted: Callable[[], bool],
    overdue: Callable[[], bool] = lambda: False,
) -> Iterator[Event]:
    """Train from `state` on. However it returns, its last update is followed by a checkpoint."""
    settings, schedule = experiment.settings, experiment.schedule
    if not state.step and schedule.pauses(0):
        state = yield from _review(learner, experiment, state)
    saved_at, stop = time.monotonic(), False
    while not stop and not is_over(experiment, state):
        step, began = state.step + 1, time.perf_counter()
        lr = learning_rate(settings, step, schedule.steps)
        update = learner.update(step, lr)
        seconds = time.perf_counter() - began
        _require_finite(update.loss, step)
        tokens = state.tokens + update.tokens
        state = replace(state, step=step, tokens=tokens, seconds=state.seconds + seconds)
        yield Stepped(step, schedule.epoch(step), lr, update, seconds)

        if step < schedule.steps and overdue():
            state = replace(state, out_of_time=True)
        if pause := schedule.pauses(step) or state.out_of_time:
            state = yield from _review(learner, experiment, state)

        stop = interrupted()
        due = time.monotonic() - saved_at > 60 * settings.save_minutes
        if pause or stop or due or (settings.save_every and step % settings.save_every == 0):
            yield CheckpointDue(state)
            saved_at = time.monotonic()


def is_over(experiment: Experiment, state: State) -> bool:
    patience = experiment.settings.patience
    stale = bool(patience and state.stale >= patience)
    return state.step >= experiment.schedule.last_step or stale or state.out_of_time


def _review(
    learner: Learner, experiment: Experiment, state: State
) -> Generator[Event, None, State]:
    """Keep the model if it is the best so far. Without validation data, the latest is."""
    step, began = state.step, time.perf_counter()
    if "valid" in experiment.data:
        metrics = learner.validate()
        _require_finite(metrics["loss"], step)
        state = _judge(state, metrics, experiment.settings.best_metric or "loss")
        epoch, seconds = experiment.schedule.epoch(step), time.perf_counter() - began
        yield Evaluated("valid", step, epoch, metrics, seconds, not state.stale)
    else:
        state = replace(state, best_step=step)
    if state.best_step == step:
        yield ModelDue()
    return state


def _judge(state: State, metrics: Mapping[str, float], name: str) -> State:
    """Whether this is the best model so far. The loss breaks a tie."""
    value = -metrics[name] if name in LOWER_IS_BETTER else metrics[name]
    # A correlation is NaN when every prediction is the same: below any real one.
    score = (-2.0 if math.isnan(value) else value, -metrics["loss"])
    if score > state.best_score:
        return replace(state, best_step=state.step, best_score=score, stale=0)
    return replace(state, stale=state.stale + 1)


def _require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise UserError(
            f"The loss became {'NaN' if math.isnan(loss) else 'infinite'} at step {step:,}, so "
            "training stopped; the best model so far is untouched. Lower --lr, or use --precision "
            "bf16 or fp32, with a new --out or --overwrite."
        )
