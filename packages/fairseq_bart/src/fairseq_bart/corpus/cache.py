"""The cache of prepared folders that `train` reuses: listing them, and removing old ones."""

import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from padless import UserError
from padless.notices import note

LOCK = ".lock"
_NAME_LENGTH = 20
_DAY_SECONDS = 24 * 60 * 60


@dataclass(frozen=True)
class Entry:
    folder: Path
    bytes: int
    unused_days: float


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "padless", "bart")


def folder_for(key: str) -> Path:
    return cache_folder() / key[:_NAME_LENGTH]


def mark_used(folder: Path) -> None:
    with suppress(OSError):  # it may be another account's
        os.utime(folder)


def list_entries() -> list[Entry]:
    """The cached folders, the most recently used first. Anything else there is left out."""
    entries = []
    for folder in cache_folder().glob("*"):
        if re.fullmatch(f"[0-9a-f]{{{_NAME_LENGTH}}}", folder.name) and not folder.is_symlink():
            with suppress(FileNotFoundError):  # another process is at work on it
                size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
                unused = max(time.time() - folder.stat().st_mtime, 0) / _DAY_SECONDS
                entries.append(Entry(folder, size, unused))
    return sorted(entries, key=lambda entry: entry.unused_days)


def prune(days: float) -> list[Entry]:
    """Remove what has not been used for `days`, and return it."""
    removed = []
    for entry in list_entries():
        if entry.unused_days < days:
            continue
        try:
            # Windows cannot remove a lock's file while it is held.
            with FileLock(entry.folder / LOCK, timeout=0):
                pass
            shutil.rmtree(entry.folder)
        except Timeout:
            note(f"Keeping {entry.folder}, which another process is preparing")
        except OSError as error:
            raise UserError(f"Cannot remove {entry.folder}: {error.strerror}.") from error
        else:
            removed.append(entry)
    return removed


def describe_size(entries: list[Entry]) -> str:
    corpora = "corpus" if len(entries) == 1 else "corpora"
    return f"{len(entries):,} {corpora}, {sum(entry.bytes for entry in entries) / 1e6:,.1f} MB"
