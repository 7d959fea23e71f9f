"""The last few checkpoints of a run: a framework's files, with the loop's state and checksums."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from padless.notices import warn
from padless.runs.atomic import current, remove_folder, write_folder
from padless.runs.model_files import checksums
from padless.runs.record import CHECKPOINTS

KEEP = 3
_STATE = "state.json"


@dataclass(frozen=True)
class State:
    """All that the loop must remember. Batches and randomness follow from the step."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_score: tuple[float, ...] = ()
    """Higher is better; later entries break ties."""
    stale: int = 0
    """Validations since the best one."""
    out_of_time: bool = False


def checkpoint_path(run: Path, step: int) -> Path:
    return run / CHECKPOINTS / f"step-{step:08d}"


def save_checkpoint(run: Path, state: State, write: Callable[[Path], None]) -> Path:
    path = checkpoint_path(run, state.step)
    with write_folder(path) as draft:
        write(draft)
        stored = {"state": asdict(state), "crc32": checksums(draft)}
        (draft / _STATE).write_text(json.dumps(stored, indent=2))
    for step in _steps(run)[:-KEEP]:
        remove_folder(checkpoint_path(run, step))
    return path


def latest_state(run: Path) -> State:
    """The state of the newest whole checkpoint, or that of a run yet to start."""
    for step in reversed(_steps(run)):
        if state := whole_state(run, step):
            return state
        warn(f"{checkpoint_path(run, step)} is damaged, so training goes back to before it.")
    return State()


def whole_state(run: Path, step: int) -> State | None:
    """The state of one checkpoint, or None if that is missing or damaged."""
    path = current(checkpoint_path(run, step))
    try:
        stored = json.loads((path / _STATE).read_text())["crc32"]
        return read_state(run, step) if stored.items() <= checksums(path).items() else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def read_state(run: Path, step: int) -> State:
    values = json.loads((checkpoint_path(run, step) / _STATE).read_text())["state"]
    state = TypeAdapter(State).validate_python(values)
    if state.step != step or vars(state).keys() - values.keys() - {"out_of_time"}:
        raise ValueError(f"{_STATE} is not that of step {step}")
    return state


def discard_after(run: Path, step: int) -> None:
    """Remove checkpoints past `step`, which are damaged, and what a killed write left."""
    for later in _steps(run):
        if later > step:
            remove_folder(checkpoint_path(run, later))
    for leftover in (run / CHECKPOINTS).glob(".step-*"):
        remove_folder(leftover)


def keep_only(run: Path, steps: set[int]) -> None:
    for step in set(_steps(run)) - steps:
        remove_folder(checkpoint_path(run, step))
    with suppress(OSError):  # it is not empty
        (run / CHECKPOINTS).rmdir()


def _steps(run: Path) -> list[int]:
    names = (path.name.removeprefix("step-") for path in (run / CHECKPOINTS).glob("step-*"))
    return sorted(int(name) for name in names if name.isdigit())
