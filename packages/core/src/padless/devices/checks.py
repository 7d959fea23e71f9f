"""Every problem that shows without starting a framework. `train` and `doctor` share them."""

import re
from collections.abc import Iterator, Sequence

from padless.devices.ascend.checks import check_ascend
from padless.devices.device import Inventory, Kind, Problem
from padless.devices.hardware import Machine
from padless.devices.nvidia import check_cuda
from padless.devices.process import TIMEOUT_VARIABLE, tool_timeout
from padless.devices.siblings import Sibling

CARD_IN_USE = re.compile(r"because the device is used|ret is -8020")


def check_machine(machine: Machine, siblings: Sequence[Sibling]) -> list[Problem]:
    """List the machine's problems. Fixes use the install commands of `siblings` where they can."""
    return [
        *_tool(machine.gpus, "cuda"),
        *check_cuda(machine.gpus),
        *_health(machine.gpus),
        *_tool(machine.npus, "npu"),
        *check_ascend(machine.npus, machine.cann, siblings),
        *_health(machine.npus),
    ]


def card_in_use() -> Problem:
    return Problem(
        "npu-held",
        "The NPU is in use by another container (error -8020), and only one can hold a card.",
        "docker ps  # on the host: stop the container that has this card, "
        "or start yours with another --device /dev/davinciN",
        device="npu",
    )


def _tool(inventory: Inventory, kind: Kind) -> Iterator[Problem]:
    if inventory.status == "hung":
        yield Problem(
            f"{inventory.tool}-hung",
            f"{inventory.tool} timed out after {tool_timeout():g} s. The driver may be hanging.",
            f"sudo dmesg | tail  # for the driver's errors; if the tool is only slow: "
            f"export {TIMEOUT_VARIABLE}=60",
            device=kind,
        )
    elif inventory.status == "failed" and CARD_IN_USE.search(inventory.detail):
        yield card_in_use()
    elif inventory.status == "failed":
        said = " ".join(inventory.detail.split())[:300] or "it printed nothing"
        yield Problem(
            f"{inventory.tool}-failed",
            f"{inventory.tool} failed to list the devices: {said}",
            _tool_fix(inventory.detail, kind),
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


def _health(inventory: Inventory) -> Iterator[Problem]:
    all_broken = all(device.fault_level == 3 for device in inventory.visible)
    for device in inventory.visible:
        if device.fault_level:
            yield Problem(
                "device-health",
                f"{device.label} ({device.name}) reports its health as {device.health}.",
                f"npu-smi info -t health -i {device.card} -c {device.chip}  # names the fault"
                if device.kind == "npu"
                else f"nvidia-smi -q -i {device.card}  # names the fault",
                severity="error" if all_broken else "warning",
                device=device.kind,
            )
