"""This process's device, and its peers, through Accelerate."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import torch

from padless.allocator import keep_freed_memory
from padless.devices.placement import Placement
from padless.errors import UserError
from padless.tasks.base import Floats

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class AccelerateWorld:
    accelerator: Any
    rank: int
    size: int

    def total(self, values: Floats) -> Floats:
        if self.size == 1:
            return values
        device = self.accelerator.device
        # Ascend cannot reduce float64.
        dtype = torch.float64 if device.type == "cpu" else torch.float32
        mine = torch.tensor(values, dtype=dtype, device=device)
        summed: Floats = self.accelerator.reduce(mine, "sum").cpu().double().numpy()
        return summed


def open_device(placement: Placement) -> torch.device:
    """Make this process's device the current one. It is never replaced by the CPU."""
    kind = placement.kind
    if kind == "cpu":
        keep_freed_memory()
        return torch.device("cpu")
    if kind == "npu":
        import torch_npu

        # Prebuilt operators. Else each new shape is compiled, and shapes change at every step.
        torch_npu.npu.set_compile_mode(jit_compile=False)
    elif kind == "cuda":
        # cuDNN's attention is compiled for each new shape too.
        torch.backends.cuda.enable_cudnn_sdp(False)
    backend = getattr(torch, kind)
    if not backend.is_available():
        raise UserError(
            f"torch cannot use {placement.flag}. Run `padless doctor`, or use --device cpu."
        )
    if kind == "mps":
        return torch.device("mps")
    index = placement.indexes[int(os.environ.get("LOCAL_RANK", 0)) % len(placement.indexes)]
    backend.set_device(index)
    return torch.device(kind, index)


@contextmanager
def join_world(placement: Placement) -> Iterator[AccelerateWorld]:
    from accelerate import Accelerator, DistributedDataParallelKwargs
    from accelerate.state import AcceleratorState
    from accelerate.utils import patch_environment

    device = open_device(placement)
    with (
        # Left alone, Accelerate takes the device whose index is the local rank.
        patch_environment(accelerate_torch_device=device, accelerate_bypass_device_map="true"),
        # torch_npu's GradScaler prints its options and each overflow, which would break --json.
        redirect_stdout(sys.stderr),
    ):
        # Its state is global, and would refuse a second run with another device or precision.
        AcceleratorState._reset_state(reset_partial_state=True)
        accelerator = Accelerator(
            cpu=device.type == "cpu",
            mixed_precision="no" if placement.precision == "fp32" else placement.precision,
            kwargs_handlers=[DistributedDataParallelKwargs(gradient_as_bucket_view=True)],
        )
        try:
            yield AccelerateWorld(accelerator, accelerator.process_index, accelerator.num_processes)
            accelerator.state.destroy_process_group()
        finally:
            AcceleratorState._reset_state(reset_partial_state=True)
