"""Whether two columns are the sides of a pair, by their names and by what the label is about."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, islice

from padless.data import names
from padless.data.columns.profiles import Column
from padless.data.table import Request

_ROWS, _MOST_TEXTS, _FEW_GRADES = 100_000, 5, 6


def named_pairs(
    columns: list[Column], free: list[Column], text: Column | None, wanted: bool
) -> list[tuple[Column, Column]]:
    """The texts in `free` that are named as a first and a second, as `q1` and `q2` are."""
    positions = names.pairs_among([column.own_name for column in columns])
    named = [
        (first, second)
        for first, second in ((columns[a], columns[b]) for a, b in positions)
        if first in free and second in free and text in (None, first)
        if wanted or _are_two_texts(first, second)
    ]
    return [pair for pair in named if names.text_rank(pair[0].own_name) == 2] or named


def _are_two_texts(first: Column, second: Column) -> bool:
    """Whether columns named as a pair are two texts. `v1` and `v2` may be a label and a text."""
    if names.text_rank(first.own_name):
        return len(second.values) > 1 or len(second.cells) == 1
    return _are_alike(first, second) and not (first.is_choice or second.is_choice)


def _are_alike(first: Column, second: Column) -> bool:
    short, long = sorted((first.length, second.length))
    return long < 1.5 * short and min(first.filled, second.filled) > 0.9


def unnamed_pair(free: list[Column], wanted: bool) -> tuple[Column, Column] | None:
    """With no header, the only two texts if a pair is wanted, or else two of like length."""
    prose = free if wanted and len(free) == 2 else [c for c in free if c.is_prose]
    if len(prose) != 2:
        return None
    first, second = prose
    # Gaps in only the first are rather those of a title.
    is_alike = _are_alike(first, second) and first.filled > second.filled - 0.01
    return (first, second) if wanted or is_alike else None


def implied_pair(
    free: list[Column], labels: Sequence[Column], named: bool, request: Request
) -> tuple[Column, Column] | None:
    """Two texts that the label is about together, as a query and a passage are.

    The label is the first of `labels` that is neither of them.
    """
    wanted = request.schema is not None
    # In multi-label data, a text that comes again has a row for each of its labels.
    has_one = request.label_cell != "labels"
    texts = [
        c for c in free if c.could_be_text and c.filled > 0.9 and (wanted or len(c.values) > 1)
    ]
    texts = [c for c in texts if not (names.is_about_the_row(c.name) or names.is_user(c.name))]
    for first, second in combinations(texts[:_MOST_TEXTS], 2):
        label = next((c for c in labels if c not in (first, second)), None)
        for side, text in ((first, second), (second, first)):
            if named and (place := _place_of(side, text, label, wanted)):
                return (side, text) if place == "first" else (text, side)
            if has_one and label and _is_grade(label) and _needs_both(side, text, label, named):
                return (text, side) if named and not side.is_prose else (first, second)
    return None


def _place_of(side: Column, text: Column, label: Column | None, wanted: bool) -> str | None:
    """Where `side` stands in a pair with `text`, if its name says that it is half of one."""
    place, rank = names.side_of_pair(side.own_name), names.text_rank(text.own_name)
    is_text = rank == 2 or (rank == 1 and not text.is_choice)
    if not (place and is_text and (label or wanted)):
        return None
    # A query may be one word, but a `context` such as "email" is a fact about the row.
    is_word = side.is_choice and side.length < 12 and not side.is_questions
    if place == "first" and is_word and not (wanted or names.is_query(side.own_name)):
        return None
    # In `text,aspect,channel` the aspect may well be the label.
    if label and side.is_choice and not (names.label_rank(label.own_name) or label.is_flags):
        return place if side.is_questions or side.length >= 12 else None
    # The topic of a question does not depend on its answer.
    is_topic = label and (not _is_grade(label) or names.is_class(label.own_name))
    return place if place == "second" or wanted or not is_topic else None


def _is_grade(label: Column) -> bool:
    is_quantity = label.is_fractional or (label.is_numeric and names.is_score(label.own_name))
    return is_quantity or len(label.values) <= _FEW_GRADES


def _needs_both(side: Column, text: Column, label: Column, named: bool) -> bool:
    """Whether the cells show that the label is about `side` too, which is the shorter column."""
    if side.length > text.length or (text.is_choice and names.text_rank(text.own_name) < 2):
        return False
    if side.is_choice and len({*zip(side.sample, label.sample, strict=True)}) == len(side.values):
        return False
    if named:
        is_aspect = names.may_be_aspect(side.own_name)
        # A review often names its product's category, and is still about itself alone.
        if is_aspect and not names.is_class(side.own_name) and _is_quoted_from(side, text):
            return True
        is_side = is_aspect or (side.is_prose and not names.is_reason(side.own_name))
        return is_side and _disputed([text], label) > 0.1 + 4 * _disputed([text, side], label)
    if all(map(names.is_entailment, label.values)) or (side.is_questions and label.is_flags):
        return side.is_questions or not side.is_choice
    # A query has a few candidates each. A product or a department has hundreds of rows.
    is_query = side.is_questions or (
        side.length >= 12 and 30 * len(side.values) >= len(side.sample)
    )
    unsettled = 4 * _disputed([text, side], label)
    return (is_query and _disputed([side], label) > 0.5 + unsettled) or (
        not side.is_choice and _disputed([text], label) > 0.1 + unsettled
    )


def _is_quoted_from(side: Column, text: Column) -> bool:
    rows = zip(side.sample, text.sample, strict=True)
    return sum(part.casefold() in whole.casefold() for part, whole in rows) > 0.9 * len(text.sample)


def _disputed(columns: list[Column], label: Column) -> float:
    """The share of rows whose cells in `columns` come with another label in some other row."""
    labels: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    rows = zip(*(map(str, column.cells) for column in (label, *columns)), strict=True)
    for row in islice(rows, _ROWS):
        labels[row[1:]].append(row[0])
    disputed = sum(len(found) for found in labels.values() if len(set(found)) > 1)
    return disputed / min(len(label.cells), _ROWS)
