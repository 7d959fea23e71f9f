"""Which files `--out` may replace: those that Padless wrote, and that are unchanged since.

Each written file's hash is kept in the user's state folder, under a hash of its path. A file with
no such record is the user's, so a lost record can only lead to a refusal.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from padless.errors import DISK_FULL, UserError

# The records that could not be saved, as in a read-only home. They last as long as the process.
_unsaved: dict[Path, str] = {}


def refuse_to_replace(target: Path, data: object = None, *, overwrite: bool = False) -> None:
    """Refuse a target that is the input `data`, or without `overwrite` any file of the user's."""
    if _is_input(target, data):
        raise UserError(f"--out {target} would replace the input. Choose another name.")
    if not overwrite and _is_users(target):
        raise UserError(
            f"{target} exists, and may hold your work: Padless did not write it, or it has been "
            "changed or trained on since. Choose another --out, or add --overwrite to replace it."
        )


@contextmanager
def replacing(target: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft, which becomes `target` if the block ends well.

    Where `target` cannot be replaced by then, the draft is kept under another name.
    """
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    with writing_errors(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    try:
        yield draft
        digest = _digest(draft)
        if not overwrite and _is_users(target):
            raise _kept_beside(draft, target, "was made or changed meanwhile, and is left alone")
        try:
            draft.replace(target)
        except PermissionError:  # Windows refuses while Excel has the file open
            raise _kept_beside(draft, target, "is locked") from None
        _remember(target, digest)
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise UserError(
            f"The disk is full: {target} could not be written. Free some space, or choose another "
            "--out."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_errors(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{target} cannot be written: {error.strerror}. Choose another --out."
        ) from None


def protect(*sources: object) -> None:
    """Keep `--out` from replacing these files, which a run needs to resume or be repeated."""
    for source in sources:
        if isinstance(source, str | os.PathLike) and source != "":
            path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's can raise)
            for file in path.rglob("*") if os.path.isdir(path) else [path]:  # noqa: PTH112
                with suppress(OSError, ValueError):
                    _unsaved.pop(record := _record_of(file), None)
                    record.unlink()


def _is_input(target: Path, data: object) -> bool:
    if not isinstance(data, str | os.PathLike):
        return False
    with suppress(OSError, ValueError):  # one of the two does not exist
        if data == "-":
            return os.path.samestat(os.fstat(sys.stdin.fileno()), target.stat())
        source = Path(data).expanduser()
        inside = source.is_dir() and target.resolve(strict=True).is_relative_to(source.resolve())
        return inside or source.samefile(target)
    return False


def _is_users(target: Path) -> bool:
    with suppress(OSError):
        record = _record_of(target)
        known = _unsaved[record].encode() if record in _unsaved else record.read_bytes()
        if target.is_file() and known == _digest(target).encode():
            return False
    return os.path.lexists(target)


def _remember(target: Path, digest: str) -> None:
    _unsaved[record := _record_of(target)] = digest
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(digest)
        del _unsaved[record]


def _record_of(file: Path) -> Path:
    return state_file("written", file)


def state_file(kind: str, file: Path) -> Path:
    """A place in the user's state folder for something about this file."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    name = hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()
    return Path(state, "padless", kind, name)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _kept_beside(draft: Path, target: Path, reason: str) -> UserError:
    names = (target.with_stem(f"{target.stem}.{number}") for number in count(2))
    spare = draft.replace(next(name for name in names if not os.path.lexists(name)))
    return UserError(f"{target} {reason}. The result is in {spare}.")
