"""Choose the devices and the precision of a run, before any framework is imported."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace

from padless.devices.checks import check_machine
from padless.devices.device import (
    ACCELERATORS,
    ASCEND_VARIABLE,
    CUDA_VARIABLE,
    Device,
    Kind,
    Package,
    Precision,
    Problem,
    errors,
)
from padless.devices.hardware import (
    Machine,
    describe_processor,
    known_machine,
    prefers_bf16,
    probe_cpu,
    probe_machine,
)
from padless.devices.nvidia import avoid_broken_peer_access
from padless.devices.request import DeviceRequest, read_request
from padless.devices.siblings import Sibling, find_sibling
from padless.errors import UserError
from padless.notices import chose, warn

SKIP_VARIABLE = "PADLESS_SKIP_CHECKS"
_VARIABLES = {"cuda": CUDA_VARIABLE, "npu": ASCEND_VARIABLE}
_UNCHECKED = "not checked"
_before_use: dict[tuple[str | None, ...], Machine] = {}
"""The machine as it was when this process first took an accelerator, by the environment.

A later probe, as for the next fold, would take this process's own memory for another's.
"""


@dataclass(frozen=True)
class Placement:
    kind: Kind
    indexes: tuple[int, ...]
    """The framework's index for each process on this machine. All 0 on the CPU."""
    precision: Precision
    name: str

    @property
    def flag(self) -> str:
        """The value of `--device` that names these devices."""
        if self.kind in ("cpu", "mps"):
            return self.kind
        return f"{self.kind}:{','.join(map(str, self.indexes))}"


def for_scoring(placement: Placement, asked: str) -> Placement:
    """The placement to score a run on: as `predict` would, so in fp32 on a CPU unless asked."""
    plain = placement.kind == "cpu" and asked == "auto"
    return replace(placement, precision="fp32") if plain else placement


def choose_placement(
    device: str, devices: int | None, precision: str, package: Package, cpu_bf16: bool = False
) -> Placement:
    """Choose the devices and the precision, and announce them.

    A device that was asked for is used or refused, never replaced. `cpu_bf16` lets the precision
    `auto` be bf16 on a CPU that is faster in it.
    """
    request, sibling = read_request(device, devices, package), find_sibling(package)
    reason = ""
    if request.kind == "cpu":
        chosen = [probe_cpu()] * request.count
    elif request.kind is None:
        chosen, reason = _automatic(request, _machine(), sibling)
    elif os.environ.get(SKIP_VARIABLE) == "1":
        indexes = request.indexes or range(request.count)
        chosen = [Device(request.kind, _UNCHECKED, index) for index in indexes]
    else:
        chosen = _asked_for(request.kind, request, _machine(), sibling)
    number_format, why = _choose_precision(precision, chosen, sibling)
    on_cpu = cpu_bf16 and precision == "auto" and chosen[0].kind == "cpu"
    if on_cpu and prefers_bf16(describe_processor()):
        number_format, why = "bf16", "which this CPU is faster in"
    placement = Placement(
        kind=chosen[0].kind,
        indexes=tuple(device.index or 0 for device in chosen),
        precision=number_format,
        name=", ".join(dict.fromkeys(device.name for device in chosen)),
    )
    if placement.kind == "cuda":
        if len(chosen) > 1 and platform.system() == "Windows":
            raise UserError(
                f"Training on {len(chosen)} GPUs needs NCCL, which Windows lacks. Use one GPU, "
                "or run the same command under WSL 2."
            )
        number_gpus_as_listed()
        if chosen[0].uuid:  # or the checks were skipped, and nothing was probed
            avoid_broken_peer_access(known_machine().gpus)
    if placement.kind in _VARIABLES and placement.name != _UNCHECKED:
        _before_use.setdefault(_environment(), known_machine())
    processes = f", {len(chosen)} processes" if len(chosen) > 1 else ""
    chose("device", f"{placement.flag} ({placement.name}){processes}", "--device", reason)
    chose("precision", number_format, "--precision", why)
    return placement


def with_idle_devices(placement: Placement, device: str) -> Placement:
    """Add the free and healthy devices of its kind, unless `device` named some."""
    if placement.kind not in _VARIABLES or ":" in device or placement.name == _UNCHECKED:
        return placement
    idle = (d for d in _machine().visible(placement.kind) if not d.busy and not d.fault_level)
    indexes = {*placement.indexes, *(one.index or 0 for one in idle)}
    return replace(placement, indexes=tuple(sorted(indexes)))


def _machine() -> Machine:
    return _before_use.get(_environment()) or probe_machine()


def _environment() -> tuple[str | None, ...]:
    """What decides which tools answer, and which devices they show."""
    return tuple(map(os.environ.get, ("PATH", *_VARIABLES.values())))


def number_gpus_as_listed() -> None:
    """Make CUDA number the GPUs as nvidia-smi does. By default it puts the fastest first."""
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")


def best_first(devices: Sequence[Device]) -> list[Device]:
    """Sort devices: healthy before faulty, free before busy, and the emptiest busy one first."""

    def rank(device: Device) -> tuple[int, bool, int, int]:
        room = (device.memory_free_mb or 0) if device.busy else 0
        return max(device.fault_level, 1), device.busy, device.fault_level, -room

    return sorted(devices, key=rank)


