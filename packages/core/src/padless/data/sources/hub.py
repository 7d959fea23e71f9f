"""Data sets of the Hugging Face hub, named OWNER/NAME or OWNER/NAME:CONFIG."""

import os
import re

from padless.data.formats.file import suffix_of
from padless.data.options import ReadOptions
from padless.data.sources.folders import DATA_SUFFIXES
from padless.data.sources.objects import read_splits
from padless.data.table import Parts, Request
from padless.errors import UserError

_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*", re.ASCII)


def is_hub_name(name: str) -> bool:
    """Whether something that is no file could be a hub's data set, and not a mistyped path."""
    repository, config = _parts(name)
    # A copy of a hub repository has configs too.
    if config and os.path.isdir(repository):  # noqa: PTH112 (pathlib's raises for long names)
        return True
    match = _NAME.fullmatch(repository)
    is_file = suffix_of(repository) in (*DATA_SUFFIXES, ".zip", ".tar", ".tgz")
    return match is not None and not is_file and not os.path.isdir(match[1])  # noqa: PTH112


def read_hub(name: str) -> Parts:
    import datasets

    repository, config = _parts(name)
    try:
        builder = datasets.load_dataset_builder(repository, config)
        if builder.name == "pandas":
            raise UserError(f"{name} is stored as Python pickles, which are never read.")
        builder.download_and_prepare()
        splits = builder.as_dataset()
    except UserError:
        raise
    # The library raises many unrelated types, its HTTP client's among them.
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).split("\nExample")[0][:600]
        raise UserError(
            f"{name} is no file or folder here, and loading it as a hub data set failed: {reason}\n"
            "Check the name, and give a config as OWNER/NAME:CONFIG. If the hub is out of reach, "
            "set HF_ENDPOINT to a mirror or HTTPS_PROXY to a proxy, and unset HF_HUB_OFFLINE; a "
            "private set needs HF_TOKEN. Or download the files and name their folder."
        ) from None
    return read_splits(splits, name, Request(ReadOptions()))


def _parts(name: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(.{2,}):([\w.-]+)", name)
    return (match[1], match[2]) if match else (name, None)
