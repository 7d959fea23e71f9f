"""Annotators' answers as each tool's reader gives them, and the vote that makes one label."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padless.data.cells import as_number, as_text
from padless.data.columns.profiles import Column
from padless.data.labels.parsing import Coded, LabelCell, coded, label_key
from padless.data.table import Request, counted
from padless.tasks import get_task

# One row by column name. What a cell holds depends on the tool.
Fields: TypeAlias = dict[str, Any]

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

    def __iter__(self) -> Iterator[tuple[int, Fields]]:
        rows = zip(*(column.cells for column in self.columns.values()), strict=True)
        return enumerate(dict(zip(self.columns, row, strict=True)) for row in rows)

    def has(self, *names: str) -> bool:
        return all(name in self.columns for name in names)

    def sample(self, name: str) -> Sequence[object]:
        return self.columns[name].raw_sample if name in self.columns else ()

    def values(self, name: str) -> set[str]:
        return set(map(as_text, self.columns[name].cells)) - {""} if self.has(name) else set()

    @property
    def is_multi_label(self) -> bool | None:
        """Whether a row may have several labels, if a flag or the model says so."""
        request = self.request
        task = request.schema.task if request.schema else request.options.task
        return get_task(task).cell == "labels" if task else None

    def shares_ids(self, user: str) -> bool:
        """Whether some id has rows from several of the users in that column."""
        if not self.has("id", user):
            return False
        ids, users = (list(map(as_text, self.columns[name].cells)) for name in ("id", user))
        return len(set(zip(ids, users, strict=True))) > len(set(ids))


@dataclass(frozen=True)
class Annotation:
    """One annotator's answer about one text."""

    # The index of the row that it came from.
    row: int
    # Answers with the same item and the same text are votes on one example.
    item: Hashable
    cells: Fields
    excluded: str | None = None
    # Whether a reviewer marked it as the right answer, which wins a tie.
    is_ground_truth: bool = False


@dataclass(frozen=True)
class ToolExport:
    name: str
    annotations: list[Annotation]
    # The columns that hold the annotators' answers, where the layout tells.
    labels: tuple[str, ...] = ()
    # The tool's own columns, which are never the text or the label.
    bookkeeping: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    # Whether a blank answer is a vote for no label. With None it is, if some answer has several.
    blank_is_empty: bool | None = False


def as_cell(labels: Sequence[object]) -> object:
    """Labels as one cell: a list, or a lone number as it is, since it may be a quantity."""
    return labels[0] if len(labels) == 1 and as_number(as_text(labels[0])) is not None else labels


def objects_in(cell: object) -> list[Fields]:
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []


@dataclass(frozen=True)
class Verdicts:
    """The result of the vote, with an entry for each annotation."""

    # Whether it is its example's first. That one has the label, or the reason why there is none.
    first: NDArray[np.bool_]
    labels: Coded
    excluded: NDArray[np.object_]
    agreement: tuple[str, ...]


def count_votes(
    export: ToolExport, column: str, texts: Sequence[Hashable], given: Coded
) -> Verdicts:
    """Give each example its annotators' majority label, or none if they tie.

    `texts` has each annotation's text, and `given` its cell in the label column.
    """
    cells = [given.distinct[code] for code in given.codes.tolist()]
    # What annotators did says nothing about a label that came with the texts.
    is_answer = not export.labels or column in export.labels
    has_lists = any(len(_labels(cell)) > 1 for cell in given.distinct)
    empties = is_answer and (has_lists if export.blank_is_empty is None else export.blank_is_empty)
    if empties:
        cells = [cell or () for cell in cells]
    items: defaultdict[Hashable, list[int]] = defaultdict(list)
    for at, (annotation, text) in enumerate(zip(export.annotations, texts, strict=True)):
        items[annotation.item, text].append(at)
    first, excluded = np.zeros(len(cells), dtype=bool), np.full(len(cells), None)
    compared = agreed = 0
    for rows in items.values():
        first[rows[0]] = True
        if not is_answer:
            continue
        reasons = [export.annotations[at].excluded for at in rows]
        cast = {
            at: None if reason else cells[at]
            for at, reason in zip(rows, reasons, strict=True)
            if reason == WRONG_LABEL or (reason is None and cells[at] is not None)
        }
        votes = list(cast.values())
        if len(votes) > 1:
            compared += 1
            agreed += len(set(map(_key, votes))) == 1
        reasons.sort(key=lambda reason: reason in (None, PENDING))
        cells[rows[0]], excluded[rows[0]] = _majority(votes) if votes else (None, reasons[0])
        truths = [vote for at, vote in cast.items() if export.annotations[at].is_ground_truth]
        if truths and excluded[rows[0]] == TIED:
            cells[rows[0]], excluded[rows[0]] = _majority(truths)
    agreement = (
        f"the annotators all agree on {agreed:,} of the {counted(compared)} with several answers "
        f"({agreed / max(compared, 1):.0%}). The majority decides."
    )
    labels = coded(cells, exhaustive=given.exhaustive or empties)
    return Verdicts(first, labels, excluded, (agreement,) if compared else ())


def _majority(votes: list[LabelCell]) -> tuple[LabelCell, str | None]:
    (best, most), *others = Counter(map(_key, votes)).most_common(2)
    if not others or most > others[0][1]:
        return next(v for v in votes if _key(v) == best), WRONG_LABEL if best is None else None
    # No two sets of labels need be the same for each label to have a clear majority.
    counts = Counter(key for vote in votes for key in _key(vote) or ())
    spelled = {label_key(label): label for vote in votes for label in _labels(vote)}
    kept = tuple(spelled[key] for key in sorted(counts) if 2 * counts[key] > len(votes))
    is_clear = kept and all(2 * count != len(votes) for count in counts.values())
    return (kept, None) if is_clear else (None, TIED)


def _labels(vote: LabelCell) -> tuple[str, ...]:
    return (vote,) if isinstance(vote, str) else vote or ()


def _key(vote: LabelCell) -> frozenset[str] | None:
    return None if vote is None else frozenset(map(label_key, _labels(vote)))
