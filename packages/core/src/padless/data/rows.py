"""Gathering a table's cells by column, and finding the rows and columns that hold no data."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import READ_CHARACTERS, Inputs
from padless.data import limits
from padless.data.cells import as_number, as_text, error_in, unescaped
from padless.data.columns.choosing import Roles
from padless.data.columns.profiles import Column
from padless.data.formats.delimited import Delimited
from padless.data.label_sheet import SUGGESTED
from padless.data.schema import Schema
from padless.data.table import Places, Table, counted
from padless.errors import UserError
from padless.notices import waiting

_TOTAL = re.compile(r"(grand |sub-?)?total:?|sum|average|[合总小]计：?|平均", re.IGNORECASE)

# The columns that `audit` adds to a sheet.
AUDIT_PREFIX = "audit_"
AUDIT_COLUMNS = (f"{AUDIT_PREFIX}line", f"{AUDIT_PREFIX}suggested", f"{AUDIT_PREFIX}score")


@dataclass(frozen=True)
class SourceRow:
    """A row as the user gave it, with what was read from it."""

    line: int
    cells: tuple[object, ...]
    # Its text or pair. Empty for a row that is not data, such as a repeated header.
    texts: tuple[str, ...] = ()
    # None unless the row is an example of some split.
    label: object = None
    split: str = "train"
    # Its line as it stands, where the cells cannot be told apart.
    unread: str | None = None
    # The index of the example that it gives one more label.
    example: int | None = None


def gather(table: Table) -> tuple[NDArray[np.int64], list[list[object]], dict[str, Places]]:
    """Read all rows. Return their lines, their cells by column, and the rows left out by reason."""
    check_width(table)
    # By column: a million small lists would cost memory, and the garbage collector's time.
    cells: list[list[object]] = [[] for _ in table.columns]
    lines, broken = array("q"), Places()
    rows = table.rows()
    with waiting(f"Reading {table.source}", table.total) as advance:
        while chunk := list(islice(rows, 256)):
            whole = []
            for line, row in chunk:
                if row is None:
                    broken.add(line)
                else:
                    lines.append(line)
                    whole.append(row)
            for column, values in zip(cells, zip(*whole, strict=True), strict=False):
                column.extend(values)
            advance(len(chunk))
    if broken.count > len(lines) / 100:
        raise broken_rows_error(table, broken)
    if not any(as_text(cell) for column in cells for cell in column):
        below = " below its header" if table.named and table.columns else ""
        raise UserError(f"{table.source} has no rows{below}. Check that it was saved whole.")
    return np.array(lines, dtype=np.int64), cells, {"whose cells cannot be told apart": broken}


def in_memory(table: Table) -> Table:
    """A copy that is read once, so that later passes share its cells. No row may be broken."""
    lines, cells, broken = gather(table)
    for where in broken.values():
        if where.count:
            raise broken_rows_error(table, where)
    return replace(table, rows=lambda: zip(map(int, lines), zip(*cells, strict=True), strict=True))


def check_width(table: Table) -> None:
    if len(table.columns) > limits.COLUMNS:
        raise UserError(
            f"{table.source} has {len(table.columns):,} columns, and may have at most "
            f"{limits.COLUMNS:,}. Check --delimiter and the file's line ends."
        )


def broken_rows_error(table: Table, where: Places) -> UserError:
    return UserError(
        f"{table.source}, {where.shown(table.unit)}: cannot tell which cell belongs to which of "
        f"the {len(table.columns)} columns ({table.format}). Put quotes around a cell that holds "
        "the delimiter, close any open quote, or give the right --delimiter."
    )


def unread_rows(table: Table) -> list[SourceRow]:
    """The rows whose cells cannot be told apart, each with its line as it stands."""
    if not (isinstance(table, Delimited) and table.unread):
        return []
    broken = [line for line, cells in table.rows() if cells is None]
    blank = (None,) * len(table.columns)
    return [SourceRow(line, blank, unread=table.unread[line]) for line in broken]


def by_cause(
    what: str, empty: NDArray[np.bool_], columns: Sequence[Column]
) -> dict[str, NDArray[np.bool_]]:
    """Split the mask `empty` by reason: the cell is empty, or holds a spreadsheet's error."""
    errors = {
        row: error
        for row in np.flatnonzero(empty).tolist()
        for column in columns
        if (error := error_in(column.cells[row]))
    }
    has_error = np.zeros(len(empty), dtype=bool)
    has_error[list(errors)] = True
    cause = f"with no {what} but a spreadsheet's error, such as {next(iter(errors.values()), '')}"
    return {f"with no {what}": empty & ~has_error, cause: has_error}


