"""From a table to examples, accounting for every row that is left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import Inputs, hashed
from padless.data.annotations.answers import PENDING, count_votes
from padless.data.annotations.detect import read_export, table_of
from padless.data.annotations.own_sheet import unconfirmed, with_sheet
from padless.data.cells import as_text, error_in
from padless.data.checks import are_worth_using
from padless.data.columns.advice import advice, join_flag
from padless.data.columns.choosing import choose_columns
from padless.data.columns.extras import SpareColumns, sampled_spare
from padless.data.columns.labels import Unlabelled
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import Column, columns_of
from padless.data.entities.reading import EntityReading, read_entities
from padless.data.entities.sentences import Rows
from padless.data.examples import Examples
from padless.data.label_sheet import CHOSEN, PICKED, settings_in
from padless.data.labels.listed import listed_targets, match_listed
from padless.data.labels.parsing import label_key
from padless.data.labels.spread import merged_by_text, parse_cells
from padless.data.labels.targets import LabelCells, ParsedLabels, learn_targets, match_targets
from padless.data.rows import (
    SourceRow,
    by_cause,
    cut_warnings,
    gather,
    left_out_warnings,
    repeated_headers,
    ruled_row,
    texts_of,
    totals_row,
    unread_rows,
    without_audit,
)
from padless.data.schema import Schema
from padless.data.table import Places, Request, Table, counted, joined
from padless.errors import UserError


@dataclass(frozen=True)
class Reading:
    """The examples of one table, with how it was read and what was left out."""

    examples: Examples
    # Its positive label is not chosen yet.
    schema: Schema
    format: str
    unit: str
    skipped: int
    warnings: tuple[str, ...]
    # Other columns of prose, by name.
    unused: tuple[str, ...]
    # The flag that would join the first of those to the text.
    join_flag: str
    # The data's own order of its classes, where it has one.
    class_names: tuple[str, ...]
    columns: tuple[str, ...] = ()
    # Each example's cells, if they were asked for.
    cells: tuple[tuple[object, ...], ...] = ()
    # If cells were asked for: every row that is neither an example nor blank.
    others: tuple[SourceRow, ...] = ()
    # Whether several rows were votes on one example.
    has_votes: bool = False
    # The split that a column marks the examples for.
    split: str = "train"
    # The labels that --labels or the sheet lists, with their descriptions.
    listed: Mapping[str, str] | None = None
    # The rows that have a text and no label, and their lines.
    unlabelled: Inputs | None = None
    unlabelled_lines: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    # The keys of the examples that `label` chose for being hard.
    chosen: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    spare: SpareColumns | None = None

    def example_rows(self) -> list[SourceRow]:
        """The rows that the examples came from: several, where each has one of a text's labels."""
        own = zip(self.examples.lines.tolist(), self.cells, strict=True)
        rows = [SourceRow(line, cells, example=at) for at, (line, cells) in enumerate(own)]
        more = [row for row in self.others if row.example is not None]
        return sorted(rows + more, key=lambda row: row.line) if more else rows


