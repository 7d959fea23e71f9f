"""What label cells say: when two spellings are one label, and when one cell is several labels."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padless.data.cells import SPREADSHEET_ERRORS, as_flag, as_number, as_text
from padless.data.columns.profiles import Column
from padless.data.table import listed
from padless.errors import UserError

# One label, a list of them, or none given.
Cell: TypeAlias = str | tuple[str, ...] | None

# Longest odds first: labels such as "science/technology" and "very good" have the last ones.
SEPARATORS = (r"[,，、;；|\n]", r"/", r"\+", r"\s+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def distinct_cells(
    columns: Sequence[Column], class_names: Mapping[str, Sequence[str]], source: str
) -> tuple[list[Cell], NDArray[np.int64]]:
    index: dict[str | tuple[str, ...], int] = {}
    if len(columns) > 1:
        rows = zip(*(map(as_text, column.cells) for column in columns), strict=True)
        codes = [index.setdefault(row, len(index)) for row in rows]
        return [_from_flags(row, columns, source) for row in index], np.array(codes, np.int64)
    _refuse_objects(columns[0], source)
    hashable = (cell if type(cell) is str else _hashable(cell) for cell in columns[0].cells)
    codes = [index.setdefault(cell, len(index)) for cell in hashable]
    cells = _from_indicators([_parsed(cell) for cell in index])
    if known := class_names.get(columns[0].name):
        spelled = {str(at): name for at, name in enumerate(known)} | {"-1": ""}
        cells = [
            tuple(spelled.get(part, part) for part in cell)
            if isinstance(cell, tuple)
            else (cell and spelled.get(cell, cell)) or None
            for cell in cells
        ]
    return cells, np.array(codes, dtype=np.int64)


def _refuse_objects(column: Column, source: str) -> None:
    for cell in column.raw_sample:
        if isinstance(cell, dict) and not _is_flag_object(cell):
            fields = listed((f"{column.name}.{key}" for key in cell), "or")
            raise UserError(
                f"{source}: the column {column.name!r} holds objects. Name the field that is the "
                f"label with --label-column: {fields}."
            )


def _is_flag_object(cell: dict[object, object]) -> bool:
    return all(as_flag(as_text(value) or "0") is not None for value in cell.values())


def _hashable(cell: object) -> str | tuple[str, ...]:
    if isinstance(cell, dict) and _is_flag_object(cell):
        return tuple(str(name) for name, flag in cell.items() if as_flag(as_text(flag)))
    return tuple(map(as_text, cell)) if isinstance(cell, list | tuple) else as_text(cell)


def _parsed(cell: str | tuple[str, ...]) -> Cell:
    if isinstance(cell, str):
        text = as_text(cell)
        items = _written_list(text)
        if items is None:
            return None if not text or text in SPREADSHEET_ERRORS else text
        cell = items
    return tuple(filter(None, cell))


def _from_indicators(cells: list[Cell]) -> list[Cell]:
    """`[0, 1, 1]` in every row marks labels by position, where `[2, 5]` would list them."""
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    if len({len(cell) for cell in lists}) != 1 or len(lists[0]) < 2:
        return cells
    if any(label_key(part) not in ("0", "1", "true", "false") for cell in lists for part in cell):
        return cells
    return [
        tuple(str(at) for at, part in enumerate(cell) if as_flag(label_key(part)))
        if isinstance(cell, tuple)
        else cell
        for cell in cells
    ]


def _from_flags(row: Sequence[str], columns: Sequence[Column], source: str) -> Cell:
    # Some sets mark the rows that nobody labelled with -1 throughout.
    if not any(row) or set(row) == {"-1"}:
        return None
    flags = [as_flag(label_key(cell)) if cell else False for cell in row]
    if None in flags:
        at = flags.index(None)
        raise UserError(
            f"{source}: with a column for each label, every cell must be 0 or 1, but "
            f"{columns[at].name!r} has {listed([row[at]])}. Correct it, or change --label-column."
        )
    return tuple(column.own_name for column, flag in zip(columns, flags, strict=True) if flag)


def label_key(label: str) -> str:
    """What `1`, `1.0` and `１` have in common, and `Pos`, `pos` and `pos.`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return _whole_number(key) or key.rstrip(".。") or key


def _whole_number(text: str) -> str | None:
    # Leading zeros make a code, and 01 need not be 001.
    if as_number(text) is None or re.match(r"0\d", text):
        return None
    number = Decimal(text.replace(",", ".").replace("\u2212", "-"))
    return str(int(number)) if number == int(number) else None


def merge_spellings(counts: Counter[str]) -> tuple[dict[str, str], list[tuple[str, list[str]]]]:
    """Each spelling's label, and the words that were merged, with the label they went into."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for spelling, _ in counts.most_common():
        groups[label_key(spelling)].append(spelling)
    labels, merged = {}, []
    for key, spellings in groups.items():
        is_number = _whole_number(key) is not None
        # A spreadsheet or pandas added the point, but a plus sign is the user's own.
        label = key if is_number and spellings[0] != f"+{key}" else spellings[0]
        labels.update(dict.fromkeys(spellings, label))
        if len(spellings) > 1 and not is_number:
            merged.append((label, spellings[1:]))
    return labels, merged


def _written_list(text: str) -> tuple[str, ...] | None:
    """The items of a list that JSON, Python or NumPy wrote into one cell."""
    if text[:1] + text[-1:] not in ("[]", "()", "{}"):
        return None
    try:
        items = json.loads(text)
        if isinstance(items, list):
            return tuple(map(as_text, items))
    except (ValueError, RecursionError):
        pass
    inner = text[1:-1]
    if not _QUOTED.sub("", inner).strip(", \n"):
        return tuple(as_text(single or double) for single, double in _QUOTED.findall(inner))
    numbers = inner.replace(",", " ").split()
    if all(as_number(number) is not None for number in numbers):
        # Python would write (3,). Without the comma it is a label's spelling, or a debit.
        return None if text[0] == "(" and numbers == [inner] else tuple(numbers)
    # "[urgent]" is one label, in brackets.
    return split_labels(inner, SEPARATORS[0]) if "," in inner else None


def split_labels(text: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split(separator, text))))


def separator_evidence(values: Collection[str], separator: str) -> Literal["yes", "maybe", "no"]:
    """Whether cells are lists: then their parts also occur alone, or in other positions."""
    lists = [tuple(map(label_key, split_labels(value, separator))) for value in values]
    alone = {parts[0] for parts in lists if len(parts) == 1}
    positions: defaultdict[str, set[bool]] = defaultdict(set)
    for parts in {parts for parts in lists if len(parts) > 1}:
        for at, part in enumerate(parts):
            positions[part].add(at == 0)
    if not positions:
        return "no"
    free = sum(1 for part, first in positions.items() if part in alone or len(first) > 1)
    if separator != SEPARATORS[0]:
        return "yes" if len(alone & set(positions)) >= 0.9 * len(positions) else "no"
    return "yes" if 2 * free >= len(positions) else "maybe" if free else "no"


def separator_for(values: Iterable[str], known: Collection[str]) -> str:
    """The separator under which most cells are made of a run's labels."""
    distinct = set(values)

    def understood(separator: str) -> int:
        parts = (split_labels(value, separator) for value in distinct)
        return sum(all(label_key(part) in known for part in cell) for cell in parts)

    return max(SEPARATORS, key=understood)
