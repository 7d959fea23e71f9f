import numpy as np
import pytest

from padless.batching import BatchPlan, split_by_tokens
from padless.schedule import Schedule, learning_rate
from padless.settings import PADDINGS, TrainSettings

LENGTHS = np.random.default_rng(0).integers(3, 200, 1003)


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, 3 * 7),
        ({"epochs": 2, "grad_accum": 3}, 2 * 3),
        ({"max_steps": 50}, 50),
        ({"max_steps": 50, "epochs": 2}, 14),
        ({"max_steps": 5, "epochs": 2}, 5),
    ],
)
def test_step_arithmetic(settings, steps):
    assert Schedule.of(TrainSettings(**settings), examples=100, devices=1).steps == steps


def test_the_learning_rate_rises_then_falls_and_is_never_zero():
    settings = TrainSettings(lr=1, warmup=0.2)
    rates = [learning_rate(settings, step, 10) for step in range(1, 11)]
    assert rates == pytest.approx([0.5, 1, 1, 7 / 8, 6 / 8, 5 / 8, 4 / 8, 3 / 8, 2 / 8, 1 / 8])


@pytest.mark.parametrize("padding", PADDINGS)
def test_each_epoch_has_every_row_once_over_all_devices(padding):
    schedule = Schedule(len(LENGTHS), batch_size=5, grad_accum=2, devices=4, epochs=2)
    plan, each = BatchPlan(LENGTHS, schedule, 1, padding), schedule.steps_per_epoch
    epochs = [
        np.concatenate([b for n in steps for rank in range(4) for b in plan.batches(n, rank)])
        for steps in (range(1, each + 1), range(each + 1, 2 * each + 1))
    ]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(len(LENGTHS)))
    assert list(epochs[0]) != list(epochs[1])


def test_no_padding_keeps_the_random_batches_of_the_padded_strategies():
    schedule = Schedule(len(LENGTHS), 16, epochs=2)
    rows = {name: list(BatchPlan(LENGTHS, schedule, 1, name).rows(70)) for name in PADDINGS}
    assert rows["none"] == rows["longest"] == rows["max"] != rows["grouped"]


def test_the_share_of_padding():
    lengths, schedule = np.array([2, 4, 6, 8]), Schedule(4, 4, epochs=1)
    shares = [BatchPlan(lengths, schedule, 0, name).padding_share(10) for name in PADDINGS]
    assert shares == pytest.approx([0, 12 / 32, 12 / 32, 20 / 40])
    assert BatchPlan(LENGTHS, Schedule(1003, 16, epochs=1), 0, "grouped").padding_share(0) < 0.05


def test_passes_keep_to_the_budget_and_lose_no_row():
    passes = split_by_tokens(np.arange(5), np.array([4, 6, 30, 5, 6]), budget=10)
    assert [list(rows) for rows in passes] == [[0, 1], [2], [3], [4]]
