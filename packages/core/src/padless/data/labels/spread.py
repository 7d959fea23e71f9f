"""Labels that are spread over several columns, or over several rows of one text."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from padless.data.cells import as_number, as_text, is_filler
from padless.data.columns.profiles import Column
from padless.data.columns.relations import (
    continues,
    flag_reader,
    refines,
)
from padless.data.labels.parsing import (
    SEPARATORS,
    Coded,
    LabelCell,
    coded,
    label_finder,
    label_key,
    parse_column,
    separator_evidence,
)
from padless.data.table import Request, Table, listed
from padless.errors import UserError
from padless.tasks import tree


def parse_cells(columns: Sequence[Column], table: Table, request: Request) -> Coded:
    """Read one column, a column for each label, labels side by side, or the levels of a label."""
    if len(columns) == 1:
        return parse_column(columns[0], table, request)
    rows = coded(zip(*(map(as_text, column.cells) for column in columns), strict=True))
    distinct, holds = [tuple(row or ()) for row in rows.distinct], request.label_cell
    header = tuple(column.name for column in columns)
    distinct = [("",) if row == header else row for row in distinct]
    if not _are_flags(columns, request):
        named = [(first, *("" if is_filler(c) else c for c in rest)) for first, *rest in distinct]
        are_slots = continues(columns[1], columns[0])
        are_levels = all(refines(low, high) for high, low in pairwise(columns))
        is_known = are_slots or are_levels or request.schema is not None
        if (holds == "labels" and is_known) or (not holds and are_slots):
            return Coded([tuple(filter(None, row)) or None for row in named], rows.codes)
        if holds == "label" or are_levels:
            paths = [tree.SEPARATOR.join(takewhile(bool, row)) or None for row in named]
            return Coded([*paths], rows.codes)
    # A last row may count each column's ticks.
    is_last = np.count_nonzero(rows.codes == rows.codes[-1]) == 1
    if is_last and all((as_number(cell) or 0) > 1 for cell in distinct[-1]):
        distinct[-1] = ()
    read = flag_reader(columns)
    cells = [_from_flags(row, columns, read, table.source) for row in distinct]
    return Coded(cells, rows.codes, exhaustive=True)


def _are_flags(columns: Sequence[Column], request: Request) -> bool:
    if request.schema and request.schema.labels:
        find = label_finder(request.schema.labels)
        if any(find(column.own_name) is not None for column in columns):
            return True
        if not request.options.label_column:
            return False
    # The top level of a label may be a yes or a no, but no other.
    return any(c.is_flags for c in columns[1:]) or all(c.is_flags or not c.values for c in columns)


def _from_flags(
    row: Sequence[str], columns: Sequence[Column], read: Callable[[str], bool | None], source: str
) -> LabelCell:
    # Some sets mark the rows that nobody labelled with -1 throughout.
    if not any(row) or set(row) == {"-1"}:
        return None
    flags = [read(label_key(cell)) if cell else False for cell in row]
    if None in flags:
        at = flags.index(None)
        raise UserError(
            f"{source}: with a column for each label, every cell must be 0 or 1, a tick or empty, "
            f"but {columns[at].name!r} has {listed([row[at]])}. Correct it, or change "
            "--label-column. If the columns are the levels of one label, give --task single-label."
        )
    return tuple(column.own_name for column, flag in zip(columns, flags, strict=True) if flag)


def merged_by_text(labels: Coded, rows: Sequence[Hashable]) -> tuple[Coded, NDArray[np.int64]]:
    """Read a row for each label of a text. Return each row's labels, and its text's first row."""
    words = [cell for cell in labels.distinct if isinstance(cell, str)]
    has_lists = any(isinstance(cell, tuple) and len(cell) != 1 for cell in labels.distinct)
    has_lists |= any(separator_evidence(words, mark) == "yes" for mark in SEPARATORS)
    if labels.exhaustive or has_lists:
        return labels, np.arange(len(rows))
    found: defaultdict[Hashable, dict[str, None]] = defaultdict(dict)
    for row, code in zip(rows, labels.codes.tolist(), strict=True):
        cell = labels.distinct[code]
        found[row] |= dict.fromkeys([cell] if isinstance(cell, str) else cell or ())
    if all(len(own) < 2 for own in found.values()):
        return labels, np.arange(len(rows))
    seen: dict[Hashable, int] = {}
    first = np.array([seen.setdefault(row, at) for at, row in enumerate(rows)], dtype=np.int64)
    return coded(tuple(found[row]) or None for row in rows), first
