"""Label cells read against a list of labels, which --labels or a sheet from `label` gives."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from padless.data.labels.literals import COMMA, HASH
from padless.data.labels.parsing import SEPARATORS, LabelCell, label_key, split_labels
from padless.data.labels.targets import LabelCells, ParsedLabels, match_targets
from padless.data.schema import Schema
from padless.data.table import listed
from padless.errors import UserError
from padless.tasks import TaskName, get_task

_MARK = re.compile(f"({COMMA}|{HASH})")
# With fewer of the rows, several labels in a cell may be a person's doubt.
_FEW_LISTS = 0.05


class LabelList:
    """Finds listed labels in cells, as people type them: `Card arrival` is `card_arrival`."""

    def __init__(self, labels: Collection[str]) -> None:
        self._spellings = {_loose_key(label): label for label in labels}
        self._spellings |= {label_key(label): label for label in labels}
        self._most_pieces = max((len(_MARK.split(label)) for label in labels), default=1)

    def find(self, text: str) -> str | None:
        return self._spellings.get(label_key(text)) or self._spellings.get(_loose_key(text))

    def split(self, text: str) -> tuple[str, ...]:
        """The labels in a cell, listed or not. A listed label may have commas of its own."""
        for mark in () if self.find(text) else SEPARATORS[2:]:
            if (parts := split_labels(text, mark)) and all(map(self.find, parts)):
                return tuple(filter(None, map(self.find, parts)))
        pieces, found, start = _MARK.split(text), [], 0
        while start < len(pieces):
            ends = range(min(start + self._most_pieces, len(pieces)), start, -2)
            known = ((end, self.find("".join(pieces[start:end]))) for end in ends)
            end, label = next((k for k in known if k[1]), (start + 1, pieces[start].strip()))
            found += [label] if label else []
            start = end + 1
        return tuple(found)

    def known_in(self, cell: LabelCell) -> set[str]:
        parts = self.split(cell) if isinstance(cell, str) else cell or ()
        return {label for label in map(self.find, parts) if label}

    def respelled(self, cell: LabelCell, task: TaskName) -> LabelCell:
        if isinstance(cell, tuple):
            return tuple(self.find(part) or part for part in cell)
        if cell is None or (cell in ("-", "?", "？") and not self.find(cell)):
            return None
        if task == "multi-label" or len(self.known_in(cell)) > 1:
            return self.split(cell)
        return (self.find(cell) or cell,)


def _loose_key(label: str) -> str:
    return re.sub(r"(?<=\w)[-_ ]+(?=\w)", " ", label_key(label))


def listed_targets(
    cells: LabelCells, labels: Mapping[str, str], task: TaskName | None
) -> ParsedLabels:
    """The targets of training rows, with the listed labels first and then any that were added."""
    known, notes, counts = LabelList(labels), [], cells.counts()
    if task and get_task(task).cell == "number":
        raise UserError(
            f"{cells.source} is read with a list of labels, and --task {task} has no labels. "
            "Leave out --labels or --task."
        )
    if task is None:
        several = [
            code
            for code, cell in enumerate(cells.distinct)
            if counts[code] and len(cell if isinstance(cell, tuple) else known.known_in(cell)) > 1
        ]
        says_none = cells.exhaustive and any(cell == () for cell, _ in cells.present())
        task = "multi-label" if several or says_none else "single-label"
        labelled = sum(count for _, count in cells.present())
        if 0 < sum(counts[code] for code in several) < _FEW_LISTS * labelled:
            notes.append(
                f"{cells.place} has several labels in a few rows ({cells.where(several)}), which "
                "makes the task multi-label. If a text has one label, keep one in those cells."
            )
    parsed = match_listed(cells, Schema(task, tuple(labels)), adds_labels=True)
    if added := parsed.labels[len(labels) :]:
        notes.append(_about_added(cells, parsed, added))
    return replace(parsed, notes=tuple(notes))


def match_listed(cells: LabelCells, schema: Schema, adds_labels: bool) -> ParsedLabels:
    """Like `match_targets`, for cells that a person filled from a list."""
    known = LabelList(schema.labels)
    distinct = [known.respelled(cell, schema.task) for cell in cells.distinct]
    return match_targets(replace(cells, distinct=distinct), schema, adds_labels)


def _about_added(cells: LabelCells, parsed: ParsedLabels, added: Sequence[str]) -> str:
    first = len(parsed.labels) - len(added)
    codes = [
        code
        for code, value in enumerate(parsed.values)
        if isinstance(value, Sequence) and max(value, default=0) >= first
    ]
    close = (difflib.get_close_matches(new, parsed.labels[:first], 1, 0.8) for new in added[:10])
    meant = [label for found in close for label in found]
    cure = f" If you meant {listed(meant, 'or')}, correct the spelling." if meant else ""
    return (
        f"{cells.source}: added {listed(added)} to the list of labels, from "
        f"{cells.where(codes)}.{cure}"
    )
