"""Telling the kinds of source apart: a file, a folder, a hub data set or a Python object."""

import difflib
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from padless.data.examples import Source
from padless.data.formats.detect import is_archive, read_file
from padless.data.formats.file import File, file_at, spooled, suffix_of
from padless.data.sources.folders import DATA_SUFFIXES, read_tree
from padless.data.sources.objects import read_object, read_splits
from padless.data.sources.trees import archive_tree, folder_tree
from padless.data.table import Parts, Request
from padless.errors import UserError

_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*", re.ASCII)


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
            return _read_hub(name, request)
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


def is_hub_name(name: str) -> bool:
    """Whether something that is no file could be a hub's data set, and not a mistyped path."""
    repository, config = _repository_and_config(name)
    # A copy of a hub repository has configs too.
    if config and os.path.isdir(repository):  # noqa: PTH112 (pathlib's raises for long names)
        return True
    match = _HUB_NAME.fullmatch(repository)
    is_file = suffix_of(repository) in (*DATA_SUFFIXES, ".zip", ".tar", ".tgz")
    return match is not None and not is_file and not os.path.isdir(match[1])  # noqa: PTH112


def _read_hub(name: str, request: Request) -> Parts:
    import datasets

    repository, config = _repository_and_config(name)
    try:
        builder = datasets.load_dataset_builder(
            repository, config, revision=request.revisions.get(name)
        )
        if builder.name == "pandas":
            raise UserError(f"{name} is stored as Python pickles, which are never read.")
        builder.download_and_prepare()
        splits = builder.as_dataset()
    except UserError:
        raise
    # The library raises many unrelated types, its HTTP client's among them.
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).split("\nExample")[0][:600]
        if "scripts are no longer supported" in reason:
            raise UserError(
                f"{name} is loaded by a script, which is never run. The hub has a Parquet copy of "
                f"many such data sets: `hf download {repository} --repo-type dataset --revision "
                "refs/convert/parquet --local-dir parquet`, and then name the folder of one config "
                "in parquet/. Otherwise get the files from where the data set's page says."
            ) from None
        raise UserError(
            f"{name} is no file or folder here, and loading it as a hub data set failed: {reason}\n"
            "Check the name, and give a config as OWNER/NAME:CONFIG. If the hub is out of reach, "
            "set HF_ENDPOINT to a mirror or HTTPS_PROXY to a proxy, and unset HF_HUB_OFFLINE; a "
            "private set needs HF_TOKEN. Or download the files and name their folder."
        ) from None
    if re.fullmatch(r"[0-9a-f]{40}", builder.hash or ""):  # a local folder's is no commit
        request.revisions[name] = builder.hash
    return read_splits(splits, name, request)


def _repository_and_config(name: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(.{2,}):([\w.-]+)", name)
    return (match[1], match[2]) if match else (name, None)
