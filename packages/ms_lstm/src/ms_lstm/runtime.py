"""Importing and starting MindSpore 2.9, with the workarounds that it needs.

Every module that uses MindSpore takes it from here, so that it is never imported unprepared.
"""

import os
import re
import warnings
from contextlib import suppress

from padless import UserError
from padless.allocator import keep_freed_memory

# Read once, on import. Below 3, each start prints warnings about devices that nobody asked for.
os.environ.setdefault("GLOG_v", "3")

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import mindspore as ms
    from mindspore import Tensor, nn, ops

__all__ = ["Tensor", "ms", "nn", "ops", "start"]

_TARGETS = {"cpu": "CPU", "npu": "Ascend"}


def start(kind: str, index: int | None = None) -> None:
    """Choose the device, before any layer is built: `nn.LSTM` picks its kernel then.

    Under msrun `index` is None, as the workers agree on their devices among themselves.
    """
    target = _TARGETS[kind]
    index = index if kind == "npu" else None
    before = ms.get_context("device_target")
    try:
        ms.set_device(target, index)
    except RuntimeError as error:
        if not re.search("can not be modified|has been initialized", str(error)):
            raise
        # MindSpore was in use already. The failed call has changed its target all the same.
        ms.set_context(device_target=before)
        if before != target or index not in (None, ms.get_context("device_id")):
            raise UserError(
                f"MindSpore already runs on another device ({before}) in this process and cannot "
                "move. Use the same device throughout, or restart Python."
            ) from error
    if kind == "cpu":
        _tune_cpu()


def _tune_cpu() -> None:
    keep_freed_memory()
    # Otherwise the threads that queue operators spin while they wait, and take the cores from
    # the threads that compute.
    ms.runtime.launch_blocking()
    # MindSpore does not read this variable, by which launchers share cores among ranks.
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(threads):
        with suppress(RuntimeError):  # it can be set only once
            ms.device_context.cpu.op_tuning.threads_num(int(threads))
