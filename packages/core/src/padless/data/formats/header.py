"""Finding the header, if there is one, below any titles and notes.

A header is told from a row of data, as a broken row is, by the shape of each column's cells.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from padless.data import names
from padless.data.cells import SPREADSHEET_ERRORS, as_number, is_date, length, means_no_number
from padless.data.label_sheet import SUGGESTED
from padless.data.limits import COLUMNS

_LEAD_ROWS, _MAX_VALUES, _LONGEST_LABEL = 30, 5000, 30
_SENTENCE_MARK = re.compile(r"[!?,;。！？，；…]|\.$")


@dataclass(frozen=True)
class Shape:
    """What the cells of one column look like."""

    values: Counter[str]
    # Numbers or dates.
    typed: bool
    # A few short values that repeat, as labels do.
    categorical: bool
    length: float

    @property
    def distinctive(self) -> bool:
        """Whether a cell that belongs elsewhere would stand out here."""
        return self.typed or self.categorical

    def fits(self, cell: str, times: int = 1) -> bool:
        """Whether the cell could belong here. A class must occur at least `times` times."""
        cell = cell.strip()
        if cell in SPREADSHEET_ERRORS or (self.categorical and self.values[cell] >= times):
            return True
        return is_typed(cell) if self.typed else not self.categorical


def is_typed(cell: str) -> bool:
    return as_number(cell) is not None or is_date(cell)


def shapes_of(rows: Iterable[Sequence[str]], width: int) -> list[Shape]:
    counts: list[Counter[str]] = [Counter() for _ in range(min(width, COLUMNS + 1))]
    remaining = iter(rows)
    while chunk := list(islice(remaining, 1000)):
        for values, cells in zip(counts, zip_longest(*chunk, fillvalue=""), strict=False):
            if len(values) < _MAX_VALUES:
                values.update(filter(None, map(str.strip, cells)))
    return [_shape(values) for values in counts]


def _shape(values: Counter[str]) -> Shape:
    for error in SPREADSHEET_ERRORS.intersection(values):
        del values[error]
    total = values.total()
    if not total:
        return Shape(values, typed=False, categorical=False, length=0)
    mean = sum(length(value) * count for value, count in values.items()) / total
    typed = sum(count for value, count in values.items() if is_typed(value))
    repeated = sum(count for count in values.values() if count > 1)
    categorical = 2 * repeated >= total and mean <= _LONGEST_LABEL and len(values) < _MAX_VALUES
    return Shape(values, 2 * typed >= total, categorical, mean)


@dataclass(frozen=True)
class Header:
    # Its index among the rows that were given.
    at: int
    # How many of its cells are usual or expected column names.
    known: int
    # False when it might also be a row of data with a label of its own.
    sure: bool = True


def find_header(rows: Sequence[Sequence[str]], expected: frozenset[str]) -> Header | None:
    """The header among a table's first rows, or None when the data starts at once."""
    filled = [
        (at, row[: COLUMNS + 1])
        for at, row in enumerate(rows)
        if any(map(str.strip, row[:COLUMNS]))
    ]
    if not filled:
        return None
    for at, row in filled[:_LEAD_ROWS]:
        if SUGGESTED in row:
            return Header(at, 2)
    # Files that were joined repeat their header, which must not make its names look like values.
    distinct = dict.fromkeys(tuple(row) for _, row in filled)
    shapes = shapes_of(distinct, max(map(len, distinct)))
    one_column = sum(1 for shape in shapes if shape.values) == 1
    if one_column:
        at, row = filled[0]
        # Among plain lines, "Spam" or "Five stars" is a text like any other.
        name = "".join(row)[:200]
        says_so = names.text_rank(name) or names.label_rank(name) == 2
        is_heading = _known(row, expected) and (says_so or names.key(name) in expected)
        return Header(at, 1) if is_heading else None

    lead = []
    for at, row in filled[:_LEAD_ROWS]:
        if _is_counting(row, shapes):
            return Header(at, 0)
        if _is_data(row, shapes, expected):
            break
        if sum(1 for cell in row if cell.strip()) > 1 or (_known(row, expected) and len(row) > 1):
            lead.append((at, row))
    return _by_names(lead, shapes, expected) or _by_contrast(lead, shapes)


def _known(row: Sequence[str], expected: frozenset[str]) -> int:
    return sum(
        1
        for cell in map(str.strip, row)
        if (len(cell) <= 200 and names.key(cell) in expected)
        or (names.is_usual(cell) and not _SENTENCE_MARK.search(cell))
    )


def _is_counting(row: Sequence[str], shapes: list[Shape]) -> bool:
    """Whether the row is the header 0, 1, 2 that pandas writes for columns with no names."""
    cells = [cell.strip() for cell in row if cell.strip()]
    over_text = any(
        cell.strip() and not shape.distinctive for cell, shape in zip(row, shapes, strict=False)
    )
    return over_text and len(cells) > 1 and cells == [str(at) for at in range(len(cells))]


