"""One NPU for a process, on a simulated machine where MindSpore itself stays on the CPU."""

import shutil

import pytest

from ms_lstm import Classifier, placement, runtime
from ms_lstm.architecture import WEIGHTS
from ms_lstm.embeddings import read_vectors
from ms_lstm.model import read_weights
from ms_lstm.world import join
from padless import UserError
from padless.devices.placement import Placement


def test_predicting_stays_on_the_npu_that_training_took(trained, monkeypatch):
    free, started = iter(range(8)), []
    monkeypatch.setattr(placement, "_started", [])
    monkeypatch.setattr(
        placement, "choose_placement", lambda *_: Placement("npu", (next(free),), "fp32", "910B")
    )
    monkeypatch.setattr(runtime, "start", lambda *device: started.append(device))
    join(placement.place("auto", None, "auto"))
    Classifier.load(trained.run).predict(["a text"])
    assert started == [("npu", 0), ("npu", 0)]
    # Several ranks are new processes, and a device that is named is never replaced.
    assert placement.place("auto", 2, "auto").indexes == (1,)
    assert placement.place("npu:2", None, "auto").indexes == (2,)


def test_git_lfs_pointers_are_named(trained, tmp_path):
    model = shutil.copytree(trained.run / "best_model", tmp_path / "model")
    (model / WEIGHTS).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UserError, match="Git LFS pointer"):
        read_weights(model)
    with pytest.raises(UserError, match="Git LFS pointer"):
        read_vectors(model / WEIGHTS, {"a"})
