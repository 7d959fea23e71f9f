import atexit
import logging
import os
from functools import partial

import pytest

from padless.devices.placement import choose_placement
from padless.notices import logger
from padless.training.launch import on_devices, torch_ranks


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
