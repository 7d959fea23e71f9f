"""Rows that are in memory already: lists, DataFrames and the `datasets` library's objects."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from padless.data import names
from padless.data.formats.arrow import BATCH_ROWS, table_of_batches
from padless.data.formats.json_files import rows_of_mapping
from padless.data.formats.records import table_of_records
from padless.data.sources.folders import SeveralFiles
from padless.data.table import WHOLE, Parts, Request, Row, Table, listed, numbered
from padless.errors import UserError


def read_object(data: object, request: Request) -> Parts:
    if isinstance(data, Mapping) and data and _is_splits(data):
        return read_splits(data, "the data set", request)
    return {WHOLE: partial(_table, data, None, request)}


def read_splits(splits: Mapping[Any, Any], source: str, request: Request) -> Parts:
    found: dict[str, list[Any]] = {}
    for name in splits:
        if split := names.split_of(str(name)):
            found.setdefault(split, []).append(name)
    if not found and len(splits) == 1:
        found[WHOLE] = list(splits)
    if not found:
        raise UserError(f"{source} has the splits {listed(map(str, splits))}, and none is train.")

    def table(candidates: list[Any]) -> Table:
        chosen = [name for name in candidates if len(names.words(str(name))) == 1]
        # MNLI's matched rows are those of the training data's genres.
        matched = [name for name in candidates if "matched" in names.words(str(name))]
        chosen = chosen or matched or candidates
        if len(chosen) > 1:
            raise SeveralFiles(
                f"{source} has {listed(map(str, chosen))}. Save the one that you mean as a file, "
                "and name that."
            )
        return _table(splits[chosen[0]], f"{source}, {chosen[0]}", request)

    return {split: partial(table, candidates) for split, candidates in found.items()}


def _is_splits(data: Mapping[Any, Any]) -> bool:
    return _is(data, "datasets", "DatasetDict") or all(names.split_of(str(key)) for key in data)


def _is(data: Any, module: str, name: str) -> bool:
    """An `isinstance` that imports nothing: whoever made the object has imported its library."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _table(data: Any, source: str | None, request: Request) -> Table:
    if _is(data, "datasets", "Dataset"):
        batches = partial(data.with_format("arrow").iter, BATCH_ROWS)
        schema = data.features.arrow_schema
        return table_of_batches(source or "the data set", "datasets", schema, batches, len(data))
    if _is(data, "pandas", "DataFrame"):
        return _frame(data, source or "the DataFrame")
    if _is(data, "pandas", "Series"):
        data = _values(data)
    elif _is(data, "numpy", "ndarray"):
        data = data.tolist()
    elif isinstance(data, Mapping):
        columns = {key: _plain(value) for key, value in data.items()}
        data = rows_of_mapping(columns, source or "the mapping")
    # A table of another library iterates over its columns, which would pass for rows.
    if not isinstance(data, Iterable) or isinstance(data, bytes) or hasattr(data, "columns"):
        raise UserError(
            f"Cannot read rows from a {type(data).__name__}. Give a path, a list, a pandas "
            "DataFrame or a datasets.Dataset."
        )
    rows = [_plain_row(row) for row in data]
    table = table_of_records(source or "the list", "list", lambda: enumerate(rows, 1))
    return table if table.named else _by_position(table, request)


def _by_position(table: Table, request: Request) -> Table:
    """Name tuples' columns (text, label) or (text, pair, label). Prediction needs no label."""
    pairs = request.schema.pairs if request.schema else len(table.columns) == 3
    columns = (["text", "text_pair", "label"] if pairs else ["text", "label"])[: len(table.columns)]
    told = request.options.text_column or request.options.label_column
    if len(columns) < len(table.columns) or (told and told not in columns):
        return table
    return replace(table, columns=columns, named=True)


def _frame(frame: Any, source: str) -> Table:
    def rows() -> Iterator[Row]:
        for start in range(0, len(frame), BATCH_ROWS):
            batch = frame.iloc[start : start + BATCH_ROWS]
            columns = [_values(column) for _, column in batch.items()]
            yield from enumerate(map(list, zip(*columns, strict=True)), start + 1)

    named = list(frame.columns) != list(range(frame.shape[1]))
    columns = [*map(str, frame.columns)] if named else numbered(frame.shape[1])
    return Table(source, "DataFrame", columns, rows, named, total=len(frame))


def _values(series: Any) -> list[Any]:
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if missing else _plain(cell) for cell, missing in cells]


def _plain_row(row: object) -> object:
    if isinstance(row, Mapping):
        return {key: _plain(cell) for key, cell in row.items()}
    if hasattr(row, "_asdict"):
        return _plain_row(row._asdict())
    return [_plain(cell) for cell in row] if isinstance(row, list | tuple) else _plain(row)


def _plain(cell: object) -> object:
    """Turn a value of NumPy, pandas or a framework into Python's own."""
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if hasattr(cell, "tolist"):
        return cell.tolist()
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell
