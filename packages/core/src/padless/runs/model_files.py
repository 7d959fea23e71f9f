"""Check stored files before a framework loads them, and name what is wrong."""

import json
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from padless.errors import UserError
from padless.notices import warn
from padless.runs.atomic import write_text
from padless.runs.formats import HEAD

CHECKSUMS = ".checksums.json"
"""In each finished run, model folder and export: the CRC-32 of every file, as Padless wrote it."""
WEIGHTS = (".safetensors", ".onnx", ".data", ".ckpt", ".npz", ".mindir")
"""The endings of files that nobody edits by hand, so that any change is damage."""
FAMILIARITY, HELD_OUT = "familiarity.npz", "held_out.npz"
"""A model works without these."""
_NOT_EDITED = ("tokenizer.json", "vocab.json", "encoder.json", "prepared.json")
"""The JSON files that only a program writes. Others may be edited."""
_OWNER = "weights_crc32"
_LFS_POINTER = b"version https://git-lfs."


def check_readable(*paths: Path) -> None:
    """Refuse an unreadable file, a Git LFS pointer or a damaged file. A file may be absent."""
    for path in paths:
        try:
            if not path.is_file():  # a pipe can be read only once
                continue
            with path.open("rb") as file:
                start = file.read(len(_LFS_POINTER))
        except PermissionError as error:
            raise UserError(
                f"This account has no permission to read {path}. Its owner can allow that with "
                f"`chmod -R a+rX` on {path.parent}."
            ) from error
        except OSError:
            continue
        if start == _LFS_POINTER:
            raise UserError(
                f"{path} is only a Git LFS pointer: its repository was cloned without Git LFS. "
                "Install Git LFS and run `git lfs pull` in that folder, or download the file."
            )
        if path.name != CHECKSUMS:
            for name, expected in stored_checksums(path.parent).items():
                if name in (path.name, f"{path.name}.data"):  # a large ONNX graph has both
                    _check_unchanged(path.parent, name, expected)


def require_all_weights(folder: Path, unmatched: Collection[str]) -> None:
    """Refuse a trained model of transformers, which would fill what it lacks at random."""
    if unmatched:
        raise UserError(
            f"{folder / 'config.json'} does not match the weights beside it ({min(unmatched)}). "
            "One of them is damaged, or belongs to another model. Copy the folder again."
        )


def gated_advice(name: str) -> str:
    return (
        f"Accept its terms at https://huggingface.co/{name}. Then run `hf auth login`, or set "
        "HF_TOKEN to a token of that account."
    )


@dataclass(frozen=True)
class ModelFiles:
    """Where a model was loaded from, and enough about its files to notice that they changed."""

    folder: Path
    stamps: tuple[tuple[str, int, int], ...]

    @classmethod
    def of(cls, folder: Path) -> "ModelFiles":
        files = sorted(
            one for one in folder.rglob("*") if one.suffix in WEIGHTS or one.name == HEAD
        )
        found = ((file.name, file.stat()) for file in files if file.is_file())
        return cls(folder.absolute(), tuple((n, s.st_size, s.st_mtime_ns) for n, s in found))


def checksums(folder: Path) -> dict[str, int]:
    """The CRC-32 of each file in the folder, by its relative path."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {file.relative_to(folder).as_posix(): _crc(file) for file in files}


def write_checksums(folder: Path, names: Iterable[str] | None = None) -> None:
    """Store the CRC-32 of all of a folder's files, or of those among `names` that it has."""
    if names is None:
        found = checksums(folder)
    else:
        found = {name: _crc(folder / name) for name in names if (folder / name).is_file()}
    _store(folder, found)


def renew_checksum(file: Path) -> None:
    """Record a file that was written after its folder's checksums, if there are any."""
    if stored := stored_checksums(file.parent):
        _store(file.parent, stored | {file.name: _crc(file)})


def _store(folder: Path, found: dict[str, int]) -> None:
    found.pop(CHECKSUMS, None)
    if HEAD in found:  # a user may edit it, so it has to say by itself whose it is
        head = json.loads((folder / HEAD).read_bytes()) | {_OWNER: _weights_of(found)}
        write_text(folder / HEAD, json.dumps(head, indent=2, ensure_ascii=False) + "\n")
        found[HEAD] = _crc(folder / HEAD)
    write_text(folder / CHECKSUMS, json.dumps(found, indent=2, sort_keys=True))


