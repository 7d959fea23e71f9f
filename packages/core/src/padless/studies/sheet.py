"""The sheet that `audit --out` writes: for a person to correct, and then to train on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from padless.data.options import ReadOptions
from padless.data.predicting.outputs import free_names, open_output
from padless.data.reading import Reading
from padless.data.rows import AUDIT_COLUMNS, AUDIT_PREFIX, SourceRow
from padless.data.splits import read_whole
from padless.errors import UserError
from padless.fitting.suspects import Suspects
from padless.notices import note, silenced

# A column's name, and its cell for each row.
_Columns = list[tuple[str, Sequence[object]]]


def write_sheet(path: Path, reading: Reading, found: Suspects, overwrite: bool) -> None:
    """Write every row: the suspects, the other judged rows, and the rest in file order.

    It is read back, to be sure that it gives the same rows and splits with no flags.
    """
    rows = [*_judged(reading, found), *sorted(reading.others, key=lambda row: row.line)]
    added = [
        [found.suggestion(row) if place < found.count else None, round(float(found.scores[row]), 4)]
        for place, row in enumerate(found.order.tolist())
    ] + [[None, None]] * len(reading.others)
    first: _Columns = [(AUDIT_COLUMNS[0], [row.line for row in rows])]
    unread = [row.unread for row in rows]
    last: _Columns = [(f"{AUDIT_PREFIX}unread", unread)] if any(unread) else []
    for label_column, columns in _layouts(reading, rows):
        header, cells = zip(*first, *columns, *last, strict=True)
        with (
            silenced(),
            open_output(path, header, AUDIT_COLUMNS[1:], overwrite=overwrite) as output,
        ):
            output.write(list(zip(*cells, strict=True)), added)
        advice = f"Correct {label_column!r}, and train on it"
        if _reads_the_same(path, reading, found):
            break
    else:
        advice += " with --task"
    rest = f", the last {len(reading.others):,} not judged" if reading.others else ""
    note(f"Wrote {len(rows):,} rows to {path}{rest}. {advice}.")


def _judged(reading: Reading, found: Suspects) -> Iterator[SourceRow]:
    rows = reading.examples
    for row in found.order.tolist():
        texts = tuple(side[row] for side in rows.inputs.sides)
        label = found.task.value(rows.targets[row])
        yield SourceRow(int(rows.lines[row]), reading.cells[row], texts, label, reading.split)


def _layouts(reading: Reading, rows: list[SourceRow]) -> Iterator[tuple[str | None, _Columns]]:
    """The column layouts to try, closest to the user's first, each with its label column."""
    own: _Columns = [
        (name, [row.cells[at] for row in rows])
        for at, name in enumerate(reading.columns)
        if name not in AUDIT_COLUMNS
    ]
    splits = [row.split for row in rows]
    has_splits = set(splits) != {"train"}
    # In its own columns, the other annotators would outvote a correction.
    if not reading.has_votes:
        yield reading.schema.label_column, own
        if has_splits:
            name = free_names(reading.columns, ["split"])[0]
            yield reading.schema.label_column, [*own, (name, splits)]
    sides = reading.examples.inputs.columns()
    plain: _Columns = [
        (name, [row.texts[at] if row.texts else None for row in rows])
        for at, name in enumerate(sides)
    ]
    plain.append(("label", [row.label for row in rows]))
    if has_splits:
        plain.append(("split", splits))
    yield "label", [*plain, *((f"{AUDIT_PREFIX}from_{name}", cells) for name, cells in own)]


def _reads_the_same(path: Path, reading: Reading, found: Suspects) -> bool:
    try:
        with silenced():
            again = read_whole(path, ReadOptions())
    except UserError:
        return False
    schemas = [(one.schema.task, one.schema.labels, one.split) for one in (reading, again)]
    written = reading.examples.take(found.order)
    return (
        schemas[0] == schemas[1]
        and written.inputs.sides == again.examples.inputs.sides
        and not found.task.differs(written.compact_targets, again.examples.compact_targets).any()
        and _held_rows(reading) == _held_rows(again)
    )


def _held_rows(reading: Reading) -> Counter[object]:
    return Counter(
        (row.split, None if row.label is None else (row.texts, str(row.label)))
        for row in reading.others
        if row.split in ("valid", "test")
    )
