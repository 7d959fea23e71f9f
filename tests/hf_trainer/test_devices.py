"""What matters on an accelerator, as far as a CPU can show it."""

import gc
import weakref

import pytest
import torch

from hf_trainer import Classifier, model, pretrained
from hf_trainer import encoder as encoder_kind
from learners import open_learner
from toy import reviews


@pytest.mark.parametrize("is_taught", [False, True])
def test_each_network_is_freed_before_the_next_one_loads(
    is_taught, trained, encoder, data, tmp_path, monkeypatch
):
    loaded, alive = [], []

    def load(*args, **kwargs):
        network, report = pretrained.load_classifier(*args, **kwargs)
        loaded.append(weakref.ref(network))
        return network, report

    def load_to_train(*args, **kwargs):
        alive.append(sum(network() is not None for network in loaded))
        return load(*args, **kwargs)

    monkeypatch.setattr(encoder_kind, "load_classifier", load)
    monkeypatch.setattr(model, "load_classifier", load_to_train)
    (pool := tmp_path / "pool.txt").write_text("\n".join(text for text, _ in reviews(20, 5)))
    more = {"teacher": trained.run, "unlabelled": str(pool)} if is_taught else {"folds": 2}
    settings = {"recipe": "plain", "max_steps": 1, "out": tmp_path / "run"}
    gc.disable()
    try:
        Classifier(encoder, **settings, **more).train(data)
    finally:
        gc.enable()
    assert alive == [0] * (1 if is_taught else 3) and len(loaded) > 1


class NpuScaler(torch.amp.GradScaler):
    """Stores and reads one more key, as torch_npu's does."""

    dynamic = True

    def state_dict(self):
        return super().state_dict() | {"dynamic": self.dynamic}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.dynamic = state["dynamic"]


def test_a_loss_scale_from_cuda_resumes_on_an_npu(encoder, tmp_path):
    with open_learner(encoder) as learner:
        learner.accelerator.scaler = torch.amp.GradScaler("cpu", init_scale=512)
        learner.save_checkpoint(tmp_path)
        scaler = learner.accelerator.scaler = NpuScaler("cpu")
        learner.load_checkpoint(tmp_path)
    assert (scaler.get_scale(), scaler.dynamic) == (512, True)
