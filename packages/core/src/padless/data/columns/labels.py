"""Choosing the label columns of labelled data, by their names and then by their values."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from padless.data import names
from padless.data.cells import is_filler
from padless.data.columns.lookup import Lookup, holds_labels_of
from padless.data.columns.profiles import Column
from padless.data.columns.relations import (
    continues,
    flag_reader,
    is_nested_in,
    matches,
)
from padless.data.labels.literals import labels_in, not_classification
from padless.data.table import listed
from padless.errors import UserError


class Unlabelled(UserError):
    """The rows have no labels."""


def likeliest_labels(columns: list[Column]) -> list[Column]:
    """The columns that could be the label before the texts are known, the likeliest first."""
    found = [c for c in columns if c.values and _could_label(c) and not c.is_prose]
    found = [c for c in found if c.is_categorical or c.is_fractional or names.label_rank(c.name)]
    return sorted(found, key=lambda c: (-names.label_rank(c.own_name), len(c.values)))


@dataclass(frozen=True)
class LabelChooser(Lookup):
    is_export: bool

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
        ticked = [c for c in columns if c.is_ticks]
        ticked = [c for c in ticked if len(ticked) > 1 and not names.is_about_the_row(c.own_name)]
        # Beside `sentiment` with classes in words, ticks such as "checked" are mere marks.
        if any(c.is_categorical and not (c.is_numeric or c.is_flags) for c in likely):
            ticked = []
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
            best = [*dict.fromkeys(likely + plain + ticked)] or [
                c for c in rivals if not _is_split_marker(c)
            ]
            flags = [c for c in columns if c.is_flags and (c in best or len(c.values) == 1)]
            if set(best) <= set(flags) and _is_one_column_per_label(flags, likely):
                # One that is named like a date, or has another mark, may be a label all the same.
                every = [c for c in columns if c.is_flags or (ticked and _has_one_mark(c))]
                if every == flags:
                    return tuple(flags)
                raise self._ambiguous_label(every, columns)
        if not best:
            hint = " To label new texts, use predict." if self.request.schema else ""
            raise Unlabelled(
                f"{self.table.source} has no column of labels, only {self.listing}. Name "
                f"one with --label-column, or if the columns look wrong, give --delimiter.{hint}"
            )
        best = [c for c in best if c.values] or best[:1]
        if best[0].is_bookkeeping and len(best) == 1 and not self.request.schema:
            raise UserError(
                f"{self.table.source}: the column {best[0].name!r} looks like ids, times or users, "
                f"such as {listed(list(best[0].values)[:3])}. Name the labels with --label-column, "
                "even if they are these."
            )
        if set(best) <= set(slots := self.with_slots(best[:1], columns)):
            return slots
        if all(matches(c, best[0]) and c.is_categorical for c in best[1:]):
            return (max(best, key=lambda c: (names.label_rank(c.own_name), not c.is_numeric)),)
        raise self._ambiguous_label(best, columns)

    def with_slots(self, found: Sequence[Column], columns: list[Column]) -> tuple[Column, ...]:
        """Add the columns that hold more of a row's labels, as `label2` does beside `label`."""
        first, schema = found[0], self.request.schema
        if self.request.label_cell not in (None, "labels") or first.is_flags or self.is_export:
            return tuple(found)
        rest = [c for c in columns if c not in found and _may_be_slot(c, first)]
        alike = [c for c in rest if names.is_slot_beside(c.own_name, first.own_name)]
        if found[1:] or any(continues(c, first) for c in alike):
            slots = [c for c in alike if not c.values or continues(c, first) or _is_like(c, first)]
            return (*found, *slots)
        # Under another name, they may as well be corrections or second guesses.
        others = [c for c in rest if not c.is_numeric and continues(c, first)]
        others = [c for c in others if names.label_rank(c.own_name) or _has_gaps(c, first)]
        others += [c for c in alike if names.label_rank(c.name) and 0 < c.filled < first.filled / 2]
        if others and not schema and len(first.values) > 2:
            raise self._ambiguous_label([first, *dict.fromkeys(others)], columns)
        return (first,)

    def _ambiguous_label(self, best: list[Column], columns: list[Column]) -> UserError:
        every = shlex.quote(",".join(c.name for c in columns if c.is_flags))
        several = sum(c.is_flags for c in best) > 1
        more = f" For a 0/1 column per label, give --label-column {every}." if several else ""
        both, first, second = shlex.quote(",".join(map(self.handle, best[:2]))), best[0], best[-1]
        if not several and best[1:] and continues(best[1], first):
            more = f" If a row has the labels in both, give --label-column {both}."
        elif not several and len(best) == 2 and is_nested_in(second, first):
            more = f" For labels in two levels, give --label-column {both}."
        return self.ambiguous("label", best, "--label-column", more)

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


def _may_be_slot(column: Column, first: Column) -> bool:
    if column.is_object or names.is_earlier(column.own_name):
        return False
    # Numbers in every row, such as an index or coarser classes, are among the labels by chance.
    is_full = column.is_numeric and not _has_gaps(column, first)
    return not is_full or bool(
        names.label_rank(column.own_name) and not is_nested_in(first, column)
    )


def _has_gaps(column: Column, first: Column) -> bool:
    return any(map(is_filler, compress(column.sample, first.sample)))


def _is_like(column: Column, first: Column) -> bool:
    """Whether a third slot belongs, though its few labels may all be new."""
    return (
        column.filled < first.filled
        and column.is_numeric == first.is_numeric
        and not column.is_prose
    )


def _has_one_mark(column: Column) -> bool:
    is_mark = len(column.values) == 1 and column.filled < 1 and column.length <= 6
    return is_mark and not names.is_about_the_row(column.own_name)


def _is_split_marker(column: Column) -> bool:
    return all(map(names.split_of, column.values))


def _is_one_column_per_label(flags: list[Column], likely: list[Column]) -> bool:
    if len(flags) < 2:
        return False
    rows = zip(*(column.sample for column in flags), strict=True)
    read = flag_reader(flags)
    if all(sum(bool(read(cell)) for cell in row) == 1 for row in rows):
        return True
    if all(c.is_ticks for c in flags):
        return True
    # One that is named like a label may be the label, and the rest mere facts.
    if len(likely) == 1 and not likely[0].is_ticks:
        are_facts = any(names.is_fact(c.own_name) for c in flags if c not in likely)
        return len(flags) > 2 and names.may_be_one_label(likely[0].own_name) and not are_facts
    return len(flags) > 2
