"""The user's table while it is being labelled, and writing it with a round's rows on top."""

import json
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from padless.data.cells import as_number, as_text, length
from padless.data.columns.profiles import columns_of
from padless.data.label_sheet import LINE, PICKED, ROUND, SETTINGS, SUGGESTED, SheetSettings
from padless.data.labels.listed import LabelList
from padless.data.labels.literals import parse_literal
from padless.data.predicting.outputs import EXCEL_ROWS, free_names, open_output, write_text
from padless.data.reading import Reading
from padless.data.rows import gather, ruled_row, without_audit
from padless.data.table import Table
from padless.errors import UserError
from padless.notices import silenced, waiting
from padless.tasks.base import Integers, Mask, Task

_FORMATS = (".xlsx", ".csv", ".tsv")
_BLOCK_ROWS = 1024
_TEXT_WIDTH, _LEAST_WIDTH, _MOST_WIDTH = 80, 20, 45


class Cells(NamedTuple):
    """What a row has in the columns that labelling fills."""

    label: object
    suggested: str | None
    picked: object
    round: object


@dataclass(frozen=True)
class UserSheet:
    """All rows of the table. A row goes by its position among them."""

    names: list[str]
    packed: list[bytes]
    """The rows in compressed blocks. As objects, a million would leave no room for the encoder."""
    text_column: str
    label_at: int
    lines: Integers
    labels: Sequence[object]
    picked: Sequence[object]
    rounds: Sequence[object]
    is_kept: Mask
    """False for blank rows, and for the dashes under a header."""

    def cells(self, position: int) -> Cells:
        return Cells(self.labels[position], None, self.picked[position], self.rounds[position])

    def rows(self, positions: Iterable[int]) -> Iterator[tuple[int, Sequence[object]]]:
        """Each position with its row's cells, and last its line before the first round."""
        for number, own in groupby(positions, lambda position: position // _BLOCK_ROWS):
            block = pickle.loads(zlib.decompress(self.packed[number]))
            yield from ((position, block[position % _BLOCK_ROWS]) for position in own)

    def round_of(self, position: int) -> int:
        return max(int(as_number(as_text(self.rounds[position])) or 0), 0)

    @property
    def text_places(self) -> list[int]:
        parts = (self.text_column, *self.text_column.split(","))
        return [at for at, name in enumerate(self.names) if name in parts]

    @property
    def suggestion_at(self) -> int:
        """Beside the labels, if that moves no column that a flag may name by its number."""
        return max(self.label_at, *self.text_places) + 1


def check_format(path: Path, rows: int = 0) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"--out {path} must be a sheet, whose name ends in .xlsx, .csv or .tsv.")
    if path.suffix.lower() == ".xlsx" and rows >= EXCEL_ROWS:
        raise UserError(f"An Excel sheet cannot hold {rows:,} rows. Give --out a .csv file.")


def labels_by_row(reading: Reading) -> list[tuple[str, ...]]:
    task = reading.schema.task_type
    found: list[tuple[str, ...]] = [()] * len(reading.examples)
    rows, labels = task.label_pairs(reading.examples.compact_targets)
    for row, label in zip(rows.tolist(), labels.tolist(), strict=True):
        found[row] += (task.labels[label],)
    return found


def label_speller(task: Task) -> Callable[[tuple[str, ...]], str]:
    """A function that writes a row's labels as a person would, if that reads back the same."""
    known = LabelList(task.labels)

    @cache
    def spelled(labels: tuple[str, ...]) -> str:
        text = ", ".join(labels)
        if len(labels) == 1 or (labels and known.split(text) == labels and not parse_literal(text)):
            return text
        return json.dumps(labels, ensure_ascii=False)

    return spelled


