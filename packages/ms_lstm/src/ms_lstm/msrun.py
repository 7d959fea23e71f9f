"""`--devices N` on MindSpore's launcher.

msrun starts one command in several roles: a scheduler and the workers. This module is that command,
and also the process that calls msrun.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from padless.devices.device import ASCEND_VARIABLE, ascend_list
from padless.training.launch import Command

_MODULE = "ms_lstm.msrun"


def msrun_ranks(kind: str, worker: list[str], size: int, port: int, scratch: Path) -> list[Command]:
    options = [f"--worker_num={size}", f"--local_worker_num={size}", f"--master_port={port}"]
    options += ["--join=True", "--tail_worker_log=0", f"--log_dir={scratch / 'logs'}"]
    # msrun starts whichever `python` comes first on the path.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    task = ["python", "-m", _MODULE, kind, *worker]
    return [([sys.executable, "-m", _MODULE, *options, *task], {"PATH": path})]


def is_scheduler() -> bool:
    return os.environ.get("MS_ROLE") == "MS_SCHED"


def expose_npus(indexes: Sequence[int]) -> None:
    """msrun's workers take devices 0, 1 and so on, so make those the chosen ones."""
    if list(indexes) != list(range(len(indexes))):
        visible = ascend_list(os.environ.get(ASCEND_VARIABLE, ""))
        chosen = sorted(visible[index] if visible else index for index in indexes)
        os.environ[ASCEND_VARIABLE] = ",".join(map(str, chosen))


def _call_msrun() -> None:
    parent = os.getppid()

    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        # This process leads a group with the scheduler in it. The workers watch for themselves.
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=die_with_parent, daemon=True).start()
    import ms_lstm.runtime  # noqa: F401, I001
    from mindspore.parallel.cluster.run import main

    # msrun prints each command that it starts. The first worker's log still comes through.
    with redirect_stdout(None):
        main()


def _main() -> None:
    if "MS_ROLE" not in os.environ:
        _call_msrun()
    elif is_scheduler():
        from ms_lstm.world import connect

        connect(sys.argv[1])
    else:
        os.execv(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    _main()
