"""Reading a source with all its rows and cells, for `audit` and `label` to write it out again."""

from collections.abc import Mapping
from dataclasses import replace

from padless.data.checks import (
    require_something_to_learn,
    training_warnings,
)
from padless.data.examples import Source
from padless.data.joining import (
    without_empty_labels,
)
from padless.data.options import ReadOptions
from padless.data.reading import Reading, read_examples
from padless.data.rows import SourceRow, gather, in_memory, unread_rows, without_audit
from padless.data.sources.folders import SeveralFiles
from padless.data.sources.opening import open_source
from padless.data.split_columns import NO_SPLIT, SPLIT_NAMES, split_by_columns
from padless.data.splits.announcing import warn_and_keep
from padless.data.splits.training import (
    Opened,
    final_schema,
    read_each,
    read_training,
    training_split,
)
from padless.data.table import WHOLE, Parts, Request, Table, joined
from padless.errors import UserError
from padless.notices import waiting, warn


@waiting("Reading and checking the data")
def read_whole(data: Source, options: ReadOptions) -> Reading:
    """Read the training rows as examples with their own cells, and keep all other rows too."""
    request = Request(options, keeps_cells=True)
    with open_source(data, request) as parts:
        parts, marked_by = split_by_columns(parts, request)
        # A file of test rows alone has labels to check too.
        split = next(iter(parts)) if marked_by and "train" not in parts else training_split(parts)
        reading = without_empty_labels(read_training(parts[split], request))
        others = {name: opener for name, opener in parts.items() if name != split}
        if marked_by:
            rest = tuple(replace(row, split=split) for row in reading.others)
            reading = replace(reading, split=split, others=rest)
        reading = _with_other_splits(reading, others, request)
    require_something_to_learn(reading.examples, reading.schema)
    schema = final_schema(reading, options)
    warn_and_keep([], *reading.warnings, *training_warnings(reading.examples, schema, reading.unit))
    return replace(reading, schema=schema)


@waiting("Reading the data")
def read_training_table(
    data: Source, options: ReadOptions, labels: Mapping[str, str] | None
) -> tuple[Table, Reading]:
    """The table that has the training rows, with any that it marks for other splits, and those."""
    request = Request(options, labels=labels, uses_unlabelled=True)
    with open_source(data, request) as parts:
        table = in_memory(parts[split := training_split(parts)]())
    marked, marked_by = split_by_columns({WHOLE: lambda: table}, request)
    used = {name: opener for name, opener in marked.items() if name != NO_SPLIT}
    reading = read_each([Opened(used, marked_by)], request, None)[0]
    assert reading is not None
    if others := [SPLIT_NAMES[name] for name in parts if name != split]:
        warn(f"The sheet leaves out the {joined(others)} rows. Give `train` --valid or --test.")
    return table, reading


def _with_other_splits(reading: Reading, parts: Parts, request: Request) -> Reading:
    """Add the rows of `parts` to the reading's `others`, and any further columns that they have."""
    asked = replace(request, options=ReadOptions(), schema=reading.schema, adds_labels=True)
    columns, others = list(reading.columns), list(reading.others)
    for split, opener in parts.items():
        try:
            names, rows = _rows_of(opener(), asked, has_examples=split in SPLIT_NAMES)
        except SeveralFiles as error:
            warn(f"none is read as the {SPLIT_NAMES[split]} split: {error}")
            continue
        columns += [name for name in names if name not in columns]
        for row in rows:
            cells = row.cells
            if names != reading.columns:
                cells = tuple(map(dict(zip(names, cells, strict=True)).get, columns))
            others.append(replace(row, cells=cells, split=split))

    def padded(cells: tuple[object, ...]) -> tuple[object, ...]:
        return cells + (None,) * (len(columns) - len(cells))

    return replace(
        reading,
        columns=tuple(columns),
        cells=tuple(map(padded, reading.cells)),
        others=tuple(replace(row, cells=padded(row.cells)) for row in others),
    )


def _rows_of(
    table: Table, request: Request, *, has_examples: bool
) -> tuple[tuple[str, ...], list[SourceRow]]:
    try:
        reading = read_examples(table, request) if has_examples else None
    except UserError:  # such as a test split without labels, whose rows are kept all the same
        reading = None
    if reading is None:
        lines, cells, _ = gather(table)
        rows = zip(lines.tolist(), zip(*without_audit(table, cells)[1], strict=True), strict=True)
        return tuple(table.columns), [*(SourceRow(*row) for row in rows), *unread_rows(table)]
    examples, task = reading.examples, reading.schema.task_type
    sides = examples.inputs.sides
    labelled = [
        SourceRow(line, cells, tuple(side[at] for side in sides), task.value(examples.targets[at]))
        for at, (line, cells) in enumerate(zip(examples.lines.tolist(), reading.cells, strict=True))
    ]
    return reading.columns, [*labelled, *reading.others]
