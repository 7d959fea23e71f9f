"""What a column's values say about it, judged from a sample."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from padless.data import names
from padless.data.cells import as_flag, as_number, as_text, is_date, length

_SAMPLE = 3000
_MAX_DEPTH, _MAX_FIELDS = 3, 50
_CODE = re.compile(r"(?=.*\d)[\w.:/#@=+-]+|https?://\S+|\S+@\S+\.\w+|\S+\.[a-z]{3,4}", re.ASCII)
_PART = re.compile(r"[,;|，；、]")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    position: int
    cells: Sequence[object]
    # The keys that lead to it, where it is a field inside an object.
    path: tuple[object, ...] = ()

    def of(self, row: Sequence[object]) -> object:
        cell = row[self.position]
        for key in self.path:
            cell = _field(cell, key)
        return cell

    @property
    def own_name(self) -> str:
        return str(self.path[-1]) if self.path else self.name

    @cached_property
    def raw_sample(self) -> Sequence[object]:
        """The same rows in every column. Not every nth, which labels in a cycle would defeat."""
        if len(self.cells) <= _SAMPLE:
            return self.cells
        return [self.cells[row] for row in random.Random(0).sample(range(len(self.cells)), _SAMPLE)]

    @cached_property
    def sample(self) -> list[str]:
        return [as_text(cell) for cell in self.raw_sample]

    @cached_property
    def values(self) -> Counter[str]:
        values = Counter(filter(None, self.sample))
        # A rare class must not make its column look constant.
        return values if len(values) > 1 else Counter(filter(None, map(as_text, self.cells)))

    @cached_property
    def filled(self) -> float:
        return sum(map(bool, self.sample)) / max(len(self.sample), 1)

    @cached_property
    def length(self) -> float:
        total = sum(length(value) * count for value, count in self.values.items())
        return total / max(self.values.total(), 1)

    @cached_property
    def is_numeric(self) -> bool:
        return self._mostly(value for value in self.values if as_number(value) is not None)

    @cached_property
    def is_fractional(self) -> bool:
        return self.is_numeric and any((as_number(value) or 0) % 1 for value in self.values)

    @cached_property
    def is_object(self) -> bool:
        return any(
            isinstance(cell, dict) or (isinstance(cell, list) and cell and type(cell[0]) is dict)
            for cell in self.raw_sample
        )

    @cached_property
    def is_flags(self) -> bool:
        return bool(self.values) and all(as_flag(value) is not None for value in self.values)

    @cached_property
    def is_id_or_date(self) -> bool:
        if self._mostly(filter(is_date, self.values)):
            return True
        if names.is_id_or_date(self.own_name) and not names.label_rank(self.own_name):
            return self.is_numeric or not (names.text_rank(self.own_name) or self._has_phrases)
        unique = len(self.values) >= max(0.95 * self.values.total(), 3)
        return (
            unique
            and not self.is_fractional
            and not names.text_rank(self.own_name)
            and not names.label_rank(self.own_name)
            and self._mostly(value for value in self.values if _CODE.fullmatch(value[:300]))
        )

    @cached_property
    def is_categorical(self) -> bool:
        """Whether it has short values that repeat, alone or as the parts of a list."""
        if self.is_id_or_date or self.is_object or self.is_fractional:
            return False
        parts: Counter[str] = Counter()
        for cell, text in zip(self.raw_sample, self.sample, strict=True):
            pieces = cell if isinstance(cell, list | tuple) else _PART.split(text[:500])
            parts.update(filter(None, (as_text(piece).casefold() for piece in pieces)))
        size = sum(length(part) * count for part, count in parts.items()) / max(parts.total(), 1)
        rows = sum(map(bool, self.sample))
        return len(self.values) > 1 and size <= 40 and len(parts) <= max(rows / 2, min(rows - 1, 5))

    @cached_property
    def could_be_text(self) -> bool:
        return bool(self.values) and not (self.is_numeric or self.is_object or self.is_id_or_date)

    @cached_property
    def _has_phrases(self) -> bool:
        return self.length > 25 and self._mostly(v for v in self.values if " " in v or v > "\u3000")

    def matches(self, other: "Column") -> bool:
        """Whether the two say the same in other words, as a label's number and its name do."""
        both = set(zip(self.sample, other.sample, strict=True))
        return len(both) == len(set(self.sample)) == len(set(other.sample))

    def _mostly(self, values: Iterator[str]) -> bool:
        return sum(self.values[value] for value in values) > 0.8 * self.values.total()


def columns_of(header: Sequence[str], cells: Sequence[Sequence[object]]) -> list[Column]:
    """The table's columns, and after them the fields of any objects, as `data.text`."""
    columns = [
        Column(name.strip().lstrip("\ufeff") or f"column {at + 1}", at, cells[at])
        for at, name in enumerate(header)
    ]
    # The list grows while it is walked, which reaches the fields of fields.
    for column in columns:
        keys = {key: 0 for cell in column.raw_sample if isinstance(cell, dict) for key in cell}
        if len(keys) <= _MAX_FIELDS and len(column.path) < _MAX_DEPTH and len(columns) < 1000:
            for key in keys:
                inner = [_field(cell, key) for cell in column.cells]
                path = (*column.path, key)
                columns.append(Column(f"{column.name}.{key}", column.position, inner, path))
    return columns


def _field(cell: object, key: object) -> object:
    return cell.get(key) if isinstance(cell, dict) else None
