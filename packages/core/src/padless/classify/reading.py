"""A classifier's data, read as its settings say."""

from collections.abc import Callable
from typing import TypeVar

from padless.classify.earlier import (
    dropped_labels_earlier,
    earlier_revisions,
    with_earlier_validation,
)
from padless.classify.head import Head
from padless.classify.settings import ClassifierSettings
from padless.classify.updating import announce_update, old_folder
from padless.data.examples import Source
from padless.data.joining import sources_of
from padless.data.splits import Splits, load_splits, with_held_out
from padless.errors import UserError
from padless.notices import chose

S = TypeVar("S", bound=ClassifierSettings)


def read_splits(
    settings: ClassifierSettings,
    data: Source,
    valid: Source | None = None,
    test: Source | None = None,
) -> Splits:
    return read_data(settings, data, valid, test)(settings)


def read_data(
    settings: ClassifierSettings, data: Source, valid: Source | None, test: Source | None
) -> Callable[[ClassifierSettings], Splits]:
    """Read once. What is held out depends on settings that are chosen by the data."""
    valid = settings.valid if valid is None else valid
    test = settings.test if test is None else test
    old = Head.load(folder) if (folder := old_folder(settings)) else None
    keeps = old and not settings.drop_labels and not dropped_labels_earlier(settings, data)
    whole = load_splits(
        data,
        settings.read_options(),
        valid=valid,
        valid_fraction=0,
        test=test,
        revisions=earlier_revisions(settings, *sources_of(data), valid, test),
        model=old.schema if old and keeps else None,
        keep_labels=settings.drop_labels is False,
    )
    if old:
        whole = announce_update(old, whole)
    if valid is None:
        whole = with_earlier_validation(settings, whole)

    def split(chosen: ClassifierSettings) -> Splits:
        if valid is not None or whole.valid is not None or chosen.folds:
            return whole
        rows = len(whole.train)
        if share := chosen.held_out_share(rows, whole.schema.pairs):
            return with_held_out(whole, share, chosen.seed)
        how = f"as {rows:,} rows are too few to spare any"
        chose("Validation", "cross-validation", "--valid or --valid-fraction", how)
        return whole

    return split


def with_inherited(settings: S) -> S:
    """A model that reads texts whole goes on doing so."""
    folder = old_folder(settings)
    if folder is None or settings.gives("long_texts") or Head.load(folder).long_texts == "cut":
        return settings
    chose("long texts", "windows", "--long-texts", "as the model was trained")
    return settings.with_defaults({"long_texts": "windows"})


def check_long_texts(settings: ClassifierSettings, splits: Splits) -> None:
    if settings.long_texts == "windows" and splits.schema.pairs:
        raise UserError(
            "--long-texts windows is for single texts: a pair has to be read in one piece. Leave "
            "it out, and raise --max-length as far as the model allows."
        )
