"""The `rows` of a request: objects whose keys are the training file's column names.

Unlike a file's, each row is read alone and nothing is guessed, so its answer is always the same.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from padless.classify.inputs import Inputs
from padless.data import names
from padless.data.cells import as_text
from padless.data.columns.extras import plain_cells
from padless.data.columns.profiles import Column
from padless.data.schema import Schema
from padless.errors import UserError

_MISSING = object()


def example_row(schema: Schema) -> dict[str, Any]:
    """A row that the model accepts."""
    row: dict[str, Any] = dict.fromkeys((schema.text_column or "text").split(","), "A text")
    if schema.pairs:
        row |= dict.fromkeys((schema.pair_column or "text_pair").split(","), "Its pair")
    return row | dict.fromkeys(schema.extra_columns, "")


def read_rows(rows: Sequence[Mapping[str, Any]], schema: Schema) -> Inputs:
    texts, pairs, extras = [], [], []
    for at, row in enumerate(rows):
        try:
            texts.append(_text(row, schema.text_column, "text"))
            pairs += [_text(row, schema.pair_column, "text_pair")] if schema.pairs else []
            cells = [(name, _cell(row, name)) for name in schema.extra_columns]
        except UserError as error:
            raise UserError(f"`rows[{at}]` {error}") from None
        day_first = schema.day_first
        extras.append(tuple(plain_cells(Column(n, 0, [c]), [c], day_first)[0] for n, c in cells))
    return Inputs(texts, pairs if schema.pairs else None, extras if schema.extra_columns else None)


def _text(row: Mapping[str, Any], column: str | None, usual: str) -> str:
    """The text in `column`, which may be several to join, or else under its `usual` name."""
    column = column or usual
    *first, last = [column] if _find(row, column) is not _MISSING else column.split(",")
    if _find(row, last) is _MISSING and usual in row:
        first, last = [], usual
    # A text without its title is still a text.
    first = [n for n in first if _find(row, n) is not _MISSING or not names.is_title(n, last)]
    cells = [_cell(row, name) for name in (*first, last)]
    if not first and isinstance(cells[0], str):
        return cells[0]  # untouched, as an answer may have offsets into it
    return " ".join(filter(None, map(as_text, cells)))


def _cell(row: Mapping[str, Any], name: str) -> object:
    if (cell := _find(row, name)) is _MISSING:
        raise UserError(f"lacks {name!r}, which the model reads. Add that key, even if as null.")
    if isinstance(cell, dict):
        raise UserError(f"has an object as {name!r}. Give a string, a number or null.")
    return cell


def _find(row: Mapping[str, Any], name: str) -> object:
    """A cell by its name: exact, nested as in `data.text`, or in any case and spacing."""
    if name in row:
        return row[name]
    outer, dot, inner = name.partition(".")
    if dot and isinstance(row.get(outer), dict):
        return _find(row[outer], inner)
    wanted = {names.key(name), names.key(inner)} - {""}
    return next((cell for key, cell in row.items() if names.key(key) in wanted), _MISSING)
