import atexit
import logging
import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from padless.devices.placement import choose_placement
from padless.notices import logger
from padless.training import launch
from padless.training.interrupts import deferred_interrupts
from padless.training.launch import on_devices, torch_ranks

pytestmark = pytest.mark.slow


def on_two_ranks(job):
    return on_devices(job, choose_placement("cpu", 2, "fp32", "hf_trainer"), torch_ranks)


def test_a_rank_that_dies_after_its_work_does_not_fail_the_job():
    assert on_two_ranks(partial(atexit.register, os._exit, 6)) is os._exit


def test_a_rank_that_dies_before_its_work_is_done_does():
    with pytest.raises(RuntimeError, match="A rank died"):
        on_two_ranks(partial(os._exit, 6))


def test_ranks_are_as_quiet_as_their_parent(caplog):
    caplog.set_level(logging.WARNING, "padless")
    assert on_two_ranks(logger.getEffectiveLevel) == logging.WARNING


def work_until_interrupted(folder):
    with deferred_interrupts() as interrupted:
        (folder / os.environ["RANK"]).touch()
        while not interrupted():
            time.sleep(0.01)
    return "saved"


def test_where_sigterm_kills_at_once_ranks_still_finish_their_step(tmp_path, monkeypatch):
    def press_ctrl_c():
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(launch, "_WINDOWS", True)
    monkeypatch.setattr(psutil.Process, "send_signal", lambda process, _: process.kill())
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    assert on_two_ranks(partial(work_until_interrupted, tmp_path)) == "saved"
