"""The validation and test rows beside the training rows, to write a source out again whole."""

from dataclasses import replace

from padless.data.options import ReadOptions
from padless.data.reading import Reading, read_examples
from padless.data.rows import SourceRow, gather, unread_rows, without_audit
from padless.data.sources.folders import SeveralFiles
from padless.data.split_columns import SPLIT_NAMES
from padless.data.table import Parts, Request, Table
from padless.errors import UserError
from padless.notices import warn


def with_other_splits(reading: Reading, parts: Parts, request: Request) -> Reading:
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
