"""Which way of multiplying matrices is fastest on this CPU.

The answers follow from its vendor and instructions, never from a timing: libraries round
differently, so a machine must choose alike at every start for resuming to be exact.
"""

import platform
from pathlib import Path

import torch

from padless.devices.hardware import probe_cpu


def prefers_onednn(description: str, capability: str) -> bool:
    """For fp32, in place of MKL, which is torch's own choice.

    MKL uses AVX-512 only on Intel's CPUs, where it beats oneDNN. With AVX2 alone it wins too.
    """
    return capability == "AVX512" and any(name in description for name in ("AuthenticAMD", "Hygon"))


def uses_onednn() -> bool:
    cpuinfo = Path("/proc/cpuinfo")
    description = cpuinfo.read_text(errors="replace") if cpuinfo.exists() else platform.processor()
    return (
        torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and prefers_onednn(description, torch.backends.cpu.get_cpu_capability())
    )


def emulates_bf16() -> bool:
    """Without the instructions, torch's bf16 products are slower than its fp32 ones."""
    return probe_cpu().bf16 is False
