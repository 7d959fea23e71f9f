"""What `--device` and `--devices` ask for, alone or under torchrun or msrun."""

import os
import re
from dataclasses import dataclass

from padless.devices.device import ACCELERATORS, Kind, Package
from padless.devices.siblings import find_sibling
from padless.errors import UserError

_ALIASES = {"gpu": "cuda", "nvidia": "cuda", "ascend": "npu", "metal": "mps"}


@dataclass(frozen=True)
class DeviceRequest:
    text: str
    kind: Kind | None
    """None for `auto`."""
    indexes: tuple[int, ...] = ()
    count: int = 1
    launched: bool = False
    """Whether this process is one of several ranks, which must all choose alike."""
    at_most: bool = False
    """Whether `count` spans all machines. msrun does not say how many workers are on this one."""


def read_request(device: str, devices: int | None, package: Package) -> DeviceRequest:
    text = device.strip().lower()
    kind, indexes = _parse(text, package)
    if devices is not None and devices < 1:
        raise UserError(f"--devices {devices}: give 1 or more.")
    if indexes and devices not in (None, len(indexes)):
        raise UserError(
            f"--device {text} names {len(indexes)}, but --devices is {devices}. Leave one out."
        )
    count = len(indexes) or devices
    if local := _launcher_count("LOCAL_WORLD_SIZE"):
        if count not in (None, local):
            flag = f"--device {text}" if indexes else f"--devices {devices}"
            raise UserError(
                f"{flag} asks for {count}, but the launcher started {local} on this machine. "
                "Make them agree, or leave the number to the launcher."
            )
        return DeviceRequest(text, kind, indexes, local, launched=True)
    if workers := _launcher_count("MS_WORKER_NUM"):
        return DeviceRequest(
            text, kind, indexes, count or workers, launched=True, at_most=not count
        )
    return DeviceRequest(text, kind, indexes, count or 1)


def _parse(text: str, package: Package) -> tuple[Kind | None, tuple[int, ...]]:
    if text == "auto":
        return None, ()
    name, colon, listed = text.partition(":")
    kinds = find_sibling(package).devices
    choices = ", ".join(["auto", *sorted(kinds)])
    kind = next((kind for kind in kinds if kind == name), None)
    if kind is None and name in ACCELERATORS:
        raise UserError(f"--device {text}: {package} does not run on {name}. Use one of {choices}.")
    if kind is None:
        meant = _ALIASES.get(name)
        hint = f" Did you mean {meant}?" if meant in kinds else ""
        raise UserError(f"--device {text!r} is not one of {choices}.{hint}")
    if not colon:
        return kind, ()
    if kind in ("cpu", "mps"):
        if listed == "0":
            return kind, ()
        more = ", and --devices N for several processes" if kind == "cpu" else ""
        raise UserError(f"--device {text}: {kind} takes no index. Use --device {kind}{more}.")
    if not re.fullmatch(r" *[0-9]+ *(, *[0-9]+ *)*", listed):
        raise UserError(f"--device {text}: write indexes as in {kind}:3 or {kind}:0,1.")
    indexes = tuple(int(index) for index in listed.split(","))
    if len(set(indexes)) < len(indexes):
        raise UserError(f"--device {text} names a device twice. Name each once.")
    return kind, indexes


def _launcher_count(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0
