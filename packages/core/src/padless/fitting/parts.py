"""The models that a run's own may be blended with."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from padless.classify.inputs import Inputs
from padless.data.holdout import assign_folds, out_of_fold, sample_rows
from padless.data.splits import Splits
from padless.devices.placement import for_scoring
from padless.fitting.baseline import cross_validates
from padless.fitting.boosting import Boosted
from padless.fitting.distilling import labelled_only
from padless.fitting.linear import Frozen, fit_centred, spread_of
from padless.fitting.settings import ClassifierSettings
from padless.fitting.updating import absent_labels, old_folder
from padless.models.base import Model, Savable, score_rows
from padless.models.familiarity import Familiarity
from padless.models.head import Head
from padless.models.loading import load_model, read_train_keys
from padless.models.mix import Mix
from padless.models.neighbours import Neighbours
from padless.models.similarity import Similarity, pair_features
from padless.runs.experiment import Experiment
from padless.tasks.base import Floats, Scores

TFIDF, NEIGHBOURS, SIMILARITY, COLUMNS = "TF-IDF", "neighbours", "similarity", "columns"
MOST_PAIRS = 2000
"""Enough to fit the few weights of `Similarity`."""
_ENOUGH_REPEATED = 0.9


@dataclass(frozen=True)
class Candidate:
    name: str
    model: Model
    save: Callable[[Path], object] = lambda folder: None
    """Writes a whole model folder."""
    logits: Mapping[str, Scores] = field(default_factory=dict)
    """Those known already, by split. Cross-validated, `valid` stands for all the training rows."""
    earlier_weight: float | None = None
    """For a part of the model that is being updated: its share of that blend."""
    reads_columns: bool = False
    prior: Floats | None = None
    """If it reads no text: its logits for a row that it knows nothing of."""
    is_proven: bool = False
    """Whether the training rows have shown already that it learned something."""

    @classmethod
    def of(
        cls,
        name: str,
        model: Savable,
        head: Head,
        logits: Mapping[str, Scores],
        reads_columns: bool = False,
    ) -> "Candidate":
        schema = head.schema if reads_columns else head.schema.without_extras()

        def save(folder: Path) -> None:
            model.save_model(folder)
            Head(head.package, model.kind, schema, long_texts=head.long_texts).save(folder)

        return cls(name, model, save, logits, reads_columns=reads_columns)

    @property
    def is_earlier(self) -> bool:
        return self.earlier_weight is not None


def neighbours_of(
    own: Frozen, frozen: Frozen | None, splits: Splits, head: Head, seed: int
) -> list[Candidate]:
    """The vote of the nearest training rows, by the saved encoder's `own` vectors.

    Fine-tuning pulls a row towards its label, so cross-validation takes the `frozen` vectors.
    """
    task, train = splits.schema.task_type, labelled_only(splits).train
    if not len(own.rows) or not task.label_counts(train.targets[own.rows]).all():
        return []  # they would vote against a label that they lack
    logits = {}
    if frozen and cross_validates(splits):
        vectors, labels = frozen.vectors, train.targets[frozen.rows]
        logits["valid"] = np.zeros((len(train), task.outputs))
        logits["valid"][frozen.rows] = out_of_fold(
            assign_folds(train, task, seed)[frozen.rows],
            lambda held: Neighbours(vectors[~held], labels[~held], task.outputs).of_vectors(
                vectors[held]
            ),
        )
    voters = Neighbours(own.vectors.astype(np.float16), train.targets[own.rows], task.outputs)
    return [Candidate.of(NEIGHBOURS, voters, head, logits)]


def similarity_of(splits: Splits, head: Head, seed: int, encoder: Candidate | None) -> Candidate:
    """A model of how alike a pair's texts are, with the vectors of a sentence `encoder` if any."""
    task, train = splits.schema.task_type, labelled_only(splits).train
    rows = train.take(sample_rows(train, task, MOST_PAIRS, seed))
    vectors = [
        score_rows(encoder.model, Inputs(side), "sentence encoder", True).vectors
        for side in rows.inputs.sides
        if encoder
    ]
    features = pair_features(rows.inputs, vectors)
    spread = spread_of(features)
    weights, bias = fit_centred(features / spread, rows.targets, task)
    inner = (encoder.model, encoder.save) if encoder else ()
    return Candidate.of(SIMILARITY, Similarity(weights / spread, bias, *inner), head, {})


def columns_of(boosted: Boosted, splits: Splits, head: Head) -> Candidate:
    is_known = cross_validates(splits) and boosted.logits is not None
    logits = {"valid": cast(Scores, boosted.logits)} if is_known else {}
    part = Candidate.of(COLUMNS, boosted.model, head, logits, reads_columns=True)
    return replace(part, prior=boosted.prior, is_proven=boosted.has_learned)


def earlier_parts(experiment: Experiment, splits: Splits) -> list[Candidate]:
    """The other parts of the blend in --model, unless this run has their rows to learn from too."""
    settings = cast(ClassifierSettings, experiment.settings)
    if (old := old_folder(settings)) is None:
        return []
    head, schema = Head.load(old), splits.schema
    same_outputs = splits.kept_labels or not (head.schema.labels or schema.labels)
    if settings.drop_labels or not same_outputs or head.schema.pairs != schema.pairs:
        return []
    parts = Mix.of(old, head).parts
    placement = for_scoring(experiment.placement, settings.precision)
    found = [
        Candidate(
            f"earlier {part.name}",
            load_model(old / part.folder, placement),
            partial(shutil.copytree, old / part.folder, dirs_exist_ok=True),
            earlier_weight=part.weight / sum(one.weight for one in parts),
            reads_columns=bool(its.schema.extra_columns),
        )
        for part, its in ((part, Head.load(old / part.folder)) for part in parts[1:])
        # Its stored vectors are those of the encoder as it was.
        if not (experiment.schedule.steps and its.kind == Neighbours.kind)
        and its.schema.extra_columns in ((), schema.extra_columns)
    ]
    return [] if not found or _repeats_rows(splits, old, found) else found


def _repeats_rows(splits: Splits, old: Path, parts: list[Candidate]) -> bool:
    """Whether the data has nearly all the rows that the old model trained on."""
    train = labelled_only(splits).train
    if (keys := read_train_keys(old)) is not None:
        own = np.concatenate([train.keys(), train.near_keys()])
        return bool(np.isin(keys, own).mean() >= _ENOUGH_REPEATED)
    # A copy without its run cannot tell. Data that is large enough may well have them, and then
    # the parts would be weighed and scored on rows that they know by heart.
    counts = [getattr(part.model, "rows", 0) for part in parts]
    counts.append(len(stored.vectors) if (stored := Familiarity.load(old)) else 0)
    return not absent_labels(splits) and len(train) >= _ENOUGH_REPEATED * max(counts)
