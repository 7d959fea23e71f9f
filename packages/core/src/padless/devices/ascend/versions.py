"""Which framework releases go with which CANN, from the vendors' tables and published wheels."""

import platform
from collections.abc import Iterator, Sequence

from padless.devices import installed
from padless.devices.ascend.cann import Cann, series
from padless.devices.device import Problem
from padless.devices.installed import release
from padless.devices.siblings import Sibling

# MindSpore looks CANN's internal version up in a built-in list. Those before 2.7 are inferred
# from the CANN release that each one's installation guide names.
MINDSPORE = {
    "2.3.0": ("7.2", "7.3"),
    "2.3.1": ("7.2", "7.3"),
    "2.4.0": ("7.5",),
    "2.4.1": ("7.5",),
    "2.4.10": ("7.6",),
    "2.5.0": ("7.6",),
    "2.6.0": ("7.7",),
    "2.7.0": ("7.7", "7.8", "8.2"),
    "2.7.1": ("7.8", "8.2", "8.3"),
    "2.7.2": ("8.5",),
    "2.8.0": ("8.2", "8.3", "8.5"),
    "2.9.0": ("8.2", "8.3", "8.5", "9.0"),
    "2.10.0": ("8.2", "8.3", "8.5", "9.0", "9.1"),
}
# The torch_npu releases for each CANN, best first. torch_npu does not enforce them.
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


def check_mindspore(version: str, cann: Cann, siblings: Sequence[Sibling]) -> Iterator[Problem]:
    accepted = MINDSPORE.get(base(version))
    if accepted and cann.internal and cann.internal not in accepted:
        yield mindspore_mismatch(version, cann, siblings)


def mindspore_mismatch(version: str, cann: Cann, siblings: Sequence[Sibling]) -> Problem:
    accepted = MINDSPORE.get(base(version))
    internal = f" (internal version {cann.internal})" if cann.internal and cann.release else ""
    made_for = f": it is made for {', '.join(accepted)}" if accepted else ""
    matching = [name for name in reversed(MINDSPORE) if cann.internal in MINDSPORE[name]]
    # 2.10 needs a protobuf that SwanLab refuses.
    if usable := [name for name in matching if (2, 7) <= release(name) < (2, 10)]:
        fix = _install_version("mindspore", usable[0], siblings)
    else:
        suits = f"mindspore=={matching[0]} suits this CANN, but " if matching else ""
        fix = f"{install_cann('9.0')}; {suits}Padless needs MindSpore 2.7 to 2.9"
    return Problem(
        "mindspore-mismatch",
        f"MindSpore {version} does not match {cann.name}{internal}{made_for}. It may crash.",
        fix,
        device="npu",
        library="mindspore",
    )


def check_torch_npu(version: str, cann: Cann, siblings: Sequence[Sibling]) -> Iterator[Problem]:
    torch = installed.version("torch")
    if torch and base(torch) != base(version):
        yield Problem(
            "torch-npu-torch-mismatch",
            f"torch_npu {version} needs torch {base(version)}, not {torch}.",
            install_torch_npu(siblings) or _install_unpinned(f"torch=={base(version)}"),
            library="torch_npu",
        )
    known_as = cann.release or cann.internal
    paired = TORCH_NPU.get(series(known_as or ""), ())
    if known_as is None or version.partition("+")[0] in paired:
        return
    its_own = _cann_for(version)
    made_for = f": it is made for CANN {its_own}" if its_own else " in the vendor's table"
    if paired and release(paired[0]) >= (2, 6):
        # There, these releases ask for torch's `+cpu` build by name.
        cpu_build = platform.machine() == "x86_64" and release(paired[0]) < (2, 12)
        backend = "--torch-backend cpu " if cpu_build else ""
        fix = _install_unpinned(f"{backend}torch=={base(paired[0])} torch-npu=={paired[0]}")
    else:
        too_old = f"; torch-npu=={paired[0]} suits this CANN, but transformers needs torch 2.6"
        fix = install_cann() + (too_old if paired else "")
    yield Problem(
        "torch-npu-mismatch",
        f"torch_npu {version} does not match {cann.name}{made_for}. It may still work.",
        fix,
        severity="warning",
        device="npu",
        library="torch_npu",
    )


def install_cann(name: str | None = None) -> str:
    name = name or _cann_for(installed.version("torch_npu") or "") or "9.0"
    return f"install the CANN {name} toolkit and its operator package (docs/ascend.md)"


def install_torch_npu(siblings: Sequence[Sibling]) -> str | None:
    """The command that installs torch_npu, or None if none of the siblings uses it."""
    command = next((sibling.install_npu for sibling in siblings if sibling.install_npu), None)
    return command and f"{command}  # and give `uv run` the same --extra npu"


def _install_version(name: str, version: str, siblings: Sequence[Sibling]) -> str:
    for sibling in siblings:
        if name in sibling.frameworks and sibling.install_version:
            return sibling.install_version.format(name=name, version=version)
    return _install_unpinned(f"{name}=={version}")


def _cann_for(torch_npu: str) -> str | None:
    return next((cann for cann, versions in TORCH_NPU.items() if torch_npu in versions), None)


def _install_unpinned(requirements: str) -> str:
    """The command that installs versions other than the project's pins, and keeps them."""
    # Without --no-config uv holds to the pins, and a syncing `uv run` restores them.
    return (
        f"uv pip install --no-config {requirements} && export UV_NO_SYNC=1"
        "  # docs/ascend.md shows how to make it permanent"
    )
