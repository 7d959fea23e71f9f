"""Writes that happen whole or not at all, whenever the process is killed."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from padless.errors import DISK_FULL, UserError


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_bytes(path: Path, content: bytes) -> None:
    draft = _beside(path, "draft")
    with explained(path):
        try:
            draft.write_bytes(content)
            _sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def write_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `path` if the block ends well."""
    draft, previous = _beside(path, "draft"), _beside(path, "previous")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with explained(path):
            draft.mkdir(parents=True)
            mode = stat.S_IMODE(draft.stat().st_mode)
            yield draft
            for file in draft.rglob("*"):
                # safetensors and MindSpore make private files, whatever the umask.
                with suppress(OSError):  # some file systems have no modes
                    file.chmod(mode if file.is_dir() else mode & 0o666)
                if file.is_file():
                    _sync(file)
            # No portable call swaps two folders. `current` finds the old one after a kill here.
            if path.exists():
                shutil.rmtree(previous, ignore_errors=True)
                path.rename(previous)
            draft.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """As `write_folder`, for a folder that the user named, which another command may be writing."""
    from filelock import FileLock, Timeout

    lock = FileLock(file := _beside(path, "lock"))
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"{path} is in use: another command is writing it. Wait for that, or choose "
                "another --out."
            ) from None
    try:
        with write_folder(path) as draft:
            yield draft
    finally:
        lock.release()
        with suppress(OSError):
            file.unlink()


def current(path: Path) -> Path:
    """Where the last whole version of a folder from `write_folder` lies."""
    previous = _beside(path, "previous")
    return previous if previous.exists() and not path.exists() else path


def remove_folder(path: Path) -> None:
    """Delete a folder, renaming it first so that half of it never has the real name."""
    draft = _beside(path, "draft")
    for leftover in (draft, _beside(path, "previous")):
        shutil.rmtree(leftover, ignore_errors=True)
    if path.exists():
        path.rename(draft)
        shutil.rmtree(draft)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message."""
    try:
        yield
    except Exception as error:
        code = getattr(error, "errno", None)
        # torch and safetensors report a failed write in their own types and words.
        words = (
            "No space left",
            "quota exceeded",
            "File too large",
            "write failed",
            "unexpected pos",
        )
        if code in DISK_FULL or any(w in str(error) for w in words):
            raise UserError(
                f"The disk is full: {path} could not be written. What was saved before is whole. "
                "Free some space and run the same command again."
            ) from error
        if code in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.ENOENT) and (
            isinstance(error, OSError)
        ):
            raise UserError(
                f"{path} cannot be written: {error.strerror}. Choose another place with --out."
            ) from error
        raise


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{kind}")


def _sync(file: Path) -> None:
    # Windows flushes only what is open for writing.
    with file.open("rb+" if os.name == "nt" else "rb") as handle:
        os.fsync(handle.fileno())
