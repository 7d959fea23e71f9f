"""From xlsx to xlsx: the user's own workbook, with columns added to the sheet that was read."""

import re
import warnings
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from padless.data.predicting.workbook_losses import load, lost_parts, save
from padless.data.table import Sheet, joined
from padless.notices import note, waiting, warn

# XML cannot hold these, so a workbook spells them as _x0001_.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_LEAST_WIDTH, _MOST_WIDTH = 12, 60


class KeptWorkbook:
    def __init__(self, source: Sheet, names: Sequence[str]) -> None:
        self._source, self._names = source, names
        with (
            waiting(f"Opening {source.file} to add columns (a .csv as --out is quicker)"),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            self._book = load(source.content)
        self._complaints = [str(one.message) for one in caught]
        self._sheet = sheet = self._book[source.name]
        self._first = _last_column(sheet, source.header_row) + 1
        self._widths = [len(name) + 4 for name in names]  # with room for a filter's button
        self._totals = {CellRange(t.ref).max_row for t in sheet.tables.values() if t.totalsRowCount}

    def write(self, row: int, values: Sequence[object]) -> None:
        if row in self._totals:
            return
        for at, value in enumerate(values):
            cell = self._sheet.cell(row, self._first + at)
            if cell.has_style:
                cell.number_format = "General"
            if isinstance(value, str):
                cell.value = _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
                cell.data_type = "s"  # or one that begins with = would be a formula
                self._widths[at] = max(self._widths[at], len(value) + 2)
            else:
                cell.value = value

    def save(self, path: Path) -> None:
        source, sheet, first = self._source, self._sheet, self._first
        last = first + len(self._names) - 1
        if header := source.header_row:
            self.write(header, self._names)
            for column in range(first, last + 1):
                sheet.cell(header, column)._style = copy(sheet.cell(header, first - 1)._style)
            _extend_filters(sheet, header, first, self._names)
        _set_widths(sheet, first, self._widths)
        _detach_queries(self._book)
        self._book.template = False
        with waiting("Saving the workbook"):
            save(self._book, source.content, path)
            lost = lost_parts(source.content, path, self._complaints)
        added = [f"{name} ({get_column_letter(at)})" for at, name in enumerate(self._names, first)]
        unnamed = "" if header else " It has no header, so they have none."
        note(f"Columns added to the sheet {source.name!r}: {joined(added)}.{unnamed}")
        if lost:
            warn(f"the copy of {source.file} could not keep {joined(lost)}. The original is whole.")


def _last_column(sheet: Any, header_row: int) -> int:
    """Of the table: a title above it, or an empty cell with a colour, may reach further."""
    # `iter_rows` would create every cell up to the furthest one.
    cells = [cell for cell in sheet._cells.values() if cell.value not in (None, "")]
    ranges = [*sheet.merged_cells.ranges, *(CellRange(t.ref) for t in sheet.tables.values())]
    ends = [cell.column for cell in cells if cell.row >= header_row]
    return int(max(ends + [one.max_col for one in ranges if one.max_row >= header_row]))


def _extend_filters(sheet: Any, header_row: int, first: int, names: Sequence[str]) -> None:
    def extended(ref: str) -> str:
        left, top, right, bottom = range_boundaries(ref)  # whole columns, as A:C, have no rows
        ends = map(get_column_letter, (left, max(right, first + len(names) - 1)))
        return f"{next(ends)}{top or ''}:{next(ends)}{bottom or ''}"

    tables = sheet.tables.values()
    # Excel refuses a sheet's filter that overlaps a table.
    if sheet.auto_filter.ref and all(CellRange(t.ref).max_row < header_row for t in tables):
        sheet.auto_filter.ref = extended(sheet.auto_filter.ref)
    for table in tables:
        cells = CellRange(table.ref)
        if (cells.min_row, cells.max_col) == (header_row, first - 1):
            table.ref = extended(table.ref)
            if table.autoFilter:
                table.autoFilter.ref = extended(table.autoFilter.ref)
            free = max(column.id for column in table.tableColumns) + 1
            table.tableColumns += [TableColumn(id=n, name=x) for n, x in enumerate(names, free)]


def _set_widths(sheet: Any, first: int, widths: Sequence[int]) -> None:
    """One entry may size or hide many columns, and Excel refuses entries that overlap."""
    entries, last = sheet.column_dimensions, first + len(widths) - 1
    for letter, entry in list(entries.items()):
        if entry.min <= last and entry.max >= first:
            del entries[letter]
            for start, end in ((entry.min, first - 1), (last + 1, entry.max)):
                if start <= end:
                    rest = entries[get_column_letter(start)] = copy(entry)
                    rest.index, rest.min, rest.max = get_column_letter(start), start, end
    for column, width in enumerate(widths, first):
        entries[get_column_letter(column)].width = min(max(width, _LEAST_WIDTH), _MOST_WIDTH)


def _detach_queries(book: Any) -> None:
    """openpyxl drops the query that fills a table, so the table must not point to it."""
    for sheet in book.worksheets:
        for table in sheet.tables.values():
            table.tableType = table.connectionId = None
            for column in table.tableColumns:
                column.queryTableFieldId = column.uniqueName = column.xmlColumnPr = None
