"""From the cells of --extra-columns to numbers. A cell that does not parse counts as empty."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import hashed
from padless.tasks.base import Floats, Integers

_MOST_CATEGORIES, _MOSTLY = 10_000, 0.5
_PRIOR_ROWS = 2


def _number(cell: str) -> list[float]:
    with suppress(ValueError):
        if math.isfinite(number := float(cell)):
            return [number]
    return [math.nan]


def _date(cell: str) -> list[float]:
    with suppress(ValueError):
        if "-" in cell:
            at = datetime.fromisoformat(cell)
            hour = at.hour + at.minute / 60
            return [at.toordinal() + hour / 24, at.month, at.day, at.weekday(), hour]
    return [math.nan] * 5


PARSERS: dict[str, Callable[[str], list[float]]] = {
    "number": _number,
    "date": _date,
    "category": lambda cell: [],
}


@dataclass(frozen=True)
class ColumnReader:
    """What the training cells showed of one column."""

    holds: str
    """A key of `PARSERS`."""
    categories: NDArray[np.uint64]
    """Sorted hashes of the values that repeat. Whole numbers count, as they may be codes."""

    @classmethod
    def fit(cls, cells: Sequence[str]) -> Self:
        counts = Counter(cells)
        least = _MOSTLY * (len(cells) - counts[""])

        def parses(holds: str) -> bool:
            parse = PARSERS[holds]
            return sum(n for cell, n in counts.items() if not math.isnan(parse(cell)[0])) > least

        holds = next(filter(parses, ("number", "date")), "category")
        is_whole = holds == "number" and not any("." in cell for cell in counts)
        has_codes = holds == "category" or (is_whole and len(counts) <= len(cells) / 3)
        repeated = [cell for cell, n in counts.most_common(_MOST_CATEGORIES) if n > 1]
        return cls(holds, np.sort(hashed(repeated if has_codes else [])))

    def numbers(self, cells: Sequence[str]) -> Floats:
        """[rows, features]: a number, or a date's time, month, day, weekday and hour."""
        parsed = {cell: PARSERS[self.holds](cell) for cell in set(cells)}
        return np.array([parsed[cell] for cell in cells], dtype=np.float64)

    def codes(self, cells: Sequence[str]) -> Integers:
        """Each cell's place among the categories. All other values share one, after the last."""
        keys = hashed(cells)
        known = np.isin(keys, self.categories)
        return np.where(known, self.categories.searchsorted(keys), len(self.categories))


def read_cells(
    readers: Sequence[ColumnReader], rows: Sequence[tuple[str, ...]]
) -> tuple[Floats, list[Integers]]:
    """The features that need no targets, and the codes of each column that has categories."""
    columns = [*zip(readers, zip(*rows, strict=True), strict=True)]
    codes = [reader.codes(cells) for reader, cells in columns if len(reader.categories)]
    numbers = [reader.numbers(cells) for reader, cells in columns]
    times = [one[:, 0] for one, r in zip(numbers, readers, strict=True) if r.holds == "date"]
    gaps = [second - first for first, second in pairwise(times)]
    return np.column_stack([*numbers, *gaps, *codes]), codes


def mean_targets(codes: Integers, wanted: Floats, size: int, prior: Floats) -> Floats:
    """[size, outputs]: each code's mean target, drawn towards `prior` where it has few rows."""
    sums = np.tile(_PRIOR_ROWS * prior, (size, 1))
    np.add.at(sums, codes, wanted)
    return np.asarray(sums / (np.bincount(codes, minlength=size) + _PRIOR_ROWS)[:, None])
