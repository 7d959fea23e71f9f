"""The texts that `predict` reads for entities, and the files that it writes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from padless.classify.head import Entity
from padless.data import names
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import columns_of
from padless.data.entities.columns import ORIGINAL, find_tokens
from padless.data.entities.layouts import TEXT_NUMBER, by_text
from padless.data.entities.offsets import END, START
from padless.data.entities.sentences import Rows, Tokens
from padless.data.entities.texts import exact_text, items_in, joined_tokens
from padless.data.predicting.outputs import free_names, open_output
from padless.data.rows import in_memory
from padless.data.table import Request, Row, Table

# Takes some rows' own cells, their texts, and the entities of each.
WriteEntities = Callable[[Sequence[Sequence[object]], Sequence[str], Sequence[list[Entity]]], None]

_SAMPLE_ROWS = 2000
_JSON_COLUMNS = ("text", "label", "entities")
_SHEET_COLUMNS = ("text", "entity", "label", "start", "end", "confidence")
# In a sheet, a longer cell is only on the first of its text's rows.
_REPEATED_CHARACTERS = 2000


def table_of_texts(table: Table, request: Request) -> tuple[Table, Request]:
    """The table with a text on each row, and a request that names a column made from tokens."""
    head = _rows(table, _SAMPLE_ROWS)
    if not head.lines:
        return table, request
    if by_text(head, request) is not head:
        table = by_text(_rows(in_memory(table)), request).table
    head = _rows(table, _SAMPLE_ROWS)
    found = find_tokens(Lookup(table, columns_of(table.columns, head.cells), request))
    if found is None:
        return table, request
    tokens, written = found
    kept = [at for at, cells in enumerate(head.cells) if not isinstance(cells[0], Tokens)]
    columns, name = [table.columns[at] for at in kept], written.name if written else "text"
    if written and len(kept) == len(table.columns):
        return table, request if request.options.text_column else _with_text_column(request, name)
    if written:
        columns.remove(name)
        kept.remove(written.position)
    name = free_names(columns, [name])[0]

    def rows() -> Iterator[Row]:
        for line, cells in table.rows():
            given = exact_text(written.of(cells)) if cells and written else ""
            text = cells and joined_tokens(items_in(tokens.of(cells)) or [], given)[0]
            yield line, cells and [*(cells[at] for at in kept), text]

    whole = replace(table, columns=[*columns, name], rows=rows, named=True)
    return whole, _with_text_column(request, name)


def _rows(table: Table, count: int | None = None) -> Rows:
    repairs = dict(table.repairs)  # which reading the rows again clears
    rows = [(line, cells) for line, cells in islice(table.rows(), count) if cells is not None]
    table.repairs.update(repairs)
    return Rows(table, [line for line, _ in rows], [*zip(*(row for _, row in rows), strict=True)])


def _with_text_column(request: Request, name: str) -> Request:
    return replace(request, options=request.options.model_copy(update={"text_column": name}))


@contextmanager
def open_entities(
    path: str | os.PathLike[str],
    columns: Sequence[str],
    text_column: str | None,
    *,
    exact: bool,
    overwrite: bool,
) -> Iterator[WriteEntities]:
    """Write JSON Lines that doccano imports, or else a table with an entity on each row.

    doccano and the reader look for `text` and `label`, so here the user's columns give way.
    """
    is_json = Path(path).suffix.lower() == ".jsonl"
    added = _JSON_COLUMNS if is_json else _SHEET_COLUMNS
    kept = [at for at, name in enumerate(columns) if not name == text_column == "text"]
    header = [ORIGINAL * _is_taken(columns[at], added) + columns[at] for at in kept]
    number = 0

    def write(
        rows: Sequence[Sequence[object]], texts: Sequence[str], found: Sequence[list[Entity]]
    ) -> None:
        nonlocal number
        for row, text, entities in zip(rows, texts, found, strict=True):
            own, number = [row[at] for at in kept], number + 1
            if is_json:
                spans = [[one.start, one.end, one.label] for one in entities]
                output.write([own], [[text, spans, [*map(asdict, entities)]]])
                continue
            cells = [number, *own, text]
            short = [None if len(str(cell)) > _REPEATED_CHARACTERS else cell for cell in cells]
            for entity in [*map(_cells, entities)] or [[None] * 5]:
                output.write([cells], [entity])
                cells = short

    header = header if is_json else [TEXT_NUMBER, *header, "text"]
    rest = added if is_json else added[1:]
    with open_output(path, header, rest, exact=exact, overwrite=overwrite) as output:
        yield write


def _is_taken(name: str, added: Sequence[str]) -> bool:
    key = names.key(name)
    is_offset = "start" in added and bool(START.fullmatch(key) or END.fullmatch(key))
    return key in added or name == TEXT_NUMBER or is_offset


def _cells(entity: Entity) -> list[object]:
    return [entity.text, entity.label, entity.start, entity.end, entity.confidence]
