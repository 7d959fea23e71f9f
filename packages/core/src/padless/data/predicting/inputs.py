"""Rows to predict: every one, in order, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

from padless.classify.inputs import Inputs
from padless.data.cells import as_text
from padless.data.columns.choosing import Roles, choose_columns
from padless.data.columns.profiles import Column, columns_of
from padless.data.entities.predicting import table_of_texts
from padless.data.entities.sentences import wants_entities
from padless.data.entities.texts import exact_text
from padless.data.examples import Source
from padless.data.options import ReadOptions
from padless.data.rows import broken_rows_error, check_width, cut_warnings
from padless.data.schema import Schema
from padless.data.sources.opening import open_source
from padless.data.split_columns import split_by_columns
from padless.data.table import Places, Request, Sheet, Table, counted
from padless.notices import chose, note, warn

_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class RowChunk:
    # The user's own cells, untouched.
    rows: Sequence[Sequence[object]]
    inputs: Inputs
    lines: Sequence[int] = ()


@dataclass(frozen=True)
class InputTable:
    columns: list[str]
    total: int | None
    sheet: Sheet | None
    _table: Table
    _roles: Roles
    _spell: Callable[[object], str] = as_text
    _schema: Schema | None = None

    @property
    def text_column(self) -> str:
        return self._roles.text.name

    def chunks(self, rows: int = 2048) -> Iterator[RowChunk]:
        remaining = ((line, cells) for line, cells in self._table.rows() if cells is not None)
        while numbered := list(islice(remaining, rows)):
            lines, chunk = [line for line, _ in numbered], [cells for _, cells in numbered]
            inputs = self._roles.inputs(partial(self._texts_in, chunk))
            for warning in cut_warnings(self._table, inputs, lines, self._schema):
                warn(warning)
            yield RowChunk(chunk, inputs, lines)

    def _texts_in(self, rows: Sequence[Sequence[object]], column: Column) -> list[str]:
        return [self._spell(column.of(row)) for row in rows]


def open_inputs(
    data: Source, options: ReadOptions, schema: Schema, splits: Sequence[str] = ("test", "valid")
) -> AbstractContextManager[InputTable]:
    """Open rows to predict. A broken row is refused now, not after an hour of predicting.

    Of several splits this takes the first that `splits` names, or else the data's first.
    """
    return open_rows(data, Request(options, schema, labelled=False), _choose, splits)


@contextmanager
def open_rows(
    data: Source,
    request: Request,
    choose: Callable[[Table, list[Column], Request], Roles],
    splits: Sequence[str] = ("test", "valid"),
) -> Iterator[InputTable]:
    """Open rows as `open_inputs` does, with `choose` to pick the columns."""
    with open_source(data, request) as parts:
        if "train" in splits:  # texts to learn from leave out those marked for testing
            parts = split_by_columns(parts, request)[0]
        ordered = [parts[split] for split in splits if split in parts]
        table = (ordered or list(parts.values()))[0]()
        check_width(table)
        spell = as_text
        if wants_entities(request):
            (table, request), spell = table_of_texts(table, request), exact_text
        total = _count(table) if table.total is None else table.total
        if table.format != "list":
            note(f"Input: {counted(total)} from {table.source} ({table.format})")
        roles = Roles(Column("text", 0, ()), None)
        if total:
            roles = choose(table, _sample(table), request)
        for warning in table.all_warnings():
            warn(warning)
        sheet = request.sheets.get(table.source)
        yield InputTable(table.columns, total, sheet, table, roles, spell, request.schema)


def _count(table: Table) -> int:
    total, broken = 0, Places()
    for line, cells in table.rows():
        total += 1
        if cells is None:
            broken.add(line)
    if broken.count:
        raise broken_rows_error(table, broken)
    return total


def _sample(table: Table) -> list[Column]:
    # Reading the rows again clears `repairs`, which must keep those of the whole pass.
    repairs = dict(table.repairs)
    sample = [cells for _, cells in islice(table.rows(), _SAMPLE_ROWS) if cells is not None]
    table.repairs.update(repairs)
    return columns_of(table.columns, list(zip(*sample, strict=True)))


def _choose(table: Table, columns: list[Column], request: Request) -> Roles:
    roles = choose_columns(table, columns, request)
    options, schema = request.options, request.schema
    remembered = table.named and schema is not None and roles.text.name == schema.text_column
    if len(columns) > 1 and not remembered and not options.text_column:
        chose("Text column", roles.text.name, "--text-column")
        if roles.pair and not options.pair_column:
            chose("Pair column", roles.pair.name, "--pair-column")
    return roles
