"""Go on from a trained classifier: keep its labels, and track where it began and what it saw."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from padless.data.checks import class_counts
from padless.data.examples import Examples
from padless.data.sources.opening import is_hub_name
from padless.data.splits import Splits
from padless.data.table import listed
from padless.errors import UserError
from padless.fitting.settings import ClassifierSettings
from padless.models.head import Head
from padless.models.loading import read_train_keys
from padless.models.mix import Mix
from padless.notices import chose, warn
from padless.runs.commands import as_flags
from padless.runs.formats import HEAD, RECORD
from padless.runs.record import Origin, find_model, read_record
from padless.settings import flag

_NO_ROWS = "The data has no row of"
_NEGATIVES = {"drop_labels": "--keep-labels"} | {
    name: flag(f"no_{name}") for name in ("bidirectional", "blend", "label_names")
}
S = TypeVar("S", bound=ClassifierSettings)


def old_folder(settings: ClassifierSettings) -> Path | None:
    """The model folder of --model, if that is a classifier from Padless."""
    path = settings.local_model
    folder = find_model(path, None) if path and path.is_dir() else None
    return folder if folder and (folder / HEAD).is_file() else None


def parts_in(folder: Path) -> list[str]:
    """The names of the parts that a saved model blends."""
    return [part.name for part in Mix.of(folder, Head.load(folder)).parts if part.weight]


def with_inherited(settings: S) -> S:
    """Take over the old model's columns and way of reading long texts, unless the user chose."""
    if (folder := old_folder(settings)) is None:
        return settings
    head, taken = Head.load(folder), {}
    if head.reads_whole and not (settings.gives("long_texts") or settings.chooses_long_texts):
        chose("long texts", "windows", "--long-texts", "as the model was trained")
        taken["long_texts"] = "windows"
    if (columns := head.schema.extra_columns) and not settings.gives("extra_columns"):
        if settings.why_no_columns:
            warn(f"The new model is no blend, so it will not read {listed(columns)}.")
        else:
            reason = "as the model reads them"
            chose("Other columns", listed(columns), "--extra-columns a,b or none", reason)
            taken["extra_columns"] = ",".join(columns)
    return settings.model_copy(update=taken)


def absent_labels(splits: Splits) -> list[str]:
    """The old model's labels that have no training row."""
    counts = class_counts(splits.train, splits.schema)[: splits.kept_labels]
    return [splits.schema.labels[at] for at in np.flatnonzero(counts == 0)]


def announce_update(old: Head, splits: Splits) -> Splits:
    labels, kept = splits.schema.labels, splits.kept_labels
    if not kept:
        if old.schema.labels and old.schema.labels != labels:
            flag = " (change with --keep-labels)" * (old.schema.task == splits.schema.task)
            warn(f"The model's labels, {listed(old.schema.labels)}, are not kept{flag}.")
        return splits
    added = f", and {len(labels) - kept:,} new: {listed(labels[kept:])}" if labels[kept:] else ""
    chose("Labels", f"the model's {kept:,} with their weights{added}", "--drop-labels")
    if not (absent := absent_labels(splits)):
        return splits
    warning = (
        f"{_NO_ROWS} {len(absent):,} of the model's labels ({listed(absent)}). The best model "
        "comes from the old rows and the new together: name both files."
    )
    warn(warning)
    return replace(splits, warnings=(*splits.warnings, warning))


def new_to(folder: Path, rows: Examples) -> NDArray[np.bool_]:
    """For each row, whether the old model never trained on it, as far as its run tells."""
    keys = read_train_keys(folder)
    return np.ones(len(rows), dtype=bool) if keys is None else ~rows.seen_among(keys)


