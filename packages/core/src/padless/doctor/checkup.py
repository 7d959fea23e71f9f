"""All that doctor finds: the machine, the checks, and a trial of each installed framework."""

import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from padless.devices import installed
from padless.devices.checks import check_machine
from padless.devices.device import ACCELERATORS, Kind
from padless.devices.hardware import Machine, probe_machine
from padless.devices.placement import best_first, number_gpus_as_listed
from padless.devices.problem import Problem, errors
from padless.devices.siblings import Sibling, installed_siblings
from padless.doctor.trial import Trial, run_trial

_Result = tuple[Trial, list[Problem]]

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
class Checkup:
    machine: Machine
    siblings: list[Sibling]
    """Those that are installed."""
    trials: list[Trial]
    problems: list[Problem]
    """Errors first."""


def examine(only: Kind | None, limit: float, trials: bool = True) -> Checkup:
    """Look at every kind of device, or at `only` one. `limit` is a trial's, in seconds."""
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
    """Advice for a sibling that is not installed yet, and so cannot give it."""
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
    """A fault stops no training if it concerns a device that is not here, or would not be used."""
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
        """On the device that `train` would take, then on what it could fall back to."""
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
