"""Ascend devices, from the table that `npu-smi info` prints.

Column widths, and the columns themselves, change with the chip and the driver. What stays is that
a chip takes two rows, and that the second ends in its memory:

    | 0     910B4  | OK            | 88.6   51          0    / 0     |   card, name, health
    | 0            | 0000:5A:00.0  | 0      0    / 0    20701/ 65536 |   chip, bus, DDR, HBM
"""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from padless.devices.device import Device, Inventory
from padless.devices.process import run_tool

DEVICE_NODES = Path("/dev")
TOOL_FOLDERS = ("/usr/local/bin", "/usr/local/sbin", "/usr/local/Ascend/driver/tools")

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CARD_AND_NAME = re.compile(r"(\d+)(?:\s+(.*))?")
_CHIP_AND_ID = re.compile(r"(?:(\d+)(?:\s+(?:\d+|NA|N/A|-))?)?")
_BUS = re.compile(r"\w+:\w+(:\w+)?\.\w+|NA|N/A|-*")
_USED_OF_TOTAL = re.compile(r"(\d+|N/?A|-+)\s*/\s*(\d+|N/?A|-+)")


def list_npus() -> Inventory:
    outcome = run_tool("npu-smi", ["info"], TOOL_FOLDERS)
    # With one faulty card the tool may exit with an error and still list the others.
    devices = parse_info(outcome.output) if outcome.status != "hung" else ()
    banner = re.search(r"npu-smi\s.*Version:\s*([^\s|]+)", outcome.output)
    if devices:
        return Inventory("npu-smi", "ok", devices, banner[1] if banner else None)
    if outcome.status == "absent":
        return Inventory("npu-smi", "absent", _from_device_nodes())
    if outcome.status == "ok" and banner and not re.search(r"(?m)^\s*\|\s*\d", outcome.output):
        return Inventory("npu-smi", "ok", (), banner[1])
    status = "failed" if outcome.status == "ok" else outcome.status
    return Inventory("npu-smi", status, detail=outcome.output.strip())


def parse_info(text: str) -> tuple[Device, ...]:
    lines = [line.strip() for line in _COLOUR.sub("", text).splitlines()]
    rows = [
        [cell.strip() for cell in line[1:].removesuffix("|").split("|")]
        for line in lines
        if line.startswith("|")
    ]
    end = next((n for n, row in enumerate(rows) if "process" in " ".join(row).lower()), None)
    devices: list[Device] = []
    for first, second in pairwise(rows[:end]):
        if device := _device(first, second, index=len(devices)):
            devices.append(device)
    if end is None:
        return tuple(devices)
    owners = [row[0].split() for row in rows[end:] if len(row) > 2 and row[1].isdecimal()]
    return tuple(replace(device, processes=_count(owners, device)) for device in devices)


def supports_bf16(name: str) -> bool | None:
    """Whether a chip has bf16, or None if its name is unknown."""
    # The names mislead: `910B` is first-generation, `910B1` is an A2, `Ascend910` an A3.
    model = name.replace(" ", "").upper()
    if model == "ASCEND910":
        return True
    model = model.removeprefix("ASCEND")
    if re.fullmatch(r"[37]10.*|910(PRO|PREMIUM)?[AB]?", model):
        return False
    return True if re.match(r"910(B\d|[C-Z]|_9)|9[2-9]\d", model) else None


def _device(first: list[str], second: list[str], index: int) -> Device | None:
    if len(first) < 3 or len(second) < 3:
        return None
    # The 950 gives the card and the name a cell each, and has no chip number.
    head = _CARD_AND_NAME.fullmatch(" ".join(first[:-2]))
    chip = _CHIP_AND_ID.fullmatch(" ".join(second[:-2]).strip())
    if not head or not chip or not _BUS.fullmatch(second[-2]):
        return None
    memories = [
        (int(used) if used.isdecimal() else None, int(total) if total.isdecimal() else None)
        for used, total in _USED_OF_TOTAL.findall(second[-1])
    ]
    # HBM comes last, where there is any.
    fitted = [(used, total) for used, total in memories if total]
    used, total = fitted[-1] if fitted and memories[-1][1] is not None else (None, None)
    # Only the first-generation 910 has both DDR and HBM.
    bf16 = False if len(fitted) > 1 else None
    name = head[2] or "Ascend NPU"
    named = supports_bf16(name)
    return Device(
        kind="npu",
        name=name,
        index=index,
        memory_used_mb=used,
        memory_total_mb=total,
        health=first[-2] or "not reported",
        bf16=bf16 if named is None else named,
        card=int(head[1]),
        chip=int(chip[1] or 0),
    )


def _count(owners: list[list[str]], device: Device) -> int:
    card, chip = str(device.card), str(device.chip)
    return sum(owner in ([card], [card, chip]) for owner in owners)


def _from_device_nodes() -> tuple[Device, ...]:
    """List the NPUs from /dev, since containers are often given the devices without the tool."""
    nodes = [node for node in DEVICE_NODES.glob("davinci*") if node.name[7:].isdecimal()]
    return tuple(Device("npu", "Ascend NPU", n, health="not reported") for n in range(len(nodes)))
