"""What a column's values say about it, judged from a sample."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice

from padless.data import names
from padless.data.cells import as_number, as_text, as_tick, is_date, length
from padless.data.columns.fields import fields_of
from padless.data.labels.literals import labels_in, region_kind

_SAMPLE = 3000
_MAX_DEPTH, _MAX_FIELDS = 3, 50
_CODE = re.compile(r"(?=.*\d)[\w.:/#@=+-]+|https?://\S+|\S+@\S+\.\w+|\S+\.[a-z]{3,4}", re.ASCII)
_MEDIA = re.compile(
    r"[^\n]{1,500}\.(jpe?g|png|gif|bmp|webp|tiff?|wav|mp[34]|flac|ogg)(\?\S*)?", re.I
)
# A UUID or a long hash, an e-mail address, or a Unix time since 2001.
_RECORD = re.compile(
    r"(?=.*[a-f])[0-9a-f-]{24,64}|\S+@\S+\.\w+|1\d{9}(\d{3}|\.\d+)?", re.IGNORECASE
)
_PART = re.compile(r"[,;|，；、]|##")

_PROSE_MARK = re.compile(r"[，。!！?？]|\.$|^.{300}", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    position: int
    cells: Sequence[object]
    # The keys that lead to it, where it is a field inside an object.
    path: tuple[object, ...] = ()
    # The columns that it is joined from, as a title and a body are.
    parts: tuple["Column", ...] = ()

    def of(self, row: Sequence[object]) -> object:
        """This column's cell in a row."""
        if self.parts:
            return _joined([part.of(row) for part in self.parts])
        cell = row[self.position]
        for key in self.path:
            cell = fields_of(cell).get(key)
        return cell

    @property
    def own_name(self) -> str:
        return str(self.path[-1]) if self.path else self.name

    @cached_property
    def raw_sample(self) -> Sequence[object]:
        """Cells of the same random rows in every column. Every nth could miss cycling labels."""
        if len(self.cells) <= _SAMPLE:
            return self.cells
        return [self.cells[row] for row in random.Random(0).sample(range(len(self.cells)), _SAMPLE)]

    @cached_property
    def sample(self) -> list[str]:
        return [as_text(cell) for cell in self.raw_sample]

    @cached_property
    def filled_sample(self) -> list[object]:
        """The sample's filled cells. Of a nearly empty column, its first filled cells instead."""
        if self.filled < 0.05:
            return list(islice(filter(as_text, self.cells), _SAMPLE))
        return list(compress(self.raw_sample, self.sample))

    @cached_property
    def values(self) -> Counter[str]:
        values = Counter(map(as_text, self.filled_sample))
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
            isinstance(cell, dict) or (isinstance(cell, list) and labels_in(cell) is None)
            for cell in self.raw_sample
            if not (isinstance(cell, list) and cell and isinstance(cell[0], list))
        )

    @cached_property
    def region_kind(self) -> str | None:
        """What its cells mark, such as "spans", if they are about parts of a text or picture."""
        cells = (cell for cell in self.raw_sample if cell and cell != "[]")
        return next(filter(None, map(region_kind, islice(cells, 50))), None)

    @cached_property
    def is_media(self) -> bool:
        return self._mostly(filter(_MEDIA.fullmatch, self.values))

    @cached_property
    def is_bookkeeping(self) -> bool:
        """Whether its values are plainly times, ids or users, whatever it is called."""
        return self._mostly(v for v in self.values if is_date(v) or _RECORD.fullmatch(v[:100]))

    @cached_property
    def is_flags(self) -> bool:
        """Whether it says yes or no. A stray cell must not make a label's column pass unseen."""
        total, others = self.values.total(), (v for v in self.values if as_tick(v) is None)
        return sum(self.values[value] for value in others) < min(total / 4, 2 + total / 100)

    @cached_property
    def is_ticks(self) -> bool:
        """Whether it has only yeses, so that an empty cell means no."""
        return self.is_flags and self.filled < 1 and False not in map(as_tick, self.values)

    @cached_property
    def is_date(self) -> bool:
        return self._mostly(filter(is_date, self.values))

    @cached_property
    def is_id_or_date(self) -> bool:
        if self.is_date:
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
            and not self.has_many_classes
        )

    @cached_property
    def is_categorical(self) -> bool:
        """Whether it has short values that repeat, alone or as the parts of a list."""
        if self.is_id_or_date or self.is_object or self.is_fractional:
            return False
        rows, (count, size) = len(self.filled_sample), self._parts
        return len(self.values) > 1 and size <= 40 and count <= max(rows / 2, min(rows - 1, 5))

    @cached_property
    def _parts(self) -> tuple[int, float]:
        """How many different parts its cells have if they are lists, and their mean length."""
        parts: Counter[str] = Counter()
        for cell in self.filled_sample:
            pieces = cell if isinstance(cell, list | tuple) else _PART.split(as_text(cell)[:500])
            parts.update(filter(None, (as_text(piece).casefold() for piece in pieces)))
        size = sum(length(part) * count for part, count in parts.items()) / max(parts.total(), 1)
        return len(parts), size

    @cached_property
    def is_choice(self) -> bool:
        """Whether it holds one or a list of a few short values, or always the same."""
        is_constant = len(self.values) == 1 < len(self.cells) - 1
        if self.length > 25:
            is_list = self._mostly(v for v in self.values if not _PROSE_MARK.search(v))
            return is_list and self.is_categorical and self._parts[1] <= 20
        return self.is_categorical or is_constant

    @cached_property
    def is_prose(self) -> bool:
        return self.length >= 12 and len(self.values) > 1 and not self.is_choice

    @cached_property
    def is_questions(self) -> bool:
        return self._mostly(value for value in self.values if value[-1] in "?？吗")

    @cached_property
    def has_many_classes(self) -> bool:
        """Whether its short values repeat over all rows. Thousands of classes hide in a sample."""
        if len(self.cells) <= 1000 or self.length > 40 or self.filled < 0.5 or self.is_object:
            return False
        return len(self.values) > 1 and len(set(map(str, self.cells))) <= 0.9 * len(self.cells)

    @cached_property
    def could_be_text(self) -> bool:
        if not self.values or self.is_numeric or self.is_object or self.is_id_or_date:
            return False
        return not (self.region_kind or self.is_media)

    @cached_property
    def _has_phrases(self) -> bool:
        return self.length > 25 and self._mostly(v for v in self.values if " " in v or v > "\u3000")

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
        keys = {key: 0 for cell in column.raw_sample for key in fields_of(cell)}
        if len(keys) <= _MAX_FIELDS and len(column.path) < _MAX_DEPTH and len(columns) < 1000:
            for key in keys:
                inner = [fields_of(cell).get(key) for cell in column.cells]
                path = (*column.path, key)
                columns.append(Column(f"{column.name}.{key}", column.position, inner, path))
    return columns


def joined_column(parts: Sequence[Column]) -> Column:
    cells = list(map(_joined, zip(*(part.cells for part in parts), strict=True)))
    name = ",".join(part.name for part in parts)
    return Column(name, parts[0].position, cells, parts=tuple(parts))


def _joined(cells: Sequence[object]) -> str:
    return " ".join(filter(None, map(as_text, cells)))
