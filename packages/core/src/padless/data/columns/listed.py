"""Choosing the label column when the labels are known, and perhaps no row has one yet."""

import re
import shlex

from padless.data import names
from padless.data.cells import as_text
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import Column
from padless.data.columns.relations import matches
from padless.data.labels.listed import LabelList
from padless.data.labels.literals import labels_in, parse_literal
from padless.data.table import listed
from padless.errors import UserError

# A program's guesses are never taken for a person's labels.
_GUESS = re.compile(r"suggest|predict|guess|\bpred\b|建议|推荐|预测")


def listed_label_columns(lookup: Lookup, columns: list[Column]) -> tuple[Column, ...]:
    """The column that holds the listed labels or waits for them, a 0/1 column for each, or none."""
    known = LabelList(lookup.request.labels or ())
    free = [c for c in columns if not _GUESS.search(" ".join(names.words(c.name)))]
    answers = [c for c in free if c.name in lookup.table.answers]
    certain = answers or [c for c in free if names.label_rank(c.own_name) == 2]
    holding = [c for c in free if _holds_labels(c, known)]
    # Any column may hold 0 and 1, or yes and no, so those need another sign.
    holding = [
        c
        for c in holding
        if not (c.is_numeric or c.is_flags)
        or names.label_rank(c.own_name)
        or (not c.is_id_or_date and (c.filled < 0.5 or len(columns) == 2))
    ]
    # A column that is mostly empty is being filled, perhaps with a label that the list lacks.
    best = [c for c in certain if c in holding] or holding or [c for c in certain if c.filled < 0.5]
    best = [c for c in best if names.label_rank(c.own_name)] or best
    if len(best) > 1 and not all(matches(c, best[0]) for c in best):
        raise lookup.ambiguous("label", best, "--label-column", "")
    if best:
        return (best[0],)
    flags = [c for c in free if known.find(c.own_name) and (c.is_flags or not c.values)]
    if len(flags) > 1:
        return tuple(flags)
    if certain:
        raise UserError(
            f"{lookup.table.source}: the column {certain[0].name!r} has "
            f"{listed(list(certain[0].values)[:3])}, which --labels does not list. To learn those "
            f"too, give --label-column {shlex.quote(lookup.handle(certain[0]))}. To ignore that "
            "column, give --label-column none."
        )
    return tuple(c for c in free if not c.values and names.label_rank(c.own_name))[:1]


def _holds_labels(column: Column, known: LabelList) -> bool:
    cells = column.filled_sample[:300]
    return 2 * sum(_has_only_labels(cell, known) for cell in cells) >= len(cells) > 0


def _has_only_labels(cell: object, known: LabelList) -> bool:
    text = as_text(cell)
    literal = cell if isinstance(cell, list | tuple | dict) else parse_literal(text)
    parts = (labels_in(literal) if literal else None) or known.split(text[:2000])
    return bool(known.find(text)) or (bool(parts) and all(map(known.find, parts)))
