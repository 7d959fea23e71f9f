"""The sheet that `audit --out` writes: for a person to correct, and then to train on."""

from collections.abc import Callable, Sequence
from pathlib import Path

from padless.classify.suspects import Suspects
from padless.data.audit_columns import ADDED, PREFIX
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import open_output
from padless.data.reading import Reading
from padless.data.splits import read_whole
from padless.errors import UserError
from padless.notices import note, silenced


def write_sheet(path: Path, reading: Reading, found: Suspects) -> None:
    """Every row, the suspects first. It is read back, to be sure that it needs no flags."""
    rows, task, names = reading.examples, found.task, reading.columns
    own = [at for at, name in enumerate(names) if name not in ADDED]

    def write(columns: list[str], cells: Callable[[int], Sequence[object]]) -> None:
        with silenced(), open_output(path, [ADDED[0], *columns], ADDED[1:]) as output:
            for place, row in enumerate(found.order.tolist()):
                suggested = found.suggestion(row) if place < found.count else None
                score = round(float(found.scores[row]), 4)
                output.write([[int(rows.lines[row]), *cells(row)]], [[suggested, score]])

    write([names[at] for at in own], lambda row: [reading.cells[row][at] for at in own])
    label_column = reading.schema.label_column
    if not _reads_the_same(path, reading, found):
        texts = {"text": rows.texts} | ({"text_pair": rows.text_pairs} if rows.text_pairs else {})
        write(
            [*texts, "label", *(f"{PREFIX}from_{names[at]}" for at in own)],
            lambda row: [
                *(side[row] for side in texts.values()),
                task.value(rows.targets[row]),
                *(reading.cells[row][at] for at in own),
            ],
        )
        label_column = "label"
    flags = (
        "" if label_column != "label" or _reads_the_same(path, reading, found) else " with --task"
    )
    note(f"Wrote {len(rows):,} rows to {path}. Correct {label_column!r}, and train on it{flags}.")


def _reads_the_same(path: Path, reading: Reading, found: Suspects) -> bool:
    try:
        with silenced():
            again = read_whole(path, ReadOptions())
    except UserError:
        return False
    schemas = [(one.schema.task, one.schema.labels) for one in (reading, again)]
    written = reading.examples.take(found.order)
    return (
        schemas[0] == schemas[1]
        and list(written.joined()) == list(again.examples.joined())
        and not found.task.differs(written.compact_targets, again.examples.compact_targets).any()
    )
