"""From label cells to targets. Each distinct cell is worked on once, however many rows have it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padless.data import limits
from padless.data.cells import SPREADSHEET_ERRORS, as_flag, as_number, as_text, means_no_number
from padless.data.names import natural_order
from padless.data.profiles import Column
from padless.data.schema import Schema, Task
from padless.data.spellings import (
    SEPARATORS,
    label_key,
    merge_spellings,
    separator_evidence,
    separator_for,
    split_labels,
    written_list,
)
from padless.data.table import Places, listed
from padless.data.tasks import doubtful_commas, infer_task
from padless.errors import UserError

# One label, a list of them, or none given.
Cell: TypeAlias = str | tuple[str, ...] | None


@dataclass(frozen=True)
class LabelCells:
    """Row `i` has the cell `distinct[codes[i]]`."""

    distinct: list[Cell]
    codes: NDArray[np.int64]
    lines: NDArray[np.int64]
    column: str
    source: str
    unit: str

    @property
    def place(self) -> str:
        return f"{self.source}: the column {self.column!r}"

    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.distinct)).tolist()
        return counts

    def present(self) -> list[tuple[str | tuple[str, ...], int]]:
        cells = zip(self.distinct, self.counts(), strict=True)
        return [(cell, count) for cell, count in cells if count and cell is not None]

    def where(self, codes: Sequence[int]) -> str:
        return Places(self.lines[np.isin(self.codes, codes)].tolist()).told(self.unit)


@dataclass(frozen=True)
class Targets:
    task: Task
    labels: tuple[str, ...]
    # For each distinct cell: its label indexes, or its number; None where it gives no label.
    values: list[Any]
    notes: tuple[str, ...] = ()


def distinct_cells(
    columns: Sequence[Column], class_names: Mapping[str, Sequence[str]], source: str
) -> tuple[list[Cell], NDArray[np.int64]]:
    index: dict[Any, int] = {}
    if len(columns) > 1:
        rows = zip(*(map(as_text, column.cells) for column in columns), strict=True)
        codes = [index.setdefault(row, len(index)) for row in rows]
        return [_from_flags(row, columns, source) for row in index], np.array(codes, dtype=np.int64)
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


def _is_flag_object(cell: dict[Any, Any]) -> bool:
    return all(as_flag(as_text(value) or "0") is not None for value in cell.values())


def _hashable(cell: Any) -> str | tuple[str, ...]:
    if isinstance(cell, dict) and _is_flag_object(cell):
        return tuple(str(name) for name, flag in cell.items() if as_flag(as_text(flag)))
    return tuple(map(as_text, cell)) if isinstance(cell, list | tuple) else as_text(cell)


def _parsed(cell: str | tuple[str, ...]) -> Cell:
    if isinstance(cell, str):
        text = as_text(cell)
        items = written_list(text)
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


def _from_flags(row: tuple[str, ...], columns: Sequence[Column], source: str) -> Cell:
    # Some sets mark the rows that nobody labelled with -1 throughout.
    if not any(row) or set(row) == {"-1"}:
        return None
    flags = [as_flag(label_key(cell)) if cell else False for cell in row]
    if None in flags:
        at = flags.index(None)
        raise UserError(
            f"{source}: with a column for each label, every cell must be 0 or 1, but "
            f"{columns[at].name!r} has {listed([row[at]])}. Mend it, or change --label-column."
        )
    return tuple(column.own_name for column, flag in zip(columns, flags, strict=True) if flag)


def learn_targets(cells: LabelCells, task: Task | None) -> Targets:
    """The task and the labels of training data."""
    present = cells.present()
    words: Counter[str] = Counter()
    for cell, count in present:
        if isinstance(cell, str):
            words[cell] += count
    lists = [cell for cell, _ in present if isinstance(cell, tuple)]
    separator = None
    if task is None and lists:
        task = "single-label" if all(len(cell) == 1 for cell in lists) else "multi-label"
    elif task is None:
        task, separator = infer_task(words, cells.column, cells.place)
    elif task == "multi-label" and not lists:
        shown = (mark for mark in SEPARATORS if separator_evidence(words, mark) == "yes")
        separator = next(shown, SEPARATORS[0])
    if task == "regression":
        return Targets(task, (), _numbers(cells), doubtful_commas(words, cells.place))

    # SNLI and its kin put a dash where the labellers disagreed.
    unsure = {mark for mark in ("-", "?") if words[mark] < 0.05 * len(cells.codes)}
    parts = [
        None if cell in unsure and "+" not in words else _parts(cell, separator, task)
        for cell in cells.distinct
    ]
    counts: Counter[str] = Counter()
    for labels, count in zip(parts, cells.counts(), strict=True):
        for label in labels or () if count else ():
            counts[label] += count
    _check_count(len(set(map(label_key, counts))), cells, task)
    spelled, merged = merge_spellings(counts)
    ordered = tuple(sorted(set(spelled.values()), key=natural_order))
    notes = tuple(
        f"{cells.source}: {listed(others)} and {label!r} are read as one label, {label!r}."
        for label, others in merged[:10]
    )
    return Targets(task, ordered, _indexes(cells, parts, task, ordered), notes)


def match_targets(cells: LabelCells, schema: Schema) -> Targets:
    """Other data's labels, as indexes into those of training."""
    if schema.task == "regression":
        numbers = _numbers(cells)
        hidden = len(cells.codes) > 1 and set(numbers) <= {-1, None}
        return Targets(schema.task, (), [None] * len(numbers) if hidden else numbers)
    known = set(map(label_key, schema.labels))
    separator = None
    if schema.task == "multi-label":
        separator = separator_for((c for c, _ in cells.present() if isinstance(c, str)), known)
    parts = [
        (cell,)
        if isinstance(cell, str) and label_key(cell) in known
        else None
        if cell in ("-", "?")
        else _parts(cell, separator, schema.task)
        for cell in cells.distinct
    ]
    # GLUE hides the labels of its test sets behind -1.
    if "-1" not in known:
        parts = [None if labels == ("-1",) else labels for labels in parts]
    return Targets(schema.task, schema.labels, _indexes(cells, parts, schema.task, schema.labels))


