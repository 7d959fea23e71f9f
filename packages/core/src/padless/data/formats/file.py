"""Bytes that can be read more than once, wherever they lie and however they are compressed."""

import bz2
import gzip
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
from pathlib import Path, PurePath
from typing import IO, Any

from padless.errors import UserError

_COMPRESSIONS: dict[re.Pattern[bytes], Callable[[IO[bytes]], Any]] = {
    re.compile(rb"\x1f\x8b"): gzip.open,
    re.compile(rb"BZh\d1AY&SY"): bz2.open,
    re.compile(rb"\xfd7zXZ\x00"): lzma.open,
}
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
        try:
            with self._open_raw() as raw:
                start = raw.read(10)
                raw.seek(0)
                for magic, decompress in _COMPRESSIONS.items():
                    if magic.match(start):
                        with decompress(raw) as content:
                            yield content
                        return
                yield raw
        except (*_DAMAGE, gzip.BadGzipFile) as error:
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
    """Keep a pipe's content on disk, since working out a format takes more than one pass."""
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="padless-"))) / "content"
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return File(name, lambda: copy.open("rb"))
