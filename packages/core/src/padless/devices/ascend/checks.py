"""The checks that the installed frameworks can use an Ascend device."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from padless.devices import installed
from padless.devices.ascend import versions
from padless.devices.ascend.cann import Cann, unset_variables
from padless.devices.device import ASCEND_VARIABLE, Inventory, Problem, ascend_list
from padless.devices.siblings import Sibling

# Modules that CANN's own Python code imports without declaring them, and their distributions.
CANN_IMPORTS = {
    "absl": "absl-py",
    "attr": "attrs",
    "cloudpickle": "cloudpickle",
    "decorator": "decorator",
    "jinja2": "jinja2",
    "ml_dtypes": "ml-dtypes",
    "psutil": "psutil",
    "scipy": "scipy",
    "sympy": "sympy",
    "tornado": "tornado",
}


def check_ascend(
    npus: Inventory, cann: Cann | None, siblings: Sequence[Sibling]
) -> Iterator[Problem]:
    torch_npu = installed.version("torch_npu")
    mindspore = installed.version("mindspore")
    has_torch_npu = bool(torch_npu) or installed.has("torch_npu")
    yield from _visible_devices(npus)
    if npus.devices and not has_torch_npu and (fix := versions.install_torch_npu(siblings)):
        yield torch_npu_missing(fix)
    if cann is None:
        if has_torch_npu:
            yield torch_npu_without_cann(npus.present)
        if npus.present or os.environ.get("ASCEND_HOME_PATH"):
            yield cann_missing()
        return
    if unset := unset_variables():
        yield not_sourced(
            cann, f"{', '.join(unset)} {'lacks' if len(unset) == 1 else 'lack'} its paths"
        )
    elif Path(home := os.environ["ASCEND_HOME_PATH"]) != cann.root:
        yield not_sourced(cann, f"ASCEND_HOME_PATH is {home}, which is not a folder")
    if mindspore:
        yield from versions.check_mindspore(mindspore, cann, siblings)
    if torch_npu:
        yield from versions.check_torch_npu(torch_npu, cann, siblings)
    if mindspore or has_torch_npu:
        yield from _python_modules(cann, mindspore, sourced=not unset)


def cann_missing() -> Problem:
    home = os.environ.get("ASCEND_HOME_PATH")
    where = f"ASCEND_HOME_PATH is {home}, which is not a folder" if home else ""
    return Problem(
        "cann-missing",
        f"CANN was not found: {where or 'ASCEND_HOME_PATH is unset'}, "
        "and /usr/local/Ascend holds no toolkit.",
        f"source /path/to/your/cann/set_env.sh  # if there is none, {versions.install_cann()}",
        device="npu",
    )


def not_sourced(cann: Cann, evidence: str) -> Problem:
    return Problem(
        "set-env",
        f"set_env.sh of {cann.name} has not been sourced in this shell: {evidence}.",
        f"source {shlex.quote(str(cann.script))}",
        device="npu",
    )


def libraries_unreachable(cann: Cann, symptom: str) -> Problem:
    return Problem(
        "cann-libraries",
        f"The libraries of {cann.name} did not load ({symptom}). Either the paths of its "
        "set_env.sh did not reach this process, or the install is incomplete.",
        f"source {shlex.quote(str(cann.script))}  # before Python starts; if that does not help, "
        "reinstall the toolkit and its operator package",
        device="npu",
    )


def torch_built_for_cuda() -> Problem:
    torch = versions.base(installed.version("torch") or "")
    return Problem(
        "torch-npu-cuda-build",
        "torch_npu refuses to load into a torch that is built for CUDA.",
        f"uv pip install --no-config --reinstall-package torch --torch-backend cpu torch=={torch}; "
        "export UV_NO_SYNC=1",
        library="torch_npu",
    )


def torch_npu_missing(fix: str) -> Problem:
    return Problem(
        "torch-npu-missing",
        "This machine has an Ascend NPU, but torch_npu is not installed.",
        fix,
        device="npu",
        library="torch_npu",
    )


def torch_npu_without_cann(has_npu: bool) -> Problem:
    remove = "uv pip uninstall torch_npu  # and leave out --extra npu"
    return Problem(
        "torch-npu-without-cann",
        "torch_npu is installed but CANN is not, so `import torch` fails, even for the CPU.",
        f"{versions.install_cann()}; or, for the CPU: {remove}" if has_npu else remove,
        library="torch",
    )


def toolkit_modules_missing(names: Sequence[str], cann: Cann | None) -> Problem:
    root = shlex.quote(str(cann.root)) if cann else '"$ASCEND_HOME_PATH"'
    wheels = " ".join(f"{root}/lib64/{name}-*.whl" for name in names)
    return Problem(
        "cann-modules",
        f"Python cannot find {' or '.join(names)}, which CANN supplies and no package index has.",
        f"uv pip install --no-deps {wheels}  # `uv run` keeps them; `uv sync` needs --inexact",
        device="npu",
    )


def dependencies_missing(distributions: Sequence[str]) -> Problem:
    return Problem(
        "cann-dependencies",
        f"CANN needs Python packages that are not installed: {', '.join(distributions)}.",
        f"uv pip install {' '.join(distributions)}",
        device="npu",
    )


def _python_modules(cann: Cann, mindspore: str | None, sourced: bool) -> Iterator[Problem]:
    if missing := [name for module, name in CANN_IMPORTS.items() if not installed.has(module)]:
        yield dependencies_missing(missing)
    if not mindspore:
        return
    needed = ["te", "hccl"] if installed.release(mindspore) < (2, 7) else ["te"]
    absent = [
        name
        for name in needed
        if not installed.has(name) and not _shipped(cann, name, on_path_only=sourced)
    ]
    if absent:
        yield toolkit_modules_missing(absent, cann)


def _shipped(cann: Cann, module: str, on_path_only: bool) -> bool:
    """Whether CANN's own folder has the module, so that sourcing set_env.sh would supply it."""
    site = cann.root / "python/site-packages"
    on_path = str(site) in os.environ.get("PYTHONPATH", "")
    # Path.is_dir would raise in a toolkit that only root may enter.
    return os.path.isdir(site / module) and (on_path or not on_path_only)  # noqa: PTH112


def _visible_devices(npus: Inventory) -> Iterator[Problem]:
    value = os.environ.get(ASCEND_VARIABLE)
    if value is None:
        return
    count = len(npus.devices)
    meant = [int(number) for number in re.findall(r"[0-9]+", value)]
    beyond = [number for number in meant if count and number >= count]
    if not value.strip():
        cause = "an empty value hides every NPU"
    elif not re.fullmatch(r"[0-9,]+", value):
        cause = "reading stops at the first character that is not a digit or a comma"
    elif meant != ascend_list(value):
        cause = "a list that is not strictly ascending hides every NPU"
    elif beyond or not meant:
        cause = f"the NPUs here count from 0 to {max(count - 1, 0)}, whatever their card IDs"
    else:
        return
    corrected = ",".join(str(number) for number in sorted(set(meant) - set(beyond)))
    left = f" {len(npus.visible)} of {count} can be used." if count else ""
    yield Problem(
        "ascend-visible-devices",
        f"{ASCEND_VARIABLE} is {value!r}, but {cause}.{left}",
        f"export {ASCEND_VARIABLE}={corrected}"
        if corrected and not value.startswith("-")
        else f"unset {ASCEND_VARIABLE}",
        severity="warning" if npus.visible else "error",
        device="npu",
    )
