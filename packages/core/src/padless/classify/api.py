"""The Python API of both classifiers. Their command lines are a thin layer over it."""

from __future__ import annotations

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

from padless.classify.policy import Policy
from padless.classify.settings import ClassifierSettings
from padless.config import load_settings
from padless.data.options import ReadOptions
from padless.errors import UserError
from padless.notices import note

if TYPE_CHECKING:  # NumPy and the rest load on first use, so that `--help` is quick
    from padless.classify.head import Prediction
    from padless.classify.metrics import Evaluation
    from padless.classify.scoring import Predictor, Scorer
    from padless.data.examples import Source
    from padless.data.splits import Splits
    from padless.devices.device import Package
    from padless.runs.experiment import Experiment
    from padless.runs.record import TrainResult

_Pairs = Sequence[str] | str | None
Splitter = Callable[[ClassifierSettings], "Splits"]
"""Data that has been read, split as the settings say."""

_READING = {"valid_fraction", *ReadOptions.model_fields}
_FILE_NAME = re.compile(r"\S+\.(csv|tsv|txt|jsonl?|parquet|xlsx?|gz|zip)", re.IGNORECASE)


class BaseClassifier(ABC):
    """Train, evaluate and predict.

    Settings are the flags of `train` with underscores: `Classifier(epochs=2, lr=1e-4)`. Data is a
    path, a hub name, a list of tuples or dicts, a pandas DataFrame or a `datasets.Dataset`.
    Anything wrong with either raises `padless.UserError`.
    """

    PACKAGE: ClassVar[Package]
    SETTINGS: ClassVar[type[ClassifierSettings]]
    DEMO: ClassVar[dict[str, Any]] = {}
    """Other defaults for the demo."""

    def __init__(
        self, model: str | Path | None = None, *, config: str | Path | None = None, **settings: Any
    ) -> None:
        given = settings | ({} if model is None else {"model": model})
        self.settings, self._configured_data = load_settings(self.SETTINGS, given, config)
        self.run: Path | None = None
        """The run or model folder, after `train` or `load`."""
        self._predictor: Predictor | None = None
        self._reading: dict[str, Any] = {}
        self._loaded, self._began = False, time.time()

    @classmethod
    def load(cls, run: str | os.PathLike[str], **settings: Any) -> Self:
        """Open a run folder or its `best_model/`. `device` and `precision` say where it runs."""
        classifier = cls(**settings)
        classifier._reading, classifier._loaded = settings, True
        classifier.run = Path(run).expanduser()
        classifier._predictor = classifier._open_predictor(classifier.run)
        return classifier

    def read(
        self,
        data: Source,
        *,
        valid: Source | None = None,
        test: Source | None = None,
        **options: Any,
    ) -> Splits:
        """Read, check and split data once, for any number of calls of `train`."""
        from padless.classify.reading import read_splits

        given = self.settings.model_dump(exclude_unset=True) | options
        chosen = load_settings(self.SETTINGS, given)[0].resolved()
        splits = read_splits(chosen, data, valid, test)
        _protect(chosen, data, valid, test)
        return splits

    def train(
        self,
        data: Source | Splits | None = None,
        *,
        valid: Source | None = None,
        test: Source | None = None,
        **settings: Any,
    ) -> TrainResult | None:
        """Train, resume, or find the run finished. With no data, run the demo.

        A list of paths trains on all those files.
        Under a launcher such as torchrun, ranks other than the first return None.
        """
        from padless.classify.distilling import check_teaching
        from padless.classify.folds import train_with_folds
        from padless.classify.reading import check_long_texts, read_data, with_inherited
        from padless.classify.training import announce_metric
        from padless.data.splits import Splits
        from padless.devices.diagnosis import diagnosed
        from padless.runs.occupied import refuse_occupied

        self._began = time.time()
        if self._loaded:
            raise UserError(
                "A loaded classifier only evaluates and predicts. To train its run on, repeat the "
                "call that made it with `out` and more `epochs`. For a new run, use Classifier()."
            )
        given = self.settings.model_dump(exclude_unset=True) | settings
        data = self._configured_data if data is None else data
        defaults = self.DEMO if data is None else {}
        if data is None:
            from padless.demo import demo_path

            note("No data given: this is a demo on model-written, model-labelled reviews.")
            data = demo_path()
        chosen = with_inherited(load_settings(self.SETTINGS, given)[0])
        refuse_occupied(chosen.out, self.PACKAGE)
        check_teaching(chosen)
        if not isinstance(data, Splits):
            split = read_data(chosen, data, valid, test)
            _protect(chosen, data, valid, test)
        elif valid is not None or test is not None or settings.keys() & _READING:
            raise UserError(
                "These splits are already read. Give `valid`, `test`, `valid_fraction` and the "
                "reading options to read(), not to train()."
            )
        else:
            # The rows' fingerprint does not show it, and the scores depend on it.
            positive = {"positive_label": data.schema.positive_label}
            split, chosen = lambda _: data, chosen.model_copy(update=positive)
        chosen = self._settle(chosen, defaults, split)
        splits = split(chosen)
        check_long_texts(chosen, splits)
        announce_metric(chosen, splits)
        with diagnosed(self.PACKAGE):
            if chosen.folds:
                holds_out = valid is None and chosen.valid is None
                asked = self._asked(chosen, splits)
                result = train_with_folds(asked, chosen, splits, holds_out, self._fit_from_now)
            else:
                result = self._fit(chosen, self.with_teacher(chosen, splits))
        if result is not None:
            self.run, self._predictor = result.run, None
            place = {"device": chosen.device, "precision": chosen.precision}  # to predict there
            self.settings = self.settings.model_copy(update=place)
        return result

    def evaluate(
        self,
        data: Source,
        *,
        out: str | Path | None = None,
        exact: bool = False,
        overwrite: bool = False,
        **options: Any,
    ) -> Evaluation:
        """Score labelled data. `options` are the reading flags, such as `label_column`.

        `out` is a file to write every row to, with its prediction and confidence. `overwrite` lets
        it replace a file of yours, and `exact` puts no apostrophe before formulas in CSV and TSV.
        """
        from padless.classify.evaluating import evaluate_source
        from padless.data.predicting.outputs import check_output

        check_output(out, data, overwrite=overwrite)
        reading, run = self._read_options(options), self._trained_run()
        return evaluate_source(
            self.predictor, run, data, reading, out, exact=exact, overwrite=overwrite
        )

    @overload
    def predict(
        self, data: str | Path | list[str], text_pairs: _Pairs = None, **options: Any
    ) -> list[Prediction]: ...

    @overload
    def predict(self, data: Source, text_pairs: _Pairs = None, **options: Any) -> Any: ...

    def predict(self, data: Source, text_pairs: _Pairs = None, **options: Any) -> Any:
        """A list of `Prediction`s, one for each text or row, in order.

        A DataFrame or Dataset comes back as a copy with `prediction` and `confidence` columns.
        A string is one text, unless it names a data file. A `Path` is always a path. `options` are
        `top_k`, `min_confidence`, `min_familiarity` and the reading flags.
        """
        from padless.classify.predicting import predict_chunks, with_predictions
        from padless.data.predicting.inputs import open_inputs

        predictor, policy = self.predictor, Policy.taken_from(options)
        policy.check(predictor)
        reading = self._read_options(options)
        if isinstance(data, str) and not _names_a_file(data):
            data = [data]
        if isinstance(data, list | tuple) and all(isinstance(text, str) for text in data):
            pairs = [text_pairs] if isinstance(text_pairs, str) else text_pairs
            with predictor.warning_of_cuts():
                found = predictor.predict(data, None if pairs is None else list(pairs))
            return [*map(policy.apply, found)]
        if text_pairs is not None:
            raise UserError("`text_pairs` goes with a list of texts. For a table, use pair_column.")
        schema = predictor.head.schema
        with open_inputs(data, reading, schema) as inputs, predictor.warning_of_cuts():
            found = [one for _, part in predict_chunks(predictor, inputs) for one in part]
        return with_predictions(data, [*map(policy.apply, found)], schema, policy)

    @classmethod
    def with_teacher(cls, settings: ClassifierSettings, splits: Splits) -> Splits:
        """With the rows that --teacher labels, if there is one."""
        from padless.classify.distilling import taught
        from padless.classify.head import Head
        from padless.classify.onnx_model import holds_onnx
        from padless.runs.record import find_model

        if settings.teacher is None:
            return splits
        folder = find_model(settings.teacher.expanduser(), None)
        place = {"device": settings.device.split(",")[0], "precision": settings.precision}
        if holds_onnx(folder):
            place = {}
        elif (owner := Head.load(folder).package) not in (cls.PACKAGE, "padless"):
            raise UserError(
                f"--teacher {settings.teacher} was made by {owner}. Write it as ONNX with "
                f"`{owner.replace('_', '-')} export`, and give that folder."
            )
        return taught(splits, settings, cls.load(settings.teacher, **place).predictor)

    @property
    def predictor(self) -> Predictor:
        self._predictor = self._predictor or self._open_predictor(self._trained_run())
        return self._predictor

    @property
    def labels(self) -> tuple[str, ...]:
        return self.predictor.head.schema.labels

    def __repr__(self) -> str:
        return f"{self.PACKAGE}.{type(self).__name__}(run={self.run and str(self.run)!r})"

    def _trained_run(self) -> Path:
        if self.run is None:
            raise UserError("This classifier has no model yet: call train(), or use load(run).")
        return self.run

    def _open_predictor(self, run: Path) -> Predictor:
        from padless.classify.familiarity import Familiarity
        from padless.classify.head import Head
        from padless.classify.onnx_model import holds_onnx, load_onnx_scorer
        from padless.classify.scoring import Predictor
        from padless.classify.tfidf import Tfidf, holds_tfidf
        from padless.devices.diagnosis import diagnosed
        from padless.runs.record import find_model

        if holds_tfidf(run):  # any package gives this baseline when nothing else fits into --time
            folder = find_model(run, None)
            return Predictor(Head.load(folder), Tfidf.load(folder))
        if holds_onnx(run):  # any package's
            if self.settings.device not in ("auto", "cpu"):
                raise UserError(
                    f"--device {self.settings.device}: an ONNX export runs on the CPU here. "
                    "Give the run that it came from."
                )
            return Predictor(Head.load(run), load_onnx_scorer(run), Familiarity.load(run))
        folder = find_model(run, self.PACKAGE)
        head = Head.load(folder, self.PACKAGE)
        with diagnosed(self.PACKAGE):
            return Predictor(head, self._open(folder), Familiarity.load(folder))

    def _read_options(self, options: dict[str, Any]) -> ReadOptions:
        return load_settings(self.SETTINGS, self._reading | options)[0].read_options()

    def _settle(self, settings: Any, defaults: dict[str, Any], split: Splitter) -> Any:
        """The settings to train with, once the data is read. `defaults` are the demo's."""
        return settings.with_defaults(defaults)

    def _fit_from_now(self, settings: Any, splits: Splits) -> TrainResult | None:
        """With folds, each model has its own share of --time. The first pays for the reading."""
        try:
            return self._fit(settings, splits)
        finally:
            self._began = time.time()

    def _asked(self, settings: Any, splits: Splits) -> Experiment:
        """The experiment that `_fit` would begin, which names the run and its folder."""
        raise UserError(f"{self.PACKAGE} does not support --folds.")

    @abstractmethod
    def _fit(self, settings: Any, splits: Splits) -> TrainResult | None: ...

    @abstractmethod
    def _open(self, folder: Path) -> Scorer: ...


def _protect(settings: ClassifierSettings, data: Source, *held: Source | None) -> None:
    from padless.data.joining import sources_of
    from padless.data.predicting.replacing import protect

    protect(*sources_of(data), *held, settings.valid, settings.test, settings.unlabelled)


def _names_a_file(text: str) -> bool:
    """A bare word is a text, even beside a file or a folder of that name."""
    path = Path(text)
    # `Path.exists` would raise for a text that is too long to be a name.
    spelled = len(path.parts) > 1 or text.startswith(("./", ".\\"))
    exists = os.path.exists(text) if spelled else bool(path.suffix) and os.path.isfile(text)  # noqa: PTH110, PTH113
    return exists or bool(_FILE_NAME.fullmatch(text))
