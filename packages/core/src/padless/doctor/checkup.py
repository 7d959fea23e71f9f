"""The whole examination: the machine, the checks, and a trial of each installed framework."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from padless.devices import installed
from padless.devices.checks import check_machine
from padless.devices.device import Device, Kind, Package
from padless.devices.fairseq_checks import check_fairseq
from padless.devices.hardware import Machine, probe_machine
from padless.devices.placement import best_first, number_gpus_as_listed
from padless.devices.problem import KINDS, PACKAGES, Problem, errors
from padless.doctor.trial import FRAMEWORKS, Trial, try_import, try_package

_Result = tuple[Trial, list[Problem]]


@dataclass(frozen=True)
class Checkup:
    machine: Machine
    packages: list[Package]
    """Those that are installed."""
    trials: list[Trial]
    problems: list[Problem]
    """Errors first."""


def examine(only: Kind | None, limit: float, trials: bool = True) -> Checkup:
    """Look at every kind of device, or at `only` one. `limit` is a trial's, in seconds."""
    machine = probe_machine()
    packages = [package for package in PACKAGES if installed.has(package)]
    problems = [*check_machine(machine), *check_fairseq()]
    if only is not None:
        problems = [problem for problem in problems if problem.device in (None, only)]
    problems = [_weigh(problem, machine, packages, only) for problem in problems]
    if only is not None and not machine.visible(only) and not errors(problems):
        fix = "padless doctor  # lists the devices here; a missing one needs its driver"
        problems.append(Problem("no-device", f"No {only} device was found.", fix, device=only))
    results = _try_all(machine, packages, problems, only, limit) if trials else []
    problems += [problem for _, found in results for problem in found]
    # A trial often runs into what a check has already found.
    unique = {(problem.code, problem.message): problem for problem in problems}
    ordered = sorted(unique.values(), key=lambda problem: problem.severity)
    return Checkup(machine, packages, [trial for trial, _ in results], ordered)


def _weigh(
    problem: Problem, machine: Machine, packages: list[Package], only: Kind | None
) -> Problem:
    """A fault stops no training if it concerns a device that is not here, or would not be used."""
    if problem.device is None or only is not None:
        return problem
    present = (machine.gpus if problem.device == "cuda" else machine.npus).present
    wanted = any(problem.device in KINDS[package] for package in packages or PACKAGES)
    return problem if present and wanted else replace(problem, severity="warning")


def _try_all(
    machine: Machine,
    packages: list[Package],
    problems: list[Problem],
    only: Kind | None,
    limit: float,
) -> list[_Result]:
    def until_one_works(package: Package) -> list[_Result]:
        results = []
        for device in _candidates(machine, package, problems, only):
            results.append(try_package(package, device, limit))
            if results[-1][0].status in ("ok", "timed out"):
                break
        return results

    number_gpus_as_listed()
    covered = {framework for package in packages for framework in FRAMEWORKS[package]}
    alone: dict[str, Package] = {"torch": "hf_trainer", "mindspore": "ms_lstm"}
    with ThreadPoolExecutor() as pool:
        steps = pool.map(until_one_works, packages)
        imports = [
            pool.submit(try_import, framework, package, machine.cpu, limit)
            for framework, package in alone.items()
            if framework not in covered and installed.has(framework)
        ]
        return [result for tried in steps for result in tried] + [job.result() for job in imports]


def _candidates(
    machine: Machine, package: Package, problems: list[Problem], only: Kind | None
) -> list[Device]:
    """The device that `train` would take, then what it could fall back on."""
    candidates = []
    for kind in KINDS[package]:
        blocked = errors(problem for problem in problems if problem.concerns(package, kind))
        if only in (None, kind) and (kind == "cpu" or not blocked):
            candidates += best_first(machine.visible(kind))[:1]
    return candidates
