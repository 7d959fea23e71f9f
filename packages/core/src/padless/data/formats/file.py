"""Bytes that can be read more than once, wherever they lie and however they are compressed."""

import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from pathlib import Path, PurePath
from typing import IO

from padless.errors import UserError

# Each group is named as fsspec names the compression.
_MAGIC = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ\x00)")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class File:
    name: str
    _open_raw: Callable[[], AbstractContextManager[IO[bytes]]]

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed whatever the name says."""
        from fsspec.compression import compr

        try:
            with self._open_raw() as raw:
                magic = _MAGIC.match(raw.read(10))
                raw.seek(0)
                with compr[magic and magic.lastgroup](raw, mode="rb") as content:
                    yield content
        except (*_DAMAGE, BadGzipFile) as error:
            raise UserError(
                f"{self.name} is damaged or cut off ({error}). Copy or download it again."
            ) from None
        except BrokenPipeError:
            # An archive stays open while results are printed, and this is about those.
            raise
        except OSError as error:
            raise UserError(f"Cannot read {self.name}: {error.strerror or error}.") from None

    def head(self, size: int) -> bytes:
        with self.open() as content:
            return content.read(size)


def suffix_of(name: str) -> str:
    """The extension in lower case, looking through that of a compression."""
    return unpacked_name(name).suffix.lower()


def unpacked_name(name: str) -> PurePath:
    return PurePath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", name))


def file_at(path: Path) -> File:
    return File(str(path), lambda: path.open("rb"))


def spooled(name: str, stream: IO[bytes], cleanup: ExitStack) -> File:
    """Copy a stream to disk, since working out a format takes more than one pass."""
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="padless-"))) / "content"
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return File(name, lambda: copy.open("rb"))
