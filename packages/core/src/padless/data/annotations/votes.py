"""One example from the answers of several annotators: the majority's, or none if they tie."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from padless.data.annotations.export import PENDING, TIED, WRONG_LABEL, Export
from padless.data.labels.parsing import Cell, Coded, coded, label_key
from padless.data.table import counted


@dataclass(frozen=True)
class Verdicts:
    # For each annotation: whether it is its example's first. That one has the example's label, or
    # the reason why there is none.
    first: NDArray[np.bool_]
    labels: Coded
    excluded: NDArray[np.object_]
    agreement: tuple[str, ...]


def count_votes(export: Export, column: str, texts: Sequence[Hashable], given: Coded) -> Verdicts:
    """`texts` and `given` have each annotation's text, and its cell in the label column."""
    cells = [given.distinct[code] for code in given.codes.tolist()]
    # What annotators did says nothing about a label that came with the texts.
    is_answer = not export.labels or column in export.labels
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
        votes = [
            None if reason else cells[at]
            for at, reason in zip(rows, reasons, strict=True)
            if reason == WRONG_LABEL or (reason is None and cells[at] is not None)
        ]
        if len(votes) > 1:
            compared += 1
            agreed += len(set(map(_key, votes))) == 1
        reasons.sort(key=lambda reason: reason in (None, PENDING))
        cells[rows[0]], excluded[rows[0]] = _majority(votes) if votes else (None, reasons[0])
    agreement = (
        f"the annotators all agree on {agreed:,} of the {counted(compared)} with several answers "
        f"({agreed / max(compared, 1):.0%}). The majority decides."
    )
    labels = coded(cells, exhaustive=given.exhaustive)
    return Verdicts(first, labels, excluded, (agreement,) if compared else ())


def _majority(votes: list[Cell]) -> tuple[Cell, str | None]:
    (best, most), *others = Counter(map(_key, votes)).most_common(2)
    if not others or most > others[0][1]:
        return next(v for v in votes if _key(v) == best), WRONG_LABEL if best is None else None
    # No two sets of labels need be the same for each label to have a clear majority.
    counts = Counter(key for vote in votes for key in _key(vote) or ())
    spelled = {label_key(label): label for vote in votes for label in _labels(vote)}
    kept = tuple(spelled[key] for key in sorted(counts) if 2 * counts[key] > len(votes))
    is_clear = kept and all(2 * count != len(votes) for count in counts.values())
    return (kept, None) if is_clear else (None, TIED)


def _labels(vote: Cell) -> tuple[str, ...]:
    return (vote,) if isinstance(vote, str) else vote or ()


def _key(vote: Cell) -> frozenset[str] | None:
    return None if vote is None else frozenset(map(label_key, _labels(vote)))
