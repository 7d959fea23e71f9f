"""How long the parts of a run take on this machine, measured before it starts."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from hf_trainer.learner import EncoderLearner
from hf_trainer.world import DTYPES, AccelerateWorld
from padless.data.examples import Examples
from padless.data.splits import Splits

_SAMPLE_ROWS, _SAMPLE_TOKENS, _SAMPLE_STEPS = 500, 1200, 400
_BYTES_A_SECOND = 400e6
# An encoder reaches about this share of a large product's rate.
_EFFICIENCY = 0.7


@dataclass(frozen=True)
class Speed:
    """How many seconds each part of a run takes."""

    update: float
    row: dict[str, float]
    """By split: to score one row on one device."""
    model: float
    """To save or load it."""
    checkpoint: float


def measure_speed(learner: EncoderLearner, splits: Splits, seconds: float = 0.6) -> Speed:
    """Time the learner for about `seconds`, and leave it as it was. All ranks call it."""
    encode, world = learner.scoring.encode, learner.world
    parts = {"train": splits.train, "valid": splits.valid, "test": splits.test}
    samples = {name: _sample(rows) for name, rows in parts.items() if rows is not None}
    lengths = {n: encode(s.inputs).lengths for n, s in samples.items()}
    update = _update_seconds(learner, 0.75 * seconds)

    # A pass on an accelerator has to be full, or its launch is all that is timed.
    tokens = _SAMPLE_TOKENS if learner.accelerator.device.type == "cpu" else np.inf
    count = max(2, int((lengths["train"].cumsum() <= tokens).sum()))
    rows = samples["train"].take(np.arange(min(count, len(samples["train"]))))
    forward = _repeated(lambda _: learner.scores(rows.inputs), seconds / 4, world)
    token = np.mean(forward[1:] or forward) / lengths["train"][: len(rows)].sum()
    return Speed(
        from_first_rank(world, update),
        {name: from_first_rank(world, token * sizes.mean()) for name, sizes in lengths.items()},
        0.1 + 4 * learner.parameters / _BYTES_A_SECOND,
        0.1 + 12 * learner.trainable / _BYTES_A_SECOND,
    )


def operations_a_second(world: AccelerateWorld, precision: str) -> float:
    """The speed of all ranks together, measured before any model is downloaded."""
    device = world.accelerator.device
    size = 768 if device.type == "cpu" else 2048
    matrix = torch.randn(size, size, device=device, dtype=DTYPES[precision])
    best = min(_repeated(lambda _: float((matrix @ matrix)[0, 0]), 0.3, world))
    return from_first_rank(world, _EFFICIENCY * 2 * size**3 / best) * world.size


def from_first_rank(world: AccelerateWorld, value: float) -> float:
    """The first rank's value, so that all ranks make the same plan."""
    return float(world.total(np.array([0.0 if world.rank else value]))[0])


def _update_seconds(learner: EncoderLearner, seconds: float) -> float:
    """Time real updates of typical size, at a rate of zero so that no weight changes."""
    plan, lengths, scaler = learner.plan, learner.lengths, learner.accelerator.scaler
    steps = np.arange(1, min(plan.schedule.steps_per_epoch, _SAMPLE_STEPS) + 1)
    tokens = np.array([lengths[plan.rows(step)].sum() for step in steps.tolist()])
    mean = lengths.sum() / plan.schedule.steps_per_epoch
    typical = np.argsort(np.abs(tokens - mean), kind="stable")[: max(1, len(steps) // 2)]
    typical = np.resize(typical, _SAMPLE_STEPS)
    scaling = scaler and scaler.state_dict()

    def update(turn: int) -> None:
        learner.update(int(steps[typical[turn]]), 0.0)

    update(0)  # it allocates the optimizer's state
    taken = _repeated(update, seconds, learner.world)
    learner.optimizer.state.clear()
    if scaler:
        scaler.load_state_dict(scaling)
    each = np.array(taken) * mean / tokens[typical[: len(taken)]]
    return float(each[len(each) // 4 :].mean())  # the first ones still grow memory and caches


def _repeated(work: Callable[[int], object], seconds: float, world: AccelerateWorld) -> list[float]:
    """The time of each call, for as many as begin within `seconds`."""
    ticks = [time.perf_counter()]
    while len(ticks) <= _SAMPLE_STEPS:
        work(len(ticks) - 1)
        ticks.append(time.perf_counter())
        if from_first_rank(world, ticks[-1] - ticks[0]) >= seconds:
            break
    return list(np.diff(ticks))


def _sample(rows: Examples) -> Examples:
    return rows.take(np.random.default_rng(0).permutation(len(rows))[:_SAMPLE_ROWS])
