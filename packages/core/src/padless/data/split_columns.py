"""A table whose own columns say which rows are for training, validation and testing."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from padless.data import names
from padless.data.cells import CHECKS, as_text, as_tick
from padless.data.columns.profiles import Column, columns_of
from padless.data.label_sheet import PREFIX
from padless.data.rows import AUDIT_PREFIX
from padless.data.table import WHOLE, Parts, Places, Request, Row, Table, counted, listed

# The part with the rows that are marked for none of the splits, such as IMDB's `unsup`.
NO_SPLIT = "no split"
SPLIT_NAMES = {"train": "training", "valid": "validation", "test": "test"}
# Of a row's marks, the first of these counts.
_PRECEDENCE = ("test", "valid", NO_SPLIT, "train")
_SAMPLE_ROWS = 1000


def split_by_columns(parts: Parts, request: Request) -> tuple[Parts, tuple[str, ...]]:
    """Split the training table where its columns mark splits. Also return those columns' names.

    The splits that the source has as files or sheets overrule those marked in its training table.
    """
    key = next((key for key in (WHOLE, "train") if key in parts), None)
    if key is None:
        return parts, ()
    table = parts[key]()
    parts = parts | {key: lambda: table}
    marks = _read_marks(table, request)
    if not marks:
        return parts, ()
    table = replace(table, bookkeeping=table.bookkeeping | set(marks))
    splits = [min(row, key=_PRECEDENCE.index) for row in zip(*marks.values(), strict=True)]
    own = {split: opener for split, opener in parts.items() if split != key}
    splits = [NO_SPLIT if split in own else split for split in splits]
    if set(splits) == {"train"}:
        return parts | {key: lambda: table}, ()
    if NO_SPLIT in splits:
        lines = zip(table.rows(), splits, strict=True)
        where = Places(line for (line, _), split in lines if split == NO_SPLIT)
        warning = (
            f"left out {counted(where.count)} that {listed(marks)} marks for no split that is "
            f"used ({where.shown(table.unit)})."
        )
        table = replace(table, warnings=(*table.warnings, warning))
    found: Parts = {
        split: partial(_rows_of, split, table, splits)
        for split in (*SPLIT_NAMES, NO_SPLIT)
        if split in splits
    }
    return found | own, tuple(marks)


def _rows_of(wanted: str, table: Table, splits: list[str]) -> Table:
    def rows() -> Iterator[Row]:
        return (row for row, split in zip(table.rows(), splits, strict=True) if split == wanted)

    how = f"{table.format}, marked for {SPLIT_NAMES.get(wanted, wanted)}"
    return replace(table, format=how, rows=rows, total=splits.count(wanted))


def _read_marks(table: Table, request: Request) -> dict[str, list[str]]:
    """For each column that marks splits, by name, the split of every row."""
    head = [cells for _, cells in islice(table.rows(), _SAMPLE_ROWS) if cells is not None]
    columns = columns_of(table.columns, list(zip(*head, strict=True))) if head else []
    columns = [c for c in columns if not (c.is_object or c.name.startswith((AUDIT_PREFIX, PREFIX)))]
    candidates = [c for c in columns if _could_mark(c, columns) and not _is_given(c, request)]
    cells: dict[Column, list[str | None]] = {column: [] for column in candidates}
    for _, row in table.rows() if candidates else ():
        for column, texts in cells.items():
            # Broken rows, blank rows and repeated headers go with the training rows, to be counted.
            text = as_text(column.of(row)) if row and any(map(as_text, row)) else None
            texts.append(None if text == column.name else text)
    readers = {
        c: _mark_reader(c, Counter(filter(None, texts)), columns) for c, texts in cells.items()
    }
    marks = {
        column.name: ["train" if text is None else read(text) for text in cells[column]]
        for column, read in readers.items()
        if read
    }
    # Beside `is_test` or `is_valid`, a row that is not for training need not be for testing.
    for column in candidates:
        if column.name in marks and names.split_flagged_by(column.own_name) == "train":
            others = [splits for name, splits in marks.items() if name != column.name]
            marks[column.name] = [
                "train" if any(other[row] in ("valid", "test") for other in others) else split
                for row, split in enumerate(marks[column.name])
            ]
    return marks


def _is_given(column: Column, request: Request) -> bool:
    """Whether a flag or the run names it as a text or a label."""
    options = request.options
    flags = filter(None, (options.text_column, options.pair_column, options.label_column))
    given = {part.strip() for flag in flags for part in flag.split(",")}
    expected = request.expected_names() - {names.key(options.group_column or "")}
    is_numbered = str(column.position + 1) in given
    return is_numbered or not expected.isdisjoint(map(names.key, (column.name, column.own_name)))


def _could_mark(column: Column, columns: Sequence[Column]) -> bool:
    name = column.own_name
    if names.is_split_column(name) or names.split_flagged_by(name):
        return True
    if names.label_rank(name) or names.text_rank(name) or names.is_stage(name):
        return False
    # Under another name it must not be needed as the label.
    is_spare = sum(not other.is_id_or_date for other in columns) > 2
    return is_spare and bool(column.values) and all(map(names.is_split_name, column.values))


def _mark_reader(
    column: Column, values: Counter[str], columns: Sequence[Column]
) -> Callable[[str], str] | None:
    """A function from a cell to its row's split. None if the column does not mark splits."""
    flagged = names.split_flagged_by(column.own_name)
    flags = {value: as_tick(value, not CHECKS.isdisjoint(values)) for value in values}
    if flagged and values and None not in flags.values():
        share = sum(values[value] for value in values if flags[value]) / values.total()
        if _means_something_else(column, flagged, share, columns):
            return None
        yes, no = (flagged, "test" if flagged == "train" else "train")
        # Where only the true cells are filled, an empty one is false.
        empty = no if share == 1 else "train"
        return lambda text: (yes if flags[text] else no) if text else empty
    splits = {value: names.split_marked_by(value) for value in values}
    if names.is_split_column(column.own_name):
        # Beside `dev` and `test`, a single unknown word such as `learn` means training.
        unknown = [value for value in values if not splits[value]]
        is_plain = len(values) > 1 and all(names.is_split_name(v) for v in values if splits[v])
        if len(unknown) == 1 and is_plain and "train" not in splits.values():
            splits[unknown[0]] = "train"
        is_marker = 2 * sum(values[value] for value in values if splits[value]) >= values.total()
    else:
        is_marker = all(map(names.is_split_name, values)) and {"train"} < set(splits.values())
    if not (is_marker and values):
        return None
    return lambda text: (splits[text] or NO_SPLIT) if text else "train"


def _means_something_else(
    column: Column, split: str, share: float, columns: Sequence[Column]
) -> bool:
    """Whether a flag marks no split: `is_valid` may mean sound, and `training` may be a topic."""
    others = [c for c in columns if not names.split_flagged_by(c.own_name)]
    has_label = any(names.label_rank(c.own_name) == 2 for c in others)
    if "valid" in names.words(column.own_name):
        is_spare = sum(not c.is_id_or_date for c in others) > 1
        return share >= 0.5 or not is_spare or not (has_label or _beside_other_flags(columns))
    topics = [c for c in others if c.is_flags and _starts_with_is(c) == _starts_with_is(column)]
    return len(topics) > 1 and not has_label and (split != "train" or share < 0.5)


def _beside_other_flags(columns: Sequence[Column]) -> bool:
    return sum(bool(names.split_flagged_by(c.own_name)) for c in columns) > 1


def _starts_with_is(column: Column) -> bool:
    return names.words(column.own_name)[:1] == ["is"]