def _weights_of(stored: dict[str, int]) -> int:
    """One number for all of a model's weights."""
    names = stored.keys() - {FAMILIARITY, HELD_OUT}
    return sum(stored[name] for name in names if name.endswith(WEIGHTS)) % 2**32


def stored_checksums(folder: Path) -> dict[str, int]:
    """The checksums that Padless wrote, or none for a folder such as a hub model."""
    if not (path := folder / CHECKSUMS).is_file():
        return {}
    check_readable(path)
    try:
        return {name: int(crc) for name, crc in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged. Copy the folder again, or delete it.") from error


def check_folder(folder: Path) -> bool:
    """Check each file that Padless wrote there. Return whether all are known to be unchanged."""
    stored = stored_checksums(folder)
    for name, expected in stored.items():
        if not (folder / name).exists() and not name.endswith((".md", FAMILIARITY, HELD_OUT)):
            raise _refusal(folder / name, "is missing", folder)
        check_readable(folder / name)
        _check_unchanged(folder, name, expected)
    return bool(stored) and not any(_differs(folder / name, crc) for name, crc in stored.items())


@contextmanager
def naming_damage(*folders: Path) -> Iterator[None]:
    """If the block fails, and files in these folders differ from what Padless wrote, name them.

    This stands in for checking each key of each file, of which other libraries read many.
    """
    try:
        yield
    except (MemoryError, BrokenPipeError):
        raise
    except Exception as error:
        if isinstance(error, UserError) and error.__cause__ is None:
            raise
        changed = [
            folder / name
            for folder in folders
            for name, crc in stored_checksums(folder).items()
            if _differs(folder / name, crc) and (name != HEAD or _owner(folder / name) is not None)
        ]
        is_named = isinstance(error, UserError) and any(f.name in str(error) for f in changed)
        if is_named or not changed:
            raise
        cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0][:200]
        raise UserError(
            f"{' or '.join(map(str, changed))} is damaged: it differs from what Padless wrote, and "
            f"cannot be used ({cause}). Restore it, or repeat the command that made it."
        ) from error


def _check_unchanged(folder: Path, name: str, expected: int) -> None:
    """Refuse a changed file, unless it is one that a user may edit."""
    file = folder / name
    if not _differs(file, expected):
        return
    if file.suffix not in (".json", ".jsonl") or file.name in _NOT_EDITED:
        raise _refusal(file, "is damaged: it differs from what Padless wrote", folder)
    if name != HEAD:
        _warn_once(f"{file} was changed after Padless wrote it. If not by you, restore it.")
    elif _owner(file) not in (None, _weights_of(stored_checksums(folder))):
        raise _refusal(file, "is damaged, or belongs to another model", folder)


def _owner(head: Path) -> object:
    """Which weights a `padless.json` was written for. Release 0.2 did not say."""
    with suppress(OSError, ValueError, AttributeError):
        return json.loads(head.read_bytes()).get(_OWNER)
    return None


def _refusal(file: Path, fault: str, folder: Path) -> UserError:
    return UserError(
        f"{file} {fault}. Copy it again, or repeat the command that made it. If you changed it on "
        f"purpose, delete {folder / CHECKSUMS}."
    )


@cache
def _warn_once(message: str) -> None:
    warn(message)


def _differs(file: Path, expected: int) -> bool:
    """Whether a file has changed. The model card may, and so may line ends, as under Git."""
    if file.suffix == ".md" or not file.is_file() or _crc_once(file) == expected:
        return False
    if file.suffix in WEIGHTS:
        return True
    text = file.read_bytes().replace(b"\r\n", b"\n")
    return expected not in (zlib.crc32(text), zlib.crc32(text.replace(b"\n", b"\r\n")))


def _crc_once(file: Path) -> int:
    """A file's CRC-32, cached because a command may open gigabytes of weights repeatedly."""
    status = file.stat()
    return _crc_of_version(file.resolve(), status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=64)
def _crc_of_version(file: Path, *version: int) -> int:
    return _crc(file)


def _crc(file: Path) -> int:
    value = 0
    with file.open("rb") as handle:
        while block := handle.read(1 << 20):
            value = zlib.crc32(block, value)
    return value
