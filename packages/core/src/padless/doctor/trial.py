"""Try a framework in a process of its own, so that a crash or a hang becomes a diagnosis."""

import os
import shlex
import signal
import sys
import tempfile
import time
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from padless.devices import installed
from padless.devices.device import Device
from padless.devices.diagnosis import recognise
from padless.devices.problem import Problem
from padless.devices.process import Outcome, run_limited
from padless.devices.siblings import Sibling, installed_siblings

_STATUS = {"ok": "ok", "hung": "timed out"}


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


def run_trial(sibling: Sibling, device: Device, limit: float) -> tuple[Trial, list[Problem]]:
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
    sibling: Sibling, device: Device, outcome: Outcome, command: list[str]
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


def _signal(outcome: Outcome) -> str | None:
    code = outcome.code or 0
    if os.name == "nt":
        return f"exception {code:#x}" if code >= 0xC0000000 else None
    if code >= 0:
        return None
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"{name} ({(signal.strsignal(-code) or 'unknown').lower()})"


def _last_error(outcome: Outcome) -> str:
    """The exception's line, which C++ frameworks follow with pages of their own stack."""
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
