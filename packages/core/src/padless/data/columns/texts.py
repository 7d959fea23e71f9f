"""Choosing the column of texts, with its title or the second text of a pair."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from padless.data import names
from padless.data.columns.labels import likeliest_labels
from padless.data.columns.lookup import Lookup, holds_labels_of
from padless.data.columns.pairs import implied_pair, named_pairs, unnamed_pair
from padless.data.columns.profiles import Column, joined_column
from padless.data.label_sheet import is_added
from padless.data.table import Request, Table, listed
from padless.errors import UserError


class Texts(NamedTuple):
    text: Column
    pair: Column | None
    unused: tuple[Column, ...] = ()


@dataclass(frozen=True)
class TextChooser:
    table: Table
    columns: list[Column]
    request: Request
    lookup: Lookup
    extras: tuple[Column, ...]

    def candidates(self) -> list[Column]:
        """All columns but the extras, a tool's own, and sparse fields named like a full column."""
        predicted = names.added_by_predict(self.table.columns)
        return [
            c
            for c in self.columns
            if self.table.bookkeeping.isdisjoint((c.name, self.columns[c.position].name))
            if not (is_added(c.name) or c.name in predicted or c in self.extras)
            if not c.path or not any(_overshadows(other, c) for other in self.columns)
        ]

    def texts(self, labels: tuple[Column, ...]) -> Texts:
        options, schema = self.request.options, self.request.schema
        single = options.pair_column == "none" or (schema is not None and not schema.pairs)
        if schema and options.pair_column and schema.pairs == (options.pair_column == "none"):
            kind = "pairs" if schema.pairs else "single texts"
            raise UserError(f"The model reads {kind}, so --pair-column cannot say otherwise.")
        text = pair = None
        if schema:
            text = (
                None if options.text_column else self._remembered_text(schema.text_column, labels)
            )
            pair = None if options.pair_column else self.lookup.remembered_text(schema.pair_column)
        if options.text_column:
            text = self.lookup.flagged_text(options.text_column, "--text-column")
        if options.pair_column and not single:
            pair = self.lookup.flagged_text(options.pair_column, "--pair-column")
        wants_pair = schema is not None and schema.pairs
        if text and (pair or not wants_pair) and (schema or pair or single or text.parts):
            return Texts(text, pair)

        rest = [c for c in self.candidates() if c not in labels and c is not pair]
        rest = [c for c in rest if c.name not in self.table.answers]
        free = self._text_candidates(rest)
        if not self.table.named and not any(c.is_categorical for c in self.columns):
            free = [c for c in free if not c.has_many_classes] or free
        if not single and not pair and (both := self._pair(rest, free, text, wants_pair)):
            return Texts(*both)
        if not (single or pair or text):
            about = labels or (likeliest_labels(rest) if self.request.needs_labels else ())
            sides = [c for c in rest if c in free or names.may_be_aspect(c.own_name)]
            if both := implied_pair(sides, about, self.table.named, self.request):
                return Texts(*both)
        if wants_pair and not pair:
            raise UserError(
                f"The model reads pairs, but {self.table.source} has {self.lookup.listing}. Name "
                "the two texts with --text-column and --pair-column."
            )
        if not (text or pair or schema):
            text = self._titled_text(labels)
        text = text or self._single_text(free)
        read = text.parts or (text,)
        unused = [c for c in free if c not in read and c.is_prose and not (pair or single)]
        return Texts(text, pair, tuple(unused))

    def _remembered_text(self, name: str | None, labels: tuple[Column, ...]) -> Column | None:
        """Find the model's text column. A title and a body are found under other names too."""
        title, _, body = (name or "").partition(",")
        has_both = self.lookup.has(title) and self.lookup.has(body)
        if body and names.is_title(title.rpartition(".")[2], body) and not has_both:
            return self._titled_text(labels) or self.lookup.remembered_text(name)
        return self.lookup.remembered_text(name)

    def _titled_text(self, labels: tuple[Column, ...]) -> Column | None:
        columns = [c for c in self.candidates() if c.name not in self.table.answers]
        free = [c for c in columns if c not in labels]
        titles = [c for c in free if names.is_title(c.own_name, c.own_name)]
        bodies = [c for c in free if any(_is_body(c, title, self.columns) for title in titles)]
        if not bodies:
            return None
        others = [c for c in self._text_candidates(free) if c not in titles and c not in bodies]
        body = self._single_text(bodies + [c for c in others if not c.is_choice])
        titles = [title for title in titles if _is_body(body, title, self.columns)]
        title = min(titles, key=lambda c: names.may_be_topic(c.own_name), default=None)
        # In `text,subject` the subject is all that can be the label.
        rest = [c for c in self.candidates() if c not in (title, body) and not c.is_id_or_date]
        has_label = labels or rest or not self.request.needs_labels
        return joined_column([title, body]) if title and has_label else None

    def _text_candidates(self, columns: list[Column]) -> list[Column]:
        if len(self.columns) == 1 and not (self.columns[0].is_object or self.request.needs_labels):
            return columns
        named = [c for c in columns if names.text_rank(c.own_name) == 2]
        named = [c for c in named if not (c.is_object or c.is_media)]
        by_value = [
            c for c in columns if c.could_be_text and names.label_rank(c.own_name) + c.is_choice < 2
        ]
        return [
            c for c in columns if c in by_value or (c in named and not (c.is_numeric and by_value))
        ]

    def _pair(
        self, columns: list[Column], free: list[Column], text: Column | None, wanted: bool
    ) -> tuple[Column, Column] | None:
        schema = self.request.schema
        if self.table.named:
            named = named_pairs(columns, free, text, wanted)
            return named[0] if len(named) == 1 else None
        free = [c for c in free if not (schema and c.is_choice and holds_labels_of(schema, c))]
        both = unnamed_pair(free, wanted)
        return both if both and (text is None or (wanted and text is both[0])) else None

    def _single_text(self, free: list[Column]) -> Column:
        if not free and (media := [c.name for c in self.columns if c.is_media]):
            raise UserError(
                f"{self.table.source} has no texts, but images, audio or video in {listed(media)}. "
                "Only texts can be classified; if a column has them, give --text-column."
            )
        if not free:
            raise UserError(
                f"{self.table.source} has no column of texts, only {self.lookup.listing}. Name one "
                "with --text-column, or if the columns look wrong, give --delimiter."
            )
        best = [c for c in free if names.text_rank(c.own_name) == 2]
        # A column called "review" may hold the verdict, and one called "query" a constant.
        best = [c for c in best if not c.is_choice] or [
            c for c in best if c.length >= max(other.length for other in free) / 2
        ]
        if any(c.is_prose for c in free):
            best = [c for c in best if c.values]
        best = [c for c in best if names.key(c.own_name) == "text"] or best
        if not best:
            best = [c for c in free if not c.is_choice and c.filled >= 0.5] or free
            longest = max(c.length for c in best)
            best = [c for c in best if c.length >= min(longest / 2, 25)]
            hinted = [c for c in best if names.text_rank(c.own_name)]
            if len(hinted) == 1 and hinted[0].length == longest:
                best = hinted
        schema = self.request.schema
        best = [c for c in best if schema and c.name == schema.text_column] or best
        if len(best) > 1:
            both = shlex.quote(",".join(map(self.lookup.handle, best[:2])))
            pair = "" if schema else " For pairs, name the second text with --pair-column."
            more = f" To join two into one text, give --text-column {both}.{pair}"
            raise self.lookup.ambiguous("text", best, "--text-column", more)
        return best[0]


def _overshadows(full: Column, nested: Column) -> bool:
    same_name = full.own_name.casefold() == nested.own_name.casefold() and not full.is_object
    return same_name and nested.filled < full.filled * (1 if full.filled == 1 else 0.9)


def _is_body(column: Column, title: Column, columns: Sequence[Column]) -> bool:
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
    """Whether repeated values are titles, as "Five stars" is, and not topics, as "politics" is."""
    if not names.may_be_topic(title.own_name):
        return True
    phrases = (v for v in title.values if " " in v or (len(v) > 4 and not v.isascii()))
    return 2 * sum(title.values[value] for value in phrases) > title.values.total()
