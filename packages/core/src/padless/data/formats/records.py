"""Tables from objects that are already parsed: mappings, tuples or bare texts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from padless.data import limits
from padless.data.cells import as_text
from padless.data.formats.header import find_header, header_warnings
from padless.data.table import Request, Row, Table, numbered
from padless.errors import UserError

_KINDS = {"mapping": "an object with keys", "sequence": "a list of cells", "text": "a single value"}


def table_of_records(
    source: str,
    how: str,
    records: Callable[[], Iterable[tuple[int, Any]]],
    unit: str = "row",
) -> Table:
    """Make a table. A first pass finds the columns, as any record may have a key of its own."""
    keys: dict[Any, Any] = {}
    kind, total, width = None, 0, 1
    for place, record in records():
        total += 1
        this = "mapping" if type(record) is dict else _kind(record)
        kind = kind or this
        if this == "mapping":
            keys.update(record)
        elif this == "sequence":
            width = max(width, len(record))
        if this not in (kind, None):
            raise UserError(
                f"{source}, {unit} {place}: this is {_KINDS[str(this)]}, and the first row is "
                f"{_KINDS[str(kind)]}. Give every row the same form."
            )
        if len(keys) > limits.COLUMNS or width > limits.COLUMNS:
            raise UserError(
                f"{source}, {unit} {place}: data may have at most {limits.COLUMNS:,} columns. "
                'Give every row the same keys, such as "text" and "label".'
            )

    def rows() -> Iterator[Row]:
        for place, record in records():
            if kind == "mapping":
                yield place, list(map((record or {}).get, keys))
            elif kind == "sequence":
                cells = list(record or ())
                yield place, cells + [None] * (width - len(cells))
            else:
                yield place, [record]

    named = kind == "mapping"
    columns = [*map(str, keys)] if named else ["text"] if width == 1 else numbered(width)
    return Table(source, how, columns, rows, named, unit, total)


def with_header(table: Table, request: Request) -> Table:
    """Give a grid of cells the names in its own header, if it has one."""
    head = list(islice(table.rows(), 1000))
    texts = [[as_text(cell) for cell in cells or ()] for _, cells in head]
    header = find_header(texts, request.expected_names())
    if header is None:
        return replace(table, format=f"{table.format}, no header")
    place = f"{table.unit} {head[header.at][0]}"
    return replace(
        table,
        format=f"{table.format}, header in {place}",
        columns=texts[header.at],
        rows=lambda: islice(table.rows(), header.at + 1, None),
        named=True,
        total=None if table.total is None else table.total - header.at - 1,
        warnings=(*table.warnings, *header_warnings(header, place)),
    )


def _kind(record: object) -> str | None:
    if isinstance(record, Mapping):
        return "mapping"
    return None if record is None else "sequence" if isinstance(record, list | tuple) else "text"
