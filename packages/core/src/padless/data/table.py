"""The `Table` that every format is read into, and the `Request` that says how to read it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from padless.data import names
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.tasks import get_task

# Where a row starts, and a cell for each column; no cells where they could not be told apart.
Row: TypeAlias = tuple[int, Sequence[object] | None]

_SHOWN = 10


class Places:
    """Line or row numbers for a message. It counts them all and keeps the first few."""

    def __init__(self, numbers: Iterable[int] = ()) -> None:
        self.count = 0
        self._first: list[int] = []
        for number in numbers:
            self.add(number)

    def add(self, number: int) -> None:
        self.count += 1
        if self.count <= _SHOWN:
            self._first.append(number)

    def shown(self, unit: str = "line") -> str:
        more = [f"{self.count - _SHOWN:,} more"] if self.count > _SHOWN else []
        return f"{unit}{'' if self.count == 1 else 's'} {joined([*map(str, self._first), *more])}"


@dataclass(frozen=True)
class Table:
    source: str
    # How it was read, for people: "CSV, GBK, header on line 3".
    format: str
    columns: list[str]
    # Each call starts from the first row again.
    rows: Callable[[], Iterator[Row]]
    # False when the columns are merely numbered.
    named: bool = True
    unit: str = "row"
    total: int | None = None
    # The class names of each column that holds indexes, as those of the `datasets` library do.
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # In an annotation tool's export: the columns of the annotators' answers, and the tool's own.
    answers: tuple[str, ...] = ()
    bookkeeping: frozenset[str] = frozenset()
    # What the last pass over the rows had to repair, and where.
    repairs: defaultdict[str, Places] = field(default_factory=lambda: defaultdict(Places))

    def beside(self, unused: Sequence[str]) -> "Table":
        """Add a warning about the neighbouring files or sheets that were not read."""
        if not unused:
            return self
        warning = f"nothing is read from {listed(unused)} beside it. Move in any rows that belong."
        return replace(self, warnings=(*self.warnings, warning))

    def all_warnings(self) -> list[str]:
        repairs = [f"{what} ({where.shown(self.unit)})." for what, where in self.repairs.items()]
        return [f"{self.source}: {warning}" for warning in (*self.warnings, *repairs)]


# A source's tables by split: "train", "valid" or "test". A lone table is under WHOLE.
Parts: TypeAlias = dict[str, Callable[[], Table]]
WHOLE = "whole"


@dataclass(frozen=True)
class Sheet:
    """Where in a workbook a table lies. The table's rows have the sheet's own numbers."""

    file: str
    content: bytes = field(repr=False)
    name: str
    # 0 if the table has no header.
    header_row: int


@dataclass(frozen=True)
class Request:
    """What the caller wants read: the user's options, and what the model or the command expects."""

    options: ReadOptions
    # The run's schema, when the rows are for a model that has one already.
    schema: Schema | None = None
    labelled: bool = True
    # By a hub data set's name, the commit to read. Reading one adds the commit that it got.
    revisions: dict[str, str] = field(default_factory=dict)
    # Whether the rows' own cells are wanted too, to write them out again.
    keeps_cells: bool = False
    # Whether labels that `schema` lacks go after its own, and are not refused.
    adds_labels: bool = False
    # More names that a column may have, for data other than labelled texts.
    usual_names: tuple[str, ...] = ()
    # By a table's source, the sheet that holds it. Reading a workbook adds its sheets.
    sheets: dict[str, Sheet] = field(default_factory=dict)
    # The labels and their descriptions, if they are known beforehand. Then no row needs a label.
    labels: Mapping[str, str] | None = None
    # Whether rows without a label are put to use, so that no warning calls them left out.
    uses_unlabelled: bool = False

    @property
    def needs_labels(self) -> bool:
        """Whether the data must have a column of labels."""
        return self.labelled and (self.labels is None or self.schema is not None)

    @property
    def label_cell(self) -> str | None:
        """What a label cell holds, if the model or --task tells."""
        task = self.schema.task if self.schema else self.options.task
        return get_task(task).cell if task else None

    def expected_names(self) -> frozenset[str]:
        """Column names that the user or the run gave, as keys. They mark a row as the header."""
        given = [
            column
            for holder in (self.options, self.schema)
            if holder is not None
            for column in (holder.text_column, holder.pair_column, holder.label_column)
            if column and column != "none"
        ]
        given += filter(None, [self.options.group_column, self.options.extra_columns])
        given += [*self.usual_names, *(self.schema.extra_columns if self.schema else ())]
        parts = (part for column in given for part in (column, *column.split(",")))
        return frozenset(key for key in map(names.key, parts) if key and not key.isdigit())


def numbered(width: int) -> list[str]:
    return [f"column {number}" for number in range(1, width + 1)]


def joined(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def listed(items: Iterable[str], word: str = "and") -> str:
    """The user's names or values in quotes, cut short enough for a message."""
    every = list(items)
    shown = [repr(item if len(item) <= 40 else f"{item[:37]}...") for item in every[:_SHOWN]]
    return joined([*shown, f"{len(every) - _SHOWN:,} more"] if every[_SHOWN:] else shown, word)


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
