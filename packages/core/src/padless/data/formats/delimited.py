"""CSV, TSV and other delimited files, including rows that break their file's own rules.

Such a row is repaired only when one reading alone suits the other rows, and never silently.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from padless.data.formats.dialect import split_records
from padless.data.formats.header import Shape, header_warnings, shapes_of
from padless.data.formats.sniffing import Layout, sniff
from padless.data.formats.text import Text
from padless.data.table import Places, Request, Row, Table, numbered

_SHORT = "some rows have fewer cells than the others, and their last columns are read as empty"
_JOINED = "some rows have too many cells; the extra delimiters are read as part of the text"
_STRAY = "some quotes do not pair up, and are read as part of the text"
_FORMATS = {",": "CSV", "\t": "TSV", " ": "space-separated text", None: "a text on each line"}


@dataclass(frozen=True)
class Delimited(Table):
    # By line, the rows whose cells cannot be told apart, if the request keeps cells.
    unread: dict[int, str] = field(default_factory=dict)


def read_delimited(text: Text, request: Request) -> Table:
    layout = sniff(text, request)
    reader = _Reader(text, layout, request.keeps_cells)
    unsure = header_warnings(layout.header, f"line {layout.header_line}")
    return Delimited(
        text.file.name,
        _described(text, layout),
        list(layout.names) or (["text"] if layout.width == 1 else numbered(layout.width)),
        reader.rows,
        named=layout.header is not None,
        unit="line",
        warnings=(*text.warnings, *unsure),
        repairs=reader.repairs,
        unread=reader.unread,
    )


def _described(text: Text, layout: Layout) -> str:
    dialect = layout.dialect
    facts = [_FORMATS.get(dialect.delimiter, f"text separated by {dialect.delimiter!r}")]
    facts.append(text.encoding_name)
    if text.has_quotes and dialect.delimiter:
        facts.append("quotes as text" if dialect.quoting == "none" else "quotes as quoting")
    facts.append(f"header on line {layout.header_line}" if layout.header else "no header")
    return ", ".join(facts)


class _Reader:
    def __init__(self, text: Text, layout: Layout, keeps_cells: bool) -> None:
        self._text, self._layout, self._keeps_cells = text, layout, keeps_cells
        self.unread: dict[int, str] = {}
        self._dialect, self._width = layout.dialect, layout.width
        self.repairs: defaultdict[str, Places] = defaultdict(Places)

    def rows(self) -> Iterator[Row]:
        self.repairs.clear()
        width, first_line = self._width, self._layout.first_line
        for line, cells, raw in split_records(self._text.lines(), self._dialect):
            if line < first_line:
                continue
            if cells is not None and len(cells) == width and (raw is None or len(raw) == 1):
                yield line, cells
            elif raw and (cells is None or self._swallowed(cells, raw)):
                for number, physical in enumerate(raw, line):
                    yield from self._unquoted(number, physical)
            elif cells is not None and (len(cells) > 1 or width == 1 or cells[0].strip()):
                yield self._row(line, self._to_width(line, cells), cells)

    def _row(self, line: int, cells: list[str] | None, pieces: list[str]) -> Row:
        if cells is None and self._keeps_cells:
            self.unread[line] = (self._dialect.delimiter or "").join(pieces)
        return line, cells

    def _swallowed(self, cells: list[str], raw: list[str]) -> bool:
        """Whether two stray quotes made one cell of what are really several cells or rows."""
        if len(cells) == self._width and self._layout.sound_quotes:
            return False
        rows = [self._dialect.split(line) for line in raw if line.strip()]
        if len(rows[0]) != self._width or len(rows[-1]) != self._width:
            return False
        if len(raw) == 1:
            return True
        fitting = [self._fits(row) for row in rows]
        distinctive = any(shape.distinctive for shape in self._shapes)
        return distinctive and fitting[0] and fitting[-1] and sum(fitting) >= 0.7 * len(rows)

    def _unquoted(self, line: int, physical: str) -> Iterator[Row]:
        """Split a line with its quotes as ordinary characters, as they do not pair up."""
        if not physical.strip():
            return
        pieces = self._dialect.split(physical)
        cells = self._to_width(line, pieces)
        if cells is not None and '"' in physical:
            cells = [_unwrapped(cell) for cell in cells]
            # Half a row, as a file that was cut off ends in, must not pass for a whole one.
            cells = cells if self._fits(cells) else None
            if cells is not None:
                self.repairs[_STRAY].add(line)
        yield self._row(line, cells, pieces)

    def _to_width(self, line: int, cells: list[str]) -> list[str] | None:
        width = self._width
        if len(cells) < width:
            if any(map(str.strip, cells)) and self._lacks_a_named_cell(len(cells)):
                self.repairs[_SHORT].add(line)
            return cells + [""] * (width - len(cells))
        if not any(map(str.strip, cells[width:])) and (len(cells) == width or self._is_padded):
            return cells[:width]
        readings = [
            reading for at in range(width) if (reading := self._joined_at(cells, at)) is not None
        ]
        if len(readings) == 1:
            self.repairs[_JOINED].add(line)
            return readings[0]
        return None if any(map(str.strip, cells[width:])) else cells[:width]

    def _lacks_a_named_cell(self, cells: int) -> bool:
        return not self._layout.names or any(map(str.strip, self._layout.names[cells:]))

    def _joined_at(self, cells: list[str], at: int) -> list[str] | None:
        """The row with all its surplus cells put back into column `at`, if that makes sense."""
        shapes = self._shapes
        # A name or an id has no delimiter in it. A text is the longest thing in its row.
        if shapes[at].typed or 2 * shapes[at].length <= max(shape.length for shape in shapes):
            return None
        end = at + len(cells) - self._width + 1
        # In `text,food,price` the surplus is a second label, and in `text,3,75` half a number.
        for neighbour, piece in ((at - 1, cells[at]), (at + 1, cells[end - 1])):
            shape = shapes[neighbour] if 0 <= neighbour < self._width else None
            if shape and (piece.strip() in shape.values if shape.categorical else False):
                return None
            if shape and shape.typed and not shape.categorical and shape.fits(piece):
                return None
        row = [*cells[:at], (self._dialect.delimiter or "").join(cells[at:end]), *cells[end:]]
        return row if self._fits(row, but=at) else None

    def _fits(self, cells: list[str], but: int = -1) -> bool:
        return len(cells) == self._width and all(
            at == but or not cell.strip() or shape.fits(_unwrapped(cell))
            for at, (cell, shape) in enumerate(zip(cells, self._shapes, strict=True))
        )

    def _sound_records(self) -> Iterator[list[str]]:
        for line, cells, _ in split_records(self._text.lines(), self._dialect):
            if line >= self._layout.first_line and cells and any(cells):
                yield cells

    @cached_property
    def _is_padded(self) -> bool:
        """Whether most lines end in a spare delimiter, so that one there is no part of a text."""
        padded = rows = 0
        for cells in self._sound_records():
            rows += 1
            padded += len(cells) > self._width and not cells[-1].strip()
        return 2 * padded > rows

    @cached_property
    def _shapes(self) -> list[Shape]:
        width = self._width
        regular = sum(1 if len(cells) == width else -1 for cells in self._sound_records()) > 0
        if regular or self._is_padded:
            rows = (row[:width] for row in self._sound_records() if not any(row[width:]))
            return shapes_of((row for row in rows if len(row) == width), width)
        # Most texts have bare delimiters, so only the ends of most rows are where they belong.
        ends = (
            row if len(row) == width else [row[0], *[""] * (width - 2), row[-1]]
            for row in self._sound_records()
            if len(row) >= width
        )
        return shapes_of(ends, width)


def _unwrapped(cell: str) -> str:
    inner = cell.strip()
    return inner[1:-1] if len(inner) > 1 and inner[0] == inner[-1] == '"' else cell