def repeated_headers(table: Table, roles: Roles, texts: Sequence[str]) -> NDArray[np.bool_]:
    """A mask of the rows that repeat the header, as in files that were joined end to end."""
    mask = np.zeros(len(texts), dtype=bool)
    header = " ".join(part.name for part in roles.text.parts or (roles.text,))
    if table.named and header in texts:
        label = roles.labels[0]
        for row, text in enumerate(texts):
            mask[row] = text == header and as_text(label.cells[row]) == label.name
    return mask


def ruled_row(cells: list[list[object]]) -> NDArray[np.bool_]:
    """A mask of the row of dashes that Markdown and database consoles draw under the header."""
    mask = np.zeros(len(cells[0]), dtype=bool)
    mask[0] = all(re.fullmatch(r"(:?-{3,}:?)?", as_text(column[0])) for column in cells)
    return mask


def totals_row(
    cells: list[list[object]], codes: NDArray[np.int64], roles: Roles
) -> NDArray[np.bool_]:
    """A mask of a spreadsheet's last row of sums, which would otherwise become a class."""
    mask = np.zeros(len(codes), dtype=bool)
    last = next(r for r in reversed(range(len(codes))) if any(as_text(c[r]) for c in cells))
    words = [
        text for column in cells if (text := as_text(column[last])) and as_number(text) is None
    ]
    is_sum = roles.labels[0].is_numeric and np.count_nonzero(codes == codes[last]) == 1
    mask[last] = is_sum and len(words) == 1 and _TOTAL.fullmatch(words[0]) is not None
    return mask


def left_out_warnings(table: Table, left_out: dict[str, Places]) -> list[str]:
    """A warning for each reason why rows were left out."""
    return [
        f"{table.source}: left out {counted(rows.count)} {reason} ({rows.shown(table.unit)})."
        for reason, rows in left_out.items()
        if rows.count
    ]


def cut_warnings(
    table: Table, inputs: Inputs, lines: Iterable[int], schema: Schema | None
) -> list[str]:
    """Name the rows whose texts no classifier reads to the end. Entities are sought in all."""
    where = Places(map(int, compress(lines, inputs.readable()[1])))
    warning = (
        f"{table.source}: a text has over {READ_CHARACTERS:,} characters in {counted(where.count)} "
        f"({where.shown(table.unit)}), and a model reads no more than that of one text. If the "
        "rest matters, split it into several rows."
    )
    return [warning] if where.count and schema and schema.task_type.cell != "spans" else []


def without_audit(table: Table, cells: list[list[object]]) -> tuple[Table, list[list[object]]]:
    """Ignore the columns that `audit` added, and undo its or `label`'s escaping of formulas."""
    if not {*AUDIT_COLUMNS[1:], SUGGESTED} & set(table.columns):
        return table, cells
    added = {name for name in table.columns if name.startswith(AUDIT_PREFIX)}
    bare = [[unescaped(c) if isinstance(c, str) else c for c in column] for column in cells]
    return replace(table, bookkeeping=table.bookkeeping | added), bare


def texts_of(column: Column, lines: NDArray[np.int64], table: Table) -> list[str]:
    texts = list(map(as_text, column.cells))
    longest = max(texts, key=len, default="")
    if len(longest) > limits.ROW_CHARACTERS:
        raise UserError(
            f"{table.source}, {table.unit} {lines[texts.index(longest)]}: a text may have at most "
            f"{limits.ROW_CHARACTERS:,} characters. Shorten it or cut it into several rows."
        )
    return texts
