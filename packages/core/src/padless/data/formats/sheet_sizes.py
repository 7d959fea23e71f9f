"""Refuse an xlsx that would not fit into memory, before any of it is loaded."""

import io
import re
import zipfile
from array import array
from collections.abc import Iterator

import numpy as np

from padless.data import limits
from padless.errors import UserError

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>")
_STRING_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,18})""")
_SHORTEST_USE = len('<c t="s"><v>0</v></c>')
_BLOCK_BYTES = 1 << 22


def check_size(content: io.BytesIO, source: str) -> None:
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


def too_many_cells(source: str, reach: str = "too far") -> UserError:
    return UserError(
        f"{source}: a sheet reaches {reach}, and may span at most {limits.SHEET_CELLS:,} cells. "
        "Copy the table into a new workbook, or save it as CSV."
    )


def _check_corner(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, source: str) -> None:
    """A sheet is loaded as a dense grid, so one cell in a far corner could use up all memory."""
    with archive.open(sheet) as stream:
        corner = _DIMENSION.search(stream.read(4096))
    letters, rows = corner.groups() if corner else (b"A", b"1")
    columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(letters)))
    if columns * int(rows) > limits.SHEET_CELLS:
        raise too_many_cells(source, f"to cell {(letters + rows).decode()}")


def _repeats_exceed(archive: zipfile.ZipFile, sheets: list[zipfile.ZipInfo], room: int) -> bool:
    """The file holds a text once, and calamine copies it into every cell that points to it."""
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
    """Cut after an end tag where one is near, so that no match lies across two blocks."""
    rest = b""
    with archive.open(part) as stream:
        while more := stream.read(_BLOCK_BYTES):
            block = rest + more
            tag = block.rfind(b"</", -4096, -64)
            cut = len(block) if tag < 0 else block.find(b">", tag) + 1 or len(block)
            yield block[:cut]
            rest = block[cut:]
    yield rest
