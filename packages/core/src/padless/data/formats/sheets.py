"""Workbooks: xlsx, xls, xlsb and ods. One that would not fit into memory is refused unread."""

import io
import re
import zipfile
import zlib
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from padless.data import limits, names
from padless.data.cells import as_text
from padless.data.formats.file import File
from padless.data.formats.records import with_header
from padless.data.label_sheet import SUGGESTED
from padless.data.table import WHOLE, Parts, Request, Row, Sheet, Table, listed, numbered
from padless.errors import UserError
from padless.notices import chose

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>")
_STRING_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,18})""")
_SHORTEST_USE = len('<c t="s"><v>0</v></c>')
_BLOCK_BYTES = 1 << 22


def read_workbook(file: File, request: Request) -> Parts:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with file.open() as stream:
        content = io.BytesIO(whole := stream.read())
    try:
        _check_size(content, file.name)
        with CalamineWorkbook.from_filelike(content) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            wanted = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            if request.options.sheet is not None:
                wanted = [_named([sheet.name for sheet in sheets], request.options.sheet, file)]
            grids = {name: _cells(book.get_sheet_by_name(name), file) for name in wanted}
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        if "Cell limit exceeded" in str(error):
            raise _too_many_cells(file.name) from None
        raise UserError(
            f"Cannot open {file.name} as a workbook ({error}). If it has a password, remove that; "
            "otherwise save it again as xlsx or CSV."
        ) from None
    tables = {
        name: with_header(_table(file, name, grid, alone=len(sheets) == 1), request)
        for name, grid in grids.items()
        if grid
    }
    if not tables:
        raise UserError(f"{file.name} has no rows in {listed(wanted, 'or')}.")
    for name, table in tables.items():
        header_row = len(grids[name]) - (table.total or 0)
        request.sheets[table.source] = Sheet(file.name, whole, name, header_row)
    splits = {split: name for name in tables if (split := names.split_of(name))}
    named_once = len(splits) == sum(1 for name in tables if names.split_of(name))
    if "train" in splits and len(splits) > 1 and named_once:
        unused = [n for n in tables if not names.split_of(n) and _is_table(tables[n], request)]
        tables[splits["train"]] = tables[splits["train"]].beside(unused)
        return {split: partial(tables.__getitem__, name) for split, name in splits.items()}
    return {WHOLE: partial(tables.__getitem__, _data_sheet(tables, file, request))}


def _named(sheets: list[str], wanted: str, file: File) -> str:
    for name in sheets:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    raise UserError(f"{file.name} has no sheet {wanted!r}. Give --sheet {listed(sheets, 'or')}.")


def _cells(sheet: Any, file: File) -> list[list[Any]]:
    # calamine counts from the first filled cell, and the grid starts at A1.
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > limits.SHEET_CELLS:
        raise _too_many_cells(file.name)
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # A label merged down over several rows belongs to each. A title merged across is said once.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    return grid


def _table(file: File, sheet: str, grid: list[list[Any]], *, alone: bool) -> Table:
    def rows() -> Iterator[Row]:
        for number, cells in enumerate(grid, 1):
            yield number, [_int_if_whole(cell) if type(cell) is float else cell for cell in cells]

    source = file.name if alone else f"{file.name}, sheet {sheet}"
    columns = numbered(len(grid[0])) if len(grid[0]) > 1 else ["text"]
    return Table(source, "workbook", columns, rows, named=False, total=len(grid))


def _int_if_whole(number: float) -> float:
    """A whole number as an int. A sheet stores every number as a float, ids and classes too."""
    return int(number) if number.is_integer() and abs(number) < 1e18 else number


def _data_sheet(tables: dict[str, Table], file: File, request: Request) -> str:
    """The name of the one sheet that holds data and not notes."""
    if len(tables) == 1:
        return next(iter(tables))
    expected = request.expected_names()
    plausible = [name for name, table in tables.items() if _is_table(table, request)]
    with_text = [
        name
        for name in plausible
        if tables[name].named
        and any(names.text_rank(c) or names.key(c) in expected for c in tables[name].columns)
    ]
    if len(rounds := [name for name in tables if SUGGESTED in tables[name].columns]) == 1:
        plausible = rounds
    elif len(with_text) == 1 and with_text[0] == max(plausible, key=lambda n: tables[n].total or 0):
        plausible = with_text
    if len(plausible) != 1:
        raise UserError(
            f"{file.name} has several sheets that could hold the data: "
            f"{listed(plausible or tables)}. Choose one with --sheet."
        )
    chose("Sheet", plausible[0], "--sheet")
    return plausible[0]


def _is_table(table: Table, request: Request) -> bool:
    filled = (sum(map(bool, map(as_text, cells or ()))) for _, cells in islice(table.rows(), 100))
    return sum(count >= (2 if request.needs_labels else 1) for count in filled) >= 2


def _check_size(content: io.BytesIO, source: str) -> None:
    if content.read(2) == b"PK":
        with zipfile.ZipFile(content) as archive:
            parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
            sheets = [part for part in parts if part.filename.startswith("xl/worksheets/")]
            for sheet in sheets:
                _check_corner(archive, sheet, source)
            room = limits.WORKBOOK_BYTES - sum(part.file_size for part in parts)
            if room < 0 or _repeats_exceed(archive, sheets, room):
                raise UserError(
                    f"{source} unpacks to more than {limits.WORKBOOK_BYTES:,} bytes, counting a "
                    "repeated text for each of its cells. Save the sheet as CSV, or split it."
                )
    content.seek(0)


def _too_many_cells(source: str, reach: str = "too far") -> UserError:
    return UserError(
        f"{source}: a sheet reaches {reach}, and may span at most {limits.SHEET_CELLS:,} cells. "
        "Copy the table into a new workbook, or save it as CSV."
    )


def _check_corner(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, source: str) -> None:
    """Refuse a sheet that spans too many cells. It would be loaded as a dense grid."""
    with archive.open(sheet) as stream:
        corner = _DIMENSION.search(stream.read(4096))
    letters, rows = corner.groups() if corner else (b"A", b"1")
    columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(letters)))
    if columns * int(rows) > limits.SHEET_CELLS:
        raise _too_many_cells(source, f"to cell {(letters + rows).decode()}")


def _repeats_exceed(archive: zipfile.ZipFile, sheets: list[zipfile.ZipInfo], room: int) -> bool:
    """Whether shared strings take over `room` bytes once calamine copies them into each cell."""
    ends, offset = array("q", [0]), 0
    for part in archive.infolist():
        if part.filename.lower().endswith("sharedstrings.xml"):
            for block in _blocks(archive, part):
                ends.extend(offset + end.start() for end in _STRING_END.finditer(block))
                offset += len(block)
    sizes = np.diff(ends)
    most_uses = sum(sheet.file_size for sheet in sheets) // _SHORTEST_USE
    if int(sizes.max(initial=0)) * most_uses <= room:
        return False
    for sheet in sheets:
        for block in _blocks(archive, sheet):
            uses = np.fromiter(map(int, _STRING_USE.findall(block)), np.int64)
            room -= int(sizes[uses[uses < len(sizes)]].sum())
            if room < 0:
                return True
    return False


def _blocks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a part in blocks that end after a tag, so that no match lies across two."""
    rest = b""
    with archive.open(part) as stream:
        while more := stream.read(_BLOCK_BYTES):
            block = rest + more
            tag = block.rfind(b"</", -4096, -64)
            cut = len(block) if tag < 0 else block.find(b">", tag) + 1 or len(block)
            yield block[:cut]
            rest = block[cut:]
    yield rest
