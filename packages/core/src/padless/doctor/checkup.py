"""All that doctor finds: the machine, the checks, and a trial of each installed framework."""

import os
import platform
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from padless.devices import installed
from padless.devices.checks import check_machine
from padless.devices.device import ACCELERATORS, Device, Kind, Problem, errors
from padless.devices.diagnosis import recognise
from padless.devices.hardware import Machine, probe_machine
from padless.devices.placement import best_first, number_gpus_as_listed
from padless.devices.process import ProcessResult, run_limited
from padless.devices.siblings import Sibling, installed_siblings

_STATUS = {"ok": "ok", "hung": "timed out"}

# A framework that no installed sibling uses is at least imported.
_IMPORT_ONLY = [
    Sibling(
        name=name,
        devices={"cpu": ()},
        frameworks=(name, *plugins),
        trial=("-c", f"import {name}"),
        install=f"uv pip install {name}",
    )
    for name, *plugins in (("torch", "torch_npu"), ("mindspore",))
]


@dataclass(frozen=True)
class Trial:
    package: str
    device: str
    status: str
    """ok, failed, crashed or timed out."""
    seconds: float
    versions: dict[str, str]
    output: str
    """The end of what it printed, if it did not work."""


_Result = tuple[Trial, list[Problem]]


@dataclass(frozen=True)
class Checkup:
    machine: Machine
    siblings: list[Sibling]
    """The installed ones."""
    trials: list[Trial]
    problems: list[Problem]
    """Errors first."""


def examine(only: Kind | None, limit: float, trials: bool = True) -> Checkup:
    """Check every kind of device, or `only` one. Each trial may take `limit` seconds."""
    machine, siblings = probe_machine(), installed_siblings()
    problems = [*check_machine(machine, siblings), *_check_compiler(siblings)]
    problems += [problem for sibling in siblings for problem in sibling.check()]
    if only is None:
        problems = [_warning_if_unused(problem, machine, siblings) for problem in problems]
    else:
        problems = [problem for problem in problems if problem.device in (None, only)]
        if not machine.visible(only) and not errors(problems):
            fix = "padless doctor  # lists the devices here; a missing one needs its driver"
            problems.append(Problem("no-device", f"No {only} device was found.", fix, device=only))
    results = _run_trials(machine, siblings, problems, only, limit) if trials else []
    problems += [problem for _, found in results for problem in found]
    # A trial often runs into what a check has already found.
    unique = {(problem.code, problem.message): problem for problem in problems}
    ordered = sorted(unique.values(), key=lambda problem: problem.severity)
    return Checkup(machine, siblings, [trial for trial, _ in results], ordered)


def _check_compiler(siblings: list[Sibling]) -> Iterator[Problem]:
    """Warn of a missing C++ compiler, unless an installed sibling checks for one itself."""
    checked = any(sibling.compiles for sibling in siblings)
    if not checked and platform.system() == "Linux" and not installed.has_compiler():
        yield Problem(
            "compiler-missing",
            "There is no C++ compiler (g++). Only installing a framework from source, "
            "such as fairseq, needs one.",
            installed.compiler_install_command(),
            severity="warning",
            library="g++",
        )


def _warning_if_unused(problem: Problem, machine: Machine, siblings: list[Sibling]) -> Problem:
    """Lower a problem to a warning if its device is absent, or no sibling would use it."""
    if problem.device is None:
        return problem
    present = (machine.gpus if problem.device == "cuda" else machine.npus).present
    wanted = not siblings or any(problem.device in sibling.devices for sibling in siblings)
    return problem if present and wanted else replace(problem, severity="warning")


def _run_trials(
    machine: Machine,
    siblings: list[Sibling],
    problems: list[Problem],
    only: Kind | None,
    limit: float,
) -> list[_Result]:
    def until_one_works(sibling: Sibling) -> list[_Result]:
        """Try the device that `train` would take, and then those that it could fall back to."""
        results = []
        for kind in (*ACCELERATORS, "cpu"):
            blocked = kind != "cpu" and errors(sibling.problems_on(kind, problems))
            devices = best_first(machine.visible(kind))
            if devices and kind in sibling.devices and only in (None, kind) and not blocked:
                results.append(run_trial(sibling, devices[0], limit))
                if results[-1][0].status in ("ok", "timed out"):
                    break
        return results

    number_gpus_as_listed()
    used = {framework for sibling in siblings for framework in sibling.frameworks}
    with ThreadPoolExecutor() as pool:
        steps = pool.map(until_one_works, siblings)
        imports = [
            pool.submit(run_trial, framework, machine.cpu, limit)
            for framework in _IMPORT_ONLY
            if framework.name not in used and installed.has(framework.name)
        ]
        return [result for tried in steps for result in tried] + [job.result() for job in imports]


