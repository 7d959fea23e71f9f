"""Keep a process on the NPU that MindSpore has started on, since it cannot move to another."""

from padless.devices.placement import Placement, choose_placement
from padless.notices import chose

_started: list[Placement] = []


def place(device: str, devices: int | None, precision: str) -> Placement:
    """Choose a device, keeping the NPU that this process already runs on."""
    for ours in _started:
        any_npu = device.strip().lower() in ("auto", "npu", ours.flag) and devices in (None, 1)
        if any_npu and precision in ("auto", ours.precision):
            chose("device", f"{ours.flag} ({ours.name})", "--device", "which this process holds")
            return ours
    return choose_placement(device, devices, precision, "ms_lstm")


def start_alone(placement: Placement) -> None:
    """Start MindSpore in a process that is not one of several ranks."""
    from ms_lstm.runtime import start

    start(placement.kind, placement.indexes[0])
    if placement.kind == "npu":
        _started[:] = [placement]
