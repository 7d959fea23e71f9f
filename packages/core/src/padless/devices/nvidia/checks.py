"""What stands between the installed torch and an NVIDIA device."""

import ctypes
import os
import platform
from collections.abc import Iterator

from padless.devices import installed
from padless.devices.device import Inventory, Problem
from padless.devices.visibility import CUDA_VARIABLE

# The oldest driver for each major release of CUDA. Minor releases run on the same one.
_DRIVERS = {11: 450, 12: 525, 13: 580}


def check_cuda(gpus: Inventory) -> Iterator[Problem]:
    value = os.environ.get(CUDA_VARIABLE, "")
    # An empty value and -1 are the usual ways to ask for no GPU.
    if (
        gpus.devices
        and value.strip() not in ("", "-1")
        and len(gpus.visible) < len(_entries(value))
    ):
        yield Problem(
            "cuda-visible-devices",
            f"{CUDA_VARIABLE} is {value!r}, which repeats a GPU or names one that is not here: "
            f"they count from 0 to {len(gpus.devices) - 1}. {len(gpus.visible)} can be used.",
            f"unset {CUDA_VARIABLE}",
            severity="warning" if gpus.visible else "error",
            device="cuda",
        )
    if not gpus.visible or not installed.has("torch"):
        return
    built_for = installed.torch_cuda()
    if built_for is None:
        yield cpu_only_torch()
        return
    major = installed.release(built_for)[0]
    driver = installed.release(gpus.driver or "")
    if driver and driver[0] < _DRIVERS.get(major, 0) and _library_cuda() < major:
        yield driver_too_old(gpus.driver)
    elif major >= 13 and all((gpu.capability or 7.5) < 7.5 for gpu in gpus.visible):
        yield gpu_not_built_for(gpus.visible[0].name)


def driver_too_old(driver: str | None) -> Problem:
    built_for = installed.torch_cuda() or ""
    needed = _DRIVERS.get(next(iter(installed.release(built_for)), 0))
    newer = f"{needed} or later" if needed else "a later release"
    update = f"update the NVIDIA driver to {newer}"
    runs_cuda_12 = driver is None or installed.release(driver) >= (_DRIVERS[12],)
    return Problem(
        "cuda-driver",
        f"The NVIDIA driver{f' {driver}' if driver else ''} is too old for {_torch()}, "
        f"which needs {newer}.",
        f"{_reinstall('auto')}  # or {update}" if runs_cuda_12 else update,
        device="cuda",
    )


def gpu_not_built_for(name: str) -> Problem:
    newest = installed.release(installed.torch_cuda() or "") >= (13,)
    return Problem(
        "cuda-architecture",
        f"{_torch()} has no kernels for {name}.",
        _reinstall("cu126" if newest else "auto"),
        device="cuda",
    )


def cpu_only_torch() -> Problem:
    return Problem(
        "cuda-build",
        f"{_torch()} is built without CUDA, so it cannot use an NVIDIA GPU.",
        _reinstall("auto"),
        device="cuda",
    )


def _torch() -> str:
    built_for = installed.torch_cuda()
    name = f"torch {installed.version('torch') or ''}".strip()
    return f"{name} (CUDA {built_for})" if built_for else name


def _reinstall(backend: str) -> str:
    keep = "$env:UV_NO_SYNC=1" if platform.system() == "Windows" else "export UV_NO_SYNC=1"
    install = "uv pip install --no-config --reinstall-package torch"
    return f"{install} --torch-backend {backend} torch; {keep}"


def _entries(value: str) -> list[str]:
    return ["MIG"] if value.startswith("MIG-") else [part for part in value.split(",") if part]


def _library_cuda() -> int:
    """The CUDA release that libcuda offers: a forward-compatibility package outruns its driver."""
    found = ctypes.c_int(0)
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(found))
    except (OSError, AttributeError):
        return 0
    return found.value // 1000
