"""`best_model/`: saved whole, with checksums, and in place of all that an earlier model left."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from padless.errors import UserError
from padless.notices import note
from padless.runs.atomic import current, write_folder
from padless.runs.formats import HEAD
from padless.runs.model_files import CHECKSUMS, check_folder, stored_checksums, write_checksums
from padless.runs.record import BEST_MODEL, QUOTES, REPLACING, REPORT, ROW_RESULTS, TRAIN_KEYS

GRAPHS = ("model.onnx", "model.mindir")
"""A folder with one of these is an export."""
_DEFAULT_EXPORTS = ("onnx", "onnx-int8", "mindir")


def save_best_model(run: Path, write: Callable[[Path], None], restores: bool = False) -> None:
    """Replace `best_model/` and remove its exports, unless it `restores` a lost model."""
    with write_folder(run / BEST_MODEL) as draft:
        write(draft)
        write_checksums(draft)
        # Before the swap, so that a kill never leaves an old export beside the new model.
        if not restores:
            _remove_exports(run)
    if (run / REPLACING).exists():
        for name in (REPORT, QUOTES, ROW_RESULTS, TRAIN_KEYS, REPLACING):
            (run / name).unlink(missing_ok=True)


def has_best_model(run: Path) -> bool:
    """Whether the run's own model is whole. Its JSON need only parse: users may edit that."""
    folder = current(run / BEST_MODEL)
    if (run / REPLACING).exists():
        return False
    try:
        for file in folder.glob("[!.]*.json"):
            json.loads(file.read_bytes())
        check_folder(folder)
        return any(folder.iterdir())
    except (OSError, ValueError, UserError):
        return False


def exports_in(run: Path) -> list[Path]:
    folders = {file.parent for graph in GRAPHS for file in run.glob(f"[!.]*/{graph}")}
    return sorted(folder for folder in folders if (folder / HEAD).is_file())


def _remove_exports(run: Path) -> None:
    """Delete the run's exports. One that the user named goes only with --overwrite."""
    for export in exports_in(run):
        if export.is_symlink() or not (
            export.name in _DEFAULT_EXPORTS or (run / REPLACING).exists()
        ):
            continue
        copied = (file.name for file in current(run / BEST_MODEL).glob("*"))
        own = {*stored_checksums(export), *copied, *GRAPHS, "model.onnx.data", HEAD, CHECKSUMS}
        for file in export.iterdir():
            if file.name in own and not file.is_dir():
                file.unlink()
            elif (file / HEAD).is_file() and any(name.startswith(f"{file.name}/") for name in own):
                shutil.rmtree(file)  # a part of a blend
        with suppress(OSError):  # the user keeps other files there
            export.rmdir()
        note(f"Removed the export of the earlier model in {export}. Export again after this run.")
