"""Read data as the run that the same command made earlier read it.

A run is named by its rows and labels, so the hub's newest rows would otherwise begin another run.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from padless.classify.settings import ClassifierSettings
from padless.data.examples import Source
from padless.data.sources.opening import is_hub_name
from padless.data.splits import Splits
from padless.errors import UserError
from padless.notices import chose
from padless.runs.record import RECORD, Record, read_record


def earlier_revisions(settings: ClassifierSettings, *sources: Source | None) -> dict[str, str]:
    names = {source for source in sources if isinstance(source, str) and is_hub_name(source)}
    for record in _runs_like(settings) if names else ():
        if record.data_revisions and record.data_revisions.keys() <= names:
            for name, commit in record.data_revisions.items():
                chose(name, f"commit {commit[:7]}", "--overwrite", "as its run began with that")
            return record.data_revisions
    return {}


def with_earlier_validation(settings: ClassifierSettings, splits: Splits) -> Splits:
    """Release 0.1 passed over MNLI's `validation_matched`, and set training rows aside."""
    if splits.valid is None or not splits.valid.source.endswith("_matched"):
        return splits
    for record in _runs_like(settings):
        sources = {split: data.source for split, data in record.data.items()}
        if sources.get("train") == splits.train.source:
            return (
                replace(splits, valid=None) if sources.get("valid") == sources["train"] else splits
            )
    return splits


def dropped_labels_earlier(settings: ClassifierSettings, data: Source) -> bool:
    """Release 0.1 kept none of the labels of a --model, and knew no flag for it."""
    for record in _runs_like(settings.model_copy(update={"model": None})):
        model, source = str(record.settings.get("model")), record.data["train"].source
        named = isinstance(data, str | Path) and source.startswith(str(Path(data)))
        same = settings.out or (named and Path(model).is_relative_to(str(settings.local_model)))
        if same and "long_texts" not in record.later_defaults:  # which came at the same time
            return True
    return False


def _runs_like(settings: ClassifierSettings) -> Iterator[Record]:
    """The run in --out, or else those with the settings that were given, newest first."""
    if settings.overwrite:
        return
    records = []
    for folder in [settings.out.expanduser()] if settings.out else Path("runs").glob("*"):
        with suppress(UserError):
            records += [read_record(folder)] if (folder / RECORD).is_file() else []
    given = settings.model_dump(mode="json", exclude_unset=True, exclude=set(settings.FREE))
    for record in sorted(records, key=lambda record: record.created, reverse=True):
        stored = record.request or record.settings
        if settings.out or all(stored.get(k) == v for k, v in given.items() if v is not None):
            yield record
