"""Which column is the title of which body. The two are read as one text."""

from collections.abc import Sequence

from padless.data import names
from padless.data.columns.profiles import Column


def is_body(column: Column, title: Column, columns: Sequence[Column]) -> bool:
    """Whether `title` is the title of the texts in `column`. `columns` may hold their labels."""
    if column is title or "," in column.name + title.name or not column.could_be_text:
        return False
    if not (names.is_title(title.own_name, column.own_name) and title.could_be_text):
        return False
    if len(title.values) == 1 < len(title.cells) - 1 or names.is_title(column.own_name):
        return False
    if names.pairs_among([column.own_name, title.own_name]):
        return False
    labels = [c for c in columns if c not in (column, title) and names.label_rank(c.own_name)]
    if title.is_categorical and not (labels and _repeats_as_titles_do(title)):
        return False
    if column.is_choice:
        return bool(labels) and names.text_rank(column.own_name) == 2
    if names.is_about_the_row(column.own_name) or names.label_rank(column.own_name):
        return False
    return bool(names.text_rank(column.own_name)) or column.length > max(title.length, 25)


def _repeats_as_titles_do(title: Column) -> bool:
    """Many reviews are called "Five stars", but a `subject` of "politics" is a class."""
    if not names.may_be_topic(title.own_name):
        return True
    phrases = (v for v in title.values if " " in v or (len(v) > 4 and not v.isascii()))
    return 2 * sum(title.values[value] for value in phrases) > title.values.total()
