"""The training rows nearest to a text. A model holds no text, so they come from the run's data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.language import detect_language
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.data.splits import load_splits
from padless.errors import UserError
from padless.models.base import Model
from padless.models.own_run import find_run
from padless.notices import silenced, waiting
from padless.runs.record import read_record
from padless.runs.row_results import read_row_results
from padless.tokens.ngrams import HashedNgrams

_SHOWN, _CANDIDATES, _FEATURES, _CHARACTERS = 3, 12, 200_000, 2000


@dataclass(frozen=True)
class TrainingRows:
    rows: Examples
    schema: Schema
    ngrams: HashedNgrams
    features: Any
    """Sparse, [features, rows]."""

    @classmethod
    @waiting("Reading the training rows")
    def read(cls, path: Path, schema: Schema) -> Self:
        """Raises `UserError` if the run's data is gone, or is no longer what it trained on."""
        if (run := find_run(path)) is None:
            raise UserError(f"{path} is not a finished run, nor inside one. Give the run folder.")
        rows = _read_again(run, schema)
        grams = ("char", 1, 2) if detect_language(rows.texts) == "chinese" else ("char_wb", 4, 4)
        ngrams, features = HashedNgrams.fit(_openings(rows.inputs), grams, _FEATURES)
        return cls(rows, schema, ngrams, features.T.tocsr())

    def nearest(self, model: Model, row: Inputs) -> list[dict[str, Any]]:
        """Shortlist rows by their wording. The model's vectors, if it has any, count as much."""
        cosines = (self.ngrams.transform(_openings(row)) @ self.features).toarray()[0]
        best = np.argsort(-cosines, kind="stable")[: 10 * _CANDIDATES]
        best = best[np.sort(np.unique(self.rows.keys()[best], return_index=True)[1])][:_CANDIDATES]
        if not len(best := best[cosines[best] > 0]):
            return []
        found, cosines = self.rows.take(best), cosines[best]
        if (vectors := model.scores(Inputs.concatenated([row, found.inputs])).vectors) is not None:
            vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
            cosines = (cosines + vectors[1:] @ vectors[0]) / 2
        return [
            {
                **{name: texts[at] for name, texts in found.inputs.columns().items()},
                "label": self.schema.task_type.value(found.targets[at]),
                "line": int(found.lines[at]),
                "similarity": round(float(cosines[at]), 4),
            }
            for at in np.argsort(-cosines, kind="stable")[:_SHOWN].tolist()
        ]


def _openings(inputs: Inputs) -> list[str]:
    return [" ".join(text[:_CHARACTERS] for text in row) for row in zip(*inputs.sides, strict=True)]


def _read_again(run: Path, schema: Schema) -> Examples:
    record = read_record(run)
    trained = record.data["train"]
    if not trained.rows:
        raise UserError("the model learned from the labels' names alone.")
    options = ReadOptions(
        **{k: v for k, v in record.settings.items() if k in ReadOptions.model_fields}
    )
    with silenced():
        rows = load_splits(
            [_find(name, run) for name in trained.source.split(" + ")],
            options,
            valid="none",
            test="none",
            model=schema,
            keep_labels=True,
            uses_unlabelled=True,
        ).train
        if len(rows) != trained.rows and (held := (read_row_results(run) or {}).get("valid")):
            rows = rows.take(~np.isin(rows.keys(), held.keys))
        if rows.fingerprint() != trained.fingerprint:
            raise UserError(
                f"{trained.source} has changed since training. Restore it, or train again."
            )
    return rows


def _find(source: str, run: Path) -> Path:
    """A recorded source, which may be a sheet or lie in an archive.

    A relative path is tried from each folder above the run, as `train` was run in one of them.
    """
    for folder in (*run.resolve().parents, Path()):
        path = folder / source.partition(", sheet ")[0]
        if found := [path] * path.exists() + [one for one in path.parents if one.is_file()]:
            return found[0]
    raise UserError(f"the run trained on {source}, which is not a file or folder here.")