def _parts(cell: Cell, separator: str | None, task: Task) -> tuple[str, ...] | None:
    if isinstance(cell, str):
        return split_labels(cell, separator) if separator else (cell,)
    return None if cell == () and task == "single-label" else cell


def _indexes(
    cells: LabelCells, parts: list[tuple[str, ...] | None], task: Task, labels: tuple[str, ...]
) -> list[Any]:
    index = {label_key(label): at for at, label in enumerate(labels)}
    parts = [found if count else None for found, count in zip(parts, cells.counts(), strict=True)]
    unseen = {
        code: strangers
        for code, found in enumerate(parts)
        if (strangers := [label for label in found or () if label_key(label) not in index])
    }
    if unseen:
        spellings = dict.fromkeys(label for strangers in unseen.values() for label in strangers)
        raise UserError(
            f"{cells.source} has labels that the training data lacks: {listed(spellings)} "
            f"({cells.where(list(unseen))}). Training has {listed(labels)}. Correct or remove "
            "those rows, or add such rows to the training data."
        )
    values = [found and [index[label_key(label)] for label in found] for found in parts]
    several = [code for code, found in enumerate(values) if found and len(set(found)) > 1]
    if several and task == "single-label":
        raise UserError(
            f"{cells.place} has several labels in a row ({cells.where(several)}), but the task "
            "is single-label. Keep one label in each row, or train with --task multi-label."
        )
    return values


def _numbers(cells: LabelCells) -> list[Any]:
    numbers, wrong = [], {}
    for code, (cell, count) in enumerate(zip(cells.distinct, cells.counts(), strict=True)):
        text = ", ".join(cell) if isinstance(cell, tuple) else cell or ""
        numbers.append(as_number(text))
        if count and text and numbers[-1] is None and not means_no_number(text):
            wrong[code] = text
    if wrong:
        raise UserError(
            f"{cells.place} is read as numbers, but has {listed(wrong.values())} "
            f"({cells.where(list(wrong))}). Mend those cells, or if the values are classes, "
            "train with --task single-label."
        )
    return numbers


def _check_count(classes: int, cells: LabelCells, task: Task) -> None:
    if classes > limits.CLASSES:
        raise UserError(
            f"{cells.place} has {classes:,} different values, and there may be at most "
            f"{limits.CLASSES:,} classes. Choose another with --label-column, or for numbers give "
            "--task regression."
        )
    if task == "multi-label" and classes * len(cells.codes) > limits.MULTI_LABEL_CELLS:
        raise UserError(
            f"{cells.place} has {classes:,} labels over {len(cells.codes):,} rows, and rows times "
            f"labels may be at most {limits.MULTI_LABEL_CELLS:,}. Leave out the rarest labels."
        )


def target_array(targets: Targets, codes: NDArray[np.int64]) -> NDArray[Any]:
    """The targets of rows that all have a label."""
    if targets.task == "regression":
        return np.array([value or 0 for value in targets.values], dtype=np.float64)[codes]
    if targets.task == "single-label":
        return np.array([value[0] if value else 0 for value in targets.values], np.int64)[codes]
    table = np.zeros((len(targets.values), len(targets.labels)), dtype=bool)
    for code, indexes in enumerate(targets.values):
        table[code, indexes or []] = True
    return table[codes].astype(np.float32)
