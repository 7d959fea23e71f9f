"""Which label names and unlabelled texts a run with few labelled rows learns from."""

import hashlib
from dataclasses import replace

import numpy as np

from padless.classify.inputs import Inputs
from padless.data.checks import are_worth_using
from padless.data.examples import Examples
from padless.data.label_names import name_texts
from padless.data.splits import Splits
from padless.data.table import counted, listed
from padless.errors import UserError
from padless.fitting.distilling import TaughtSplits, labelled_only, read_pool
from padless.fitting.settings import FEW_ROWS, ClassifierSettings
from padless.notices import warn
from padless.runs.commands import command_on_data
from padless.runs.record import DataRecord

MOST_UNLABELLED = 10_000
FEWEST_SCORED = 10
"""A partly labelled sheet gets no score from fewer random rows than this."""
_FEW_FOR_A_LABEL, _FEWEST_TO_TUNE, _STAND_INS = 30, 500, 2000


def with_unlabelled(settings: ClassifierSettings, splits: Splits) -> Splits:
    """Keep the unlabelled texts that training will use, in an order that follows from the texts."""
    own, rows = splits.unlabelled, len(splits.train)
    is_useful = own is not None and bool(splits.descriptions or are_worth_using(len(own), rows))
    parts = [own] if own is not None and is_useful else []
    has_file = settings.unlabelled is not None and settings.teacher is None
    if rows and not (settings.uses_unlabelled and _takes_hints(settings, splits)):
        if has_file:
            raise UserError(
                "Without --teacher, --unlabelled helps only hf-trainer's automatic recipe, on "
                "single texts with labels and a model that is no earlier run. Leave it out, or "
                "give a trained model as --teacher."
            )
        if parts and settings.uses_unlabelled:
            warn(f"{splits.train.source}: left out {counted(len(parts[0]))} with no label.")
        return replace(splits, unlabelled=None)
    if has_file:
        parts.append(read_pool(str(settings.unlabelled), settings, splits).inputs)
    if not parts:
        return replace(splits, unlabelled=None)
    texts = Inputs.concatenated(parts)
    first = np.unique(texts.keys(), return_index=True)[1][: 2 * MOST_UNLABELLED]
    pool = _as_rows(texts[first.tolist()], splits)
    for held in filter(None, (splits.valid, splits.test)):
        pool = pool.take(~pool.seen_in(held)) if rows or not pool.seen_in(held).all() else pool
    return replace(splits, unlabelled=pool.inputs[:MOST_UNLABELLED] if len(pool) else None)


def names_of(settings: ClassifierSettings, splits: Splits) -> tuple[str, ...]:
    """Each label's name in words, or "" for a code. Empty if the run does not use names."""
    rows, labels = len(labelled_only(splits).train), splits.schema.labels
    is_few = rows < max(FEW_ROWS, _FEW_FOR_A_LABEL * len(labels)) or labels_without_rows(splits)
    if not (is_few and settings.uses_names and _takes_hints(settings, splits)):
        return ()
    names = name_texts(labels, splits.descriptions)
    return names if any(names) else ()


def labels_without_rows(splits: Splits) -> list[str]:
    counts = splits.schema.task_type.label_counts(labelled_only(splits).train.compact_targets)
    return [splits.schema.labels[at] for at in np.flatnonzero(counts == 0)]


def why_frozen(settings: ClassifierSettings, splits: Splits) -> str | None:
    """Why the encoder should not be fine-tuned, if it should not."""
    if labels_without_rows(splits):
        return "to keep the labels that have no rows"
    if splits.unlabelled is not None and len(splits.train) < _FEWEST_TO_TUNE:
        return "as so few rows would undo what the unlabelled texts gave"
    if settings.has_goals and splits.valid is None and not settings.folds:
        return "so that the target is set on scores of the saved model"
    return None


def hint_records(splits: Splits) -> dict[str, DataRecord]:
    """What tells this run from one with other unlabelled texts or other descriptions."""
    found = {}
    if splits.unlabelled is not None:
        found["unlabelled"] = splits.unlabelled
    if any(splits.descriptions.values()):
        found["labels"] = Inputs([*splits.descriptions], [*splits.descriptions.values()])
    return {
        name: DataRecord(
            source="descriptions" if name == "labels" else "unlabelled texts",
            rows=len(inputs),
            fingerprint=hashlib.sha256(inputs.keys().tobytes()).hexdigest(),
        )
        for name, inputs in found.items()
    }


def check_labels_have_evidence(settings: ClassifierSettings, splits: Splits) -> None:
    """Refuse a run that could learn nothing, and warn of labels that it cannot learn."""
    names = dict(zip(splits.schema.labels, names_of(settings, splits), strict=False))
    blank = [label for label in labels_without_rows(splits) if not names.get(label)]
    if not blank or splits.kept_labels:
        return
    cure = "Label some rows of each."
    if command := command_on_data("label", settings.given):
        cure += f" `{command}` helps."
    if settings.uses_names and _takes_hints(settings, splits):
        cure = f"A code says nothing, so put a description after each in a --labels file. {cure}"
    else:
        cure += " Only hf-trainer's automatic recipe learns from a label's name."
    if len(splits.schema.labels) - len(blank) < 2:
        raise UserError(f"There is nothing to learn {listed(blank)} from: no row has them. {cure}")
    warn(f"The model will never answer {listed(blank)}, which no row has. {cure}")


def with_stand_ins(splits: Splits) -> Splits:
    """Without labelled rows, let unlabelled texts stand in where only a row's text matters.

    That is in choosing the encoder, timing it and storing familiarity. No update ever reads them.
    """
    if len(splits.train) or splits.unlabelled is None:
        return splits
    rows = _as_rows(splits.unlabelled[:_STAND_INS], splits)
    targets = splits.schema.task_type.as_outputs(rows.targets)
    own = vars(replace(splits, train=rows))
    return TaughtSplits(**own, labelled=splits, soft_targets=targets, records={})


def typical_rows(splits: Splits) -> Examples | None:
    """The unlabelled texts, which show better than a few chosen rows what ordinary texts are."""
    return None if splits.unlabelled is None else _as_rows(splits.unlabelled, splits)


def _as_rows(inputs: Inputs, splits: Splits) -> Examples:
    targets = splits.schema.task_type.targets([[0]], np.zeros(len(inputs), np.int64))
    return Examples(inputs, targets, splits.train.source)


def _takes_hints(settings: ClassifierSettings, splits: Splits) -> bool:
    schema = splits.schema
    has_classes = bool(schema.labels) and not schema.task_type.tags_words
    return settings.takes_hints and has_classes and not (schema.pairs or splits.kept_labels)
