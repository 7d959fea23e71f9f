"""Which framework releases go with which CANN, from the vendors' tables and published wheels."""

from padless.devices.cann import Cann, series
from padless.devices.installed import release

# MindSpore looks CANN's internal version up in a built-in list. Those before 2.7 are inferred
# from the CANN release that each one's installation guide names.
MINDSPORE = {
    "2.3.0": ("7.2", "7.3"),
    "2.3.1": ("7.2", "7.3"),
    "2.4.0": ("7.3", "7.5"),
    "2.4.1": ("7.3", "7.5"),
    "2.4.10": ("7.5", "7.6"),
    "2.5.0": ("7.5", "7.6"),
    "2.6.0": ("7.6", "7.7"),
    "2.7.0": ("7.7", "7.8", "8.2"),
    "2.7.1": ("7.8", "8.2", "8.3"),
    "2.7.2": ("8.5",),
    "2.8.0": ("8.2", "8.3", "8.5"),
    "2.9.0": ("8.2", "8.3", "8.5", "9.0"),
    "2.10.0": ("8.2", "8.3", "8.5", "9.0", "9.1"),
}
# Best first. These are recommendations: torch_npu does not enforce them.
TORCH_NPU = {
    "9.1": ("2.12.0", "2.11.0", "2.10.0.post4", "2.9.0.post6", "2.7.1.post8"),
    "9.0": ("2.10.0.post2", "2.10.0", "2.9.0.post2", "2.8.0.post4", "2.7.1.post4"),
    "8.5": ("2.9.0", "2.8.0.post2", "2.7.1.post2", "2.6.0.post5"),
    "8.3": ("2.8.0", "2.7.1", "2.6.0.post3", "2.1.0.post17"),
    "8.2": ("2.6.0", "2.5.1.post1", "2.1.0.post13"),
    "8.1": ("2.5.1", "2.4.0.post4", "2.3.1.post6", "2.1.0.post12"),
    "8.0.0": ("2.4.0.post2", "2.3.1.post4", "2.1.0.post10"),
    "8.0.RC3": ("2.4.0", "2.3.1.post2", "2.1.0.post8"),
    "8.0.RC2": ("2.3.1", "2.2.0.post2", "2.1.0.post6"),
    "8.0.RC1": ("2.2.0", "2.1.0.post4"),
}


def base(version: str) -> str:
    return ".".join(map(str, release(version)))


def mindspore_for(cann: Cann) -> list[str]:
    """The MindSpore releases that accept this CANN, newest first."""
    return [name for name in reversed(MINDSPORE) if cann.internal in MINDSPORE[name]]


def torch_npu_for(cann: Cann) -> tuple[str, ...]:
    return TORCH_NPU.get(series(cann.release or cann.internal or ""), ())


def cann_for_torch_npu(version: str) -> str | None:
    return next((cann for cann, versions in TORCH_NPU.items() if version in versions), None)
