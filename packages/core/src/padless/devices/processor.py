"""Which library and which precision multiply matrices fastest on this CPU.

The answer follows from its vendor and instructions, never from a timing: libraries round
differently, so a machine must choose alike at every start for resuming to be exact.
"""

import platform
from pathlib import Path

SMALLEST_ONEDNN_PRODUCT = 2**24
"""Below this many multiplications, setting oneDNN up for a new shape costs more than it saves."""


def describe_processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.read_text(errors="replace") if cpuinfo.exists() else platform.processor()


def prefers_onednn(description: str, capability: str) -> bool:
    """For fp32, in place of MKL, which is torch's own choice. `capability` is torch's name.

    MKL uses AVX-512 only on Intel's CPUs, where it beats oneDNN. With AVX2 alone it wins too.
    """
    return capability == "AVX512" and any(name in description for name in ("AuthenticAMD", "Hygon"))


def prefers_bf16(description: str) -> bool:
    """Intel's bf16 instructions outrun its fp32 ones only with AMX."""
    return "amx_bf16" in description or ("avx512_bf16" in description and "AMD" in description)
