import tracemalloc

import numpy as np
import pytest

from padless.tasks import calibration, get_task
from padless.tasks.classification import Classification


def problem(task, rows, labels):
    random = np.random.default_rng(0)
    targets = random.integers(labels, size=rows)
    truth = targets[:, None] == np.arange(labels)
    logits = 3 * random.normal(size=truth.shape) + 8 * truth - 4
    kind = get_task(task, tuple(map(str, range(labels))))
    return kind, logits, targets if task == "single-label" else truth.astype(np.float32)


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_parts_give_what_the_whole_gives(task, monkeypatch):
    kind, logits, targets = problem(task, 103, 7)
    logits *= 3  # too sure, so that a temperature helps
    whole = kind.calibrate(logits, targets)
    bins = kind.reliability(logits, targets, whole)
    monkeypatch.setattr(calibration, "_LOGITS_AT_ONCE", 70)
    parts = kind.calibrate(logits, targets)
    assert parts.temperature == pytest.approx(whole.temperature, rel=1e-6) != 1
    assert kind.reliability(logits, targets, whole) == [pytest.approx(row) for row in bins]


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_many_classes_take_no_copy_of_the_logits_and_show_progress(task, monkeypatch, capsys):
    Classification.calibrate(*problem(task, 50, 3))  # its imports are not measured
    kind, logits, targets = problem(task, 300, 1000)
    monkeypatch.setattr(calibration, "_LOGITS_AT_ONCE", 2**13)
    tracemalloc.start()
    try:
        kind.reliability(logits, targets, kind.calibrate(logits, targets))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < logits.nbytes / 2
    monkeypatch.setattr("padless.notices._FIRST_WAIT_SECONDS", 0.001)
    kind.calibrate(logits, targets)
    assert "Calibrating: " in capsys.readouterr().err
