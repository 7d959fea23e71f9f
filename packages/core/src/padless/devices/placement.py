"""Choose the devices and the precision of a run, before any framework is imported."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from padless.devices.checks import check_machine
from padless.devices.device import Device, Kind, Package
from padless.devices.hardware import Machine, probe_cpu, probe_machine
from padless.devices.precision import Precision, choose_precision
from padless.devices.problem import KINDS, Problem, errors
from padless.devices.request import Request, read_request
from padless.devices.visibility import ASCEND_VARIABLE, CUDA_VARIABLE
from padless.errors import UserError
from padless.notices import chose, warn

SKIP_VARIABLE = "PADLESS_SKIP_CHECKS"
_VARIABLES = {"cuda": CUDA_VARIABLE, "npu": ASCEND_VARIABLE}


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


def choose_placement(
    device: str, devices: int | None, precision: str, package: Package
) -> Placement:
    """Choose, and say so. A device that was asked for is used or refused, never replaced."""
    request = read_request(device, devices, package)
    reason = ""
    if request.kind == "cpu":
        chosen = [probe_cpu()] * request.count
    elif request.kind is None:
        chosen, reason = _automatic(request, probe_machine(), package)
    elif os.environ.get(SKIP_VARIABLE) == "1":
        indexes = request.indexes or range(request.count)
        chosen = [Device(request.kind, "not checked", index) for index in indexes]
    else:
        chosen = _asked_for(request.kind, request, probe_machine(), package)
    number_format, why = choose_precision(precision, chosen, package)
    placement = Placement(
        kind=chosen[0].kind,
        indexes=tuple(device.index or 0 for device in chosen),
        precision=number_format,
        name=", ".join(dict.fromkeys(device.name for device in chosen)),
    )
    if placement.kind == "cuda":
        number_gpus_as_listed()
    processes = f", {len(chosen)} processes" if len(chosen) > 1 else ""
    chose("device", f"{placement.flag} ({placement.name}){processes}", "--device", reason)
    chose("precision", number_format, "--precision", why)
    return placement


def number_gpus_as_listed() -> None:
    """Left alone, CUDA puts the fastest GPU first, and so disagrees with nvidia-smi."""
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")


def best_first(devices: Sequence[Device]) -> list[Device]:
    """Sound before faulty, free before busy, and of the busy ones the emptiest."""

    def rank(device: Device) -> tuple[int, bool, int, int]:
        room = (device.memory_free_mb or 0) if device.busy else 0
        return max(device.concern, 1), device.busy, device.concern, -room

    return sorted(devices, key=rank)


def _automatic(request: Request, machine: Machine, package: Package) -> tuple[list[Device], str]:
    problems = check_machine(machine)
    reason = "as no accelerator was found"
    for kind in KINDS["hf_trainer"][:-1]:
        survey = {"cuda": machine.gpus, "npu": machine.npus}.get(kind)
        if not (survey.present if survey else machine.mps):
            continue
        if kind not in KINDS[package]:
            reason = f"as {package} does not run on {kind}"
            if survey:
                warn(f"This machine has a {kind} device, but {package} does not run on {kind}.")
            continue
        obstacles = errors(problem for problem in problems if problem.concerns(package, kind))
        # A tool may answer one rank and fail another, which would then go to different devices.
        unsure = request.launched and survey is not None and not survey.devices
        if unsure or any(problem.device is None for problem in obstacles):
            raise UserError(_refusal(f"{kind} cannot be used.", obstacles))
        if obstacles:
            warn(_refusal(f"{kind} is present but cannot be used.", obstacles))
            reason = f"as {kind} cannot be used"
        elif not machine.visible(kind):
            reason = f"as {_VARIABLES[kind]} hides every {kind} device"
        else:
            chosen = _pick(kind, request, machine, problems, package)
            ideal = survey and not any(device.busy or device.concern for device in chosen)
            return chosen, "free and healthy" if ideal and not request.launched else ""
    return [machine.cpu] * request.count, reason


def _asked_for(kind: Kind, request: Request, machine: Machine, package: Package) -> list[Device]:
    problems = check_machine(machine)
    survey = {"cuda": machine.gpus, "npu": machine.npus}.get(kind)
    if survey is None and machine.mps is None:
        raise UserError("--device mps needs a Mac with Apple silicon. Use --device cpu.")
    if survey is not None and not survey.present:
        cause = "is not installed" if survey.status == "absent" else "lists none"
        raise UserError(
            f"--device {request.text}: no {'NVIDIA GPU' if kind == 'cuda' else 'Ascend NPU'} was "
            f"found, as {survey.tool} {cause}. Install the driver and run `padless doctor`, "
            "or use --device cpu."
        )
    if obstacles := errors(problem for problem in problems if problem.concerns(package, kind)):
        refusal = _refusal(f"--device {request.text} cannot be used.", obstacles)
        raise UserError(f"{refusal}\nTo try all the same, set {SKIP_VARIABLE}=1.")
    return _pick(kind, request, machine, problems, package)


def _pick(
    kind: Kind, request: Request, machine: Machine, problems: Sequence[Problem], package: Package
) -> list[Device]:
    visible = machine.visible(kind)
    # Load and health change while ranks start, so under a launcher they must not count.
    pool = visible if request.launched else [d for d in best_first(visible) if d.concern < 3]
    if request.indexes and max(request.indexes) < len(visible):
        chosen = [visible[index] for index in request.indexes]
    elif not request.indexes and pool and (request.at_most or request.count <= len(pool)):
        chosen = sorted(pool[: request.count], key=lambda device: device.index or 0)
    else:
        raise UserError(_too_few(kind, request, visible if request.indexes else pool))
    labels = tuple(f"{device.label} " for device in chosen)
    for problem in problems:
        elsewhere = problem.code == "device-health" and not problem.message.startswith(labels)
        if problem.concerns(package, kind) and not elsewhere:
            warn(str(problem))
    for device in chosen:
        if device.busy and not request.launched:
            memory = f"{device.memory_used_mb} of {device.memory_total_mb} MB"
            warn(f"{device.label} is already in use ({memory}), and may run out of memory.")
    return chosen


def _too_few(kind: Kind, request: Request, usable: Sequence[Device]) -> str:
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


def _refusal(headline: str, obstacles: Sequence[Problem]) -> str:
    return "\n".join([headline, *map(str, obstacles)])
