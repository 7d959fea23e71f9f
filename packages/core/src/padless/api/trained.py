"""A trained classifier of any kind: evaluate it, and predict with it."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, overload

from pydantic import BaseModel, ValidationError

from padless.config import describe_invalid, load_settings
from padless.data.options import ReadOptions
from padless.errors import UserError
from padless.fitting.settings import ClassifierSettings
from padless.models.goals import GoalFlags
from padless.models.policy import Policy
from padless.notices import note, warn

if TYPE_CHECKING:  # NumPy and the rest load on first use, so that `--help` is quick
    from padless.classify.head import Prediction
    from padless.classify.inputs import Inputs
    from padless.classify.metrics import Evaluation
    from padless.data.examples import Source
    from padless.models.predictor import Predictor
    from padless.models.similar import TrainingRows

_Flags = TypeVar("_Flags", bound=BaseModel)
_Pairs = Sequence[str] | str | None
_EXPLAINED_ROWS = 8  # so that the progress moves
_FILE_NAME = re.compile(r"\S+\.(csv|tsv|txt|jsonl?|parquet|xlsx?|gz|zip|conll)", re.IGNORECASE)


def load(path: str | os.PathLike[str], **settings: Any) -> Any:
    """Open any run, model folder or export whose package is installed.

    For a classifier it gives a `TrainedClassifier`, and `settings` are `device`, `precision`,
    `fast`, `recall`, `precision_at` and the reading options.
    """
    from pkgutil import resolve_name

    from padless.models.loading import find_opener

    if opener := find_opener(Path(path).expanduser()):
        return resolve_name(opener)(path, **settings)
    return TrainedClassifier.load(path, **settings)


class TrainedClassifier:
    SETTINGS: ClassVar[type[ClassifierSettings]] = ClassifierSettings

    def __init__(
        self, model: str | Path | None = None, *, config: str | Path | None = None, **settings: Any
    ) -> None:
        given = settings | ({} if model is None else {"model": model})
        self.settings, self._configured_data = load_settings(self.SETTINGS, given, config)
        self.run: Path | None = None
        """The run or model folder, after `train` or `load`."""
        self._predictor: Predictor | None = None
        self._training_rows: tuple[Predictor, TrainingRows | None] | None = None
        self._loaded_with: dict[str, Any] | None = None
        self._fast = False

    @classmethod
    def load(cls, run: str | os.PathLike[str], **settings: Any) -> Self:
        """Open a run, its `best_model/` or an export, on `device` and in `precision`."""
        fast, flags = bool(settings.pop("fast", False)), _taken(GoalFlags, settings)
        classifier = cls(**settings)
        classifier.run, classifier._loaded_with = Path(run).expanduser(), settings
        classifier._fast = fast
        if classifier.predictor.is_fast and not flags.sets_goals:  # its scores are not the blend's
            flags = GoalFlags.of(classifier.predictor.head.calibration.goals)
        classifier._predictor = classifier.predictor_for(flags=flags)
        return classifier

    @property
    def predictor(self) -> Predictor:
        from padless.models.loading import load_predictor

        how = self.settings.device, self.settings.precision, self._fast
        self._predictor = self._predictor or load_predictor(self._trained_run(), *how)
        return self._predictor

    def predictor_for(
        self, policy: Policy | None = None, flags: GoalFlags | None = None
    ) -> Predictor:
        """The predictor with these targets, and with the training rows if the policy explains."""
        from padless.models.held_out import announce, with_goals

        predictor = self.predictor
        if policy:
            policy.check(predictor)
        if flags and flags.sets_goals:
            head, outcomes = with_goals(predictor.head, predictor.held_out, flags)
            announce(outcomes)
            predictor = replace(predictor, head=head)
        if policy and policy.explain:
            predictor = replace(predictor, training_rows=self._read_training_rows())
        return predictor

    @property
    def labels(self) -> tuple[str, ...]:
        return self.predictor.head.schema.labels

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

        `recall` and `precision_at` replace the model's targets for this call.
        `out` is a file to write every row to, with its prediction and confidence. `overwrite` lets
        it replace a file of yours, and `exact` puts no apostrophe before formulas in CSV and TSV.
        """
        from padless.api.evaluating import evaluate_source
        from padless.data.predicting.outputs import check_output

        check_output(out, data, overwrite=overwrite)
        predictor = self.predictor_for(flags=_taken(GoalFlags, options))
        reading, run = self._read_options(options), self._trained_run()
        return evaluate_source(predictor, run, data, reading, out, exact=exact, overwrite=overwrite)

    @overload
    def predict(
        self, data: str | Path | list[str], text_pairs: _Pairs = None, **options: Any
    ) -> list[Prediction]: ...

    @overload
    def predict(self, data: Source, text_pairs: _Pairs = None, **options: Any) -> Any: ...

    def predict(self, data: Source, text_pairs: _Pairs = None, **options: Any) -> Any:
        """A list of `Prediction`s, one for each text or row, in order.

        A DataFrame or Dataset comes back as a copy with `prediction` and `confidence` columns,
        or with `entities`.
        A string is one text, unless it names a data file. A `Path` is always a path. `options` are
        `top_k`, `min_confidence`, `min_familiarity`, `explain` and those of `predict_chunks`.
        """
        from padless.api.tables import with_predictions
        from padless.classify.inputs import Inputs

        policy = _taken(Policy, options)
        if isinstance(data, str) and not _names_a_file(data):
            data = [data]
        rows: Source | Inputs = data
        if isinstance(data, list | tuple) and all(isinstance(text, str) for text in data):
            pairs = [text_pairs] if isinstance(text_pairs, str) else text_pairs
            rows = Inputs(data, None if pairs is None else list(pairs))
        elif text_pairs is not None:
            raise UserError("`text_pairs` goes with a list of texts. For a table, use pair_column.")
        found = [one for _, part in self.predict_chunks(rows, policy, **options) for one in part]
        return with_predictions(data, found, self.predictor.head.schema, policy)

    def predict_chunks(
        self,
        data: Source | Inputs,
        policy: Policy,
        *,
        out: str | Path | None = None,
        exact: bool = False,
        overwrite: bool = False,
        probabilities: bool = True,
        **options: Any,
    ) -> Generator[tuple[Inputs, list[Prediction]], None, None]:
        """Predict a chunk of rows at a time, so that memory does not grow with the data.

        `out`, `exact`, `overwrite`, the targets and the reading `options` are as for `evaluate`.
        Without `probabilities`, a prediction has only those that `top_k` asks for.
        """
        from padless.api.progress_file import open_progress
        from padless.api.workers import Job, answer_chunks
        from padless.api.writing import open_predictions
        from padless.classify.inputs import Inputs
        from padless.data.predicting.inputs import RowChunk, open_inputs
        from padless.data.predicting.outputs import check_output
        from padless.models.base import CHUNK_ROWS
        from padless.models.loading import Request
        from padless.training.progress import row_progress

        check_output(out, None if isinstance(data, Inputs) else data, overwrite=overwrite)
        predictor = self.predictor_for(policy, _taken(GoalFlags, options))
        reading, rows = self._read_options(options), 0
        schema, sheet, advance, total = predictor.head.schema, None, None, 0
        place = Request(self.settings.device, self.settings.precision)
        size = _EXPLAINED_ROWS if policy.explain else CHUNK_ROWS
        job = Job(predictor.files, place, predictor.is_fast, predictor.head, policy, probabilities)
        with ExitStack() as stack, predictor.warning_of_cuts():
            if isinstance(data, Inputs):
                schema.check(data)
                columns, text_column = list(data.columns()), "text"
                chunks = iter([RowChunk([*zip(*data.columns().values(), strict=True)], data)])
            else:
                table = stack.enter_context(open_inputs(data, reading, schema))
                columns, text_column, sheet = table.columns, table.text_column, table.sheet
                chunks, total = table.chunks(size), table.total or 0
                advance = stack.enter_context(row_progress("predict", table.total))
            answer = partial(answer_chunks, job)
            if out and total > size:
                answer = partial(stack.enter_context(open_progress(out, job)).answer)
            writing = out and open_predictions(
                out, schema, policy, columns, text_column, sheet, exact=exact, overwrite=overwrite
            )
            write = stack.enter_context(writing) if writing else None
            for chunk, found in stack.enter_context(closing(answer(predictor, chunks, total))):
                if write:
                    write(chunk, found)
                yield chunk.inputs, found
                rows += len(found)
                if advance:
                    advance(len(found))
        if out:
            note(f"Wrote {rows:,} rows to {out}")

    def __repr__(self) -> str:
        package = type(self).__module__.partition(".")[0]
        return f"{package}.{type(self).__name__}(run={self.run and str(self.run)!r})"

    def _trained_run(self) -> Path:
        if self.run is None:
            raise UserError("This classifier has no model yet: call train(), or use load(run).")
        return self.run

    def _read_training_rows(self) -> TrainingRows | None:
        """Read them once for each model, or say why there are none."""
        from padless.models.similar import TrainingRows

        if self._training_rows is None or self._training_rows[0] is not self.predictor:
            rows = None
            try:
                rows = TrainingRows.read(self._trained_run(), self.predictor.head.schema)
            except UserError as error:
                warn(f"No similar training rows can be shown: {error}")
            self._training_rows = self.predictor, rows
        return self._training_rows[1]

    def _read_options(self, options: dict[str, Any]) -> ReadOptions:
        return load_settings(self.SETTINGS, (self._loaded_with or {}) | options)[0].read_options()


def _taken(kind: type[_Flags], options: dict[str, Any]) -> _Flags:
    """Build flags from their keys in `options`, and remove those keys."""
    try:
        return kind(**{name: options.pop(name, None) for name in kind.model_fields})
    except ValidationError as error:
        raise UserError(describe_invalid(error)) from None


def _names_a_file(text: str) -> bool:
    """Whether a string is a path. A bare word is a text, even if a file has its name."""
    path = Path(text)
    # `Path.exists` would raise for a text that is too long to be a name.
    spelled = len(path.parts) > 1 or text.startswith(("./", ".\\"))
    exists = os.path.exists(text) if spelled else bool(path.suffix) and os.path.isfile(text)  # noqa: PTH110, PTH113
    return exists or bool(_FILE_NAME.fullmatch(text))
