"""Parquet and Arrow files, a batch at a time, with the label names that `datasets` stores."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from padless.data.formats.file import File
from padless.data.table import Row, Table
from padless.errors import UserError

BATCH_ROWS = 2048


def read_parquet(file: File) -> Table:
    from pyarrow import parquet

    def batches() -> Iterator[Any]:
        with _explained(file), file.open() as content:
            reader = parquet.ParquetFile(content, buffer_size=1 << 20, pre_buffer=False)
            yield from reader.iter_batches(BATCH_ROWS, use_threads=False)

    with _explained(file), file.open() as content:
        reader = parquet.ParquetFile(content)
        schema, total = reader.schema_arrow, reader.metadata.num_rows
    return table_of_batches(file.name, "Parquet", schema, batches, total)


def read_arrow(file: File) -> Table:
    from pyarrow import ipc

    is_stream = not file.head(6).startswith(b"ARROW1")

    def batches() -> Iterator[Any]:
        with _explained(file), file.open() as content:
            if is_stream:
                yield from ipc.open_stream(content)
            else:
                reader = ipc.open_file(content)
                yield from map(reader.get_batch, range(reader.num_record_batches))

    with _explained(file), file.open() as content:
        schema = (ipc.open_stream if is_stream else ipc.open_file)(content).schema
    return table_of_batches(file.name, "Arrow", schema, batches, None)


def table_of_batches(
    source: str, how: str, schema: Any, batches: Callable[[], Iterable[Any]], total: int | None
) -> Table:
    def rows() -> Iterator[Row]:
        number = 0
        for batch in batches():
            for cells in zip(*map(_python_values, batch.columns), strict=True):
                number += 1
                yield number, list(cells)

    return Table(
        source, how, list(schema.names), rows, total=total, class_names=_class_names(schema)
    )


def _python_values(column: Any) -> list[Any]:
    # Widened as it is, a 32-bit 0.1 would become 0.10000000149.
    if column.type == "float":
        column = column.cast("string").cast("double")
    values: list[Any] = column.to_pylist()
    return values


def _class_names(schema: Any) -> dict[str, list[str]]:
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        inner = {
            name: feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            for name, feature in features.items()
        }
        return {
            name: [str(label) for label in feature["names"]]
            for name, feature in inner.items()
            if feature.get("_type") == "ClassLabel"
        }
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}


@contextmanager
def _explained(file: File) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except ArrowException as error:
        raise UserError(
            f"{file.name} is damaged or cut off ({error}). Copy or download it again."
        ) from None
