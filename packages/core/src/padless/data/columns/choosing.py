"""Choosing the text and the label columns: by flag, by the run, by name and then by the values.

Where two readings stay plausible, the user is asked.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from padless.classify.inputs import Inputs
from padless.data import names
from padless.data.cells import as_flag
from padless.data.columns.extras import is_day_first, plain_cells, spare_columns
from padless.data.columns.listed import listed_label_columns
from padless.data.columns.lookup import Lookup, holds_labels_of
from padless.data.columns.profiles import Column, is_body, joined_column
from padless.data.label_sheet import is_added
from padless.data.labels.literals import labels_in, not_classification
from padless.data.table import Request, Table, listed
from padless.errors import UserError


class Unlabelled(UserError):
    """The rows have no labels."""


@dataclass(frozen=True)
class Roles:
    """Which columns hold the text, its pair and the labels."""

    text: Column
    pair: Column | None
    # One column, or one for each label or level; none when predicting.
    labels: tuple[Column, ...] = ()
    # Other columns of prose, which the user may have meant as the second text.
    unused: tuple[Column, ...] = ()
    extras: tuple[Column, ...] = ()
    day_first: bool = False
    # The training data's other columns that could be extras.
    spare: tuple[Column, ...] = ()

    @property
    def read(self) -> list[Column]:
        """The table's own columns that the texts come from."""
        return [part for c in (self.text, self.pair) if c for part in c.parts or (c,)]

    def inputs(self, texts_of: Callable[[Column], Sequence[str]]) -> Inputs:
        """Build a model's inputs from the chosen columns, for training and predicting alike."""
        pairs = texts_of(self.pair) if self.pair else None
        cells = [plain_cells(column, texts_of(column), self.day_first) for column in self.extras]
        return Inputs(texts_of(self.text), pairs, [*zip(*cells, strict=True)] if cells else None)


def choose_columns(
    table: Table, columns: list[Column], request: Request, *, is_export: bool = False
) -> Roles:
    lookup, schema = Lookup(table, columns, request), request.schema
    extras = lookup.given_extras()
    chooser = _Chooser(table, columns, request, lookup, is_export, extras)
    is_listed = request.labelled and not request.needs_labels
    if is_listed and request.options.label_column in (None, "none"):
        candidates = [] if request.options.label_column else chooser.candidates()
        labels = listed_label_columns(chooser.lookup, candidates)
    else:
        labels = chooser.lookup.given_labels() if request.labelled else ()
    roles = chooser.texts(labels)
    if request.needs_labels and not labels:
        labels = chooser.labels([c for c in chooser.candidates() if c not in roles.read])
    used = [*roles.read, *labels, *extras]
    if len(set(used)) < len(used):
        raise UserError(
            "--text-column, --pair-column, --label-column and --extra-columns must all differ."
        )
    if labels and not request.options.label_column and labels[0].tags_the_tokens_of(roles.text):
        place = f"{table.source}: the column {labels[0].name!r}"
        raise not_classification(place, "a tag for each token")
    return replace(
        roles,
        labels=labels,
        unused=tuple(c for c in roles.unused if c not in labels),
        extras=extras,
        day_first=is_day_first(extras, bool(schema and schema.day_first)),
        spare=() if schema else (*spare_columns(c for c in chooser.candidates() if c not in used),),
    )


