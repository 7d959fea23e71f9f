"""Copies between host and device that let the device work on. Elsewhere than CUDA they are plain.

A plain copy waits for all that is queued, and the device then idles until the host catches up.
"""

from collections.abc import Callable

import torch
from torch import Tensor


def send(values: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda" and values.device.type == "cpu":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def read_later(scalar: Tensor) -> Callable[[], float]:
    """A function that gives the value. It waits only for the work that was queued up to now."""
    if scalar.device.type != "cuda":
        return lambda: float(scalar)
    copy, copied = scalar.to("cpu", non_blocking=True), torch.cuda.Event()
    copied.record()

    def read() -> float:
        copied.synchronize()
        return float(copy)

    return read
