"""What no package may lose, whatever happens to its real process.

Each package's `test_faults.py` subclasses `Faults` and supplies a `subject` and its
`slow_imports`. Another way of training in the same package subclasses `RandomKills` alone.

The undisturbed run starts in a new interpreter. The others are forked, and must match it.
"""

import json
import random
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import psutil
import pytest

from jobs import TRAIN, ForkedJob, Job, history, preload, run_job, saved_step
from padless.runs.checkpoints import KEEP, latest_state
from padless.runs.record import read_record
from padless.training import loop


@dataclass(frozen=True)
class Subject:
    package: str
    arguments: list
    """The data, then the flags of a tiny run with dropout: eight epochs of a few steps."""
    too_large: list
    """Those of a run that fits in no memory."""
    use: Callable
    """The arguments that make the package's command use a run, with `--json`."""
    checkpoint_weights: Callable
    """From a checkpoint's folder, something that is equal exactly when the weights are."""


def overflow_from(first):
    """Set a learning rate that overflows the weights from step `first` on."""
    usual = loop.learning_rate
    loop.learning_rate = lambda s, step, steps: 1e37 if step >= first else usual(s, step, steps)


def limit_memory():
    """For a kernel that would promise any amount."""
    psutil.Process().rlimit(psutil.RLIMIT_AS, (2**36, 2**36))


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def edit_record(run, **changes):
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | changes))


def outcome(subject, run):
    best = [file.read_bytes() for file in sorted(run.glob("best_model/model.*"))]
    assert best
    last = subject.checkpoint_weights(max(run.glob("checkpoints/step-*")))
    return best, last, history(run), sorted(files(run))


def moment(run):
    """What a stopped job was doing, as far as its folder shows."""
    lines = history(run)
    if any(run.glob("checkpoints/.step-*.draft")):
        return "writing a checkpoint"
    if any(run.glob(".best_model.*")):
        return "writing best_model"
    if not lines:
        return "in a fold" if any(run.glob("folds/*")) else "starting"
    if lines[-1]["split"] == "train":
        return "within an epoch"
    return "after an epoch" if lines[-1]["step"] == saved_step(run) else "ending an epoch"


def is_at_rest(run):
    """Whether a stopped job has finished saving, and has removed its oldest checkpoint."""
    return "writing" not in moment(run) and len([*run.glob("checkpoints/*")]) <= KEEP


def recorded_at(run):
    records = [*run.glob("run.json"), *run.glob("folds/*/run.json")]
    return max((record.stat().st_mtime for record in records), default=0)


def kill_after(seconds, arguments, run, program):
    """Count from the job's first write. False if it finished sooner."""
    before = recorded_at(run)
    with ForkedJob(*arguments, program=program) as job:
        job.wait_until(lambda: recorded_at(run) != before or job.poll() == 0)
        deadline = time.monotonic() + seconds
        job.wait_until(lambda: time.monotonic() > deadline or job.poll() == 0)
        if job.poll() is None:
            job.kill()
        errors = job.communicate()[1]
    assert job.returncode in (0, -signal.SIGKILL) and "is damaged" not in errors, errors
    return bool(job.returncode)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="signals, and limits on another process")
class RandomKills:
    program = TRAIN

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def fork_server(cls, slow_imports):
        preload(*slow_imports)

    @pytest.fixture(scope="class")
    @classmethod
    def arguments(cls, subject):
        return lambda run, every=1: [*subject.arguments, "--save-every", every, "--out", run]

    @pytest.fixture(scope="class")
    @classmethod
    def undisturbed(cls, arguments, tmp_path_factory):
        run = tmp_path_factory.mktemp("undisturbed") / "run"
        with Job(*arguments(run), program=cls.program) as job:
            job.ends_with(0)
        return run

    @pytest.fixture
    def seconds(self, arguments, tmp_path):
        """From a forked job's first write to its last."""
        run = tmp_path / "timed"
        with ForkedJob(*arguments(run), program=self.program) as job:
            job.wait_until(lambda: recorded_at(run))
            began = recorded_at(run)
            job.ends_with(0)
        return recorded_at(run) - began

    def test_kill_9_at_random_loses_nothing(
        self, subject, arguments, undisturbed, seconds, tmp_path, request
    ):
        landed, runs, kills = Counter(), 0, request.config.getoption("--kills")
        while landed.total() < kills:
            run, runs = tmp_path / str(runs), runs + 1
            while landed.total() < kills:
                if not kill_after(random.uniform(0, seconds), arguments(run), run, self.program):
                    break
                landed[moment(run)] += 1
            else:
                run_job(*arguments(run), program=self.program)
            assert outcome(subject, run) == outcome(subject, undisturbed), landed
            assert read_record(run).results.metrics == read_record(undisturbed).results.metrics
        print(f"{landed.total()} kills in {runs} runs: {dict(landed)}")


