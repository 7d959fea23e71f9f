"""The ranks of a job that msrun started, joined by HCCL on Ascend and MCCL on CPUs."""

import atexit
import os
from dataclasses import dataclass

import numpy as np

from ms_lstm.placement import start_alone
from ms_lstm.runtime import Tensor, ms, ops, start
from padless.devices.placement import Placement
from padless.tasks.base import Floats
from padless.training.learner import launched_size


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    def total(self, values: Floats) -> Floats:
        if self.size == 1 or not values.size:
            return values
        # On a CPU, float32 is the only type that MindSpore can sum.
        summed = self.total_tensor(Tensor(values.astype(np.float32).ravel()))
        return np.asarray(summed.asnumpy(), np.float64).reshape(values.shape)

    def total_tensor(self, tensor: Tensor) -> Tensor:
        return tensor if self.size == 1 else ops.AllReduce()(tensor)


def join(placement: Placement) -> Ranks:
    """Start MindSpore on this process's device, and meet the other ranks if there are any."""
    if not launched_size():
        start_alone(placement)
        return Ranks()
    return connect(placement.kind)


def connect(kind: str) -> Ranks:
    """Join the other ranks. In msrun's scheduler this never returns."""
    start(kind)
    ms.communication.init()
    # MindSpore 2.9 logs its sockets' closing as the process ends, whatever the log level.
    atexit.register(lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), 2))
    return Ranks(ms.communication.get_rank(), ms.communication.get_group_size())
