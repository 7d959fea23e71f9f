"""Add predictions to a pandas DataFrame or a `datasets.Dataset`."""

import sys
from collections.abc import Sequence
from typing import Any

from padless.classify.head import Prediction
from padless.data.cells import as_flag, as_number
from padless.data.predicting.outputs import free_names
from padless.data.schema import Schema
from padless.models.policy import Policy


def with_predictions(
    data: Any, predictions: Sequence[Prediction], schema: Schema, policy: Policy
) -> Any:
    """A DataFrame or Dataset with the new columns; for anything else, the predictions."""
    # Data of a library that was never imported cannot be one of its tables.
    pandas, datasets = sys.modules.get("pandas"), sys.modules.get("datasets")
    frame = pandas is not None and isinstance(data, pandas.DataFrame)
    if not frame and not (datasets is not None and isinstance(data, datasets.Dataset)):
        return predictions
    if len(predictions) != len(data):  # it has a token, or an entity, on each row
        return predictions
    own = [str(name) for name in (data.columns if frame else data.column_names)]
    rows = [policy.cells(prediction, schema) for prediction in predictions]
    for at, name in enumerate(free_names(own, policy.columns(schema))):
        values = [row[at] for row in rows]
        if not at and (typed := _typed_labels(data, frame, schema)):
            values = [typed.get(one) if isinstance(one, str) else one for one in values]
        data = data.assign(**{name: values}) if frame else data.add_column(name, values)
    return data


def _typed_labels(data: Any, frame: bool, schema: Schema) -> dict[str, Any]:
    """Map each label to its number or boolean, so that it compares with the user's."""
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
    return typed if None not in typed.values() else {}
