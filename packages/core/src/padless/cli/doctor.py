"""`padless doctor`."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from padless.cli.command import JsonFlag, print_json
from padless.errors import UserError
from padless.notices import printable

if TYPE_CHECKING:
    from padless.devices.device import Device
    from padless.doctor.checkup import Checkup, Trial

_SOFTWARE = {
    "nvidia_driver": "NVIDIA driver",
    "ascend_driver": "Ascend driver",
    "ascend_firmware": "firmware",
    "cann": "CANN",
}


def doctor(
    *,
    device: Literal["auto", "cpu", "cuda", "npu", "mps"] = "auto",
    quick: bool = False,
    timeout: float = 90,
    json: JsonFlag = False,
) -> None:
    """Say what will run on this machine, and how to fix what will not.

    Parameters
    ----------
    device
        Check only this kind of device.
    quick
        Read the set-up, but start no framework.
    timeout
        Seconds that a framework may take for its trial step.
    """
    from padless.devices.device import errors
    from padless.devices.hardware import describe_hardware
    from padless.doctor.checkup import examine

    if not 0 < timeout <= 86400:
        raise UserError(f"--timeout {timeout:g}: give a number of seconds, such as 90.")
    checkup = examine(None if device == "auto" else device, timeout, trials=not quick)
    hardware = describe_hardware(checkup.machine)
    if json:
        print_json(hardware | _as_json(checkup))
    else:
        print(printable("\n".join(_lines(checkup, hardware))), flush=True)
    if stopping := errors(checkup.problems):
        count = "1 problem stops" if len(stopping) == 1 else f"{len(stopping)} problems stop"
        kinds = {problem.device for problem in stopping}
        where = "" if None in kinds else f" on {' and '.join(sorted(map(str, kinds)))}"
        raise UserError(f"{count} training{where}. Apply the fix, then run this again.")


def _as_json(checkup: "Checkup") -> dict[str, object]:
    siblings = checkup.siblings
    return {
        "packages": [sibling.name for sibling in siblings],
        "trials": [asdict(trial) for trial in checkup.trials],
        "problems": [
            asdict(problem) | {"packages": [s.name for s in siblings if s.is_affected(problem)]}
            for problem in checkup.problems
        ],
    }


def _lines(checkup: "Checkup", hardware: dict[str, object]) -> Iterator[str]:
    """The findings as lines that are never wrapped, so that a fix can be pasted."""
    software = [f"{name} {hardware[key]}" for key, name in _SOFTWARE.items() if hardware[key]]
    system = f"{hardware['system']} {hardware['architecture']}, {hardware['cpu_cores']} cores"
    yield ", ".join([system, *software]) + "\n"
    header = ["Device", "Name", "Memory used, MB", "Health", "bf16", ""]
    yield _table(header, map(_device_row, checkup.machine.devices))
    if checkup.trials:
        yield _table(["Tried", "On", "Result", "Versions"], map(_trial_row, checkup.trials))
    if not checkup.siblings:
        # In a checkout, they lie beside the core.
        nearby = sorted(Path(__file__).parents[4].glob("*/src/*/sibling.py"))
        yield "No training package is installed here. To try one:"
        yield from (f"  uv run --package {path.parent.name} padless doctor" for path in nearby)
        yield "" if nearby else "  install it as docs/install.md shows\n"
    for problem in checkup.problems:
        yield f"{problem.severity}: {problem}"
    if not checkup.problems:
        yield "No problems found."


def _device_row(device: "Device") -> list[str]:
    used, total = device.memory_used_mb, device.memory_total_mb
    notes = ["in use"] if device.busy else []
    if device.card not in (None, device.index):
        notes.append(f"card {device.card}")
    memory = "unknown" if total is None else f"{'?' if used is None else used} of {total}"
    bf16 = {True: "yes", False: "no", None: "unknown"}[device.bf16]
    return [device.label, device.name, memory, device.health, bf16, ", ".join(notes)]


def _trial_row(trial: "Trial") -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in trial.versions.items())
    return [trial.package, trial.device, f"{trial.status}, {trial.seconds} s", versions]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    lines = Console(width=1000).render_lines(table)
    return "".join("".join(part.text for part in line).rstrip() + "\n" for line in lines)
