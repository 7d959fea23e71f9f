"""From label cells to targets. Each distinct cell is worked on once, however many rows have it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from padless.data import limits
from padless.data.cells import as_number, means_no_number
from padless.data.labels.inference import (
    commas_mark_thousands,
    doubtful_commas,
    infer_task,
    require_repeats,
)
from padless.data.labels.literals import are_token_tags, holds_syntax, not_classification
from padless.data.labels.parsing import (
    SEPARATORS,
    Coded,
    LabelCell,
    label_finder,
    label_key,
    merge_spellings,
    separator_evidence,
    separator_for,
    split_labels,
)
from padless.data.names import label_rank, natural_order
from padless.data.schema import Schema
from padless.data.table import Places, listed
from padless.errors import UserError
from padless.tasks import TaskName, get_task
from padless.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class LabelCells(Coded):
    """The label cells of the rows that are kept, and where they are."""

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
        return Places(self.lines[np.isin(self.codes, codes)].tolist()).shown(self.unit)


@dataclass(frozen=True)
class ParsedLabels:
    task: TaskName
    labels: tuple[str, ...]
    # For each distinct cell: its label indexes, or its number; None where it gives no label.
    values: Sequence[Sequence[int] | float | None]
    notes: tuple[str, ...] = ()


def learn_targets(cells: LabelCells, name: TaskName | None) -> ParsedLabels:
    """Work out the task, the labels and the targets of training data."""
    present = cells.present()
    words: Counter[str] = Counter()
    for cell, count in present:
        if isinstance(cell, str):
            words[cell] += count
    lists = [cell for cell, _ in present if isinstance(cell, tuple)]
    separator, told = None, name is not None
    if name is None and lists:
        # With one label a row, an empty list is a row that nobody has labelled yet.
        is_single = all(len(cell) == 1 or not (cell or cells.exhaustive) for cell in lists)
        name = "single-label" if is_single else "multi-label"
    elif name is None:
        is_begun = label_rank(cells.column) > 0 and words.total() < len(cells.codes) / 10
        name, separator = infer_task(words, cells.column, cells.place, is_begun)
    elif get_task(name).cell == "labels" and not lists:
        shown = (mark for mark in SEPARATORS if separator_evidence(words, mark) == "yes")
        separator = next(shown, SEPARATORS[0])
    task = get_task(name)
    if task.cell == "number":
        return ParsedLabels(name, (), _numbers(cells), doubtful_commas(words, cells.place))

    missing = _marks_of_no_label(words, len(cells.codes), minus_one=not told)
    parts = [None if cell in missing else _parts(cell, separator, task) for cell in cells.distinct]
    counts: Counter[str] = Counter()
    for labels, count in zip(parts, cells.counts(), strict=True):
        for label in labels or () if count else ():
            counts[label] += count
    _check_count(len(set(map(label_key, counts))), cells, task)
    if not (told and task.cell == "label"):
        _refuse_misreadings(cells, counts, parts)
    if not told and lists:
        require_repeats(counts, cells.place)
    spelled, merged = merge_spellings(counts)
    ordered = tuple(sorted(set(spelled.values()), key=natural_order))
    notes = tuple(
        f"{cells.source}: {listed(others)} and {label!r} are read as one label, {label!r}."
        for label, others in merged[:10]
    )
    empty = [code for code, count in enumerate(cells.counts()) if count and parts[code] == ()]
    if empty and not (told or cells.exhaustive):
        notes += (
            f"{cells.place} has empty lists ({cells.where(empty)}), which are read as: no label "
            "applies. If those rows are not yet annotated, remove them.",
        )
    return ParsedLabels(name, ordered, _indexes(cells, parts, task, ordered), notes)


def _marks_of_no_label(words: Counter[str], rows: int, *, minus_one: bool) -> set[str]:
    """The values that mean "no label", such as SNLI's rare dash or -1 where labellers disagreed."""
    marks = {mark for mark in ("-", "?") if words[mark] < 0.05 * rows and "+" not in words}
    if minus_one and _are_numbers(words.keys() - (absent := set(filter(_is_absent, words)))):
        marks |= absent if sum(words[word] for word in absent) < 0.2 * rows else set()
    counts: Counter[float | None] = Counter()
    for word in words.keys() - marks:
        counts[as_number(word)] += words[word]
    hidden = counts.pop(-1, 0)
    numbers = [number for number in counts if number is not None]
    # In -1, 0, 1 and in -2 to 2 it is a step of the scale.
    if minus_one and hidden and numbers and min(numbers) >= 0 and max(numbers) >= 2:
        is_rare = hidden < 0.05 * rows or 4 * hidden <= min(counts.values())
        marks |= {word for word in words if is_rare and as_number(word) == -1}
    return marks


def _is_absent(word: str) -> bool:
    """Whether the word is how R, pandas or SQL write a missing number."""
    return word.casefold() in ("na", "n/a", "nan", "null", "<na>")


def _are_numbers(labels: Collection[str]) -> bool:
    return len(labels) > 1 and all(as_number(label) is not None for label in labels)


