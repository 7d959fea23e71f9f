"""What matters on an accelerator, as far as a CPU can show it."""

import torch

from learners import open_learner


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
