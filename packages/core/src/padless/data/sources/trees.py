"""A folder or an archive as one kind of tree. Nothing is ever unpacked under its own name."""

import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from padless.data.formats.file import File, file_at, spooled
from padless.data.names import natural_order
from padless.errors import UserError

_LITTER = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|Thumbs\.db$|desktop\.ini$", re.IGNORECASE)
_MAX_DEPTH = 30


@dataclass
class Tree:
    name: str
    # Set for a real folder, which is listed only when asked, as it may be huge and unneeded.
    path: Path | None = None
    _files: dict[str, File] = field(default_factory=dict)
    _folders: dict[str, "Tree"] = field(default_factory=dict)

    @property
    def files(self) -> dict[str, File]:
        return self._listing[0]

    @property
    def folders(self) -> dict[str, "Tree"]:
        return self._listing[1]

    def walk(self, prefix: str = "") -> Iterator[tuple[str, File]]:
        """Every file at any depth, with its path from here."""
        yield from ((prefix + name, file) for name, file in self.files.items())
        for name, folder in self.folders.items():
            yield from folder.walk(f"{prefix}{name}/")

    def add(self, member: str, file: File) -> None:
        parts = [part for part in re.split(r"[/\\]", member) if part not in ("", ".")]
        if 0 < len(parts) <= _MAX_DEPTH and not any(map(_LITTER.match, parts)):
            tree = self
            for part in parts[:-1]:
                if part not in tree._folders:
                    tree._folders[part] = Tree(f"{tree.name}/{part}")
                tree = tree._folders[part]
            tree._files[parts[-1]] = file

    @cached_property
    def _listing(self) -> tuple[dict[str, File], dict[str, "Tree"]]:
        if self.path is not None:
            self._list(self.path)
        # Sorted, so that a folder and its archive give the same rows on every system.
        return (
            {name: self._files[name] for name in sorted(self._files, key=natural_order)},
            {name: self._folders[name] for name in sorted(self._folders, key=natural_order)},
        )

    def _list(self, path: Path) -> None:
        try:
            entries = [entry for entry in os.scandir(path) if not _LITTER.match(entry.name)]
        except OSError as error:
            raise UserError(f"Cannot read the folder {path}: {error.strerror}.") from None
        for entry in entries:
            inner = path / entry.name
            if entry.is_file():
                self._files[entry.name] = file_at(inner)
            elif entry.is_dir() and not path.resolve().is_relative_to(inner.resolve()):
                self._folders[entry.name] = folder_tree(inner)


def folder_tree(path: Path) -> Tree:
    return Tree(str(path), path)


def archive_tree(file: File, cleanup: ExitStack) -> Tree:
    tree = Tree(file.name)
    if file.head(2) == b"PK":
        archive = cleanup.enter_context(zipfile.ZipFile(cleanup.enter_context(file.open())))
        for entry in archive.infolist():
            if entry.flag_bits & 1:
                raise UserError(f"{file.name} has a password. Unpack it first.")
            if not entry.is_dir():
                name = _zip_name(entry)
                tree.add(name, File(f"{file.name}/{name}", partial(_zip_member, archive, entry)))
        return tree
    # Seeking backwards in a compressed stream starts it again, so decompress it once.
    with file.open() as content:
        plain = spooled(file.name, content, cleanup)
    tar = cleanup.enter_context(tarfile.TarFile(fileobj=cleanup.enter_context(plain.open())))
    for member in tar:
        if member.isfile() or member.islnk():
            opener = partial(_tar_member, tar, member)
            tree.add(member.name, File(f"{file.name}/{member.name}", opener))
    return tree


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Decode a member's name. Without the UTF-8 flag, it is in the code page of the zip's maker."""
    if not entry.flag_bits & 0x800:
        for encoding in ("utf-8", "gb18030"):
            with suppress(UnicodeError):
                return entry.orig_filename.encode("cp437").decode(encoding)
    return entry.filename


def _zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(entry)
    except NotImplementedError:
        raise OSError("its kind of compression is not supported, so unpack it first") from None


def _tar_member(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    with suppress(KeyError):
        if content := tar.extractfile(member):
            return content
    raise OSError("it is a link to a file that the archive lacks")