def read_sheet(table: Table, reading: Reading) -> UserSheet:
    """The table that `reading` came from, with a plain column for the texts and one for labels."""
    lines, cells, _ = gather(table)
    cells = without_audit(table, cells)[1]
    own = [
        column
        for column in columns_of(table.columns, [()] * len(cells))
        if column.name not in (SUGGESTED, PICKED, ROUND, LINE)
        if not column.name.startswith(SETTINGS)
        if table.columns[column.position].strip() or any(map(as_text, cells[column.position]))
    ]
    names, columns = [c.name for c in own], [cells[c.position] for c in own]
    empty: list[object] = [None] * len(lines)

    def column_for(name: str | None, usual: str) -> int:
        """A field inside an object gets a column of its own, and a numbered column a name."""
        if name is None or names.count(name) != 1:
            names.extend(free_names(names, [usual]))
            columns.append(empty.copy())
            return len(names) - 1
        at = names.index(name)
        if not table.named and name != usual:
            names[at] = usual
        return at

    def fill(at: int, own_lines: Integers, values: Sequence[str]) -> None:
        for position, value in zip(lines.searchsorted(own_lines).tolist(), values, strict=True):
            columns[at][position] = value

    schema, rows, text_column = reading.schema, reading.examples, str(reading.schema.text_column)
    if "," not in text_column or any(names.count(name) != 1 for name in text_column.split(",")):
        text_column = names[text_at := column_for(text_column, "text")]
        if text_at >= len(own):
            fill(text_at, rows.lines, rows.texts)
            fill(text_at, reading.unlabelled_lines, (reading.unlabelled or rows.inputs[:0]).texts)
    # A tool's own column has each annotator's vote, and not the verdict.
    label_at = column_for(None if reading.has_votes else schema.label_column, "label")
    fill(label_at, rows.lines, [*map(label_speller(schema.task_type), labels_by_row(reading))])
    added = dict(zip(table.columns, cells, strict=True))
    is_filled = [any(cell not in (None, "") for cell in row) for row in zip(*columns, strict=True)]
    whole = zip(*columns, added.get(LINE) or map(int, lines), strict=True)
    blocks = iter(lambda: list(islice(whole, _BLOCK_ROWS)), [])
    return UserSheet(
        names,
        [zlib.compress(pickle.dumps(block), 1) for block in blocks],
        text_column,
        label_at,
        lines,
        labels=columns[label_at],
        picked=added.get(PICKED, empty),
        rounds=added.get(ROUND, empty),
        is_kept=np.array(is_filled) & ~ruled_row(cells),
    )


def write_sheet(
    path: Path,
    sheet: UserSheet,
    settings: SheetSettings,
    labels: Sequence[str],
    changes: Mapping[int, Cells],
    top: Sequence[int],
    overwrite: bool,
) -> None:
    """Write the rows at the positions `top`, and then all others in their order."""
    check_format(path, rows := int(sheet.is_kept.sum()))
    stored = settings.header_cells()
    # The last column is a full one, since Excel leaves a row's last empty cells out of a CSV.
    header = [*sheet.names, PICKED, ROUND, *stored, LINE]
    header.insert(suggestion_at := sheet.suggestion_at, SUGGESTED)
    is_rest = sheet.is_kept.copy()
    is_rest[list(top)] = False
    is_single = settings.task == "single-label"
    style = partial(_style, sheet, labels, is_single, len(stored))
    with (
        waiting(f"Writing {path}", rows) as advance,
        # The apostrophes that CSV gets are undone on reading, so they need no warning.
        nullcontext() if path.suffix.lower() == ".xlsx" else silenced(),
        open_output(path, header, (), overwrite=overwrite, style=style) as output,
    ):
        for position, (*row, line) in sheet.rows(chain(top, map(int, np.flatnonzero(is_rest)))):
            own = changes.get(position) or sheet.cells(position)
            row[sheet.label_at] = own.label
            row.insert(suggestion_at, own.suggested)
            marks = [own.picked, own.round, *[None] * len(stored), line]
            output.write([row], [marks])
            advance(1)


def _style(
    sheet: UserSheet, labels: Sequence[str], is_single: bool, stored: int, book: Any, page: Any
) -> None:
    """Give a workbook its widths, a filter, and the drop-down of the labels."""
    label_at, rows, marks_at = sheet.label_at, int(sheet.is_kept.sum()), len(sheet.names) + 1
    line_at = marks_at + 2 + stored
    for at in sheet.text_places:
        page.set_column(at, at, _TEXT_WIDTH, book.add_format({"text_wrap": True}))
    width = min(max(_LEAST_WIDTH, *map(length, labels)) + 2, _MOST_WIDTH)
    # As text, so that a typed label such as 01, 1-2 or =a stays what it is.
    page.set_column(label_at, label_at, width, book.add_format({"num_format": "@"}))
    page.set_column(sheet.suggestion_at, sheet.suggestion_at, width)
    for at in range(marks_at, line_at + 1):
        page.set_column(at, at, _LEAST_WIDTH, None, {"hidden": marks_at + 2 <= at < line_at})
    page.autofilter(0, 0, rows, line_at)
    # A list inside the rule itself holds only 255 characters, and no commas.
    choices = book.add_worksheet("labels")
    choices.hide()
    for row, label in enumerate(labels):
        write_text(choices, row, 0, label)
    rule = {
        "validate": "list",
        "source": f"=labels!$A$1:$A${len(labels)}",
        "show_error": is_single,
        "error_type": "warning",
        "error_message": "This label is not in the list. Continue to add it.",
    }
    page.data_validation(1, label_at, rows, label_at, rule)
