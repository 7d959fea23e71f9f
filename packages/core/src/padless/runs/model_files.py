"""Check a model's files before a framework loads them, and name what is wrong."""

import json
import zlib
from functools import lru_cache
from pathlib import Path

from padless.errors import UserError

CHECKSUMS = ".checksums.json"
"""In each model folder and export: the CRC-32 of every file, as Padless wrote it."""
WEIGHTS = (".safetensors", ".onnx", ".data", ".ckpt", ".npz", ".mindir")
"""The endings of files that nobody edits by hand, so that any change is damage."""
_LFS_POINTER = b"version https://git-lfs."


def check_readable(*paths: Path) -> None:
    """Refuse an unreadable file, a Git LFS pointer or damaged weights. A file may be absent."""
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
        if path.suffix in WEIGHTS:
            _check_weights(path)


def gated_advice(name: str) -> str:
    return (
        f"Accept its terms at https://huggingface.co/{name}. Then run `hf auth login`, or set "
        "HF_TOKEN to a token of that account."
    )


def checksums(folder: Path) -> dict[str, int]:
    """The CRC-32 of each file in the folder, by its relative path."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {file.relative_to(folder).as_posix(): _crc(file) for file in files}


def write_checksums(folder: Path) -> None:
    (folder / CHECKSUMS).write_text(json.dumps(checksums(folder), indent=2))


def stored_checksums(folder: Path) -> dict[str, int]:
    """The checksums that Padless wrote, or none for a folder such as a hub model."""
    if not (path := folder / CHECKSUMS).is_file():
        return {}
    check_readable(path)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged. Copy the folder again, or delete it.") from error


def _check_weights(path: Path) -> None:
    """Refuse weights that differ from their checksums, with files like `*.onnx.data`."""
    for name, expected in stored_checksums(path.parent).items():
        part = path.parent / name
        if name.startswith(path.name) and part.is_file() and _crc_once(part) != expected:
            raise UserError(
                f"{part} is damaged: it differs from what Padless wrote. Copy it again, or repeat "
                "the `train` or `export` command that made it. If you changed it on purpose, "
                f"delete {path.parent / CHECKSUMS}."
            )


def _crc_once(file: Path) -> int:
    """A file's CRC-32, cached because a command may open gigabytes of weights repeatedly."""
    status = file.stat()
    return _crc_of_version(file.resolve(), status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=16)
def _crc_of_version(file: Path, *version: int) -> int:
    return _crc(file)


def _crc(file: Path) -> int:
    value = 0
    with file.open("rb") as handle:
        while block := handle.read(1 << 20):
            value = zlib.crc32(block, value)
    return value
