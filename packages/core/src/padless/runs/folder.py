"""Claim a run folder for one job, and decide whether it starts, resumes or is already done."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from padless.errors import UserError
from padless.notices import note, warn
from padless.runs.atomic import current, explained, remove_folder, write_text
from padless.runs.best_model import has_best_model
from padless.runs.checkpoints import KEEP, State, discard_after, latest_state, whole_state
from padless.runs.experiment import Experiment
from padless.runs.formats import RECORD
from padless.runs.metrics_log import rewind_metrics
from padless.runs.model_files import CHECKSUMS, write_checksums
from padless.runs.record import (
    BEST_MODEL,
    CHECKPOINTS,
    CONFIG,
    FOLD_RUNS,
    METRICS,
    QUOTES,
    REPLACING,
    REPORT,
    ROW_RESULTS,
    TRAIN_KEYS,
    Record,
    Results,
    read_record,
    to_json,
    write_record,
)

LOCK = ".lock"
# What a job that was killed before its first write, or a file manager, leaves in a folder.
_NOT_CONTENT = {LOCK, f".{RECORD}.draft", ".DS_Store"}


@dataclass
class Run:
    """A claimed folder. Nothing in it changes until `begin`."""

    path: Path
    record: Record
    state: State
    replaces: Record | None = None
    lost_step: int | None = None
    """The step whose model has to be written to `best_model/` again."""

    def check_space(self, parameters: int, trainable: int) -> None:
        model, checkpoint = 4 * parameters, 12 * trainable  # weights and Adam's two moments
        held = sum(f.stat().st_size for f in (self.path / CHECKPOINTS).rglob("*") if f.is_file())
        free = shutil.disk_usage(self.path).free + held
        wanted = 2 * model + (KEEP + 1) * checkpoint
        message = f"{self.path} has {free / 1e6:,.0f} MB of disk, and the run can need "
        message += f"{wanted / 1e6:,.0f} MB. Free some space, or choose another place with --out."
        if free < model + checkpoint:
            raise UserError(message)
        if free < wanted:
            warn(message)

    def begin(self, config: dict[str, Any] | None = None) -> None:
        """Start writing to the folder, once the data, settings and model have been accepted."""
        (self.path / CHECKSUMS).unlink(missing_ok=True)
        if self.replaces is not None:
            # In this order, a kill leaves either experiment as a run that has yet to start.
            reset = {"status": "interrupted", "results": None}
            write_record(self.path, self.replaces.model_copy(update=reset))
            remove_folder(self.path / CHECKPOINTS)
            if current(self.path / BEST_MODEL).is_dir():
                write_text(self.path / REPLACING, "")
            remove_folder(self.path / FOLD_RUNS)
        write_record(self.path, self.record)
        if config is not None:
            write_text(self.path / CONFIG, to_json(config, indent=2) + "\n")
        elif self.replaces is not None and self.replaces.plan is not None:
            (self.path / CONFIG).unlink(missing_ok=True)
        if (best := current(self.path / BEST_MODEL)).name != BEST_MODEL:
            best.rename(self.path / BEST_MODEL)
        if not (self.path / REPLACING).exists():
            (self.path / REPORT).unlink(missing_ok=True)
        discard_after(self.path, self.state.step)
        rewind_metrics(self.path, self.state.step)

    def end(self, status: str, results: Results | None = None) -> None:
        self.record = self.record.model_copy(update={"status": status, "results": results})
        write_record(self.path, self.record)
        if status == "finished":
            write_checksums(self.path, (RECORD, METRICS, QUOTES, ROW_RESULTS, TRAIN_KEYS))


@contextmanager
def claim(experiment: Experiment, quiet: bool = False) -> Iterator[Run]:
    """Lock the run's folder and find its state. With `quiet`, only refuse another experiment."""
    path = experiment.folder
    refuse_occupied(path, experiment.package)
    start = experiment.settings.local_model
    if start and start.resolve().is_relative_to(path.resolve()):
        raise UserError(f"--model {start} lies inside the run folder. Choose another --out.")
    existed = path.exists()
    with explained(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another job is training in {path}. Wait for it, or choose another --out."
            ) from None
    try:
        yield _open(path, experiment, quiet)
    finally:
        lock.release()
        if not existed and not (path / RECORD).exists():
            with suppress(OSError):
                (path / LOCK).unlink(missing_ok=True)
                path.rmdir()