def run_trial(sibling: Sibling, device: Device, limit: float) -> _Result:
    """Run a sibling's trial in its own process, so that a crash or a hang becomes a diagnosis."""
    name = sibling.name
    command = [sys.executable, "-X", "faulthandler", *sibling.trial, device.label]
    started = time.monotonic()
    # CANN leaves its caches, and a crash its core dump, in the working folder.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        outcome = run_limited(command, limit, folder)
    worked = outcome.status == "ok"
    trial = Trial(
        package=name,
        device=device.label,
        status=_STATUS.get(outcome.status, "crashed" if _signal(outcome) else "failed"),
        seconds=round(time.monotonic() - started, 1),
        versions={part: found for part in sibling.frameworks if (found := installed.version(part))},
        output="" if worked else outcome.output[-4000:],
    )
    if worked:
        return trial, []
    if outcome.status == "hung":
        message = f"{name} timed out after {limit:g} s on {device.label}: it hangs, or is slow."
        fix = f"padless doctor --timeout {limit * 5:g}  # if it still hangs, restart the machine"
        where = None if device.kind == "cpu" else device.kind
        return trial, [Problem("trial-timeout", message, fix, device=where, library=name)]
    known = recognise(outcome.output, sibling)
    if device.kind == "cpu":
        # An accelerator's fault that breaks the import stops every device.
        known = [replace(problem, device=None) for problem in known]
    return trial, known or [_unknown_failure(sibling, device, outcome, command)]


def _unknown_failure(
    sibling: Sibling, device: Device, outcome: ProcessResult, command: list[str]
) -> Problem:
    if died := _signal(outcome):
        how = f"crashed on {device.label} with {died}."
    else:
        how = f"failed on {device.label}: {_last_error(outcome)}"
    name = sibling.name
    sync = (installed.has("torch_npu") and sibling.install_npu) or sibling.install
    names = [other.name for other in installed_siblings()]
    if name in names and (unmet := _unmet_requirements(name)):
        # The packages share one environment by default, and `uv run` switches it by itself.
        shared = len(names) > 1
        cause = "The environment is set up for another package" if shared else "Versions differ"
        message = f"{name} {how}\n{cause}: it needs {', '.join(unmet)}."
        return Problem(
            "requirements", message, sync, "warning" if shared else "error", library=name
        )
    return Problem(
        "trial-crashed" if died else "trial-failed",
        f"{name} {how}",
        f"{sync} --reinstall  # to see the whole error: {shlex.join(command)}",
        device=None if device.kind == "cpu" else device.kind,
        library=name,
    )


def _signal(outcome: ProcessResult) -> str | None:
    code = outcome.code or 0
    if os.name == "nt":
        return f"exception {code:#x}" if code >= 0xC0000000 else None
    if code >= 0:
        return None
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"{name} ({(signal.strsignal(-code) or 'unknown').lower()})"


def _last_error(outcome: ProcessResult) -> str:
    """The line that names the exception. C++ frameworks follow it with their own stack."""
    after = outcome.output.rpartition("Traceback (most recent call last):")
    lines = [line for line in after[2].splitlines() if line.strip() and not line[0].isspace()]
    if not lines:
        return f"exit status {outcome.code}."
    return lines[0 if after[1] else -1][:300]


def _unmet_requirements(package: str) -> list[str]:
    metadata = installed.distribution(package)
    wanted = map(Requirement, (metadata and metadata.requires) or [])
    return [
        f"{need.name}{need.specifier}"
        for need in wanted
        if need.marker is None or need.marker.evaluate({"extra": ""})
        if not (found := installed.version(need.name))
        or not need.specifier.contains(found, prereleases=True)
    ]