def _automatic(
    request: DeviceRequest, machine: Machine, sibling: Sibling
) -> tuple[list[Device], str]:
    problems = check_machine(machine, [sibling])
    reason = "as no accelerator was found"
    for kind in ACCELERATORS:
        inventory = machine.inventory(kind)
        if not (inventory.present if inventory else machine.mps):
            continue
        if kind not in sibling.devices:
            unsupported = f"{sibling.name} does not run on {kind}"
            reason = f"as {unsupported}"
            if inventory:
                warn(f"This machine has a {kind} device, but {unsupported}.")
            continue
        blocking = errors(sibling.problems_on(kind, problems))
        # A tool may answer one rank and fail another, which would then go to different devices.
        unsure = request.launched and inventory is not None and not inventory.devices
        if unsure or any(problem.device is None for problem in blocking):
            raise UserError(_refusal(f"{kind} cannot be used.", blocking))
        if blocking:
            warn(_refusal(f"{kind} is present but cannot be used.", blocking))
            reason = f"as {kind} cannot be used"
        elif not machine.visible(kind):
            reason = f"as {_VARIABLES[kind]} hides every {kind} device"
        else:
            chosen = _pick(kind, request, machine, problems, sibling)
            ideal = inventory and not any(device.busy or device.fault_level for device in chosen)
            return chosen, "free and healthy" if ideal and not request.launched else ""
    return [machine.cpu] * request.count, reason


def _asked_for(
    kind: Kind, request: DeviceRequest, machine: Machine, sibling: Sibling
) -> list[Device]:
    problems = check_machine(machine, [sibling])
    inventory = machine.inventory(kind)
    if inventory is None and machine.mps is None:
        raise UserError("--device mps needs a Mac with Apple silicon. Use --device cpu.")
    if inventory is not None and not inventory.present:
        cause = "is not installed" if inventory.status == "absent" else "lists none"
        raise UserError(
            f"--device {request.text}: no {'NVIDIA GPU' if kind == 'cuda' else 'Ascend NPU'} was "
            f"found, as {inventory.tool} {cause}. Install the driver and run `padless doctor`, "
            "or use --device cpu."
        )
    if blocking := errors(sibling.problems_on(kind, problems)):
        refusal = _refusal(f"--device {request.text} cannot be used.", blocking)
        raise UserError(f"{refusal}\nTo try all the same, set {SKIP_VARIABLE}=1.")
    return _pick(kind, request, machine, problems, sibling)


def _pick(
    kind: Kind,
    request: DeviceRequest,
    machine: Machine,
    problems: Sequence[Problem],
    sibling: Sibling,
) -> list[Device]:
    visible = machine.visible(kind)
    # Load and health change while ranks start, so under a launcher they must not count.
    pool = visible if request.launched else [d for d in best_first(visible) if d.fault_level < 3]
    if request.indexes and max(request.indexes) < len(visible):
        chosen = [visible[index] for index in request.indexes]
    elif not request.indexes and pool and (request.at_most or request.count <= len(pool)):
        chosen = sorted(pool[: request.count], key=lambda device: device.index or 0)
    else:
        raise UserError(_too_few(kind, request, visible if request.indexes else pool))
    labels = tuple(f"{device.label} " for device in chosen)
    for problem in sibling.problems_on(kind, problems):
        if problem.code != "device-health" or problem.message.startswith(labels):
            warn(str(problem))
    for device in chosen:
        if device.busy and not request.launched:
            memory = f"{device.memory_used_mb} of {device.memory_total_mb} MB"
            warn(f"{device.label} is already in use ({memory}), and may run out of memory.")
    return chosen


def _too_few(kind: Kind, request: DeviceRequest, usable: Sequence[Device]) -> str:
    if request.indexes or request.count == 1:
        asked = f"--device {request.text}"
    elif request.launched:
        asked = f"The launcher started {request.count} processes here"
    else:
        asked = f"--devices {request.count}"
    labels = ", ".join(device.label for device in sorted(usable, key=lambda d: d.index or 0))
    message = f"{asked}: this machine offers {f'only {labels}' if labels else f'no {kind} device'}."
    variable = _VARIABLES.get(kind, "")
    if variable in os.environ:
        message += (
            f" {variable} is {os.environ[variable]!r}, and what it lists is renumbered from 0."
        )
    return f"{message} Choose among those that `padless doctor` lists, or use --device cpu."


def _refusal(headline: str, blocking: Sequence[Problem]) -> str:
    return "\n".join([headline, *map(str, blocking)])


def _choose_precision(
    asked: str, devices: Sequence[Device], sibling: Sibling
) -> tuple[Precision, str]:
    """The precision, and the reason for it if it was not asked for."""
    kind = devices[0].kind
    offered = sibling.devices[kind]
    if asked == "auto":
        return _fastest(devices, offered)
    precision = next((precision for precision in offered if precision == asked), None)
    if precision is None:
        raise UserError(
            f"--precision {asked}: on {kind}, {sibling.name} trains in {' or '.join(offered)}. "
            "Use that, or --precision auto."
        )
    # A CPU without bf16 instructions emulates them.
    lacking = [device for device in devices if device.bf16 is False and kind != "cpu"]
    if precision == "bf16" and lacking:
        raise UserError(
            f"--precision bf16: {lacking[0].label} ({lacking[0].name}) has no bf16. "
            "Use --precision fp16 or fp32."
        )
    return precision, ""


def _fastest(devices: Sequence[Device], offered: Sequence[Precision]) -> tuple[Precision, str]:
    if len(offered) == 1 or devices[0].kind in ("cpu", "mps"):
        return "fp32", ""
    if all(device.bf16 for device in devices):
        return "bf16", "which this chip supports"
    if any(device.bf16 is None for device in devices):
        return "fp32", "as this chip's formats are not known"
    if any((device.capability or 7) < 7 for device in devices):
        return "fp32", "as this chip has no tensor cores"
    return "fp16", "as this chip has no bf16"


CPU = Placement("cpu", (0,), "fp32", "CPU")
"""The placement of work that uses no framework, or that must be exact."""
