"""The variables that hide devices from a process and renumber the rest from 0."""

import os
import re
from dataclasses import replace

from padless.devices.device import Inventory

ASCEND_VARIABLE = "ASCEND_RT_VISIBLE_DEVICES"
CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"


def ascend_list(value: str) -> list[int]:
    """Read it as Ascend does: up to the first odd character, and nothing unless it ascends."""
    readable = re.split(r"[^0-9,]", value)[0]
    numbers = [int(part) for part in readable.split(",") if part]
    return numbers if numbers == sorted(set(numbers)) else []


def renumber_npus(inventory: Inventory) -> Inventory:
    value = os.environ.get(ASCEND_VARIABLE)
    if value is None:
        return inventory
    return _keep(inventory, [n for n in ascend_list(value) if n < len(inventory.devices)])


def renumber_gpus(inventory: Inventory) -> Inventory:
    """CUDA takes numbers or UUIDs in any order, and stops at the first that names no device."""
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
