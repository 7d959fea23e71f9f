"""`train` behind scikit-learn's interface. A fitted estimator holds its model in memory."""

import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from inspect import Parameter, Signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from padless.api.arrays import (
    ArrayError,
    Labels,
    as_reading,
    read_extras,
    read_labels,
    read_numbers,
    read_texts,
    without_columns,
)
from padless.api.classifier import BaseClassifier
from padless.config import load_settings
from padless.data.table import listed
from padless.errors import UserError
from padless.fitting.reading import read_splits
from padless.fitting.train import train
from padless.fitting.updating import with_inherited
from padless.models.base import score_rows
from padless.models.head import Head
from padless.models.loading import load_predictor
from padless.models.predictor import Predictor, warn_of_cuts
from padless.notices import silenced
from padless.runs.atomic import explained, write_folder
from padless.runs.record import BEST_MODEL
from padless.tasks.base import CompactTargets, Scores

_COLUMN_SETTINGS = ("text_column", "pair_column", "label_column", "group_column")


@dataclass
class _StoredModel:
    """A model folder's files, which pickle, and the model loaded from them, which does not."""

    files: dict[str, bytes]
    predictor: Predictor | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"files": self.files}

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def loaded(self, device: str, precision: str) -> Predictor:
        if self.predictor is None:
            with _temporary_folder() as folder:
                self.write(Path(folder))
                self.predictor = load_predictor(Path(folder), device, precision)
        return self.predictor


class TextEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass that names a `TRAINER` takes each of its settings as a keyword."""

    TRAINER: ClassVar[type[BaseClassifier]]
    _extra_columns: Sequence[str] = ()

    def __init__(self, model: Any = None, **settings: Any) -> None:
        given = settings if model is None else {"model": model, **settings}
        defaults = self._defaults()
        self._refuse_unknown(given.keys() - defaults.keys())
        self.__dict__.update(defaults | given)

    def __init_subclass__(cls, **options: Any) -> None:
        """scikit-learn and notebooks find the keywords in the signature of `__init__`."""
        super().__init_subclass__(**options)
        if "TRAINER" not in vars(cls):
            return
        defaults = cls._defaults()

        def initialise(self: TextEstimator, /, model: Any = None, **settings: Any) -> None:
            TextEstimator.__init__(self, model, **settings)

        first = [Parameter("self", Parameter.POSITIONAL_ONLY)]
        if "model" in defaults:
            first.append(Parameter("model", Parameter.POSITIONAL_OR_KEYWORD, default=None))
        rest = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default)
            for name, default in defaults.items()
            if name != "model"
        ]
        vars(initialise)["__signature__"] = Signature(first + rest)
        cls.__init__ = initialise  # type: ignore[method-assign, assignment]

    def set_params(self, **params: Any) -> Self:
        self._refuse_unknown(params.keys() - self.get_params().keys())
        super().set_params(**params)
        return self

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model into a new or empty folder, for `padless.load` and the commands."""
        check_is_fitted(self)
        folder = Path(path).expanduser()
        with explained(folder):
            if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise UserError(f"{folder} exists, and is left alone. Give a new or empty folder.")
            with nullcontext(folder) if folder.exists() else write_folder(folder) as draft:
                self._stored.write(draft)
        return folder

    def __sklearn_is_fitted__(self) -> bool:
        return "_stored" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    @classmethod
    def _setting_names(cls) -> list[str]:
        return list(cls.TRAINER.SETTINGS.model_fields)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return dict.fromkeys([*cls._setting_names(), "config"]) | {"verbose": False}

    def _refuse_unknown(self, names: set[str]) -> None:
        if names:
            kind = self.TRAINER.SETTINGS
            load_settings(kind, dict.fromkeys(names - kind.model_fields.keys()))  # "Did you mean"
            raise UserError(f"{type(self).__name__} does not use {listed(names)}. Leave it out.")

    def _trainer(self) -> BaseClassifier:
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name in (*self._setting_names(), "config")
            if (value := getattr(self, name)) is not None
        }
        if "positive_label" in given:
            given["positive_label"] = str(given["positive_label"])
        return self.TRAINER(**given)

    def _messages(self) -> AbstractContextManager[None]:
        return nullcontext() if self.verbose else silenced(below=logging.WARNING)

    def _fit(self, x: Any, y: Any, labels: Labels, targets: CompactTargets) -> None:
        trainer = self._trainer()
        with self._messages():
            settings = with_inherited(trainer.settings)
        extras = (
            [] if settings.extra_columns in (None, "none") else settings.extra_columns.split(",")
        )
        reading = as_reading(x, y, labels, targets, extras)
        if columns := [name for name in _COLUMN_SETTINGS if settings.gives(name)]:
            raise UserError(f"{columns[0]} is for files. Leave it out: fit reads all of X and y.")
        if settings.task not in (None, labels.task):
            raise UserError(f"task is {settings.task}, but y is {labels.task} here. Leave it out.")
        with self._messages(), _temporary_folder() as scratch:
            if settings.out is None:
                # Familiarity takes another pass over the rows, and no method here reports it.
                settings = settings.with_defaults({"familiarity_rows": 0})
                settings = settings.in_temporary_folder(Path(scratch))
            splits = read_splits(settings, reading)
            if others := sorted(set(splits.schema.labels) ^ set(labels.names)):
                raise UserError(
                    f"{settings.model} and y differ in the labels {listed(others)}. Give rows of "
                    "all the model's labels, spelled as it has them, or give drop_labels=True."
                )
            result = train(trainer._recipes(), settings, splits)
            if result is None:
                raise UserError("fit cannot run under a launcher. Give `devices` instead.")
            folder = result.run / BEST_MODEL
            files = (file for file in folder.rglob("*") if file.is_file())
            self._stored = _StoredModel(
                {file.relative_to(folder).as_posix(): file.read_bytes() for file in files},
                load_predictor(folder, settings.device, settings.precision),
            )
        self._labels, self._extra_columns = labels, extras
        # A model that training went on from keeps its own order of the labels.
        places = {name: at for at, name in enumerate(splits.schema.labels)}
        self._outputs = np.array([places[name] for name in labels.names], dtype=np.int64)

    def _logits(self, x: Any) -> tuple[Head, Scores]:
        check_is_fitted(self)
        inputs, settings = (
            read_texts(without_columns(x, self._extra_columns)),
            self._trainer().settings,
        )
        with self._messages():
            predictor = self._stored.loaded(settings.device, settings.precision)
            head = predictor.head
            if head.schema.pairs != (len(inputs.sides) == 2):
                kind = "pairs of texts" if head.schema.pairs else "single texts"
                raise ArrayError(f"This model was fitted on {kind}. Give X in that form.")
            extras = read_extras(x, head.schema.extra_columns, head.schema.day_first)[0]
            outputs = score_rows(predictor.model, replace(inputs, extras=extras), "predict")
            warn_of_cuts(int(np.sum(outputs.cut)), len(inputs), head)
        return head, outputs.logits


class ClassifierEstimator(ClassifierMixin, TextEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        """X holds texts or pairs. y has a label or a list of labels for each, or is 0/1 columns."""
        labels, targets = read_labels(y)
        self._fit(X, y, labels, targets)
        self.classes_ = labels.classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The answers, in the form and type of the y that `fit` was given."""
        head, logits = self._logits(X)
        answers = head.decide(logits)
        return self._labels.like_y(
            self._outputs.argsort()[answers] if answers.ndim == 1 else answers[:, self._outputs]
        )

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Calibrated probabilities, with a column for each of `classes_`."""
        head, logits = self._logits(X)
        return np.asarray(head.expected(logits)[:, self._outputs], dtype=np.float64)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. A row with several labels is right only if all of them are."""
        check_is_fitted(self)
        if self._labels.task == "single-label" or self._labels.matrix_type is not None:
            return float(super().score(X, y, sample_weight))
        right = [set(found) == set(true) for found, true in zip(self.predict(X), y, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class RegressorEstimator(RegressorMixin, TextEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        """X holds texts or pairs, and y a number for each."""
        self._fit(X, y, *read_numbers(y))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        head, logits = self._logits(X)
        return head.decide(logits)


def _temporary_folder() -> TemporaryDirectory[str]:
    # Windows cannot delete weights that are still mapped into memory.
    return TemporaryDirectory(prefix="padless-", ignore_cleanup_errors=True)
