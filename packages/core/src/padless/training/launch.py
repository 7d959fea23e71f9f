"""Run one job on several devices of this machine, a process for each.

The job reaches the workers as a pickle in a private temporary folder, so they need not read the
data again, and data that exists only in memory works too.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from padless.devices.placement import Placement
from padless.errors import UserError
from padless.notices import logger
from padless.training.child import OWN_GROUP
from padless.training.interrupts import handling
from padless.training.learner import launched_size

T = TypeVar("T")
Command = tuple[list[str], dict[str, str]]
"""Arguments, and variables to add to the environment."""
Launcher = Callable[[list[str], int, int, Path], list[Command]]
"""From a worker's arguments, the number of ranks, a free port and a scratch folder."""
# There SIGTERM kills at once, and Ctrl-C reaches every process of the console's group.
_WINDOWS = os.name == "nt"


def count_devices(placement: Placement) -> int:
    return launched_size() or len(placement.indexes)


def torch_ranks(worker: list[str], size: int, port: int, scratch: Path) -> list[Command]:
    """Start ranks with the variables that torchrun would give them."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared |= {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size)}
    return [(worker, shared | {"RANK": str(n), "LOCAL_RANK": str(n)}) for n in range(size)]


def on_devices(job: Callable[[], T | None], placement: Placement, launcher: Launcher) -> T | None:
    """Call `job` here, or on every device if there are several, and return the first rank's value.

    Under an outside launcher this process is already one of the ranks.
    """
    size = len(placement.indexes)
    if size == 1 or launched_size():
        return job()
    with tempfile.TemporaryDirectory(prefix="padless-") as name:
        scratch = Path(name)
        (scratch / "job").write_bytes(pickle.dumps(job))
        worker = [
            sys.executable,
            "-m",
            __name__,
            name,
            str(os.getpid()),
            str(logger.getEffectiveLevel()),
        ]
        threads = {"OMP_NUM_THREADS": str(max(1, (psutil.cpu_count(logical=False) or 1) // size))}
        processes = [
            subprocess.Popen(
                arguments,
                env=threads | dict(os.environ) | extra,
                stdout=2,
                start_new_session=True,
                creationflags=OWN_GROUP,
            )
            for arguments, extra in launcher(worker, size, _free_port(), scratch)
        ]
        try:
            with handling(lambda *_: _interrupt_workers(scratch)):
                status = _wait(processes, scratch)
        finally:
            _signal_workers(scratch, getattr(signal, "SIGKILL", signal.SIGTERM))
            for process in processes:
                _kill_tree(process)
        outcome: T | None = _outcome(scratch, status)
        return outcome


def _wait(processes: list[subprocess.Popen[bytes]], scratch: Path) -> int:
    """Wait until all ranks end well, or one fails: the others would wait for it for ever."""
    while True:
        statuses = [process.poll() for process in processes]
        for process, status in zip(processes, statuses, strict=True):
            # Gloo's threads now and then abort a rank as Python shuts down, when all is saved.
            if status and not _has_finished(scratch, process.pid):
                return status
        if any(scratch.glob("*.error")):
            return 1
        if None not in statuses:
            return 0
        for file in scratch.glob("*.pid"):
            if not _alive(int(file.stem)) and not any(scratch.glob(f"{file.stem}.[dev]*")):
                return -9
        time.sleep(0.1)


def _outcome(scratch: Path, status: int) -> T | None:
    # The first error is the cause. Later ones are ranks that lost their peer.
    errors = sorted(scratch.glob("*.error"), key=lambda file: file.stat().st_mtime_ns)
    raised = [pickle.loads(file.read_bytes()) for file in errors]
    for error in raised:
        if isinstance(error, UserError | KeyboardInterrupt):
            raise error
    values = [pickle.loads(file.read_bytes()) for file in scratch.glob("*.value")]
    if status or not values:
        cause = f"\n{raised[0]}" if raised else ""
        raise RuntimeError(
            f"A rank died (exit status {status}), so the job was stopped. "
            f"Run the same command again to resume from the last checkpoint.{cause}"
        )
    value: T = values[0]
    return value


def _interrupt_workers(scratch: Path) -> None:
    if not any(scratch.glob("*.pid")):
        raise KeyboardInterrupt
    if _WINDOWS:  # each worker sees the file grow, and raises the signal in itself
        with (scratch / "interrupts").open("ab") as file:
            file.write(b".")
    else:
        _signal_workers(scratch, signal.SIGTERM)


def _signal_workers(scratch: Path, number: int) -> None:
    for pid in (int(file.stem) for file in scratch.glob("*.pid")):
        if not _has_finished(scratch, pid):
            with suppress(psutil.Error):
                psutil.Process(pid).send_signal(number)


def _has_finished(scratch: Path, pid: int) -> bool:
    return any(scratch.glob(f"{pid}.[dv]*"))


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    process.wait()


def _alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _work(scratch: Path, parent: int) -> None:
    """Run one rank, and leave `PID.value`, `PID.done` or `PID.error` for the parent."""

    def follow_parent() -> None:
        seen = 0
        while _alive(parent):
            time.sleep(0.2)
            with suppress(OSError):
                if (sent := (scratch / "interrupts").stat().st_size) > seen:
                    seen = sent
                    signal.raise_signal(signal.SIGTERM)
        # An orphan would hold the run folder's lock against the job that resumes it.
        os._exit(1)

    def leave(kind: str, value: object) -> None:
        draft = scratch / f"draft-{os.getpid()}"
        draft.write_bytes(pickle.dumps(value))
        draft.rename(scratch / f"{os.getpid()}.{kind}")

    threading.Thread(target=follow_parent, daemon=True).start()
    try:
        with handling(signal.default_int_handler):
            leave("pid", None)
            value = pickle.loads((scratch / "job").read_bytes())()
    except (UserError, KeyboardInterrupt) as error:
        leave("error", error)
    except Exception:
        leave("error", traceback.format_exc())
    else:
        leave("done" if value is None else "value", value)


if __name__ == "__main__":
    logger.setLevel(int(sys.argv[3]))
    _work(Path(sys.argv[1]), int(sys.argv[2]))
