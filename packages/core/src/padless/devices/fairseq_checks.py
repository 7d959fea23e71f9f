"""fairseq comes as source, and batches its data with extensions that must be compiled."""

import os
import platform
import re
import shlex
import shutil
from collections.abc import Iterator

from padless.devices import installed
from padless.devices.problem import Problem

_EXTENSIONS = ("data_utils_fast", "token_block_utils_fast")
_NOT_BUILT = re.compile(
    r"build Cython components|(?:ImportError|ModuleNotFoundError).*(?:_utils_fast|libbleu)"
)
_REBUILD = "uv cache clean fairseq && uv sync --package fairseq_bart --reinstall-package fairseq"


def check_fairseq() -> Iterator[Problem]:
    home = installed.folder("fairseq")
    if home is not None:
        built = [file.name for file in home.glob("data/*") if file.suffix in (".so", ".pyd")]
        if not all(any(file.startswith(name) for file in built) for name in _EXTENSIONS):
            yield not_built()
    elif installed.has("fairseq_bart"):
        yield not_installed()
    elif platform.system() == "Linux" and not _has_compiler():
        yield Problem(
            "compiler-missing",
            "There is no C++ compiler (g++). Only installing fairseq_bart needs one.",
            _install_compiler(),
            severity="warning",
            packages=("fairseq_bart",),
        )


def recognise(output: str) -> Problem | None:
    if _NOT_BUILT.search(output):
        return not_built()
    return not_installed() if "No module named 'fairseq'" in output else None


def not_built() -> Problem:
    return _problem("fairseq-extension", "fairseq's compiled extension is not built", _REBUILD)


def not_installed() -> Problem:
    return _problem("fairseq-missing", "fairseq is not installed", "uv sync --package fairseq_bart")


def _problem(code: str, message: str, fix: str) -> Problem:
    if not _has_compiler():
        message += ", and there is no C++ compiler (g++) to build it"
        fix = f"{_install_compiler()} && {fix}"
    return Problem(code, f"{message}.", fix, packages=("fairseq_bart",))


def _has_compiler() -> bool:
    names = shlex.split(os.environ.get("CXX", ""))[:1] or ["g++", "c++", "clang++"]
    return any(map(shutil.which, names))


def _install_compiler() -> str:
    manager = next(filter(shutil.which, ("dnf", "yum")), None)
    return f"sudo {manager} install gcc-c++" if manager else "sudo apt-get install g++"
