"""What label cells say: when two spellings are one label, and when one cell is several labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padless.data import names
from padless.data.cells import as_flag, as_number, as_text, error_in
from padless.data.columns.profiles import Column
from padless.data.labels.literals import (
    COMMA,
    HASH,
    is_flag_object,
    labels_in,
    not_classification,
    parse_literal,
)
from padless.data.table import Request, Table, listed
from padless.errors import UserError
from padless.tasks import tree

# One label, a list of them, or none given.
LabelCell: TypeAlias = str | tuple[str, ...] | None

# The surest first: single labels such as "science/technology" and "very good" have the last ones.
SEPARATORS = (COMMA, HASH, r"/", r"\+", r"\s+")
_BRACKETED = re.compile(r"[\[(【][^\[\]()]+[\])】]")
_BIT = re.compile(r"[01](?:\.0)?")
_BITS = re.compile(rf"{_BIT.pattern}([,;| ]+{_BIT.pattern})+")


@dataclass(frozen=True)
class Coded:
    """Label cells, each distinct one stored once. Row `i` has `distinct[codes[i]]`."""

    distinct: list[LabelCell]
    codes: NDArray[np.int64]
    # Whether the cells said yes or no to every label, so that an empty one is an answer too.
    exhaustive: bool = False


def coded(cells: Iterable[LabelCell], *, exhaustive: bool = False) -> Coded:
    index: dict[LabelCell, int] = {}
    codes = [index.setdefault(cell, len(index)) for cell in cells]
    return Coded(list(index), np.array(codes, dtype=np.int64), exhaustive)


def parse_column(column: Column, table: Table, request: Request) -> Coded:
    _refuse_objects(column, table.source)
    holds = request.label_cell
    raw = coded(cell if type(cell) is str else _hashable(cell) for cell in column.cells)
    parsed = _without_brackets([_parsed(cell or "") if cell != () else () for cell in raw.distinct])
    if request.labels:  # a listed label is one label, even if it looks like a list
        parsed = [
            r if r in request.labels else p for r, p in zip(raw.distinct, parsed, strict=True)
        ]
    # A quantity such as 0,1 has a decimal comma.
    is_quantity = holds == "number" if holds else names.is_score(column.own_name)
    cells = _from_indicators((None if is_quantity else _bare_vectors(parsed)) or parsed)
    exhaustive = cells is not parsed or any(
        is_flag_object(parse_literal(cell) if isinstance(cell, str) else cell)
        for cell in column.raw_sample[:100]
    )
    if known := table.class_names.get(column.name):
        spelled = {str(at): name for at, name in enumerate(known)} | {"-1": ""}
        cells = [
            tuple(spelled.get(part, part) for part in cell)
            if isinstance(cell, tuple)
            else (cell and spelled.get(cell, cell)) or None
            for cell in cells
        ]
    return Coded(_from_paths(cells, holds), raw.codes, exhaustive)


def _from_paths(cells: list[LabelCell], holds: str | None) -> list[LabelCell]:
    """Read lists that name a label's parent too, as `a,a##b`. One path in each is one label."""
    if not any(tree.SEPARATOR in "".join(cell) for cell in cells if cell):
        return cells
    lists = [split_labels(cell, COMMA) if isinstance(cell, str) else cell for cell in cells]
    ends = [labels and _deepest(labels) for labels in lists]
    if ends == lists:
        return cells
    is_single = holds == "label" if holds else all(len(labels or ()) < 2 for labels in ends)
    return [*(ends if is_single else lists)]