@dataclass(frozen=True)
class _Chooser:
    table: Table
    columns: list[Column]
    request: Request
    lookup: Lookup
    is_export: bool
    extras: tuple[Column, ...]

    def candidates(self) -> list[Column]:
        """All columns but the extras, a tool's own, and sparse fields named like a full column."""
        return [
            c
            for c in self.columns
            if self.table.bookkeeping.isdisjoint((c.name, self.columns[c.position].name))
            if not (is_added(c.name) or c in self.extras)
            if not c.path or not any(_overshadows(other, c) for other in self.columns)
        ]

    def texts(self, labels: tuple[Column, ...]) -> Roles:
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
            return Roles(text, pair)

        rest = [c for c in self.candidates() if c not in labels and c is not pair]
        rest = [c for c in rest if c.name not in self.table.answers]
        free = self._text_candidates(rest)
        if not self.table.named and not any(c.is_categorical for c in self.columns):
            free = [c for c in free if not c.has_many_classes] or free
        if not single and not pair and (both := self._pair(rest, free, text, wants_pair)):
            return Roles(*both)
        if wants_pair and not pair:
            raise UserError(
                f"The model reads pairs, but {self.table.source} has {self.lookup.listing}. Name "
                "the two texts with --text-column and --pair-column."
            )
        if not (text or pair or schema):
            text = self._titled_text(labels)
        text = text or self._single_text(free)
        read = text.parts or (text,)
        unused = [c for c in free if c not in read and _is_prose(c) and not (pair or single)]
        return Roles(text, pair, unused=tuple(unused))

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
        bodies = [c for c in free if any(is_body(c, title, self.columns) for title in titles)]
        if not bodies:
            return None
        others = [c for c in self._text_candidates(free) if c not in titles and c not in bodies]
        body = self._single_text(bodies + [c for c in others if not c.is_choice])
        titles = [title for title in titles if is_body(body, title, self.columns)]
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
        by_name = names.pairs_among([c.own_name for c in columns]) if self.table.named else []
        named = [
            (first, second)
            for first, second in ((columns[a], columns[b]) for a, b in by_name)
            if first in free and second in free and text in (None, first)
            if wanted or _are_two_texts(first, second)
        ]
        named = [pair for pair in named if names.text_rank(pair[0].own_name) == 2] or named
        if len(named) == 1:
            return named[0]
        prose = [c for c in free if _is_prose(c) or (wanted and len(free) == 2)]
        if named or len(prose) != 2 or text not in (None, prose[0]):
            return None
        # With no names to go by, two full columns of like length are the two sides of a pair.
        # Gaps in only the first are rather those of a title.
        is_alike = _are_alike(*prose) and prose[0].filled > prose[1].filled - 0.01
        is_pair = not self.table.named and (wanted or (text is None and is_alike))
        return (prose[0], prose[1]) if is_pair else None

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
        if any(map(_is_prose, free)):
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

    def labels(self, columns: list[Column]) -> tuple[Column, ...]:
        columns = [c for c in columns if not c.path or not self._inside_label(c)]
        if answers := [c for c in columns if c.name in self.table.answers]:
            if len(answers) > 1:
                raise self._ambiguous_label(answers, answers)
            return (answers[0],)
        regions = [c for c in columns if c.region_kind]
        columns = [c for c in columns if not (c.region_kind or names.is_user(c.own_name))]
        certain = [c for c in columns if names.label_rank(c.own_name) == 2]
        likely = [c for c in columns if names.label_rank(c.own_name) == 1 and _could_label(c)]
        others = [c for c in columns if c not in likely and _is_unnamed_candidate(c, columns)]
        if regions and not (certain or likely):
            place = f"{self.table.source}: the column {regions[0].name!r}"
            raise not_classification(place, str(regions[0].region_kind))
        if not (others or self.table.named):
            others = [c for c in columns if c.has_many_classes and not c.is_bookkeeping]
        if self.request.schema:
            best = self._labels_like_the_runs(certain, likely, others)
        elif certain and self.is_export:
            # A tool's export may also have the labels that the texts were imported with.
            best = certain + likely
        elif certain:
            best = certain
        else:
            # Beside a column named like a label, only another set of classes is a rival.
            rivals = [c for c in others if c.is_categorical or not likely]
            plain = [c for c in rivals if not names.is_about_the_row(c.own_name)]
            best = likely + plain or [c for c in rivals if not _is_split_marker(c)]
            flags = [c for c in columns if c.is_flags and (c in best or len(c.values) == 1)]
            if set(best) <= set(flags) and _is_one_column_per_label(flags, likely):
                if len(flags) == sum(c.is_flags for c in columns):
                    return tuple(flags)
                # One that is named like a date or an id may be a label all the same.
                raise self._ambiguous_label([c for c in columns if c.is_flags], columns)
        if not best:
            hint = " To label new texts, use predict." if self.request.schema else ""
            raise Unlabelled(
                f"{self.table.source} has no column of labels, only {self.lookup.listing}. Name "
                f"one with --label-column, or if the columns look wrong, give --delimiter.{hint}"
            )
        best = [c for c in best if c.values] or best[:1]
        if best[0].is_bookkeeping and len(best) == 1 and not self.request.schema:
            raise UserError(
                f"{self.table.source}: the column {best[0].name!r} looks like ids, times or users, "
                f"such as {listed(list(best[0].values)[:3])}. Name the labels with --label-column, "
                "even if they are these."
            )
        if all(c.matches(best[0]) and c.is_categorical for c in best[1:]):
            return (max(best, key=lambda c: (names.label_rank(c.own_name), not c.is_numeric)),)
        raise self._ambiguous_label(best, columns)

    def _ambiguous_label(self, best: list[Column], columns: list[Column]) -> UserError:
        every = shlex.quote(",".join(c.name for c in columns if c.is_flags))
        several = sum(c.is_flags for c in best) > 1
        more = f" For a 0/1 column per label, give --label-column {every}." if several else ""
        return self.lookup.ambiguous("label", best, "--label-column", more)

    def _labels_like_the_runs(
        self, certain: list[Column], likely: list[Column], others: list[Column]
    ) -> list[Column]:
        """The columns that may hold the run's labels under another name, judged by their values."""
        schema = self.request.schema
        assert schema is not None
        # Any column may hold 0 and 1, but only labels hold the run's own words.
        likely = likely + [
            c
            for c in others
            if c not in certain
            if not self.table.named
            or (not c.is_numeric and not c.is_flags and holds_labels_of(schema, c))
        ]
        fitting = [c for c in certain + likely if holds_labels_of(schema, c)]
        best = [c for c in fitting if c in certain] or fitting or certain or likely
        return [c for c in best if c.name == schema.label_column] or best

    def _inside_label(self, column: Column) -> bool:
        """Whether it is one field of an object such as `"labels": {"food": 1, "price": 0}`."""
        parent = self.columns[column.position]
        is_label = names.label_rank(parent.name) == 2 and len(column.path) == 1
        return is_label and (
            column.is_flags or all(map(labels_in, filter(None, parent.raw_sample)))
        )


