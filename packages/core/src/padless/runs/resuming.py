"""A run that --out names goes on with the settings that it began with."""

from pathlib import Path
from typing import Any, TypeVar

from padless.demo import demo_path
from padless.notices import note
from padless.runs.formats import RECORD
from padless.runs.record import read_record
from padless.settings import TrainSettings, flag

S = TypeVar("S", bound=TrainSettings)

_LENGTH = {"epochs", "max_steps"}
# These concern one machine or one job.
_LOCAL = {"out", "overwrite", "device", "devices", "tracker", "tracker_mode", "project", "name"}


def with_stored_settings(settings: S) -> S:
    """Fill in what the command leaves out. So a new default never changes a run under way.

    A finished run that is not being lengthened lends only what it took by default. Leaving out a
    flag that it was given asks for another model, and is refused when the folder is claimed.
    """
    out, kind = settings.out and settings.out.expanduser(), type(settings)
    if out is None or settings.overwrite or not (out / RECORD).is_file():
        return settings
    record, own = read_record(out), settings.model_dump(exclude_unset=True)
    stored: dict[str, Any] = {
        name: value
        for name, value in (record.settings | (record.request or {})).items()
        if name in kind.model_fields and value not in (None, kind.model_fields[name].default)
    }
    length = {name: own[name] for name in _LENGTH & own.keys()}
    lengthened = any(stored.get(name) != value for name, value in length.items())
    stored |= record.given
    if record.status == "finished" and not lengthened:
        stored = {name: stored[name] for name in stored.keys() - record.given.keys()}
    skipped = _LOCAL | own.keys() | (_LENGTH if length else set())
    taken = {n: stored[n] for n in sorted(stored.keys() & kind.model_fields.keys() - skipped)}
    if shown := [f"{flag(name)} {taken[name]}" for name in taken if name in record.given]:
        note(f"{out} goes on with its own {', '.join(shown)} (change with --overwrite)")
    return kind(**taken | own).asked_as(record.given | settings.given)


def stored_data(settings: TrainSettings) -> str | None:
    """The file or folder that the unfinished run in --out trains on, if it is still there."""
    out = settings.out and settings.out.expanduser()
    if out is None or settings.overwrite or not (out / RECORD).is_file():
        return None
    record = read_record(out)
    source = record.data["train"].source
    is_there = record.status != "finished" and Path(source).exists()
    return source if is_there and Path(source) != demo_path() else None
