"""Every problem that shows without starting a framework. `train` and `doctor` share them."""

import re
from collections.abc import Iterator

from padless.devices.ascend_checks import check_ascend
from padless.devices.cuda_checks import check_cuda
from padless.devices.device import Kind, Survey
from padless.devices.hardware import Machine
from padless.devices.problem import Problem
from padless.devices.process import TIMEOUT_VARIABLE, tool_timeout

HELD = re.compile(r"because the device is used|ret is -8020")


def check_machine(machine: Machine) -> list[Problem]:
    return [
        *_tool(machine.gpus, "cuda"),
        *check_cuda(machine.gpus),
        *_health(machine.gpus),
        *_tool(machine.npus, "npu"),
        *check_ascend(machine.npus, machine.cann),
        *_health(machine.npus),
    ]


def card_held() -> Problem:
    return Problem(
        "npu-held",
        "The NPU is in use by another container (error -8020), and only one can hold a card.",
        "docker ps  # on the host: stop the container that has this card, "
        "or start yours with another --device /dev/davinciN",
        device="npu",
    )


def _tool(survey: Survey, kind: Kind) -> Iterator[Problem]:
    if survey.status == "hung":
        yield Problem(
            f"{survey.tool}-hung",
            f"{survey.tool} timed out after {tool_timeout():g} s. The driver may be hanging.",
            f"sudo dmesg | tail  # for the driver's errors; if the tool is only slow: "
            f"export {TIMEOUT_VARIABLE}=60",
            device=kind,
        )
    elif survey.status == "failed" and HELD.search(survey.detail):
        yield card_held()
    elif survey.status == "failed":
        said = " ".join(survey.detail.split())[:300] or "it printed nothing"
        yield Problem(
            f"{survey.tool}-failed",
            f"{survey.tool} failed to list the devices: {said}",
            _tool_fix(survey.detail, kind),
            device=kind,
        )


def _tool_fix(output: str, kind: Kind) -> str:
    if kind == "cuda":
        if "version mismatch" in output:
            return "sudo reboot  # the driver was updated, and the old one is still loaded"
        return "sudo modprobe nvidia  # or reinstall the driver; a container needs --gpus all"
    if "cannot open shared object" in output:
        driver = "/usr/local/Ascend/driver/lib64"
        return f'export LD_LIBRARY_PATH="{driver}/common:{driver}/driver:$LD_LIBRARY_PATH"'
    return (
        'ls -l /dev/davinci*  # you must be in their group (sudo usermod -aG HwHiAiUser "$USER"), '
        "and a container needs them and the driver mounted (docs/ascend.md)"
    )


def _health(survey: Survey) -> Iterator[Problem]:
    all_broken = all(device.concern == 3 for device in survey.visible)
    for device in survey.visible:
        if device.concern:
            yield Problem(
                "device-health",
                f"{device.label} ({device.name}) reports its health as {device.health}.",
                f"npu-smi info -t health -i {device.card} -c {device.chip}  # names the fault"
                if device.kind == "npu"
                else f"nvidia-smi -q -i {device.card}  # names the fault",
                severity="error" if all_broken else "warning",
                device=device.kind,
            )
