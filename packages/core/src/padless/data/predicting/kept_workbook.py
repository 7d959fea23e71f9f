"""From xlsx to xlsx: the user's own workbook, with columns added to the sheet that was read.

openpyxl 3.1 drops some parts of a workbook. Those that change a cell's value are put back, and a
warning names the rest.
"""

import datetime
import io
import re
import warnings
from collections.abc import Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from padless.data.table import Sheet, joined
from padless.notices import note, waiting, warn

# XML cannot hold these, so a workbook spells them as _x0001_.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_LEAST_WIDTH, _MOST_WIDTH = 12, 60

# A formula's cell as openpyxl writes it: the address, the style, the formula, and an empty result.
_FORMULA_CELL = re.compile(
    rb'<c r="(\w+)"([^<>]*)>(<f\b[^<>]*(?:/>|>[^<]*</f>))(?:<v ?/>|<v></v>)</c>'
)
# A space between two differently formatted words, which a reader drops unless it is marked.
_BARE_SPACE = re.compile(rb"<t>(?=\s+</t>)")
_SHAPE = re.compile(rb"<(\w+:)?(sp|cxnSp)[ >]")
# What a copy may lose, by where a workbook stores it.
_LOST_BY_PATH = {
    "xl/media/": "some pictures",
    "xl/charts/chart": "some charts",
    "xl/diagrams/": "SmartArt",
    "xl/vbaProject": "macros",
    "xl/ctrlProps/": "form controls",
    "xl/activeX/": "ActiveX controls",
    "xl/embeddings/": "embedded files",
    "xl/slicers/": "slicers",
    "xl/timelines/": "timelines",
    "xl/threadedComments/": "the threads of comments",
    "xl/connections": "data connections",
    "xl/model/": "the data model",
    "xl/metadata": "the spilling of array formulas",
    "_xmlsignatures/": "signatures",
}
# What a copy has lost, by the words of openpyxl's warning.
_LOST_BY_WARNING = {
    "Sparkline": "sparklines",
    "onditional [Ff]ormatting": "some conditional formats",
    "Data Validation": "some drop-down lists",
    "Protected Range": "some protected ranges",
    "outside the limits for dates": "numbers that are too large for their date format",
    "Cannot parse header or footer": "a page header or footer",
    "Print area cannot be set": "a print area",
}


class KeptWorkbook:
    """A copy of the user's workbook, which takes new cells to the right of one sheet's table."""

    def __init__(self, source: Sheet, names: Sequence[str]) -> None:
        self._source, self._names = source, names
        with (
            waiting(f"Opening {source.file} to add columns (a .csv as --out is quicker)"),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            self._book = _load(source.content)
        self._load_warnings = [str(one.message) for one in caught]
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
            _save(self._book, source.content, path)
            lost = _lost_parts(source.content, path, self._load_warnings)
        added = [f"{name} ({get_column_letter(at)})" for at, name in enumerate(self._names, first)]
        unnamed = "" if header else " It has no header, so they have none."
        note(f"Columns added to the sheet {source.name!r}: {joined(added)}.{unnamed}")
        if lost:
            warn(f"the copy of {source.file} could not keep {joined(lost)}. The original is whole.")


def _last_column(sheet: Any, header_row: int) -> int:
    """The table's last column. A title above it, or an empty coloured cell, may reach further."""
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
    """Size the new columns. An entry that spans them is split, as Excel refuses overlaps."""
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
    """Unlink tables from the queries that fill them, since openpyxl drops the queries."""
    for sheet in book.worksheets:
        for table in sheet.tables.values():
            table.tableType = table.connectionId = None
            for column in table.tableColumns:
                column.queryTableFieldId = column.uniqueName = column.xmlColumnPr = None


def _load(original: bytes) -> Any:
    """Open a workbook with its texts intact."""
    # openpyxl deletes `x005F_`, so a text's own `_x0041_` would become `A`. It spares `x005f_`.
    respelled = io.BytesIO()
    with ZipFile(io.BytesIO(original)) as source, ZipFile(respelled, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            holds_text = name.endswith(".xml")
            target.writestr(name, part.replace(b"_x005F_", b"_x005f_") if holds_text else part)
    return load_workbook(respelled, rich_text=True)


def _save(book: Any, original: bytes, path: Path) -> None:
    """Save with the formulas' stored results, without which only Excel would show those cells."""
    saved = io.BytesIO()
    book.save(saved)
    titles = {sheet.path[1:]: sheet.title for sheet in book.worksheets}
    with ZipFile(saved) as source, ZipFile(path, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            part = source.read(name)
            if name in titles:
                part = _BARE_SPACE.sub(b'<t xml:space="preserve">', part)
                if places := {cell[1] for cell in _FORMULA_CELL.finditer(part)}:
                    results = _results(original, titles[name], places)
                    part = _FORMULA_CELL.sub(partial(_with_result, results), part)
            target.writestr(name, part)


def _results(original: bytes, title: str, places: set[bytes]) -> dict[bytes, tuple[bytes, bytes]]:
    """The type and the XML value of each formula's stored result, by the cell's address."""
    results = {}
    with warnings.catch_warnings(action="ignore"):  # the first reading gave the same
        book = load_workbook(io.BytesIO(original), read_only=True, data_only=True)
        book[title].reset_dimensions()  # some programs state them wrongly
        for cell in (cell for row in book[title] for cell in row if cell.value is not None):
            if (place := cell.coordinate.encode()) in places:
                value, kind = cell.value, {"s": "str", "d": "n"}.get(cell.data_type, cell.data_type)
                if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
                    value = to_excel(value, book.epoch)
                text = escape(str(int(value) if kind == "b" else value))
                results[place] = kind.encode(), text.encode()
    return results


def _with_result(results: dict[bytes, tuple[bytes, bytes]], cell: re.Match[bytes]) -> bytes:
    place, style, formula = cell.groups()
    if place not in results:
        return cell[0]
    kind, value = results[place]
    return b'<c r="%s"%s t="%s">%s<v>%s</v></c>' % (place, style, kind, formula, value)


def _lost_parts(original: bytes, copy: Path, load_warnings: Sequence[str]) -> list[str]:
    """Name, for a warning, what the original workbook has and the copy lacks."""
    with ZipFile(io.BytesIO(original)) as before, ZipFile(copy) as after:
        lost = [
            what for at, what in _LOST_BY_PATH.items() if _count(before, at) > _count(after, at)
        ]
        if _count(after, "xl/charts/chart"):
            lost.append("the finer formatting of charts")
        drawings = [n for n in before.namelist() if re.fullmatch(r"xl/drawings/\w+\.xml", n)]
        if any(_SHAPE.search(before.read(name)) for name in drawings):
            lost.append("shapes and text boxes")
    warned = "\n".join(load_warnings)
    return lost + [what for words, what in _LOST_BY_WARNING.items() if re.search(words, warned)]


def _count(archive: ZipFile, start: str) -> int:
    return sum(name.startswith(start) and not name.endswith("/") for name in archive.namelist())
