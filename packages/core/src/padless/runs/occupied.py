"""Refuse an `--out` that cannot be a run's folder. It needs no data, so it can come first."""

from pathlib import Path

from padless.errors import UserError
from padless.runs.atomic import explained
from padless.runs.formats import RECORD
from padless.runs.record import read_record

LOCK = ".lock"
# What a job that was killed before its first write, or a file manager, leaves in a folder.
_NOT_CONTENT = {LOCK, f".{RECORD}.draft", ".DS_Store"}


def refuse_occupied(out: Path | None, package: str) -> None:
    """Only a new or empty folder will do, or a run of `package`, even with --overwrite."""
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