def refuse_forgetting(
    settings: ClassifierSettings, splits: Splits, program: str, alternative: str = ""
) -> None:
    """Refuse to fine-tune an old model if some of its labels have no rows.

    `alternative` is a sentence with a further cure.

    A run that --out names has begun already, and may go on.
    """
    begun = (
        settings.out and not settings.overwrite and (settings.out.expanduser() / RECORD).exists()
    )
    if begun or not (folder := old_folder(settings)) or not (absent := absent_labels(splits)):
        return
    new = splits.train.source.split(" + ")
    if settings.teacher:  # whose texts come last
        new = new[:-1]
    recorded = _training_sources(folder.parent)
    old = [source for source in recorded if source not in new]
    if recorded and not old:
        cure = f"It was trained on {listed(recorded)} too, so put rows of them back there.\n"
    else:
        files = [_argument(source, "OLD_FILE") for source in old] or ["OLD_FILE"]
        files += [_argument(source, "NEW_FILE") for source in new]
        command = shlex.join([program, "train", *files, *_flags(settings)])
        named = f", from {listed(old)}," if old else ""
        cure = f"Give the rows that it was trained on{named} as well:\n  {command}\n"
    raise UserError(
        f"Training on this data would make the model forget {listed(absent)}, of which it has no "
        f"row. {cure}Or give --drop-labels to do without those labels. {alternative}".strip()
    )


def _training_sources(run: Path) -> list[str]:
    """The run's data, after that of earlier runs whose labels it had no rows of."""
    sources, seen = list[str](), set[Path]()
    while run.resolve() not in seen and (run / RECORD).is_file():
        seen.add(run.resolve())
        record = read_record(run)
        sources = record.data["train"].source.split(" + ") + sources
        if any(warning.startswith(_NO_ROWS) for warning in record.warnings):
            model = Path(str(record.settings.get("model"))).expanduser()
            run = model if (model / RECORD).is_file() else model.parent
    return list(dict.fromkeys(sources))


def _argument(source: str, placeholder: str) -> str:
    """A source as a shell argument, or `placeholder` for rows that Python code gave."""
    name = source if Path(source).exists() else source.split(" (")[0]
    return name if Path(name).exists() or Path(name).suffix or is_hub_name(name) else placeholder


def _flags(settings: ClassifierSettings) -> list[str]:
    words = []
    for name, value in settings.model_dump(mode="json", exclude_unset=True).items():
        if value is True:
            words.append(flag(name))
        elif value is False:
            words += [_NEGATIVES[name]] if name in _NEGATIVES else []
        else:
            for one in value if isinstance(value, list) else [value]:
                words += as_flags({name: one}, [name])
    return words


def origin_of(folder: Path) -> Origin | None:
    """The pretrained model behind a run's model. None if a run on the way has gone."""
    if not (folder.parent / RECORD).is_file():
        return None
    record = read_record(folder.parent)
    if stored := record.results and record.results.origin:
        return stored
    if (model := record.settings.get("model")) is None:
        return None
    path = Path(model).expanduser()
    if path.is_dir() and ((earlier := find_model(path, None)) / HEAD).is_file():
        return origin_of(earlier) if earlier.resolve() != folder.resolve() else None
    return Origin(model, record.model_revision, record.model_fingerprint is not None)


def origin_to_score_with(settings: ClassifierSettings, splits: Splits) -> Origin | None:
    """What cross-validation has to start from, if the model in --model trained on these rows."""
    old = old_folder(settings)
    keys = read_train_keys(old) if old else None
    if old is None or keys is None or absent_labels(splits):
        return None
    origin = origin_of(old) if splits.train.seen_among(keys).any() else None
    is_gone = origin and origin.is_local and not Path(origin.model).expanduser().exists()
    return None if is_gone else origin


def trained_keys(settings: ClassifierSettings, train: Examples) -> NDArray[np.uint64]:
    """Hashes of the texts that the model has seen: now, before an update or by its teacher."""
    sources = filter(
        None, (old_folder(settings), settings.teacher and settings.teacher.expanduser())
    )
    before = [keys for source in sources if (keys := read_train_keys(source)) is not None]
    return np.unique(np.concatenate([train.keys(), train.near_keys(), *before]))
