"""Telling the user what was read, and from which columns."""

from padless.data.names import is_title
from padless.data.options import ReadOptions
from padless.data.reading import Reading
from padless.data.table import counted, listed
from padless.notices import chose, note, warn


def warn_and_keep(warnings: list[str], *new: str) -> None:
    for warning in new:
        warn(warning)
    warnings.extend(new)


def announce(role: str, reading: Reading) -> None:
    examples = reading.examples
    size = counted(len(examples), "pair" if reading.schema.pairs else "row")
    if reading.listed is not None and reading.unlabelled:
        size += f" with labels and {len(reading.unlabelled):,} without,"
    note(f"{role} data: {size} from {examples.source} ({reading.format})")


def announce_columns(reading: Reading, options: ReadOptions) -> None:
    schema = reading.schema
    if options.text_column is None:
        title, _, body = (schema.text_column or "").partition(",")
        how = "the title joined to its body" if body and is_title(title, body) else ""
        chose("Text column", schema.text_column, "--text-column", how)
    if options.pair_column is None and schema.pairs:
        chose("Pair column", schema.pair_column, "--pair-column")
    elif reading.unused:
        chose("Pair column", "none", "--pair-column", f"leaving {listed(reading.unused)} unused")
        note(f"To join two columns into one text, give {reading.join_flag}")
    if options.label_column is None:
        chose("Label column", schema.label_column or "none", "--label-column")
