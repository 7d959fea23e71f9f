"""What every tool's reader takes and gives."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from padless.data.cells import as_number, as_text
from padless.data.columns.profiles import Column
from padless.data.table import Request

# One row by column name. What a cell holds depends on the tool.
Record: TypeAlias = dict[str, Any]

# Why an answer gives no label, to finish "left out 3 rows ...".
PENDING = "not yet annotated"
SKIPPED = "marked as skipped or cancelled"
REJECTED = "marked as rejected"
TIED = "whose annotators are tied"
# Unlike the others, this one is a vote: against the label that another annotator accepted.
WRONG_LABEL = "whose label was rejected"


@dataclass(frozen=True)
class Records:
    source: str
    columns: dict[str, Column]
    request: Request

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        rows = zip(*(column.cells for column in self.columns.values()), strict=True)
        return enumerate(dict(zip(self.columns, row, strict=True)) for row in rows)

    def has(self, *names: str) -> bool:
        return all(name in self.columns for name in names)

    def sample(self, name: str) -> Sequence[object]:
        return self.columns[name].raw_sample if name in self.columns else ()

    def values(self, name: str) -> set[str]:
        return set(map(as_text, self.columns[name].cells)) - {""} if self.has(name) else set()

    def shares_ids(self, user: str) -> bool:
        """Whether some id has rows from several of the users in that column."""
        if not self.has("id", user):
            return False
        ids, users = (list(map(as_text, self.columns[name].cells)) for name in ("id", user))
        return len(set(zip(ids, users, strict=True))) > len(set(ids))


@dataclass(frozen=True)
class Annotation:
    # The index of the row that it came from.
    row: int
    # Answers with the same item and the same text are votes on one example.
    item: Hashable
    cells: Record
    excluded: str | None = None


@dataclass(frozen=True)
class Export:
    name: str
    annotations: list[Annotation]
    # The columns that hold the annotators' answers, where the layout tells.
    labels: tuple[str, ...] = ()
    # The tool's own columns, which are never the text or the label.
    bookkeeping: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


def as_cell(labels: Sequence[object]) -> object:
    """A list keeps each label whole. A lone number stays bare, since it may be a quantity."""
    return labels[0] if len(labels) == 1 and as_number(as_text(labels[0])) is not None else labels


def objects_in(cell: object) -> list[Record]:
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []
