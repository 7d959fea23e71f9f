"""Predict over a table, a chunk at a time, so that memory does not grow with its length."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from padless.classify.head import Prediction
from padless.classify.policy import Policy
from padless.classify.scoring import CHUNK_ROWS, Predictor
from padless.data.cells import as_flag, as_number
from padless.data.predicting.inputs import Chunk, Inputs
from padless.data.predicting.outputs import free_names
from padless.data.schema import Schema
from padless.training.progress import row_progress


def predict_chunks(
    predictor: Predictor, inputs: Inputs
) -> Iterator[tuple[Chunk, list[Prediction]]]:
    """A chunk at a time, so that memory does not grow with the table's length."""
    with row_progress("predict", inputs.total) as advance:
        for chunk in inputs.chunks(CHUNK_ROWS):
            yield chunk, predictor.predict(chunk.texts, chunk.text_pairs)
            advance(len(chunk.texts))


def with_predictions(
    data: Any, predictions: Sequence[Prediction], schema: Schema, policy: Policy
) -> Any:
    """A DataFrame or Dataset with the new columns; for anything else, the predictions."""
    # Data of a library that was never imported cannot be one of its tables.
    pandas, datasets = sys.modules.get("pandas"), sys.modules.get("datasets")
    frame = pandas is not None and isinstance(data, pandas.DataFrame)
    if not frame and not (datasets is not None and isinstance(data, datasets.Dataset)):
        return predictions
    own = [str(name) for name in (data.columns if frame else data.column_names)]
    rows = [policy.cells(prediction, schema) for prediction in predictions]
    for at, name in enumerate(free_names(own, policy.columns(schema))):
        values = [row[at] for row in rows]
        if not at and (typed := _typed_labels(data, frame, schema)):
            values = [typed.get(value) for value in values]
        data = data.assign(**{name: values}) if frame else data.add_column(name, values)
    return data


def _typed_labels(data: Any, frame: bool, schema: Schema) -> dict[str, Any]:
    """Beside labels that are numbers or booleans, strings would never compare equal."""
    types = data.dtypes if frame else data.features
    found = types.get(schema.label_column, "")
    kind = str(getattr(found, "dtype", found)).lower()
    typed: dict[str, Any] = {}
    if kind.startswith("bool"):
        typed = {label: as_flag(label) for label in schema.labels}
    elif kind.startswith(("float", "double")):
        typed = {label: as_number(label) for label in schema.labels}
    elif kind.startswith(("int", "uint")):
        typed = {n: int(n) if n.removeprefix("-").isdecimal() else None for n in schema.labels}
    return typed if schema.task_type.one_label and None not in typed.values() else {}
