"""The variables that hide devices from a process and renumber the rest from 0."""

import os
import re
from dataclasses import replace

from padless.devices.device import Survey

ASCEND_VARIABLE = "ASCEND_RT_VISIBLE_DEVICES"
CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"


def ascend_list(value: str) -> list[int]:
    """Read it as Ascend does: up to the first odd character, and nothing unless it ascends."""
    readable = re.split(r"[^0-9,]", value)[0]
    numbers = [int(part) for part in readable.split(",") if part]
    return numbers if numbers == sorted(set(numbers)) else []


def renumber_npus(survey: Survey) -> Survey:
    value = os.environ.get(ASCEND_VARIABLE)
    if value is None:
        return survey
    return _keep(survey, [n for n in ascend_list(value) if n < len(survey.devices)])


def renumber_gpus(survey: Survey) -> Survey:
    """CUDA takes numbers or UUIDs in any order, and stops at the first that names no device."""
    value = os.environ.get(CUDA_VARIABLE)
    if value is None:
        return survey
    if value.startswith("MIG-") and survey.devices:
        # A slice of some GPU. The query tells neither of which one nor how large.
        part = replace(survey.devices[0], memory_used_mb=None, memory_total_mb=None, card=None)
        return replace(survey, devices=(replace(part, name=f"{part.name} (MIG)", uuid=value),))
    positions: list[int] = []
    for entry in (part.strip() for part in value.split(",")):
        named = [
            position
            for position, device in enumerate(survey.devices)
            if entry == str(position)
            or (entry.startswith("GPU-") and (device.uuid or "").startswith(entry))
        ]
        if len(named) != 1:
            break
        positions += named
    return _keep(survey, positions if len(set(positions)) == len(positions) else [])


def _keep(survey: Survey, positions: list[int]) -> Survey:
    indexes = {position: index for index, position in enumerate(positions)}
    devices = (replace(device, index=indexes.get(n)) for n, device in enumerate(survey.devices))
    return replace(survey, devices=tuple(devices))
