"""Open a saved model of any kind. Its `padless.json` names the kind, and the kind has a module."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast, get_args

import numpy as np
from numpy.typing import NDArray

from padless.devices.diagnosis import diagnosed
from padless.devices.placement import CPU, Placement
from padless.devices.siblings import Sibling, find_sibling, installed_siblings
from padless.errors import UserError
from padless.models.base import Model
from padless.models.cascade import made_fast
from padless.models.familiarity import Familiarity
from padless.models.head import Head
from padless.models.held_out import HeldOut
from padless.models.mix import Mix, inner_folders, uses_own_model
from padless.models.own_run import find_run
from padless.models.predictor import Predictor
from padless.runs.formats import HEAD, RECORD, damaged
from padless.runs.model_files import (
    FAMILIARITY,
    ModelFiles,
    check_folder,
    check_readable,
    naming_damage,
)
from padless.runs.record import TRAIN_KEYS, find_model, read_record
from padless.tasks import TaskName

KINDS = {
    name: f"padless.models.{name}"
    for name in ("tfidf", "dictionary", "onnx", "blend", "neighbours", "similarity", "columns")
}
"""The core's own. A sibling lists its kinds in its `Sibling`."""


class Request(NamedTuple):
    """--device and --precision. A model made of others passes them on, for each to place itself."""

    device: str
    precision: str


class _Kind(Protocol):
    """The two functions that the module of a kind of model defines."""

    def place(self, device: str, precision: str) -> Placement | Request:
        """Choose where to predict, from --device and --precision."""

    def load(self, folder: Path, head: Head, placement: Any) -> Model: ...


def load_predictor(
    path: Path, device: str = "auto", precision: str = "auto", fast: bool = False
) -> Predictor:
    """Load a run, its `best_model/` or an export, ready to predict."""
    folder = find_model(path, None)
    if not (folder / HEAD).exists() and folder != path:
        package = read_record(path).package
        raise UserError(
            f"{path} was made by {package}, and holds no classifier. Use the "
            f"`{package.replace('_', '-')}` command with it."
        )
    with naming_damage(folder):
        head = Head.load(folder)
        files = ModelFiles.of(folder)
        with diagnosed(head.package):
            model = load_model(folder, Request(device, precision), head)
        predictor = Predictor(
            head, model, Familiarity.load(folder), HeldOut.load(folder), files=files
        )
        if not check_folder(folder):
            _try_out(predictor, folder)
        return made_fast(predictor) if fast else predictor


def main_placement(folder: Path, request: Request) -> Placement:
    """Where a model's network runs. That is the CPU for one without any."""
    for part in (*[folder] * uses_own_model(folder), *inner_folders(folder)):
        head = Head.load(part)
        found = _kind_of(replace(head, kind=Mix.of(part, head).kind), part).place(*request)
        if isinstance(found, Placement) and found.kind != "cpu":
            return found
    return CPU


def _try_out(predictor: Predictor, folder: Path) -> None:
    """Answer one text, to show that files which may have been edited still fit each other."""
    head, suspect = predictor.head, HEAD
    outputs = predictor.model.scores(head.schema.trial_inputs(["a"]))
    try:
        if outputs.logits.ndim > 1 and outputs.logits.shape[1] != head.schema.outputs:
            raise ValueError("its labels are not the model's")
        head.predictions(outputs.logits)
        if predictor.familiarity and outputs.vectors is not None:
            suspect = FAMILIARITY
            predictor.familiarity.of(outputs.vectors)
    except (ValueError, TypeError, LookupError) as error:
        raise damaged(folder / suspect) from error


def load_teacher(folder: Path, device: str, precision: str) -> Predictor:
    """Load --teacher, on the student's device if its kind runs there."""
    head = Head.load(folder)
    kinds = {Head.load(inner).kind for inner in inner_folders(folder)}
    kinds |= {Mix.of(folder, head).kind} if uses_own_model(folder) else set()
    if kinds <= KINDS.keys():
        return load_predictor(folder)
    try:
        require_installed(head.package, folder)
    except UserError:
        raise UserError(
            f"--teacher {folder} was made by {head.package}. Write it as ONNX with "
            f"`{head.package.replace('_', '-')} export`, and give that folder."
        ) from None
    return load_predictor(folder, device, precision)


def load_model(folder: Path, where: Placement | Request, head: Head | None = None) -> Model:
    """Load a model folder, on a device that a job already has or on one that is to be chosen."""
    head = head or Head.load(folder)
    kind = _kind_of(head, folder)
    return kind.load(folder, head, kind.place(*where) if isinstance(where, Request) else where)


def find_exportable(path: Path, *kinds: str) -> tuple[Path, Head]:
    """The model folder of a run, for an exporter that takes only some kinds."""
    head = Head.load(folder := find_model(path, None))
    if (own := Mix.of(folder, head).kind) not in kinds:
        raise UserError(
            f"{path} holds a model of the kind {own!r}, and this command exports the kind "
            f"{kinds[0]!r}. For an export, give the run that it came from. A baseline needs no "
            "export: `padless` runs it as it is."
        )
    return folder, head


def read_train_keys(path: Path) -> NDArray[np.uint64] | None:
    """Hashes of the texts that a model trained on. Only its finished run has them.

    `path` is the run, or a model folder or an export inside it.
    """
    if (run := find_run(path)) is None or not (run / TRAIN_KEYS).exists():
        return None
    check_readable(run / TRAIN_KEYS)
    try:
        keys: NDArray[np.uint64] = np.load(run / TRAIN_KEYS)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{run / TRAIN_KEYS} is damaged. Restore it, or delete it.") from error
    return keys


def _kind_of(head: Head, path: Path) -> _Kind:
    if head.kind in KINDS:
        return cast(_Kind, import_module(KINDS[head.kind]))
    sibling = require_installed(head.package, path)
    if head.kind not in sibling.kinds:
        raise UserError(
            f"{path} holds a model of the kind {head.kind!r}, which Padless does not run. If it is "
            "an export for another program, give the run that it came from."
        )
    return cast(_Kind, import_module(sibling.kinds[head.kind]))


def require_installed(package: str, path: Path) -> Sibling:
    """Return the package that made `path`, or say how to install it."""
    if package.isidentifier() and find_spec(package):
        sibling = find_sibling(package)
        if all(map(find_spec, sibling.frameworks[:1])):
            return sibling
    raise UserError(
        f"{path} was made by {package}, which is not installed here. Use the "
        f"`{package.replace('_', '-')}` command, with `uv run --package {package}` before it."
    )


def find_opener(path: Path) -> str | None:
    """The function that opens a model which is no classifier, from its package."""
    if (path / HEAD).is_file() or not path.is_dir():
        return None
    for run in (path, path.resolve().parent):
        if (run / RECORD).is_file():
            record = read_record(run)
            is_classifier = record.task in get_args(TaskName)
            return None if is_classifier else require_installed(record.package, path).opener
    return next((one.opener for one in installed_siblings() if one.opener), None)