def _open(path: Path, experiment: Experiment, quiet: bool) -> Run:
    if not (path / RECORD).exists():
        return Run(path, experiment.record(), State())
    before = read_record(path, experiment.package)
    if experiment.settings.overwrite:
        return Run(path, experiment.record(), State(), replaces=before)
    steps = experiment.schedule.steps
    saved = cache(partial(latest_state, path))  # it reads whole checkpoints, so only when needed
    shrinks = before.status != "finished" and steps < before.planned_steps
    reached = saved().step if shrinks else before.planned_steps
    if differences := experiment.differences(before, reached):
        raise UserError(
            f"{path} holds another experiment: {'; '.join(differences)}. "
            "Choose another --out, or add --overwrite to replace it."
        )
    if before.in_folds:
        return Run(
            path, experiment.record().model_copy(update={"created": before.created}), State()
        )
    whole = has_best_model(path)
    if quiet:
        return Run(path, before if whole else experiment.record(), State())
    if before.status == "finished" and steps == before.planned_steps and whole:
        note(f"{path} is already finished (--overwrite trains it again).")
        return Run(path, before, State())
    state = saved()
    trained = before.status == "finished" and bool(before.results and before.results.steps)
    lost_step = None if whole else _restorable_step(path, experiment, before, state, trained)
    if trained and not state.step:
        raise UserError(
            f"{path} has no checkpoint to go on from. To train its model further, give --model "
            f"{path} and another --out. A run keeps its checkpoints with --keep-checkpoints."
        )
    if steps != before.planned_steps:
        warn(
            f"The run goes from {before.planned_steps:,} to {steps:,} steps. It continues on the "
            "new schedule, so the result differs from a fresh run of that length."
        )
    if before.status == "running":  # Linux ends a process that is out of memory without a word
        advice = experiment.settings.MEMORY_ADVICE
        note(f"The last job was killed. If you did not do that, memory may have run out. {advice}")
    note(f"Resuming {path} from step {state.step:,} of {steps:,}.")
    kept = {"created": before.created}
    return Run(path, experiment.record().model_copy(update=kept), state, lost_step=lost_step)


def _restorable_step(
    path: Path, experiment: Experiment, before: Record, state: State, trained: bool
) -> int | None:
    """The best step of a run without a whole best model. None if training will write one anyway."""
    lost, step = f"{path / BEST_MODEL} is missing or damaged", state.best_step
    if not state.step and not trained:
        if before.status == "finished":
            warn(f"{lost}, so it is fitted again.")
        return None
    if state.step and not step:
        if not experiment.schedule.starts_fitted:
            return None
        warn(f"{lost}, so it is fitted again: it is the model from before the first update.")
    elif step and whole_state(path, step):
        warn(f"{lost}, so it is restored from the checkpoint of step {step:,}.")
    else:
        raise UserError(
            f"{lost}, and no checkpoint holds that model. Put back a copy of the folder, or add "
            "--overwrite to train again."
        )
    return step


def refuse_occupied(out: Path | None, package: str) -> None:
    """Refuse an --out that is neither new, empty nor a run of `package`, even with --overwrite."""
    if out is None:
        return
    path = out.expanduser()
    with explained(path):
        if path.exists() and not path.is_dir():
            raise UserError(f"--out {path} is a file. Give a folder.")
        try:
            names = {file.name for file in path.iterdir()}
        except FileNotFoundError:
            return
    if RECORD in names:
        read_record(path, package)
    elif names - _NOT_CONTENT:
        raise UserError(
            f"{path} holds files and is not a run, so it is left alone. "
            "Give --out a new or empty folder."
        )
