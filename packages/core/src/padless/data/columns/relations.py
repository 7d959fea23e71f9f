"""How columns of labels stand to one another: the same, side by side, or in levels."""

from collections.abc import Callable, Sequence
from functools import partial

from padless.data.cells import CHECKS, as_text, as_tick, is_filler
from padless.data.columns.profiles import Column


def matches(column: Column, other: Column) -> bool:
    """Whether the two say the same in other words, as a label's number and its name do."""
    both = set(zip(column.sample, other.sample, strict=True))
    return len(both) == len(set(column.sample)) == len(set(other.sample))


def continues(column: Column, first: Column) -> bool:
    """Whether it holds more of a row's labels: those that `first` has, but in other rows."""
    if column.is_prose or column.is_flags or not (rows := _filled_beside(column, first)):
        return False
    known = set(map(_loosely, first.values))
    shared = sum(own in known for own, _ in rows)
    return 3 * shared >= len(rows) > 10 * sum(own == other for own, other in rows)


def is_nested_in(column: Column, parent: Column) -> bool:
    """Whether it divides the values of `parent` further."""
    rows = set(_filled_beside(column, parent))
    own, parents = {own for own, _ in rows}, {other for _, other in rows}
    return len(rows) <= 1.2 * len(own) and len(own) > len(parents)


def refines(column: Column, parent: Column) -> bool:
    """Whether it could be the level below `parent`: it has other names, or more of them."""
    own, parents = (set(map(_loosely, one.values)) for one in (column, parent))
    has_others = 2 * len(own & parents) <= len(own) and not column.is_numeric
    return has_others or is_nested_in(column, parent)


def _filled_beside(column: Column, other: Column) -> list[tuple[str, str]]:
    rows = zip(column.sample, other.sample, strict=True)
    return [(_loosely(a), _loosely(b)) for a, b in rows if b and not is_filler(a)]


def tags_the_tokens_of(column: Column, text: Column) -> bool:
    """Whether each of its cells is a list with an item for each of the text's words."""
    lengths = set()
    for tags, words in zip(column.raw_sample, text.raw_sample, strict=True):
        tokens = words if isinstance(words, list) else as_text(words).split()
        if not isinstance(tags, list) or len(tags) != len(tokens):
            return False
        lengths.add(len(tags))
    return len(lengths) > 2


def _loosely(value: str) -> str:
    return value.casefold().removesuffix(".0")


def flag_reader(columns: Sequence[Column]) -> Callable[[str], bool | None]:
    """How to read yes or no in a column for each label, where a cross may be either."""
    has_checks = any(value[0] in CHECKS for column in columns for value in column.values)
    return partial(as_tick, beside_checks=has_checks)
