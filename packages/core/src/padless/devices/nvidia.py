"""NVIDIA devices, from `nvidia-smi`, and the checks that the installed torch can use them."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator, Sequence

from padless.devices import installed
from padless.devices.device import CUDA_VARIABLE, Device, Inventory, Problem
from padless.devices.process import run_tool

TOOL_FOLDERS = ("/usr/lib/wsl/lib",)

_FIELDS = ("index", "name", "uuid", "memory.used", "memory.total", "driver_version", "compute_cap")
_FAULT = re.compile(r"ERR!|Unknown Error|requires reset|is lost", re.IGNORECASE)

# The oldest driver for each major release of CUDA. Minor releases run on the same one.
_DRIVERS = {11: 450, 12: 525, 13: 580}
# CUDA 12.6 has the last builds for GPUs below the first, and none for those from the second on.
_TURING, _BLACKWELL = 7.5, 10.0
_RTX_40_PEER_DRIVER = (550, 40, 7)


def list_gpus() -> Inventory:
    # Older drivers refuse the whole query for its last field.
    for fields in (_FIELDS, _FIELDS[:-1]):
        query = [f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
        outcome = run_tool("nvidia-smi", query, TOOL_FOLDERS)
        if "compute_cap" not in outcome.output:
            break
    if outcome.status == "absent":
        return Inventory("nvidia-smi", "absent")
    if "No devices were found" in outcome.output:
        return Inventory("nvidia-smi", "ok")
    rows = parse_query(outcome.output, fields)
    if outcome.status == "ok" and rows:
        devices = tuple(_device(row, index) for index, row in enumerate(rows))
        return Inventory("nvidia-smi", "ok", devices, rows[0]["driver_version"])
    status = "failed" if outcome.status == "ok" else outcome.status
    return Inventory("nvidia-smi", status, detail=outcome.output.strip())


def parse_query(text: str, fields: Sequence[str]) -> list[dict[str, str]]:
    rows = [[cell.strip() for cell in line.split(",")] for line in text.splitlines()]
    return [dict(zip(fields, row, strict=True)) for row in rows if len(row) == len(fields)]


def number(cell: str) -> float | None:
    """The number in a cell, or None for `[N/A]`, `[Not Supported]` and their like."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?: MiB)?", cell)
    return float(match[1]) if match else None


def _device(row: dict[str, str], index: int) -> Device:
    card, used, total = (number(row[field]) for field in ("index", "memory.used", "memory.total"))
    capability = number(row.get("compute_cap", ""))
    return Device(
        kind="cuda",
        name=row["name"],
        index=index,
        memory_used_mb=None if used is None else int(used),
        memory_total_mb=None if total is None else int(total),
        health="Error" if _FAULT.search(" ".join(row.values())) else "OK",
        bf16=None if capability is None else capability >= 8,
        card=index if card is None else int(card),
        capability=capability,
        uuid=row["uuid"],
    )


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
        yield cpu_only_torch(gpus)
        return
    major = installed.release(built_for)[0]
    driver = installed.release(gpus.driver or "")
    if driver and driver[0] < _DRIVERS.get(major, 0) and _library_cuda() < major:
        yield driver_too_old(gpus)
    elif all((gpu.capability or _TURING) < _oldest_capability(built_for) for gpu in gpus.visible):
        yield gpu_not_built_for(gpus.visible[0].name, gpus)


def avoid_broken_peer_access(gpus: Inventory) -> None:
    """Turn off NCCL's peer-to-peer link for RTX 40 cards on an old driver.

    Such a driver offers a link that the cards lack, and NCCL hangs on it. Accelerate refuses to
    start without these two variables, even on one of the cards.
    """
    affected = len(gpus.devices) > 1 and any("RTX 40" in gpu.name for gpu in gpus.devices)
    if affected and installed.release(gpus.driver or "") < _RTX_40_PEER_DRIVER:
        for variable in ("NCCL_P2P_DISABLE", "NCCL_IB_DISABLE"):
            os.environ.setdefault(variable, "1")


def driver_too_old(gpus: Inventory) -> Problem:
    built_for, driver = installed.torch_cuda() or "", gpus.driver
    needed = _DRIVERS.get(next(iter(installed.release(built_for)), 0))
    newer = f"{needed} or later" if needed else "a later release"
    update = f"update the NVIDIA driver to {newer}"
    runs_cuda_12 = driver is None or installed.release(driver) >= (_DRIVERS[12],)
    return Problem(
        "cuda-driver",
        f"The NVIDIA driver{f' {driver}' if driver else ''} is too old for {_torch()}, "
        f"which needs {newer}.",
        f"{_reinstall(gpus)}  # or {update}" if runs_cuda_12 else update,
        device="cuda",
    )


def gpu_not_built_for(name: str, gpus: Inventory) -> Problem:
    newest = installed.release(installed.torch_cuda() or "") >= (13,)
    return Problem(
        "cuda-architecture",
        f"{_torch()} has no kernels for {name}.",
        _reinstall(gpus, if_unknown="cu126" if newest else "auto"),
        device="cuda",
    )


def cpu_only_torch(gpus: Inventory) -> Problem:
    return Problem(
        "cuda-build",
        f"{_torch()} is built without CUDA, so it cannot use an NVIDIA GPU.",
        _reinstall(gpus),
        device="cuda",
    )


def _torch() -> str:
    built_for = installed.torch_cuda()
    name = f"torch {installed.version('torch') or ''}".strip()
    return f"{name} (CUDA {built_for})" if built_for else name


def _oldest_capability(built_for: str) -> float:
    """The oldest compute capability that an official build of torch has kernels for."""
    # The builds for CUDA 12.8 dropped the P100 in torch 2.8, and the V100 in 2.11.
    cuda, torch = installed.release(built_for), installed.release(installed.version("torch") or "")
    if cuda >= (13,) or (cuda >= (12, 8) and torch >= (2, 11)):
        return _TURING
    return 7.0 if cuda >= (12, 8) and torch >= (2, 8) else 0.0


def _reinstall(gpus: Inventory, if_unknown: str = "auto") -> str:
    """The command that installs a build of torch for these GPUs."""
    # uv's `auto` goes by the driver alone, and so gives an old GPU a build without its kernels.
    known = [gpu.capability for gpu in gpus.visible if gpu.capability]
    backend = if_unknown
    if known:
        backend = "cu126" if min(known) < _TURING and max(known) < _BLACKWELL else "auto"
    keep = "$env:UV_NO_SYNC=1" if platform.system() == "Windows" else "export UV_NO_SYNC=1"
    install = "uv pip install --no-config --reinstall-package torch"
    return f"{install} --torch-backend {backend} torch; {keep}"


def _entries(value: str) -> list[str]:
    return ["MIG"] if value.startswith("MIG-") else [part for part in value.split(",") if part]


def _library_cuda() -> int:
    """libcuda's CUDA release, which a forward-compatibility package raises above the driver's."""
    found = ctypes.c_int(0)
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(found))
    except (OSError, AttributeError):
        return 0
    return found.value // 1000
