"""Turn a framework's failure into the set-up problem behind it, if it is a known one."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from padless.devices import nvidia
from padless.devices.ascend import checks as ascend
from padless.devices.ascend import versions
from padless.devices.checks import CARD_IN_USE, card_in_use, check_machine
from padless.devices.device import Package, Problem
from padless.devices.hardware import known_machine
from padless.devices.siblings import Sibling, find_sibling
from padless.errors import UserError

_CANN_UNREACHABLE = re.compile(
    r"KeyError: 'op_debug_dir'"
    r"|lib(?:hccl|ascend\w*|ge_runner|acl\w*|graph|runtime|opapi)\.so(?=.*cannot open shared)"
    r"|ImportError: lib(?:hccl|ascendcl)\.so"
    r"|Unsupported device target Ascend"
    r"|Failed to load the backend extension: torch_npu"
)
_MISSING_MODULE = re.compile(r"No module named '(\w+)'")
_MINDSPORE_MISMATCH = re.compile(r"MindSpore version (\S+) and .*(?:Ascend|\"te\").* not match")
_NO_NPU = re.compile(
    r"aclrtSetDevice|rtSetDevice|aclInit|Invalid device ID|No NPUs? (?:are|is) available"
    r"|error code is 10700[12]|ASCEND_RT_VISIBLE_DEVICES"
)
_NO_GPU = re.compile(r"No CUDA GPUs are available|invalid device ordinal|Found no NVIDIA driver")
_NO_DRIVER = Problem(
    "cuda-unavailable",
    "torch cannot reach the NVIDIA GPU that it was given.",
    "nvidia-smi -L  # must list it; a container needs --gpus all. Or use --device cpu",
    device="cuda",
)


@contextmanager
def diagnosed(package: Package) -> Iterator[None]:
    """Raise a known set-up failure as a UserError, and let any other exception through."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        explanation = explain("".join(_messages(error)), package)
        if explanation is None:
            raise
        raise UserError(explanation) from error


def explain(output: str, package: Package) -> str | None:
    """The cause and the fix for what a dead process printed, or None if it is not recognised."""
    return "\n".join(map(str, recognise(output, find_sibling(package)))) or None


def recognise(output: str, sibling: Sibling) -> list[Problem]:
    own = list(sibling.recognise(output))
    return own or _cuda_failure(output, sibling) or _ascend_failure(output, sibling)


def _cuda_failure(output: str, sibling: Sibling) -> list[Problem]:
    if "driver on your system is too old" in output or "driver version is insufficient" in output:
        return [nvidia.driver_too_old(known_machine().gpus)]
    if "no kernel image is available" in output:
        return _detected(sibling, "cuda-architecture") or [
            nvidia.gpu_not_built_for("this GPU", known_machine().gpus)
        ]
    if "Torch not compiled with CUDA enabled" in output:
        return [nvidia.cpu_only_torch(known_machine().gpus)]
    if _NO_GPU.search(output):
        return _detected(sibling, "cuda-visible-devices", "nvidia-smi-failed") or [_NO_DRIVER]
    return []


def _ascend_failure(output: str, sibling: Sibling) -> list[Problem]:
    if CARD_IN_USE.search(output):
        return [card_in_use()]
    if "Two accelerators cannot be used" in output:
        return [ascend.torch_built_for_cuda()]
    if problems := _missing_module(output, sibling):
        return problems
    if symptom := _CANN_UNREACHABLE.search(output):
        return _cann_unreachable(symptom[0], sibling)
    if (mismatch := _MINDSPORE_MISMATCH.search(output)) and (cann := known_machine().cann):
        return [versions.mindspore_mismatch(mismatch[1], cann, [sibling])]
    if re.search("Segmentation fault|SIGSEGV", output):
        return _detected(sibling, "mindspore-mismatch", "torch-npu-torch-mismatch")
    if _NO_NPU.search(output):
        return _detected(sibling, "ascend-visible-devices", "npu-held", "npu-smi-failed", "set-env")
    return []


def _missing_module(output: str, sibling: Sibling) -> list[Problem]:
    modules = set(_MISSING_MODULE.findall(output))
    if "torch_npu" in modules and (fix := versions.install_torch_npu([sibling])):
        return [ascend.torch_npu_missing(fix)]
    if own := [name for name in ("te", "hccl", "tbe") if name in modules]:
        wheels = list(dict.fromkeys(name.replace("tbe", "te") for name in own))
        return _detected(sibling, "cann-missing", "set-env", "cann-modules") or [
            ascend.toolkit_modules_missing(wheels, known_machine().cann)
        ]
    needed = [name for module, name in ascend.CANN_IMPORTS.items() if module in modules]
    if needed and known_machine().cann:
        return _detected(sibling, "cann-dependencies") or [ascend.dependencies_missing(needed)]
    return []


def _cann_unreachable(symptom: str, sibling: Sibling) -> list[Problem]:
    cann = known_machine().cann
    if cann is None:
        return _detected(sibling, "torch-npu-without-cann") or [ascend.cann_missing()]
    causes = ("set-env", "mindspore-mismatch", "torch-npu-torch-mismatch", "torch-npu-mismatch")
    return _detected(sibling, *causes) or [ascend.libraries_unreachable(cann, symptom)]


def _detected(sibling: Sibling, *codes: str) -> list[Problem]:
    """The machine's problems that have one of these codes and affect the sibling."""
    problems = check_machine(known_machine(), [sibling])
    return [
        problem for problem in problems if problem.code in codes and sibling.is_affected(problem)
    ]


def _messages(error: BaseException | None) -> Iterator[str]:
    """The exception and its causes, without source lines, which could quote a known message."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield from traceback.format_exception_only(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
