"""Real `train` processes, which a test can stop at a chosen moment."""

import signal
import subprocess
import sys
import time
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


class Job(psutil.Popen):
    """A context manager, so that no process outlives its test."""

    def __init__(self, *arguments, program=TRAIN, **options):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        super().__init__([*program, *map(str, arguments)], **pipes, **options)

    def __exit__(self, *error):
        if self.poll() is None:
            self.kill()
        return super().__exit__(*error)

    def wait_until(self, condition):
        while not condition():
            assert self.poll() is None or condition(), self.stderr.read()
            time.sleep(0.001)

    def freeze_when(self, condition):
        """Stop the process at a moment when `condition` holds, however briefly it does."""
        while True:
            self.wait_until(condition)
            self.suspend()
            self.wait_until(lambda: self.status() == psutil.STATUS_STOPPED)
            if condition():
                return
            self.resume()

    def ends_with(self, status):
        """What it printed on standard error, once it has ended in the expected way."""
        if self.poll() is None:
            self.send_signal(signal.SIGCONT)
        errors = self.communicate()[1]
        assert self.returncode == status, errors
        assert "Traceback" not in errors
        return errors


def run_job(*arguments, status=0, **options):
    with Job(*arguments, **options) as job:
        return job.ends_with(status)
