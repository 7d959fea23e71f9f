import tracemalloc

import numpy as np
import pytest

from padless.classify import calibration
from padless.classify.calibration import calibrate, reliability
from padless.classify.head import Head
from padless.data.schema import Schema


def problem(task, rows, labels):
    random = np.random.default_rng(0)
    targets = random.integers(labels, size=rows)
    truth = targets[:, None] == np.arange(labels)
    logits = 3 * random.normal(size=truth.shape) + 8 * truth - 4
    head = Head("toy", Schema(task=task, labels=tuple(map(str, range(labels)))))
    return head, logits, targets if task == "single-label" else truth.astype(np.float32)


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_parts_give_what_the_whole_gives(task, monkeypatch):
    head, logits, targets = problem(task, 103, 7)
    logits *= 3  # too sure, so that a temperature helps
    whole = calibrate(head, logits, targets)
    bins = reliability(whole, logits, targets)
    monkeypatch.setattr(calibration, "_LOGITS_AT_ONCE", 70)
    parts = calibrate(head, logits, targets)
    assert parts.temperature == pytest.approx(whole.temperature, rel=1e-6) != 1
    assert reliability(whole, logits, targets) == [pytest.approx(row) for row in bins]


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_many_classes_take_no_copy_of_the_logits_and_show_progress(task, monkeypatch, capsys):
    calibrate(*problem(task, 50, 3))  # its imports are not measured
    head, logits, targets = problem(task, 300, 1000)
    monkeypatch.setattr(calibration, "_LOGITS_AT_ONCE", 2**13)
    tracemalloc.start()
    try:
        reliability(calibrate(head, logits, targets), logits, targets)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < logits.nbytes / 2
    monkeypatch.setattr("padless.training.progress._SECONDS_BETWEEN_LINES", -1)
    calibrate(*problem(task, 50, 3))
    assert "Calibrating: 50 rows" in capsys.readouterr().err
