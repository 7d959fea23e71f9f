"""What fairseq_bart can do, for the core. This module imports no framework.

fairseq comes as source, and batches its data with extensions that must be compiled.
"""

import re
from collections.abc import Iterator

from padless.devices import installed
from padless.devices.device import PRECISIONS, Problem
from padless.devices.siblings import Sibling

_INSTALL = "uv sync --package fairseq_bart"
_EXTENSIONS = ("data_utils_fast", "token_block_utils_fast")
_NOT_BUILT = re.compile(
    r"build Cython components|(?:ImportError|ModuleNotFoundError).*(?:_utils_fast|libbleu)"
)


def _check() -> Iterator[Problem]:
    if (home := installed.folder("fairseq")) is None:
        yield _not_installed()
        return
    built = [file.name for file in home.glob("data/*") if file.suffix in (".so", ".pyd")]
    if not all(any(file.startswith(name) for file in built) for name in _EXTENSIONS):
        yield _not_built()


def _recognise(output: str) -> Iterator[Problem]:
    if _NOT_BUILT.search(output):
        yield _not_built()
    elif "No module named 'fairseq'" in output:
        yield _not_installed()


def _not_built() -> Problem:
    rebuild = f"uv cache clean fairseq && {_INSTALL} --reinstall-package fairseq"
    return _problem("fairseq-extension", "fairseq's compiled extension is not built", rebuild)


def _not_installed() -> Problem:
    return _problem("fairseq-missing", "fairseq is not installed", _INSTALL)


def _problem(code: str, message: str, fix: str) -> Problem:
    if not installed.has_compiler():
        message += ", and there is no C++ compiler (g++) to build it"
        fix = f"{installed.compiler_install_command()} && {fix}"
    return Problem(code, f"{message}.", fix, library="fairseq")


SIBLING = Sibling(
    name="fairseq_bart",
    devices={"cuda": PRECISIONS, "cpu": ("fp32", "bf16")},
    frameworks=("torch", "fairseq"),
    libraries=("torch", "transformers", "tokenizers", "fairseq"),
    opener="fairseq_bart.api:TrainedBart",
    pipeline_tag="fill-mask",
    trial=("-m", "fairseq_bart.engine.probe"),
    install=_INSTALL,
    compiles=True,
    check=_check,
    recognise=_recognise,
)
