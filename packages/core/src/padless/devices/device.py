"""Devices, the environment variables that hide and renumber them, and set-up problems."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["cpu", "cuda", "npu", "mps"]
Precision = Literal["fp32", "bf16", "fp16"]
Package = str
"""The import name of a sibling."""
ToolStatus = Literal["ok", "absent", "failed", "hung"]

# In the order in which `--device auto` prefers them.
ACCELERATORS: tuple[Kind, ...] = ("cuda", "npu", "mps")
PRECISIONS: tuple[Precision, ...] = ("fp32", "bf16", "fp16")
# An idle Atlas A2 or A3 chip shows about 3 GB in use, and a desktop takes some of its GPU.
_IDLE_MB = {"npu": 4096, "cuda": 1536}

ASCEND_VARIABLE = "ASCEND_RT_VISIBLE_DEVICES"
CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Device:
    """One chip. None means unknown, which is not the same as zero or false."""

    kind: Kind
    name: str
    index: int | None = 0
    """The framework's number for it, or None if a visible-devices variable hides it."""
    memory_used_mb: int | None = None
    memory_total_mb: int | None = None
    health: str = "OK"
    bf16: bool | None = None
    card: int | None = None
    """The number that the vendor's tool prints."""
    chip: int | None = None
    processes: int | None = None
    capability: float | None = None
    uuid: str | None = None

    @property
    def label(self) -> str:
        if self.kind in ("cpu", "mps"):
            return self.kind
        return f"{self.kind} (hidden)" if self.index is None else f"{self.kind}:{self.index}"

    @property
    def memory_free_mb(self) -> int | None:
        if self.memory_used_mb is None or self.memory_total_mb is None:
            return None
        return self.memory_total_mb - self.memory_used_mb

    @property
    def busy(self) -> bool:
        """Whether it is in use. Memory counts, as another container's processes are not listed."""
        idle = _IDLE_MB.get(self.kind)
        return idle is not None and (bool(self.processes) or (self.memory_used_mb or 0) > idle)

    @property
    def fault_level(self) -> int:
        """0 no known fault, 1 a minor one, 2 a major or unfamiliar one, 3 out of order."""
        levels = {"ok": 0, "not reported": 0, "warning": 1, "critical": 3, "error": 3}
        return levels.get(self.health.lower(), 2)


@dataclass(frozen=True)
class Inventory:
    """The devices that a vendor's tool lists, or how the tool failed."""

    tool: str
    status: ToolStatus
    devices: tuple[Device, ...] = ()
    driver: str | None = None
    detail: str = ""
    """What the tool printed, if it failed."""

    @property
    def present(self) -> bool:
        """Whether there is any sign of such hardware."""
        return bool(self.devices) or self.status in ("failed", "hung")

    @property
    def visible(self) -> list[Device]:
        shown = [device for device in self.devices if device.index is not None]
        return sorted(shown, key=lambda device: device.index or 0)


@dataclass(frozen=True)
class Problem:
    """A fault in the set-up, and the command that fixes it."""

    code: str
    """A stable name for the cause."""
    message: str
    fix: str
    severity: Literal["error", "warning"] = "error"
    """An error stops training."""
    device: Kind | None = None
    """The kind of device that it concerns, or None for all of them."""
    library: str | None = None
    """The framework or the sibling that it concerns, or None for all of them."""

    def __str__(self) -> str:
        return f"{self.message}\n  fix: {self.fix}"


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]


def ascend_list(value: str) -> list[int]:
    """Parse the variable as Ascend does: up to the first bad character, and only if it ascends."""
    readable = re.split(r"[^0-9,]", value)[0]
    numbers = [int(part) for part in readable.split(",") if part]
    return numbers if numbers == sorted(set(numbers)) else []


def renumber_npus(inventory: Inventory) -> Inventory:
    value = os.environ.get(ASCEND_VARIABLE)
    if value is None:
        return inventory
    return _keep(inventory, [n for n in ascend_list(value) if n < len(inventory.devices)])


def renumber_gpus(inventory: Inventory) -> Inventory:
    """Apply CUDA_VISIBLE_DEVICES: numbers or UUIDs, up to the first that names no device."""
    value = os.environ.get(CUDA_VARIABLE)
    if value is None:
        return inventory
    if value.startswith("MIG-") and inventory.devices:
        # A slice of some GPU. The query tells neither of which one nor how large.
        part = replace(inventory.devices[0], memory_used_mb=None, memory_total_mb=None, card=None)
        return replace(inventory, devices=(replace(part, name=f"{part.name} (MIG)", uuid=value),))
    positions: list[int] = []
    for entry in (part.strip() for part in value.split(",")):
        named = [
            position
            for position, device in enumerate(inventory.devices)
            if entry == str(position)
            or (entry.startswith("GPU-") and (device.uuid or "").startswith(entry))
        ]
        if len(named) != 1:
            break
        positions += named
    return _keep(inventory, positions if len(set(positions)) == len(positions) else [])


def _keep(inventory: Inventory, positions: list[int]) -> Inventory:
    indexes = {position: index for index, position in enumerate(positions)}
    devices = (replace(device, index=indexes.get(n)) for n, device in enumerate(inventory.devices))
    return replace(inventory, devices=tuple(devices))
