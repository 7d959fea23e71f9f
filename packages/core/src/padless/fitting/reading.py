"""A classifier's data, read and checked as its settings say."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from padless.data.examples import Source
from padless.data.joining import sources_of
from padless.data.predicting.replacing import protect
from padless.data.reading import Reading
from padless.data.sources.opening import is_hub_name
from padless.data.splits import Splits, load_splits, with_held_out
from padless.errors import UserError
from padless.fitting.hints import check_labels_have_evidence, with_unlabelled
from padless.fitting.settings import ClassifierSettings
from padless.fitting.updating import announce_update, old_folder
from padless.models.head import Head
from padless.notices import chose, silenced
from padless.runs.formats import RECORD
from padless.runs.record import Record, read_record
from padless.settings import flag


def read_splits(
    settings: ClassifierSettings,
    data: Source | Reading,
    valid: Source | None = None,
    test: Source | None = None,
) -> Splits:
    valid = settings.valid if valid is None else valid
    test = settings.test if test is None else test
    sources = *([] if isinstance(data, Reading) else sources_of(data)), valid, test
    old = Head.load(folder) if (folder := old_folder(settings)) else None
    splits = load_splits(
        data,
        settings.read_options(),
        valid=valid,
        valid_fraction=0,
        test=test,
        revisions=_recorded_revisions(settings, sources),
        model=old.schema if old and not settings.drop_labels else None,
        keep_labels=settings.drop_labels is False,
        labels=settings.listed_labels(),
        uses_unlabelled=settings.uses_unlabelled,
    )
    protect(*sources, settings.unlabelled)
    if settings.unlabelled is not None:  # before it is read
        splits.schema.task_type.require_one_answer(
            "--teacher" if settings.teacher else "--unlabelled"
        )
    if old:
        splits = announce_update(old, splits)
    if valid is None and splits.valid is None and not settings.folds and len(splits.train):
        splits = _with_validation(settings, splits)
    return with_unlabelled(settings, splits)


def _with_validation(settings: ClassifierSettings, splits: Splits) -> Splits:
    rows = len(splits.train)
    if share := settings.held_out_share(rows, splits.schema):
        is_begun = share != settings.valid_fraction and _held_out_as_usual(settings, splits)
        return with_held_out(splits, settings.valid_fraction if is_begun else share, settings.seed)
    reason = f"as {rows:,} rows are too few to spare any"
    chose("Validation", "cross-validation", "--valid or --valid-fraction", reason)
    return splits


def _held_out_as_usual(settings: ClassifierSettings, splits: Splits) -> bool:
    """Whether the run in --out began with --valid-fraction held out, as pairs did in 0.2."""
    if not (record := settings.out and next(_runs_like(settings), None)):
        return False
    with silenced():
        train = with_held_out(splits, settings.valid_fraction, settings.seed).train
    return train.fingerprint() == record.data["train"].fingerprint


def check_splits(settings: ClassifierSettings, splits: Splits) -> None:
    if splits.schema.extra_columns:
        settings.require_columns()
    for name in ("teacher", "pair_column", "familiarity_rows"):
        if getattr(settings, name):
            splits.schema.task_type.require_one_answer(flag(name))
    check_labels_have_evidence(settings, splits)
    if settings.long_texts == "windows" and splits.schema.pairs:
        raise UserError(
            "--long-texts windows is for single texts: a pair has to be read in one piece. Leave "
            "it out, and raise --max-length as far as the model allows."
        )


def _recorded_revisions(
    settings: ClassifierSettings, sources: Iterable[Source | None]
) -> dict[str, str]:
    """The hub commits that this command's run began with: newer rows would begin another run."""
    names = {source for source in sources if isinstance(source, str) and is_hub_name(source)}
    for record in _runs_like(settings) if names else ():
        if record.data_revisions and record.data_revisions.keys() <= names:
            for name, commit in record.data_revisions.items():
                chose(name, f"commit {commit[:7]}", "--overwrite", "as its run began with that")
            return record.data_revisions
    return {}


def _runs_like(settings: ClassifierSettings) -> Iterator[Record]:
    """The run in --out, or else the runs with the given settings, newest first."""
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