def read_examples(table: Table, request: Request) -> Reading:
    lines, cells, left_out = gather(table)
    table, cells = without_audit(table, cells)
    columns = columns_of(table.columns, cells)
    if entities := read_entities(Rows(table, lines, cells), columns, request):
        return _reading_of(entities, left_out)
    sheet = settings_in(table.columns, table.source)
    request = with_sheet(request, sheet, Lookup(table, columns, request)) if sheet else request
    if export := None if sheet else read_export(table, columns, request):
        lines = lines[[annotation.row for annotation in export.annotations]]
        table, cells = table_of(export, table)
        columns = columns_of(table.columns, cells)
    if group := Lookup(table, columns, request).given_group():
        table = replace(table, bookkeeping=table.bookkeeping | {group.name})
    roles = choose_columns(table, columns, request, is_export=bool(export))
    label_column = ",".join(column.name for column in roles.labels)
    if not roles.labels:
        roles = replace(roles, labels=(Column("", len(cells), [None] * len(lines)),))
    inputs = roles.inputs(partial(texts_of, lines=lines, table=table))
    texts = inputs.sides
    labels = parse_cells(roles.labels, table, request)
    keep = np.ones(len(lines), dtype=bool)

    def leave_out(reason: str, mask: NDArray[np.bool_]) -> None:
        left_out[reason] = Places(lines[keep & mask].tolist())
        keep[mask] = False

    has_text = np.all([np.fromiter(map(bool, side), bool, len(side)) for side in texts], axis=0)
    for row in np.flatnonzero(~has_text).tolist():
        keep[row] = any(as_text(column[row]) or error_in(column[row]) for column in cells)
    is_filled, has_votes = keep.copy(), False
    excluded, first = np.full(len(lines), None), np.arange(len(lines))
    if export:
        verdicts = count_votes(export, label_column, list(zip(*texts, strict=True)), labels)
        labels, excluded = verdicts.labels, verdicts.excluded
        table = replace(table, warnings=(*table.warnings, *verdicts.agreement))
        keep &= verdicts.first
        has_votes = not verdicts.first.all()
    elif request.label_cell == "labels" and not sheet:
        rows = [*zip(*texts, *filter(None, [inputs.extras]), strict=True)]
        labels, first = merged_by_text(labels, rows)
        is_first = (first == np.arange(len(lines))) | ~has_text
        if has_votes := not is_first.all():
            table = replace(table, format=f"{table.format}, a row for each label of a text")
            keep &= is_first
    leave_out("that repeat the header", repeated_headers(table, roles, texts[0]))
    leave_out("of dashes", ruled_row(cells))
    leave_out("of totals", totals_row(cells, labels.codes, roles))
    is_data = keep.copy()
    for reason, mask in by_cause("text", keep & ~has_text, roles.read).items():
        leave_out(reason, mask)
    if not keep.any():
        raise UserError(
            f"{table.source} has no text in the column {roles.text.name!r}"
            f"{f' or in {roles.pair.name!r}' if roles.pair else ''}. Fill it, or choose another "
            "with --text-column."
        )
    for reason in dict.fromkeys(filter(None, excluded)):
        leave_out(reason, excluded == reason)
    if not keep.any() and request.needs_labels:
        counts = [f"{counted(rows.count)} {why}" for why, rows in left_out.items() if rows.count]
        raise Unlabelled(f"{table.source} has no labels, only {joined(counts)}. Annotate more.")

    codes = labels.codes
    place = {"column": label_column, "source": table.source, "unit": table.unit}
    found = LabelCells(labels.distinct, codes[keep], labels.exhaustive, lines=lines[keep], **place)
    targets = _targets_of(found, request)
    no_label = np.array([value is None for value in targets.values])[codes]
    for reason, mask in by_cause("label", keep & no_label, roles.labels).items():
        leave_out(reason, mask)
    blank = left_out["with no label"].count
    if request.uses_unlabelled and (not request.needs_labels or are_worth_using(blank, keep.sum())):
        del left_out["with no label"]
        left_out.pop(PENDING, None)
    if not keep.any() and request.needs_labels:
        raise Unlabelled(
            f"{table.source} has no labels: the column {label_column!r} has only empty cells, "
            "a spreadsheet's errors or -1. "
            "Give a labelled file, or choose another column with --label-column."
        )

    pair_column = roles.pair.name if roles.pair else None
    schema = Schema(
        targets.task,
        targets.labels,
        None,
        bool(roles.pair),
        roles.text.name,
        pair_column,
        label_column or None,
        tuple(column.name for column in roles.extras),
        roles.day_first,
    )
    values = schema.task_type.targets(targets.values, codes[keep])
    kept = inputs[np.flatnonzero(keep).tolist()]
    examples = Examples(kept, values, table.source, lines[keep], unit=table.unit)
    if group:
        examples = _grouped(examples, [*map(as_text, compress(group.cells, keep.tolist()))])
    unlabelled = np.flatnonzero(is_data & has_text & ~keep)
    marks = next((c.cells for c in columns if c.name == PICKED), ())
    is_chosen = [as_text(mark) == CHOSEN for mark in compress(marks, keep.tolist())]
    warnings = [
        *table.all_warnings(),
        *left_out_warnings(table, left_out),
        *cut_warnings(table, examples.inputs, examples.lines, schema),
        *targets.notes,
        *unconfirmed(table, columns, roles.labels[0], lines, unlabelled),
        *([] if request.schema else advice(table, columns, roles, has_text, request.options)),
    ]
    indexes = np.cumsum(keep) - 1
    others = [
        SourceRow(
            int(lines[row]),
            tuple(column[row] for column in cells),
            tuple(side[row] for side in texts) if is_data[row] else (),
            example=int(indexes[first[row]]) if keep[first[row]] else None,
        )
        for row in (np.flatnonzero(is_filled & ~keep).tolist() if request.keeps_cells else ())
    ]
    return Reading(
        examples,
        schema,
        table.format,
        table.unit,
        sum(where.count for where in left_out.values()),
        tuple(warnings),
        tuple(column.name for column in roles.unused),
        join_flag([roles.text, *roles.unused[:1]]),
        tuple(table.class_names.get(label_column, ())),
        tuple(table.columns),
        tuple(compress(zip(*cells, strict=True), keep.tolist())) if request.keeps_cells else (),
        (*others, *unread_rows(table)),
        has_votes,
        listed=request.labels,
        unlabelled=inputs[unlabelled.tolist()] if len(unlabelled) else None,
        unlabelled_lines=lines[unlabelled],
        chosen=examples.inputs[np.flatnonzero(is_chosen).tolist()].keys(),
        spare=sampled_spare(roles.spare, np.flatnonzero(keep).tolist()) if roles.spare else None,
    )


def _reading_of(entities: EntityReading, left_out: dict[str, Places]) -> Reading:
    table = entities.table
    return Reading(
        entities.examples,
        entities.schema,
        table.format,
        table.unit,
        entities.skipped + sum(where.count for where in left_out.values()),
        (*left_out_warnings(table, left_out), *entities.warnings),
        unused=(),
        join_flag="",
        class_names=(),
        columns=tuple(table.columns),
        cells=entities.cells,
        others=entities.others,
        has_votes=entities.has_votes,
    )


def _targets_of(cells: LabelCells, request: Request) -> ParsedLabels:
    if request.schema is not None:
        match = match_targets if request.labels is None else match_listed
        return match(cells, request.schema, request.adds_labels)
    if request.labels is not None:
        return listed_targets(cells, request.labels, request.options.task)
    return learn_targets(cells, request.options.task)


def _grouped(examples: Examples, groups: list[str]) -> Examples:
    """Give the examples their groups. A row without one is grouped with the repeats of its text."""
    keys = np.where([*map(bool, groups)], hashed(map(label_key, groups)), examples.keys())
    return replace(examples, targets=examples.compact_targets, groups=keys)
