"""What openpyxl 3.1 drops from a workbook: what changes a cell is put back, the rest is named."""

import datetime
import io
import re
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import load_workbook
from openpyxl.utils.datetime import to_excel

# As openpyxl writes it: the place, the style, the formula, and an empty result.
_FORMULA_CELL = re.compile(
    rb'<c r="(\w+)"([^<>]*)>(<f\b[^<>]*(?:/>|>[^<]*</f>))(?:<v ?/>|<v></v>)</c>'
)
# A space between two differently formatted words, which a reader drops unless it is marked.
_BARE_SPACE = re.compile(rb"<t>(?=\s+</t>)")
_SHAPE = re.compile(rb"<(\w+:)?(sp|cxnSp)[ >]")
# By where a workbook stores them.
_PARTS = {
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
# By openpyxl's warnings.
_COMPLAINTS = {
    "Sparkline": "sparklines",
    "onditional [Ff]ormatting": "some conditional formats",
    "Data Validation": "some drop-down lists",
    "Protected Range": "some protected ranges",
    "outside the limits for dates": "numbers that are too large for their date format",
    "Cannot parse header or footer": "a page header or footer",
    "Print area cannot be set": "a print area",
}


def load(original: bytes) -> Any:
    """openpyxl deletes `x005F_`, so a text's own `_x0041_` would become `A`. It spares `x005f_`."""
    respelled = io.BytesIO()
    with ZipFile(io.BytesIO(original)) as source, ZipFile(respelled, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            holds_text = name.endswith(".xml")
            target.writestr(name, part.replace(b"_x005F_", b"_x005f_") if holds_text else part)
    return load_workbook(respelled, rich_text=True)


def save(book: Any, original: bytes, path: Path) -> None:
    """Without its formulas' results, a workbook has empty cells for any program but Excel."""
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
    """By place: the type of a formula's stored result, and that result as XML."""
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


def lost_parts(original: bytes, copy: Path, complaints: Sequence[str]) -> list[str]:
    with ZipFile(io.BytesIO(original)) as before, ZipFile(copy) as after:
        lost = [what for at, what in _PARTS.items() if _count(before, at) > _count(after, at)]
        if _count(after, "xl/charts/chart"):
            lost.append("the finer formatting of charts")
        drawings = [n for n in before.namelist() if re.fullmatch(r"xl/drawings/\w+\.xml", n)]
        if any(_SHAPE.search(before.read(name)) for name in drawings):
            lost.append("shapes and text boxes")
    said = "\n".join(complaints)
    return lost + [what for words, what in _COMPLAINTS.items() if re.search(words, said)]


def _count(archive: ZipFile, start: str) -> int:
    return sum(name.startswith(start) and not name.endswith("/") for name in archive.namelist())
