"""Refuse an update that would make a model forget labels, and give the command that keeps them."""

import shlex
from pathlib import Path

from padless.classify.settings import ClassifierSettings
from padless.classify.updating import NO_ROWS, absent_labels, old_folder
from padless.data.sources.opening import is_hub_name
from padless.data.splits import Splits
from padless.data.table import listed
from padless.errors import UserError
from padless.runs.record import RECORD, read_record
from padless.settings import flag

_NEGATIVES = {"drop_labels": "--keep-labels", "bidirectional": "--no-bidirectional"}


def refuse_forgetting(
    settings: ClassifierSettings, splits: Splits, program: str, alternative: str = ""
) -> None:
    """For training that changes the whole network. `alternative` is a further cure, as a sentence.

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
    """The run's, after those of the runs before it whose labels it had no rows of."""
    sources, seen = list[str](), set[Path]()
    while run.resolve() not in seen and (run / RECORD).is_file():
        seen.add(run.resolve())
        record = read_record(run)
        sources = record.data["train"].source.split(" + ") + sources
        if any(warning.startswith(NO_ROWS) for warning in record.warnings):
            model = Path(str(record.settings.get("model"))).expanduser()
            run = model if (model / RECORD).is_file() else model.parent
    return list(dict.fromkeys(sources))


def _argument(source: str, placeholder: str) -> str:
    """A source may add a sheet or a split in brackets, or be rows that Python code gave."""
    name = source if Path(source).exists() else source.split(" (")[0]
    return name if Path(name).exists() or Path(name).suffix or is_hub_name(name) else placeholder


def _flags(settings: ClassifierSettings) -> list[str]:
    words = []
    for name, value in settings.model_dump(mode="json", exclude_unset=True).items():
        if value is True:
            words.append(flag(name))
        elif value is False:
            words += [_NEGATIVES[name]] if name in _NEGATIVES else []
        elif value is not None:
            words += [flag(name), str(value)]
    return words