def _overshadows(full: Column, nested: Column) -> bool:
    same_name = full.own_name.casefold() == nested.own_name.casefold() and not full.is_object
    return same_name and nested.filled < full.filled * (1 if full.filled == 1 else 0.9)


def _is_prose(column: Column) -> bool:
    return column.length >= 12 and len(column.values) > 1 and not column.is_choice


def _are_alike(first: Column, second: Column) -> bool:
    short, long = sorted((first.length, second.length))
    return long < 1.5 * short and min(first.filled, second.filled) > 0.9


def _are_two_texts(first: Column, second: Column) -> bool:
    """Whether columns named as a pair are two texts. `v1` and `v2` may be a label and a text."""
    if names.text_rank(first.own_name):
        return len(second.values) > 1 or len(second.cells) == 1
    return _are_alike(first, second) and not (first.is_choice or second.is_choice)


def _could_label(column: Column) -> bool:
    if column.is_object or column.is_id_or_date:
        return False
    return column.is_numeric or column.length <= 40 or column.is_categorical


def _is_unnamed_candidate(column: Column, rest: list[Column]) -> bool:
    if column.is_id_or_date or column.is_object or column.is_bookkeeping or not column.values:
        return False
    # With nothing else to choose from, a few rows, one class or many gaps are no objection.
    if sum(1 for c in rest if c.values and not c.is_id_or_date) == 1:
        few = len(column.values) <= 10 and column.length <= 25
        return few or column.is_numeric or column.is_categorical
    return column.filled >= 0.5 and (column.is_categorical or column.is_fractional)


def _is_split_marker(column: Column) -> bool:
    return all(map(names.split_of, column.values))


def _is_one_column_per_label(flags: list[Column], likely: list[Column]) -> bool:
    if len(flags) < 2:
        return False
    rows = zip(*(column.sample for column in flags), strict=True)
    one_hot = all(sum(bool(as_flag(cell)) for cell in row) == 1 for row in rows)
    # One column that is named like a label may be the label, and the rest mere facts.
    return one_hot or (len(flags) > 2 and len(likely) != 1)
