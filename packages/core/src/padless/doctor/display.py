"""A checkup for people. Plain lines, never wrapped, so that a fix can be pasted as it stands."""

from collections.abc import Iterator, Sequence

from padless.devices.device import Device
from padless.devices.hardware import describe_hardware
from padless.doctor.checkup import Checkup
from padless.doctor.trial import Trial
from padless.notices import printable

_SOFTWARE = {
    "nvidia_driver": "NVIDIA driver",
    "ascend_driver": "Ascend driver",
    "ascend_firmware": "firmware",
    "cann": "CANN",
}


def render(checkup: Checkup) -> str:
    return printable("\n".join(_lines(checkup)))


def _lines(checkup: Checkup) -> Iterator[str]:
    facts = describe_hardware(checkup.machine)
    software = [f"{name} {facts[key]}" for key, name in _SOFTWARE.items() if facts[key]]
    system = f"{facts['system']} {facts['architecture']}, {facts['cpu_cores']} cores"
    yield ", ".join([system, *software])
    yield ""
    header = ["Device", "Name", "Memory used, MB", "Health", "bf16", ""]
    yield from _table([header, *map(_device_row, checkup.machine.devices)])
    yield ""
    if checkup.trials:
        header = ["Tried", "On", "Result", "Versions"]
        yield from _table([header, *map(_trial_row, checkup.trials)])
        yield ""
    if not checkup.packages:
        yield "No training package is installed here. To try one:"
        yield "  uv run --package hf_trainer padless doctor  # or ms_lstm, or fairseq_bart"
        yield ""
    for problem in checkup.problems:
        yield f"{problem.severity}: {problem}"
    if not checkup.problems:
        yield "No problems found."


def _device_row(device: Device) -> list[str]:
    used, total = device.memory_used_mb, device.memory_total_mb
    notes = ["in use"] if device.busy else []
    if device.card not in (None, device.index):
        notes.append(f"card {device.card}")
    return [
        device.label,
        device.name,
        "unknown" if total is None else f"{'?' if used is None else used} of {total}",
        device.health,
        {True: "yes", False: "no", None: "unknown"}[device.bf16],
        ", ".join(notes),
    ]


def _trial_row(trial: Trial) -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in trial.versions.items())
    return [trial.package, trial.device, f"{trial.status}, {trial.seconds} s", versions]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
