"""The run that a model folder or an export belongs to."""

from dataclasses import replace
from pathlib import Path

from padless.models.head import Head
from padless.runs.formats import RECORD
from padless.runs.record import find_model, read_record


def find_run(path: Path) -> Path | None:
    """The finished run that `path` is, or lies in. None for an export of another model."""
    run = path if (path / RECORD).exists() else path.resolve().parent
    if not (run / RECORD).exists() or read_record(run).status != "finished":
        return None
    if run != path:
        own = Head.load(find_model(run, None))
        if replace(Head.load(path), kind=own.kind) != own:
            return None
    return run
