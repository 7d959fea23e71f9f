"""NVIDIA devices, from `nvidia-smi`."""

import re
from collections.abc import Sequence

from padless.devices.device import Device, Inventory
from padless.devices.process import run_tool

TOOL_FOLDERS = ("/usr/lib/wsl/lib",)

_FIELDS = ("index", "name", "uuid", "memory.used", "memory.total", "driver_version", "compute_cap")
_FAULT = re.compile(r"ERR!|Unknown Error|requires reset|is lost", re.IGNORECASE)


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
    """None for `[N/A]`, `[Not Supported]` and their like."""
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
