"""The ranks of a job that msrun started, joined by HCCL on Ascend and MCCL on CPUs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ms_lstm.runtime import Tensor, ms, ops, start
from padless.devices.placement import Placement
from padless.training.learner import Floats, launched_size


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    def total(self, values: Floats) -> Floats:
        if self.size == 1 or not values.size:
            return values
        # On a CPU, float32 is the only type that MindSpore can sum.
        (summed,) = self.total_tensors([Tensor(values.astype(np.float32))])
        return np.asarray(summed.asnumpy(), np.float64)

    def total_tensors(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Sum each over all ranks, in one exchange."""
        if self.size == 1:
            return list(tensors)
        summed = ops.AllReduce()(ops.concat([tensor.reshape(-1) for tensor in tensors]))
        parts = ops.split(summed, [tensor.size for tensor in tensors])
        return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def join(placement: Placement) -> Ranks:
    """Start MindSpore on this process's device, and meet the other ranks if there are any."""
    if not launched_size():
        start(placement.kind, placement.indexes[0])
        return Ranks()
    return connect(placement.kind)


def connect(kind: str) -> Ranks:
    """In msrun's scheduler this never returns: the process ends when the workers have."""
    start(kind)
    ms.communication.init()
    return Ranks(ms.communication.get_rank(), ms.communication.get_group_size())
