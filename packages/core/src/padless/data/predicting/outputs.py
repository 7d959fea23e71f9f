"""Predictions beside the user's own columns, in a file that appears whole or not at all."""

import csv
import datetime
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from padless.data.cells import is_formula
from padless.data.predicting.parquet import parquet_rows
from padless.data.predicting.replacing import refuse_to_replace, replacing
from padless.data.table import Sheet, counted
from padless.errors import UserError
from padless.notices import warn

if TYPE_CHECKING:
    from padless.data.predicting.kept_workbook import KeptWorkbook

_WriteRow = Callable[[list[object]], object]
_Style = Callable[[Any, Any], None]

# What a spreadsheet gives back unchanged as a number: no leading or trailing zero, 15 digits.
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d{0,10}|-?(0|[1-9]\d{0,6})\.\d{0,7}[1-9]", re.ASCII)
EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


@dataclass(frozen=True)
class Output:
    _write_row: Callable[[Sequence[object], Sequence[object], int], object]

    def write(
        self,
        rows: Sequence[Sequence[object]],
        added_cells: Sequence[Sequence[object]],
        lines: Sequence[int] = (),
    ) -> None:
        """Append rows. `added_cells` has, for each row, one cell for each added column."""
        for row, added, line in zip(rows, added_cells, lines or [0] * len(rows), strict=True):
            self._write_row(row, added, line)


def free_names(columns: Sequence[str], added: Sequence[str]) -> list[str]:
    """Names for the added columns that are none of the user's: `prediction_2` for `prediction`."""
    taken = {column.strip().casefold() for column in columns}
    names = []
    for wanted in added:
        name, number = wanted, 1
        while name.casefold() in taken:
            number += 1
            name = f"{wanted}_{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def check_output(
    path: str | os.PathLike[str] | None, data: object = None, *, overwrite: bool = False
) -> None:
    """Refuse an unusable --out before the work starts. `data` is the input."""
    if path is not None:
        refuse_to_replace(_target(path), data, overwrite=overwrite)


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser()
    if target.suffix.lower() not in _WRITERS or target.is_dir():
        raise UserError(f"--out {target} must be a file that ends in {', '.join(_WRITERS)}.")
    return target


@contextmanager
def open_output(
    path: str | os.PathLike[str],
    columns: Sequence[str],
    added: Sequence[str],
    *,
    exact: bool = False,
    overwrite: bool = False,
    sheet: Sheet | None = None,
    style: _Style | None = None,
) -> Iterator[Output]:
    """Stream rows to `path`, in the format of its extension.

    With `exact`, CSV and TSV keep the cells that a spreadsheet would run as they are. With the
    `sheet` that the rows came from, an xlsx is a copy of their workbook, and `write` needs `lines`.
    `style` gets a new xlsx's workbook and sheet, as XlsxWriter's objects, before any row.
    """
    target = _target(path)
    writer = _WRITERS[target.suffix.lower()]
    if isinstance(writer, partial):
        writer = partial(writer, exact=exact)
    names = free_names(columns, added)
    with replacing(target, overwrite=overwrite) as draft:
        if sheet and writer is _workbook and (book := _kept_workbook(sheet, names)):
            yield Output(partial(_fill_row, book))
            book.save(draft)
        else:
            writer = partial(_workbook, style=style) if writer is _workbook else writer
            with writer(draft, [*columns, *names]) as write_row:
                yield Output(lambda row, added, _: write_row([*row, *added]))


def _kept_workbook(sheet: Sheet, names: Sequence[str]) -> "KeptWorkbook | None":
    from padless.data.predicting.kept_workbook import KeptWorkbook

    try:
        return KeptWorkbook(sheet, names)
    except Exception:  # openpyxl reads less than calamine, and fails with many unrelated types
        warn(
            f"the result has only the values of the sheet {sheet.name!r}. To keep formulas, "
            f"formats and other sheets, save {sheet.file} from your spreadsheet program as an "
            "Excel Workbook (.xlsx), and give that."
        )
        return None


def _fill_row(
    book: "KeptWorkbook", row: Sequence[object], added: Sequence[object], line: int
) -> None:
    if any(cell not in (None, "") for cell in row):  # a blank row stays blank
        book.write(line, [*map(_sheet_value, added)])


def _sheet_value(cell: Any) -> object:
    if isinstance(cell, bool):
        return cell
    if _is_exact_number(cell):
        return float(cell)
    return _as_text(cell).encode(errors="backslashreplace").decode() or None


