"""This process's device."""

import os

import torch

from padless.devices.placement import Placement


def select_device(placement: Placement) -> torch.device:
    """Return this process's device and make it CUDA's current one, which fairseq always uses."""
    if placement.kind == "cpu":
        return torch.device("cpu")
    device = torch.device("cuda", placement.indexes[int(os.environ.get("LOCAL_RANK", "0"))])
    torch.cuda.set_device(device)
    # cuDNN's attention is compiled for each new shape, and shapes change at every step.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return device
