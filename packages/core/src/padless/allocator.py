"""Workarounds for what Python, glibc and oneDNN do with a process's memory."""

import atexit
import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def collect_seldom() -> None:
    """Spare a command the seconds in which Python searches a framework's objects for garbage."""
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)


def keep_freed_memory() -> bool:
    """Make this process reuse freed memory. False where the C library is not glibc.

    glibc returns each large freed block to the kernel at once, so training would pay a page fault
    for every 4 KB of its tensors at every step.
    """
    if platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        return False
    libc = ctypes.CDLL(None)
    return bool(libc.mallopt(_M_MMAP_MAX, 0) and libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1))


def limit_kernel_cache() -> None:
    """Keep only one step's oneDNN kernels. It has no effect once oneDNN has run.

    oneDNN compiles a kernel of about 1 MB for each shape, and it and torch keep the last 1,024.
    Without padding, nearly every batch has new shapes.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "48")
