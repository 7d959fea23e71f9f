"""The file of predictions that `predict --out` and `evaluate --out` write."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from padless.classify.head import Prediction
from padless.data.entities.predicting import open_entities
from padless.data.predicting.inputs import RowChunk
from padless.data.predicting.outputs import open_output
from padless.data.schema import Schema
from padless.data.table import Sheet
from padless.models.policy import Policy


@contextmanager
def open_predictions(
    out: str | Path,
    schema: Schema,
    policy: Policy,
    columns: Sequence[str],
    text_column: str | None,
    sheet: Sheet | None,
    *,
    exact: bool,
    overwrite: bool,
) -> Iterator[Callable[[RowChunk, Sequence[Prediction]], None]]:
    """Yield a function that appends rows of a table with these `columns`, and their predictions."""
    if schema.task_type.cell == "spans":
        with open_entities(out, columns, text_column, exact=exact, overwrite=overwrite) as write:
            yield lambda chunk, found: write(
                chunk.rows, chunk.inputs.texts, [one.entities or [] for one in found]
            )
        return
    added = policy.columns(schema)
    with open_output(out, columns, added, exact=exact, overwrite=overwrite, sheet=sheet) as output:
        yield lambda chunk, found: output.write(
            chunk.rows, [policy.cells(one, schema) for one in found], chunk.lines
        )
