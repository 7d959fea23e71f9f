"""Which number format a package trains in on a chip."""

from collections.abc import Sequence
from typing import Literal

from padless.devices.device import Device, Kind, Package
from padless.errors import UserError

Precision = Literal["fp32", "bf16", "fp16"]

PRECISIONS: tuple[Precision, ...] = ("fp32", "bf16", "fp16")
# What is not listed trains in fp32 only.
_OFFERED: dict[tuple[Package, Kind], tuple[Precision, ...]] = {
    ("hf_trainer", "cpu"): ("fp32", "bf16"),
    ("hf_trainer", "cuda"): PRECISIONS,
    ("hf_trainer", "npu"): PRECISIONS,
    ("hf_trainer", "mps"): PRECISIONS,
    ("fairseq_bart", "cpu"): ("fp32", "bf16"),
    ("fairseq_bart", "cuda"): PRECISIONS,
}


def choose_precision(
    asked: str, devices: Sequence[Device], package: Package
) -> tuple[Precision, str]:
    """The precision, and the reason for it if it was not asked for."""
    kind = devices[0].kind
    offered = _OFFERED.get((package, kind), ("fp32",))
    if asked == "auto":
        return _fastest(devices, offered)
    precision = next((precision for precision in offered if precision == asked), None)
    if precision is None:
        raise UserError(
            f"--precision {asked}: on {kind}, {package} trains in {' or '.join(offered)}. "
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
