"""Choosing the text and the label columns: by flag, by the run, by name and then by the values.

Where two readings stay plausible, the user is asked.
"""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace

from padless.data import names
from padless.data.cells import as_flag
from padless.data.columns.profiles import Column
from padless.data.labels.parsing import label_key
from padless.data.schema import Schema
from padless.data.table import Request, Table, listed
from padless.errors import UserError


class Unlabelled(UserError):
    """The rows have no labels."""


@dataclass(frozen=True)
class Roles:
    text: Column
    pair: Column | None
    # One column, or one of 0 and 1 for each label; none when predicting.
    labels: tuple[Column, ...] = ()
    # Other columns of prose, which the user may have meant as the second text.
    unused: tuple[Column, ...] = ()


def choose_columns(table: Table, columns: list[Column], request: Request) -> Roles:
    chooser = _Chooser(table, columns, request)
    labels = chooser.given_labels() if request.labelled else ()
    roles = chooser.texts(labels)
    if request.labelled and not labels:
        labels = chooser.labels([c for c in columns if c not in (roles.text, roles.pair)])
    if roles.text in labels or roles.pair in labels or roles.text is roles.pair:
        raise UserError("--text-column, --pair-column and --label-column must all differ.")
    return replace(roles, labels=labels, unused=tuple(c for c in roles.unused if c not in labels))


@dataclass(frozen=True)
class _Chooser:
    table: Table
    columns: list[Column]
    request: Request

    def given_labels(self) -> tuple[Column, ...]:
        given, schema = self.request.options.label_column, self.request.schema
        if given:
            if one := self._find(given):
                return (one,)
            return tuple(self._flagged(name, "--label-column") for name in given.split(","))
        if schema and schema.label_column and (one := self._remembered(schema.label_column)):
            return (one,)
        found = [
            self._remembered(name) for name in ((schema and schema.label_column) or "").split(",")
        ]
        return () if None in found else tuple(column for column in found if column)

    def texts(self, labels: tuple[Column, ...]) -> Roles:
        options, schema = self.request.options, self.request.schema
        single = options.pair_column == "none" or (schema is not None and not schema.pairs)
        if schema and options.pair_column and schema.pairs == (options.pair_column == "none"):
            kind = "pairs" if schema.pairs else "single texts"
            raise UserError(f"The model reads {kind}, so --pair-column cannot say otherwise.")
        text = pair = None
        if schema:
            text, pair = self._remembered(schema.text_column), self._remembered(schema.pair_column)
        if options.text_column:
            text = self._flagged(options.text_column, "--text-column")
        if options.pair_column and not single:
            pair = self._flagged(options.pair_column, "--pair-column")
        wants_pair = schema is not None and schema.pairs
        if text and (pair or not wants_pair) and (schema or pair or single):
            return Roles(text, pair)

        rest = [c for c in self.columns if c not in labels and c is not pair]
        free = self._text_candidates(rest)
        if not single and not pair and (both := self._pair(rest, free, text, wants_pair)):
            return Roles(*both)
        if wants_pair and not pair:
            raise UserError(
                f"The model reads pairs, but {self.table.source} has {self._all()}. Name the two "
                "texts with --text-column and --pair-column."
            )
        text = text or self._single_text(free)
        unused = [c for c in free if c is not text and _is_prose(c) and not (pair or single)]
        return Roles(text, pair, unused=tuple(unused))

    def _text_candidates(self, columns: list[Column]) -> list[Column]:
        if len(self.columns) == 1 and not (self.columns[0].is_object or self.request.labelled):
            return columns
        named = [c for c in columns if names.text_rank(c.own_name) == 2 and not c.is_object]
        by_value = [
            c
            for c in columns
            if c.could_be_text and names.label_rank(c.own_name) + _is_choice(c) < 2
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
        is_pair = not self.table.named and (wanted or (text is None and _are_alike(*prose)))
        return (prose[0], prose[1]) if is_pair else None

    def _single_text(self, free: list[Column]) -> Column:
        if not free:
            raise UserError(
                f"{self.table.source} has no column of texts, only {self._all()}. Name one with "
                "--text-column, or if the columns look wrong, give --delimiter."
            )
        best = [c for c in free if names.text_rank(c.own_name) == 2]
        # A column called "review" may hold the verdict, and one called "query" a constant.
        best = [c for c in best if not _is_choice(c)] or [
            c for c in best if c.length >= max(other.length for other in free) / 2
        ]
        if any(map(_is_prose, free)):
            best = [c for c in best if c.values]
        best = [c for c in best if names.key(c.own_name) == "text"] or best
        if not best:
            best = [c for c in free if not _is_choice(c) and c.filled >= 0.5] or free
            longest = max(c.length for c in best)
            best = [c for c in best if c.length >= min(longest / 2, 25)]
            hinted = [c for c in best if names.text_rank(c.own_name)]
            if len(hinted) == 1 and hinted[0].length == longest:
                best = hinted
        schema = self.request.schema
        best = [c for c in best if schema and c.name == schema.text_column] or best
        if len(best) > 1:
            pair = "" if schema else " For pairs, name the second text with --pair-column."
            raise self._ambiguous("text", best, "--text-column", pair)
        return best[0]

    def labels(self, columns: list[Column]) -> tuple[Column, ...]:
        columns = [c for c in columns if not c.path or not self._inside_label(c)]
        certain = [c for c in columns if names.label_rank(c.own_name) == 2]
        likely = [c for c in columns if names.label_rank(c.own_name) == 1 and _could_label(c)]
        others = [c for c in columns if c not in likely and _is_unnamed_candidate(c, columns)]
        if self.request.schema:
            best = self._like_the_run(certain, likely, others)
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
                f"{self.table.source} has no column of labels, only {self._all()}. Name one with "
                f"--label-column, or if the columns look wrong, give --delimiter.{hint}"
            )
        best = [c for c in best if c.values] or best[:1]
        if all(c.matches(best[0]) and c.is_categorical for c in best[1:]):
            return (max(best, key=lambda c: (names.label_rank(c.own_name), not c.is_numeric)),)
        raise self._ambiguous_label(best, columns)

    def _ambiguous_label(self, best: list[Column], columns: list[Column]) -> UserError:
        every = shlex.quote(",".join(c.name for c in columns if c.is_flags))
        several = sum(c.is_flags for c in best) > 1
        more = f" For a 0/1 column per label, give --label-column {every}." if several else ""
        return self._ambiguous("label", best, "--label-column", more)

    def _like_the_run(
        self, certain: list[Column], likely: list[Column], others: list[Column]
    ) -> list[Column]:
        """Labels under another name than the run's. A stray column must not pass for them."""
        schema = self.request.schema
        assert schema is not None
        # Any column may hold 0 and 1, but only labels hold the run's own words.
        likely = likely + [
            c
            for c in others
            if not self.table.named
            or (not c.is_numeric and not c.is_flags and _holds_labels_of(schema, c))
        ]
        fitting = [c for c in certain + likely if _holds_labels_of(schema, c)]
        best = [c for c in fitting if c in certain] or fitting or certain or likely
        return [c for c in best if c.name == schema.label_column] or best

    def _inside_label(self, column: Column) -> bool:
        """Whether it is one field of an object such as `"labels": {"food": 1, "price": 0}`."""
        parent = self.columns[column.position]
        return len(column.path) == 1 and column.is_flags and names.label_rank(parent.name) == 2

    def _find(self, name: str) -> Column | None:
        """By its exact name, by its name in any case and spacing, or by its number."""
        name = name.strip()
        for same in (str, str.casefold, names.key):
            found = [c for c in self.columns if same(name) and same(c.name) == same(name)]
            if len(found) > 1 and any(c.sample != found[0].sample for c in found):
                numbers = listed((str(c.position + 1) for c in found), "or")
                raise UserError(
                    f"{self.table.source} has more than one column {name!r}. Rename one, or give "
                    f"its number in the flag: {numbers}."
                )
            if found:
                return found[0]
        if name.isdecimal() and 1 <= int(name[:9]) <= len(self.table.columns):
            return self.columns[int(name) - 1]
        return None

    def _flagged(self, name: str, flag: str) -> Column:
        column = self._find(name)
        if column is None:
            raise UserError(
                f"{flag} {shlex.quote(name)}: {self.table.source} has only {self._all()}. Give "
                "one of these, or its number from 1."
            )
        return column

    def _remembered(self, name: str | None) -> Column | None:
        if name and not name.isdecimal() and (self.table.named or self._has_the_runs_layout()):
            return self._find(name)
        return None

    def _has_the_runs_layout(self) -> bool:
        """Without a header, positions carry over only if texts and labels are where they were."""
        schema, by_name = self.request.schema, {c.name: c for c in self.columns}
        if schema is None or not schema.label_column:
            return False
        texts = [by_name.get(name) for name in (schema.text_column, schema.pair_column) if name]
        labels = [by_name.get(name) for name in schema.label_column.split(",")]
        return all(c and c.could_be_text and not _is_choice(c) for c in texts) and all(
            c and (c.is_flags if len(labels) > 1 else _holds_labels_of(schema, c)) for c in labels
        )

    def _ambiguous(self, role: str, candidates: list[Column], flag: str, more: str) -> UserError:
        lines = [
            f"  {flag} {shlex.quote(self._handle(c))}    such as {listed(list(c.values)[:3])}"
            for c in candidates[:12]
        ]
        return UserError(
            f"{self.table.source}: the {role} could be {listed(_names(candidates), 'or')}. "
            f"Choose one.{more}\n" + "\n".join(lines)
        )

    def _handle(self, column: Column) -> str:
        unique = self.table.named and _names(self.columns).count(column.name) == 1
        return column.name if unique or column.path else str(column.position + 1)

    def _all(self) -> str:
        if len(self.columns) == 1 and not self.table.named:
            return "one column of plain lines"
        return listed(_names(self.columns))


