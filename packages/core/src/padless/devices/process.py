"""Run a program that may crash or hang, with a time limit."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from padless.devices.device import ToolStatus
from padless.errors import UserError

TIMEOUT_VARIABLE = "PADLESS_SMI_TIMEOUT"


@dataclass(frozen=True)
class ProcessResult:
    status: ToolStatus
    output: str = ""
    """Standard output and standard error together."""
    code: int | None = None


def run_limited(command: Sequence[str], seconds: float, folder: str | None = None) -> ProcessResult:
    # A file, not a pipe: a stuck grandchild would hold a pipe open and so block the reader.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder
            )
        except OSError as error:
            return ProcessResult("failed", str(error))
        status: ToolStatus
        try:
            status = "failed" if process.wait(seconds) else "ok"
        except subprocess.TimeoutExpired:
            status = "hung"
        finally:
            if process.poll() is None:
                _kill(process)
        log.seek(0)
        return ProcessResult(status, log.read().decode(errors="replace"), process.returncode)


def run_tool(name: str, arguments: Sequence[str], also_in: Sequence[str] = ()) -> ProcessResult:
    """Run a vendor's tool from PATH, or else from the folders where its installer puts it."""
    program = shutil.which(name) or shutil.which(name, path=os.pathsep.join(also_in))
    if program is None:
        return ProcessResult("absent")
    return run_limited([program, *arguments], tool_timeout())


def tool_timeout() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE) or "8"
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 3600:
            return float(text)
    raise UserError(f"{TIMEOUT_VARIABLE} is {text!r}. Set it to a number of seconds, such as 30.")


def _kill(process: subprocess.Popen[bytes]) -> None:
    children = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with contextlib.suppress(psutil.Error):
            child.kill()
    # A process that is stuck inside a driver does not die, so the wait has a limit too.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)
