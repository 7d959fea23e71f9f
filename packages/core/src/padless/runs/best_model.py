"""`best_model/` is written with checksums, so that `train` notices when it is lost or damaged."""

import json
from collections.abc import Callable
from pathlib import Path

from padless.runs.atomic import current, write_folder
from padless.runs.checkpoints import checksums
from padless.runs.record import BEST_MODEL

CHECKSUMS = ".checksums.json"


def save_best_model(run: Path, write: Callable[[Path], None]) -> None:
    with write_folder(run / BEST_MODEL) as draft:
        write(draft)
        (draft / CHECKSUMS).write_text(json.dumps(checksums(draft), indent=2))


def has_best_model(run: Path) -> bool:
    """Whether it is whole. Its JSON need only parse: calibration and users edit that.

    Release 0.1 wrote no checksums, so there a damaged file of weights goes unnoticed.
    """
    folder = current(run / BEST_MODEL)
    try:
        files = folder.glob("*.json")
        # macOS leaves a `._NAME` beside each file that it copies to another file system.
        documents = {f.name: json.loads(f.read_bytes()) for f in files if f.name[:2] != "._"}
        found = checksums(folder)
        return bool(found) and all(
            name in documents or found.get(name) == value
            for name, value in documents.get(CHECKSUMS, {}).items()
        )
    except (OSError, ValueError, AttributeError):
        return False