def _names(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def _holds_labels_of(schema: Schema, column: Column) -> bool:
    known = set(map(label_key, schema.labels))
    return not known.isdisjoint(map(label_key, column.values)) if known else column.is_numeric


def _is_choice(column: Column) -> bool:
    """Whether it holds one of a few short values, or always the same."""
    return column.length <= 25 and (
        column.is_categorical or len(column.values) == 1 < len(column.cells) - 1
    )


def _is_prose(column: Column) -> bool:
    return column.length >= 12 and len(column.values) > 1 and not _is_choice(column)


def _are_alike(first: Column, second: Column) -> bool:
    short, long = sorted((first.length, second.length))
    return long < 1.5 * short and min(first.filled, second.filled) > 0.9


def _are_two_texts(first: Column, second: Column) -> bool:
    """Of columns named as a pair. `v1` and `v2` may as well be a label and a text."""
    if names.text_rank(first.own_name):
        return len(second.values) > 1 or len(second.cells) == 1
    return _are_alike(first, second) and not (_is_choice(first) or _is_choice(second))


def _could_label(column: Column) -> bool:
    if column.is_object or column.is_id_or_date:
        return False
    return column.is_numeric or column.length <= 40 or column.is_categorical


def _is_unnamed_candidate(column: Column, rest: list[Column]) -> bool:
    if column.is_id_or_date or column.is_object or not column.values:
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