def _deepest(labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(a for a in labels if not any(b.startswith(a + tree.SEPARATOR) for b in labels))


def _refuse_objects(column: Column, source: str) -> None:
    if column.region_kind:
        raise not_classification(f"{source}: the column {column.name!r}", column.region_kind)
    for cell in column.raw_sample:
        if isinstance(cell, dict) and labels_in(cell) is None:
            fields = listed((f"{column.name}.{key}" for key in cell), "or")
            raise UserError(
                f"{source}: the column {column.name!r} holds objects. Name the field that is the "
                f"label with --label-column: {fields}."
            )


def _hashable(cell: object) -> str | tuple[str, ...]:
    """A cell as a text or a tuple of labels. What cannot be read stays text, and fails later."""
    labels = labels_in(cell) if isinstance(cell, dict | list | tuple) else None
    if labels and not any(labels) and error_in(cell):
        return ""
    return as_text(cell) if labels is None else labels


def _parsed(cell: str | tuple[str, ...]) -> LabelCell:
    if isinstance(cell, str):
        text = _without_errors(as_text(cell))
        literal = parse_literal(text)
        items = None if literal is None else labels_in(literal)
        if items is None:
            return text or None
        if not any(items) and error_in(literal):
            return None
        cell = items
    return tuple(filter(None, cell))


def _without_errors(text: str) -> str:
    """Drop a spreadsheet's errors from `a, #N/A`. Their # and / would pass for separators."""
    if "#" not in text or text[0] in "[({":
        return text
    pieces = re.split(f"({COMMA})", text)
    marks, parts = ["", *pieces[1::2]], pieces[::2]
    kept = [(m, p) for m, p in zip(marks, parts, strict=True) if not error_in(p)]
    return (
        "".join(piece for pair in kept for piece in pair)[len(kept[0][0]) :].strip() if kept else ""
    )


def _without_brackets(cells: list[LabelCell]) -> list[LabelCell]:
    """Read `[a]` as a list, if other cells such as `[a, b]` or `[]` are lists."""
    if not any(isinstance(cell, tuple) and len(cell) != 1 for cell in cells):
        return cells
    return [
        (cell[1:-1].strip(),) if isinstance(cell, str) and _BRACKETED.fullmatch(cell) else cell
        for cell in cells
    ]


def _bare_vectors(cells: list[LabelCell]) -> list[LabelCell] | None:
    """Read `0,1,1` or `0 1 1` as lists, if all cells are. `1,0` and `0,0` alone are numbers."""
    given = [cell for cell in cells if cell is not None]
    if not all(isinstance(cell, str) and _BITS.fullmatch(cell) for cell in given):
        return None
    vectors = {cell: tuple(_BIT.findall(str(cell))) for cell in given}
    if len(set(map(len, vectors.values()))) != 1 or set(given) <= {"0,0", "1,0"}:
        return None
    return [cell and vectors[cell] for cell in cells]


def _from_indicators(cells: list[LabelCell]) -> list[LabelCell]:
    """Turn lists such as `[0, 1, 1]` into the positions that they mark, if all lists are such."""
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


def label_key(label: str) -> str:
    """A key that ignores spelling: one for `1`, `1.0` and `１`, one for `Pos`, `'pos'`, `pos.`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if key[:1] + key[-1:] in ("''", '""'):
        key = key[1:-1] or key
    if tree.SEPARATOR in key:
        key = tree.SEPARATOR.join(level.strip(" .。") for level in key.split(tree.SEPARATOR))
    return _whole_number(key) or key.rstrip(".。") or key


def label_finder(labels: Sequence[str]) -> Callable[[str], int | None]:
    """From a spelling to its label's index. An estimator's labels may have both `Pos` and `pos`."""
    exact = {label: at for at, label in enumerate(labels)}
    by_key = {label_key(label): at for at, label in enumerate(labels)}
    return lambda label: exact[label] if label in exact else by_key.get(label_key(label))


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
    if separator not in (COMMA, HASH):
        return "yes" if len(alone & set(positions)) >= 0.9 * len(positions) else "no"
    return "yes" if 2 * free >= len(positions) else "maybe" if free else "no"


def separator_for(values: Iterable[str], known: Collection[str]) -> str:
    """The separator under which most cells are made of a run's labels."""
    distinct = set(values)

    def understood(separator: str) -> int:
        parts = (split_labels(value, separator) for value in distinct)
        return sum(all(label_key(part) in known for part in cell) for cell in parts)

    return max(SEPARATORS, key=understood)
