"""Rows as Parquet. A column's type is known only after its last row, so rows wait in a file."""

import datetime
import json
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

_GROUP_ROWS = 8192


@contextmanager
def parquet_rows(path: Path, header: list[str]) -> Iterator[Callable[[list[object]], object]]:
    import pyarrow as pa
    from pyarrow import parquet

    types: dict[frozenset[object], Any] = {
        frozenset({bool}): pa.bool_(),
        frozenset({int}): pa.int64(),
        frozenset({float}): pa.float64(),
        frozenset({int, float}): pa.float64(),
        frozenset({bytes}): pa.binary(),
        frozenset({datetime.date}): pa.date32(),
        frozenset({datetime.datetime}): pa.timestamp("us"),
        frozenset({"zoned"}): pa.timestamp("us", "UTC"),
        frozenset({"labels"}): pa.list_(pa.string()),
    }
    kinds: list[set[object]] = [set() for _ in header]
    count = 0
    with TemporaryFile(dir=path.parent) as waiting:

        def write_row(row: list[object]) -> None:
            nonlocal count
            for seen, cell in zip(kinds, row, strict=True):
                seen.add(_kind(cell))
            pickle.dump(row, waiting)
            count += 1

        yield write_row
        waiting.seek(0)
        rows = (pickle.load(waiting) for _ in range(count))
        chosen = [types.get(frozenset(seen - {type(None)}), pa.string()) for seen in kinds]
        with parquet.ParquetWriter(path, pa.schema(zip(header, chosen, strict=True))) as writer:
            while group := list(islice(rows, _GROUP_ROWS)):
                columns = [
                    pa.array(map(_as_text, cells) if kind == pa.string() else cells, kind)
                    for kind, cells in zip(chosen, zip(*group, strict=True), strict=True)
                ]
                writer.write_table(pa.table(columns, header))


def _kind(cell: object) -> object:
    if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
        return "labels"
    if isinstance(cell, datetime.datetime):
        return "zoned" if cell.tzinfo else datetime.datetime
    return str if isinstance(cell, int) and abs(cell) >= 2**63 else type(cell)


def _as_text(cell: object) -> str | None:
    if isinstance(cell, list | tuple | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return None if cell is None else str(cell).encode(errors="backslashreplace").decode()
