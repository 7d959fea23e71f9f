"""Real `train` processes, which a test can stop at a chosen moment."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from padless.runs.metrics_log import read_metrics

TRAIN = [Path(sys.executable).with_name("train")]


def history(run, split=None):
    """A run's metrics.jsonl, without the timings."""
    return [line | {"seconds": 0} for line in read_metrics(run) if split in (None, line["split"])]


def losses(run):
    return [line["loss"] for line in history(run, "train")]


def saved_step(run):
    return max((int(path.name[5:]) for path in run.glob("checkpoints/step-*")), default=0)


class RunningJob(psutil.Process):
    """A context manager, so that no process outlives its test."""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.poll() is None:
            self.kill()
        self.stderr.close()
        self.wait()

    def wait_until(self, condition):
        while not condition():
            assert self.poll() is None or condition(), self.stderr.read()
            time.sleep(0.002)

    def freeze_when(self, condition):
        """Stop the process at a moment when `condition` holds, however briefly it does.

        It stands still while `condition` is checked, so a busy machine cannot hide the moment.
        """
        while True:
            self.wait_until(self.try_to_stop)
            if condition():
                return
            self.resume()
            time.sleep(0.001)

    def try_to_stop(self):
        with suppress(psutil.NoSuchProcess):
            self.suspend()
            return self.status() == psutil.STATUS_STOPPED
        return False

    def ends_with(self, status):
        """What it printed on standard error, once it has ended in the expected way."""
        with suppress(psutil.NoSuchProcess):
            self.resume()
        errors = self.communicate()[1]
        assert self.returncode == status, errors
        assert "Traceback" not in errors
        return errors


class Job(RunningJob, psutil.Popen):
    """Started as a shell would start it."""

    def __init__(self, *arguments, program=TRAIN):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        super().__init__([*program, *map(str, arguments)], **pipes)


class ForkedJob(RunningJob):
    """Forked from a server that has imported the modules of `preload`, to save seconds each time.

    The process calls `before`, and then runs the same script as a `Job`.
    """

    def __init__(self, *arguments, program=TRAIN, before=None):
        context = multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe()
        with ours, theirs:
            self.process = context.Process(target=run_script, args=(theirs,))
            self.process.start()
            super().__init__(self.process.pid)  # while it waits, and so cannot have ended
            ours.send((list(map(str, [*program, *arguments])), dict(os.environ), before))
            self.stderr = os.fdopen(os.dup(ours.fileno()))

    @property
    def returncode(self):
        return self.process.exitcode

    def poll(self):
        return self.returncode

    def wait(self):
        self.process.join()

    def communicate(self):
        errors = self.stderr.read()
        self.wait()
        return None, errors


def preload(*modules):
    """Name what the fork server imports. It starts with the first `ForkedJob`."""
    assert all(map(find_spec, modules))  # the server would skip a renamed one in silence
    multiprocessing.set_forkserver_preload(list(modules))


def run_script(connection):
    """In the forked process. The connection brings the command and takes standard error back."""
    command, variables, before = connection.recv()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(connection.fileno(), 2)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
    os.environ.update(variables)
    multiprocessing.set_start_method(None, force=True)
    sys.argv = command
    if before:
        before()
    runpy.run_path(command[0], run_name="__main__")


def run_job(*arguments, status=0, **options):
    with ForkedJob(*arguments, **options) as job:
        return job.ends_with(status)
