"""The processes of one job, on torch.distributed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from fairseq.distributed.utils import get_global_group
from torch import distributed

from fairseq_bart.model.device import select_device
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
