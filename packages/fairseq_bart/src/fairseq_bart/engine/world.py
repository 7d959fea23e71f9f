"""The processes of one job, on torch.distributed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from fairseq.distributed.utils import get_global_group
from torch import distributed

from padless.devices.placement import Placement
from padless.training.learner import Alone, Floats, World, launched_size


@dataclass(frozen=True)
class TorchWorld:
    rank: int
    size: int
    device: torch.device

    def total(self, values: Floats) -> Floats:
        tensor = torch.tensor(values, device=self.device)
        distributed.all_reduce(tensor)
        return tensor.cpu().numpy()


def select_device(placement: Placement) -> torch.device:
    """fairseq always works on the current CUDA device."""
    if placement.kind == "cpu":
        return torch.device("cpu")
    device = torch.device("cuda", placement.indexes[int(os.environ.get("LOCAL_RANK", "0"))])
    torch.cuda.set_device(device)
    # cuDNN's attention is compiled for each new shape, and shapes change at every step.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return device


@contextmanager
def join_world(placement: Placement) -> Iterator[World]:
    device = select_device(placement)
    if (launched_size() or 1) == 1:
        yield Alone()
        return
    distributed.init_process_group("gloo" if device.type == "cpu" else "nccl")
    yield TorchWorld(distributed.get_rank(), distributed.get_world_size(), device)
    # Not after an error: taking the group down can wait for ranks that are gone.
    distributed.destroy_process_group()
    vars(get_global_group).pop("_global_group", None)