@contextmanager
def _delimited(
    path: Path, header: list[str], *, delimiter: str, bom: bool, exact: bool = False
) -> Iterator[_WriteRow]:
    changed = 0

    def escaped(cell: object) -> str:
        """The cell as text, with an apostrophe before what a spreadsheet would run as a formula."""
        nonlocal changed
        text = cell if isinstance(cell, str) else _as_text(cell)
        if exact or not is_formula(text):
            return text
        changed += 1
        return f"'{text}"

    encoding = "utf-8-sig" if bom else "utf-8"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(escaped, header))
        yield lambda row: writer.writerow(map(escaped, row))
    if changed:
        warn(
            f"an apostrophe was put in front of {counted(changed, 'cell')} that a spreadsheet "
            "would run as a formula. If a program reads the file next, give --exact."
        )


def _as_text(cell: object) -> str:
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None or cell != cell else str(cell)


@contextmanager
def _json_lines(path: Path, header: list[str]) -> Iterator[_WriteRow]:
    keys = _distinct(header)
    encode = json.JSONEncoder(ensure_ascii=False, default=str, allow_nan=False).encode

    def line(row: list[object]) -> str:
        record = dict(zip(keys, row, strict=True))
        try:
            return encode(record)
        except ValueError:
            # JSON has no NaN or infinity.
            return encode(
                json.loads(json.dumps(record, default=str), parse_constant=lambda _: None)
            )

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield lambda row: file.write(line(row) + "\n")


def _distinct(header: list[str]) -> list[str]:
    return free_names([], header) if len(set(header)) < len(header) else header


@contextmanager
def _workbook(path: Path, header: list[str], style: _Style | None = None) -> Iterator[_WriteRow]:
    if len(header) > _EXCEL_COLUMNS:
        raise UserError(f"A sheet holds {_EXCEL_COLUMNS:,} columns. Give --out a .csv file.")
    with _new_book(path) as book:
        formats = {
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        }
        sheet: Any = None
        at = cut = 0

        def start_sheet() -> None:
            nonlocal sheet, at
            sheet, at = book.add_worksheet(), 1
            sheet.freeze_panes(1, 0)
            if style:
                style(book, sheet)
            for column, name in enumerate(header):
                write_text(sheet, 0, column, name)

        def write_row(row: list[Any]) -> None:
            nonlocal at, cut
            if at == EXCEL_ROWS:
                warn(f"A sheet holds {EXCEL_ROWS:,} rows: the rest go on the next sheet.")
                start_sheet()
            for column, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(at, column, cell)
                elif type(cell) in formats:
                    sheet.write_datetime(at, column, cell, formats[type(cell)])
                elif _is_exact_number(cell):
                    sheet.write_number(at, column, float(cell))
                elif text := _as_text(cell):
                    cut += len(text) > _EXCEL_CHARACTERS
                    write_text(sheet, at, column, text)
            at += 1

        start_sheet()
        yield write_row
    if cut:
        warn(
            f"Excel holds {_EXCEL_CHARACTERS:,} characters in a cell, so {cut:,} cells were cut. "
            "Give --out a .csv or .jsonl file to keep them whole."
        )


@contextmanager
def _new_book(path: Path) -> Iterator[Any]:
    """Open an XlsxWriter workbook, and remove the scratch files that it leaves if a write fails."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with TemporaryDirectory(".partial", ".", path.parent, ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(str(path), options | {"tmpdir": scratch})
        try:
            yield book
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            for sheet in book.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()


def write_text(sheet: Any, row: int, column: int, text: str) -> None:
    text = text.encode(errors="backslashreplace").decode()
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text XML and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:_EXCEL_CHARACTERS])
    else:
        sheet.write_string(row, column, text)


def _is_exact_number(cell: object) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    return isinstance(cell, int | str) and _PLAIN_NUMBER.fullmatch(str(cell)) is not None


_WRITERS: dict[str, Callable[[Path, list[str]], AbstractContextManager[_WriteRow]]] = {
    ".csv": partial(_delimited, delimiter=",", bom=True),
    ".tsv": partial(_delimited, delimiter="\t", bom=False),
    ".jsonl": _json_lines,
    ".xlsx": _workbook,
    ".parquet": lambda path, header: parquet_rows(path, _distinct(header)),
}