def _is_data(row: Sequence[str], shapes: list[Shape], expected: frozenset[str]) -> bool:
    cells = [(cell, shape) for cell, shape in zip(row, shapes, strict=False) if cell.strip()]
    # A header that spans two rows has its names twice.
    known = _known(row, expected)
    times = 3 if known > 1 else 2
    # In `text,spam` the second name is also a class, but the first is no text of this column.
    if known == len(cells) > 1 and any(not s.distinctive and s.length > 15 for _, s in cells):
        return False
    fitting = [shape.fits(cell, times) for cell, shape in cells if shape.distinctive]
    return len(cells) > 1 and not _is_note(cells[0][0]) and 2 * sum(fitting) >= max(len(fitting), 1)


def _by_names(
    lead: list[tuple[int, Sequence[str]]], shapes: list[Shape], expected: frozenset[str]
) -> Header | None:
    best: Header | None = None
    best_filled = 0
    for position, (at, row) in enumerate(lead):
        known = _known(row, expected)
        cells = [(cell, shape) for cell, shape in zip(row, shapes, strict=False) if cell.strip()]
        # One usual word proves little: "question" is a label too, and "review" may be a text.
        proven = known > 1 or all(_is_name(cell) for cell, _ in cells)
        proven |= any(_known([cell], expected) and not shape.categorical for cell, shape in cells)
        after_data = known == 1 and any(
            not all(map(_is_name, above)) for _, above in lead[:position]
        )
        # What is above the header is dropped, so rows of its own width make one word doubtful.
        alike = [above for _, above in lead[:position] if _could_be_row(above, len(cells))]
        sure = known > 1 or not alike or _has_word_over_numbers(cells)
        proven &= sure or all(_is_name(cell) for above in alike for cell in above)
        better = best is None or (known, len(cells)) > (best.known, best_filled)
        if known and proven and better and not (after_data and position > 2):
            best, best_filled = Header(at, known, sure), len(cells)
    return best


def _could_be_row(row: Sequence[str], width: int) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return len(cells) >= width and not _is_note(cells[0])


def _is_note(first_cell: str) -> bool:
    """Whether the cell starts a note above the table, such as "Rows:, 1200"."""
    return first_cell.strip().endswith((":", "：")) and length(first_cell) < 20


def _has_word_over_numbers(cells: list[tuple[str, Shape]]) -> bool:
    return any(
        shape.typed and not is_typed(cell.strip()) and not means_no_number(cell.strip())
        for cell, shape in cells
    )


def _by_contrast(lead: list[tuple[int, Sequence[str]]], shapes: list[Shape]) -> Header | None:
    """Find a header without known names: the fullest first row that is unlike those below."""
    found: Header | None = None
    most = 0
    for at, row in lead:
        cells = [
            (cell.strip(), shape) for cell, shape in zip(row, shapes, strict=False) if cell.strip()
        ]
        all_names = all(_is_name(cell) for cell, _ in cells)
        question_over_labels = any(shape.categorical and cell[-1] in "?？" for cell, shape in cells)
        name_over_prose = any(shape.length > max(2 * length(cell), 15) for cell, shape in cells)
        only_outlier = any(
            shape.categorical
            and list(shape.values.values()).count(1) == 1
            and not shape.fits(cell, 2)
            for cell, shape in cells
        )
        # A survey's headings are whole questions. Any other sentence makes this a row of data.
        headings = all(_is_name(cell) or cell[-1] in "?？:：)）" for cell, _ in cells)
        sure = (_has_word_over_numbers(cells) and headings) or question_over_labels
        # "Customer comment" over prose, beside a word that is none of the labels.
        says_text = any(names.text_rank(cell[:200]) and not s.distinctive for cell, s in cells)
        sure |= all_names and says_text and name_over_prose and only_outlier
        if not (sure or (all_names and (name_over_prose or only_outlier))):
            if found or len(cells) >= sum(1 for shape in shapes if shape.values):
                break
        elif len(cells) > most or (len(cells) == most and sure and all_names):
            found, most = Header(at, 0, sure=sure and all_names), len(cells)
    return found


def _is_name(cell: str) -> bool:
    cell = cell.strip()
    return length(cell) <= 30 and len(cell.split()) <= 4 and not _SENTENCE_MARK.search(cell)


def header_warnings(header: Header | None, place: str) -> tuple[str, ...]:
    """Warn of a header that may be data. No cell is quoted, as warnings go into `run.json`."""
    if header is None or header.sure:
        return ()
    above = ", and anything above it is left out" if header.at else ""
    return (
        f"{place} is taken for the header{above}. "
        "If it is data, put a header such as text,label at the top.",
    )
