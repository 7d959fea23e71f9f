"""Telling the kinds of source apart."""

import difflib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from padless.data.examples import Source
from padless.data.formats.detect import is_archive, read_file
from padless.data.formats.file import File, file_at, spooled
from padless.data.sources.folders import read_tree
from padless.data.sources.hub import is_hub_name, read_hub
from padless.data.sources.objects import read_object
from padless.data.sources.trees import archive_tree, folder_tree
from padless.data.table import Parts, Request
from padless.errors import UserError


@contextmanager
def open_source(source: Source, request: Request) -> Iterator[Parts]:
    """The source's tables, which can be read until the block ends."""
    with ExitStack() as cleanup:
        if isinstance(source, str | os.PathLike):
            yield _read_named(os.fspath(source), request, cleanup)
        else:
            yield read_object(source, request)


def _read_named(name: str, request: Request, cleanup: ExitStack) -> Parts:
    if name == "-":
        stream = getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode())
        return _read_any(spooled("standard input", stream, cleanup), request, cleanup)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
    # Unlike pathlib's, this takes any string: a text passed by mistake may be very long.
    if not name or not os.path.exists(path):  # noqa: PTH110
        if is_hub_name(name):
            return read_hub(name)
        raise UserError(_not_found(name, path))
    if path.is_dir():
        return read_tree(folder_tree(path), request)
    file = file_at(path)
    if not path.is_file():
        with path.open("rb") as pipe:
            file = spooled(name, pipe, cleanup)
    return _read_any(file, request, cleanup)


def _read_any(file: File, request: Request, cleanup: ExitStack) -> Parts:
    if is_archive(file):
        return read_tree(archive_tree(file, cleanup), request)
    return read_file(file, request)


def _not_found(name: str, path: Path) -> str:
    if "://" in name:
        return f"{name} is an address. Download the file, or name a hub data set as OWNER/NAME."
    try:
        neighbours = [neighbour.name for neighbour in path.parent.iterdir()]
    except (OSError, ValueError):
        neighbours = []
    close = difflib.get_close_matches(path.name[:200], neighbours, 1, cutoff=0.75)
    cure = "Check the path. A hub data set is named OWNER/NAME or OWNER/NAME:CONFIG."
    if close:
        cure = f"Did you mean {path.parent / close[0]}?"
    return f"There is no file or folder {name[:200]!r}. {cure}"