def _refuse_misreadings(
    cells: LabelCells, labels: Counter[str], parts: list[tuple[str, ...] | None]
) -> None:
    if are_token_tags(labels):
        raise not_classification(cells.place, "a tag for each token")
    if odd := dict.fromkeys(filter(holds_syntax, labels)):
        where = cells.where([code for code, part in enumerate(parts) if odd.keys() & (part or ())])
        raise UserError(
            f"{cells.place} has labels that look like pieces of a list or an object: {listed(odd)} "
            f'({where}). Write such cells as ["a", "b"], or if these really are the names of '
            "classes, give --task single-label."
        )


def match_targets(cells: LabelCells, schema: Schema, adds_labels: bool = False) -> ParsedLabels:
    """Read the labels of further data as indexes into the labels of `schema`."""
    task = schema.task_type
    if task.cell == "number":
        numbers = _numbers(cells)
        hidden = len(cells.codes) > 1 and set(numbers) <= {-1, None}
        return ParsedLabels(schema.task, (), [None] * len(numbers) if hidden else numbers)
    known = set(map(label_key, schema.labels))
    separator = None
    if task.cell == "labels":
        separator = separator_for((c for c, _ in cells.present() if isinstance(c, str)), known)
    parts = [
        (cell,)
        if isinstance(cell, str) and label_key(cell) in known
        else None
        if cell in ("-", "?")
        else _parts(cell, separator, task)
        for cell in cells.distinct
    ]
    # GLUE hides the labels of its test sets behind -1.
    if "-1" not in known:
        parts = [None if labels == ("-1",) else labels for labels in parts]
    if _are_numbers(known):
        parts = [None if found and all(map(_is_absent, found)) else found for found in parts]
    labels = schema.labels
    if adds_labels:
        new: Counter[str] = Counter()
        for found, count in zip(parts, cells.counts(), strict=True):
            new.update({n: count for n in found or () if count and label_key(n) not in known})
        labels += tuple(sorted(set(merge_spellings(new)[0].values()), key=natural_order))
        _check_count(len(labels), cells, task)
    return ParsedLabels(schema.task, labels, _indexes(cells, parts, task, labels))


def _parts(cell: LabelCell, separator: str | None, task: Task) -> tuple[str, ...] | None:
    if isinstance(cell, str):
        return split_labels(cell, separator) if separator else (cell,)
    return None if cell == () and task.cell == "label" else cell


def _indexes(
    cells: LabelCells, parts: list[tuple[str, ...] | None], task: Task, labels: tuple[str, ...]
) -> list[Sequence[int] | None]:
    find = label_finder(labels)
    parts = [found if count else None for found, count in zip(parts, cells.counts(), strict=True)]
    unseen = {
        code: unknown
        for code, found in enumerate(parts)
        if (unknown := [label for label in found or () if find(label) is None])
    }
    if unseen:
        spellings = dict.fromkeys(label for unknown in unseen.values() for label in unknown)
        raise UserError(
            f"{cells.source} has labels that the training data lacks: {listed(spellings)} "
            f"({cells.where(list(unseen))}). Training has {listed(labels)}. Correct or remove "
            "those rows, or add such rows to the training data."
        )
    values: list[Sequence[int] | None] = [
        None if found is None else cast(list[int], [*map(find, found)]) for found in parts
    ]
    several = [code for code, found in enumerate(values) if found and len(set(found)) > 1]
    if several and task.cell == "label":
        raise UserError(
            f"{cells.place} has several labels in a row ({cells.where(several)}), but the task "
            "is single-label. Keep one label in each row, or train with --task multi-label."
        )
    return values


def _numbers(cells: LabelCells) -> list[float | None]:
    numbers, wrong = [], {}
    thousands = commas_mark_thousands([c for c, _ in cells.present() if isinstance(c, str)])
    for code, (cell, count) in enumerate(zip(cells.distinct, cells.counts(), strict=True)):
        text = ", ".join(cell) if isinstance(cell, tuple) else cell or ""
        numbers.append(as_number(text.replace(",", "") if thousands else text))
        if count and text and numbers[-1] is None and not means_no_number(text):
            wrong[code] = text
    if wrong:
        raise UserError(
            f"{cells.place} is read as numbers, but has {listed(wrong.values())} "
            f"({cells.where(list(wrong))}). Correct those cells, or if the values are classes, "
            "train with --task single-label."
        )
    sizes = enumerate(zip(numbers, cells.counts(), strict=True))
    if huge := [code for code, (n, count) in sizes if count and abs(n or 0) > limits.TARGET]:
        raise UserError(
            f"{cells.place} has numbers such as {numbers[huge[0]]:g} ({cells.where(huge)}), and a "
            f"model can predict none beyond {limits.TARGET:g}. Correct them, give them in a larger "
            "unit, or train on their logarithms."
        )
    return numbers


def _check_count(classes: int, cells: LabelCells, task: Task) -> None:
    if classes > limits.CLASSES:
        raise UserError(
            f"{cells.place} has {classes:,} different values, and there may be at most "
            f"{limits.CLASSES:,} classes. Choose another with --label-column, or for numbers give "
            "--task regression."
        )
    if task.cell == "labels" and classes * len(cells.codes) > limits.MULTI_LABEL_CELLS:
        raise UserError(
            f"{cells.place} has {classes:,} labels over {len(cells.codes):,} rows, and rows times "
            f"labels may be at most {limits.MULTI_LABEL_CELLS:,}. Leave out the rarest labels."
        )
