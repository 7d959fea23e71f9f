"""Write a blend's parts into `best_model/`, and clear out those of an earlier blend."""

from pathlib import Path

from padless.fitting.blend_weights import Weights
from padless.fitting.parts import Candidate
from padless.fitting.trainer import Fitted
from padless.models import familiarity
from padless.models.mix import FILE, Mix, Part
from padless.runs.atomic import remove_folder, write_folder
from padless.runs.formats import HEAD
from padless.runs.model_files import CHECKSUMS, write_checksums


def save_parts(folder: Path, parts: list[Candidate], weights: Weights, kind: str) -> None:
    """Write the other parts beside the first. It all counts once `padless.json` says `blend`."""
    named = [Part(name=p.name, weight=w) for p, w in zip(parts, weights.parts, strict=True)]
    for part, candidate in zip(named[1:], parts[1:], strict=True):
        if part.weight:
            with write_folder(folder / part.folder) as draft:
                candidate.save(draft)
                write_checksums(draft)
    used = [part for part in named if part.weight or part is named[0]]
    Mix(kind=kind, parts=used, bias=weights.bias.tolist()).save(folder)
    _renew_checksums(folder)


def remove_parts(folder: Path, fitted: Fitted) -> None:
    """A run that was lengthened or resumed may hold the parts of its earlier blend."""
    if stale := [head.parent for head in folder.glob(f"*/{HEAD}")]:
        fitted.head.save(folder)
        (folder / FILE).unlink(missing_ok=True)
        for part in stale:
            remove_folder(part)
        _renew_checksums(folder)


def _renew_checksums(folder: Path) -> None:
    for name in (CHECKSUMS, familiarity.FILE):  # the latter is fitted again, on the new model
        (folder / name).unlink(missing_ok=True)
    write_checksums(folder)