class Faults(RandomKills):
    @pytest.fixture(scope="class")
    @classmethod
    def epoch(cls, undisturbed):
        return history(undisturbed, "valid")[0]["step"]

    @pytest.fixture
    def run(self, tmp_path):
        return tmp_path / "run"

    @pytest.fixture
    def assert_resumes_exactly(self, subject, arguments, undisturbed):
        def check(run):
            errors = run_job(*arguments(run))
            assert outcome(subject, run) == outcome(subject, undisturbed)
            return errors

        return check

    def test_kill_9_loses_nothing(self, arguments, run, assert_resumes_exactly):
        for wanted, every in [
            ("writing best_model", 1),
            ("writing a checkpoint", 1),
            ("after an epoch", 1),
            ("within an epoch", 1),
            ("within an epoch", 1000),  # with logged steps that no checkpoint holds
        ]:
            before = saved_step(run)

            def now(before=before, wanted=wanted):
                return saved_step(run) > before and moment(run) == wanted

            with ForkedJob(*arguments(run, every)) as job:
                job.freeze_when(now)
                job.kill()
                assert "is damaged" not in job.ends_with(-signal.SIGKILL)
        step, errors = saved_step(run), assert_resumes_exactly(run)
        assert f"from step {step} of" in errors and "memory may have run out" in errors

    def test_ctrl_c_and_sigterm_save_and_say_how_to_go_on(
        self, arguments, run, epoch, assert_resumes_exactly
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            before = saved_step(run)

            def early_in_an_epoch(before=before):
                step = len(history(run, "train"))
                return step > before and step % epoch == 1

            with ForkedJob(*arguments(run, 1000)) as job:
                job.freeze_when(early_in_an_epoch)
                job.send_signal(number)
                errors = job.ends_with(130)
            step = saved_step(run)
            assert step % epoch and step == len(history(run, "train"))
            assert f"up to step {step}: run the same command again" in errors
        assert_resumes_exactly(run)

    def test_a_second_job_is_refused(self, subject, arguments, run, undisturbed):
        with ForkedJob(*arguments(run)) as first:
            first.freeze_when(lambda: saved_step(run))
            assert "Another job" in run_job(*arguments(run), "--overwrite", status=2)
            first.ends_with(0)
        assert outcome(subject, run) == outcome(subject, undisturbed)

    def test_a_full_disk_and_then_a_damaged_checkpoint_lose_nothing(
        self, arguments, run, epoch, assert_resumes_exactly
    ):
        with ForkedJob(*arguments(run)) as job:
            job.freeze_when(lambda: saved_step(run) == epoch + 1 and is_at_rest(run))
            best, saved = files(run / "best_model"), files(run / "checkpoints")
            # From here, a write fails halfway through the framework's largest file.
            room = max(map(len, saved.values())) // 2
            job.rlimit(psutil.RLIMIT_FSIZE, (room, room))
            assert "The disk is full" in job.ends_with(2)
        assert (files(run / "best_model"), files(run / "checkpoints")) == (best, saved)
        assert latest_state(run).step == epoch + 1

        newest = max(run.glob("checkpoints/step-*"))
        largest = max(newest.iterdir(), key=lambda file: file.stat().st_size)
        largest.write_bytes(largest.read_bytes()[:room])
        errors = assert_resumes_exactly(run)
        assert f"{newest} is damaged" in errors and f"from step {epoch} of" in errors

    def test_a_folder_that_cannot_be_made_is_refused(self, arguments, tmp_path):
        (tmp_path / "file").touch()
        assert "cannot be written" in run_job(*arguments(tmp_path / "file" / "run"), status=2)

    def test_nan_stops_the_run_and_spares_the_best_model(self, arguments, run, epoch):
        with ForkedJob(*arguments(run), before=partial(overflow_from, epoch + 2)) as job:
            job.freeze_when(lambda: saved_step(run) >= epoch)
            best = files(run / "best_model")
            assert "Lower --lr" in job.ends_with(2)
        assert best and files(run / "best_model") == best

    def test_out_of_memory_names_flags_and_overwrite_waits_for_a_model_that_fits(
        self, subject, run, undisturbed
    ):
        shutil.copytree(undisturbed, run)
        with ForkedJob(*subject.too_large, "--out", run, "--overwrite", before=limit_memory) as job:
            assert "Out of memory. Lower --" in job.ends_with(2)
        assert files(run) == files(undisturbed)

    def test_overwrite_waits_for_data_that_can_be_read(self, arguments, run, undisturbed, tmp_path):
        shutil.copytree(undisturbed, run)
        (tmp_path / "empty.txt").touch()
        errors = run_job(tmp_path / "empty.txt", *arguments(run)[1:], "--overwrite", status=2)
        assert "empty.txt" in errors
        assert files(run) == files(undisturbed)

    @pytest.mark.parametrize("change", ["package", "format_version"])
    def test_a_foreign_run_is_refused_by_name(self, subject, arguments, run, undisturbed, change):
        other = "ms_lstm" if subject.package == "hf_trainer" else "hf_trainer"
        value, named = (other, f"made by {other}") if change == "package" else (99, "version 99")
        edit_record(shutil.copytree(undisturbed, run), **{change: value})
        before = files(run)
        assert named in run_job(*arguments(run), "--overwrite", status=2)
        assert files(run) == before

    def test_a_moved_run_gives_the_same_answers(self, subject, undisturbed, command, tmp_path):
        status, expected, errors = command(*subject.use(undisturbed))
        assert status == 0, errors
        moved = undisturbed.rename(tmp_path / "另一台 machine")
        try:
            assert command(*subject.use(moved))[:2] == (0, expected)
        finally:
            moved.rename(undisturbed)
