"""What each column's cells look like, to tell a row of data from a header or from a wreck."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from padless.data.cells import as_number, is_date, weight
from padless.data.limits import COLUMNS

_MAX_VALUES = 5000
_LONGEST_LABEL = 30


@dataclass(frozen=True)
class Shape:
    values: Counter[str]
    # Numbers or dates.
    typed: bool
    # A few short values that repeat, as labels do.
    closed: bool
    weight: float

    @property
    def telling(self) -> bool:
        """Whether a cell that belongs elsewhere would stand out here."""
        return self.typed or self.closed

    def fits(self, cell: str, times: int = 1) -> bool:
        """Whether the cell could belong here. A value must have been seen so many times."""
        cell = cell.strip()
        if self.closed and self.values[cell] >= times:
            return True
        return is_typed(cell) if self.typed else not self.closed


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
    total = values.total()
    if not total:
        return Shape(values, typed=False, closed=False, weight=0)
    mean = sum(weight(value) * count for value, count in values.items()) / total
    typed = sum(count for value, count in values.items() if is_typed(value))
    repeated = sum(count for count in values.values() if count > 1)
    closed = 2 * repeated >= total and mean <= _LONGEST_LABEL and len(values) < _MAX_VALUES
    return Shape(values, 2 * typed >= total, closed, mean)
