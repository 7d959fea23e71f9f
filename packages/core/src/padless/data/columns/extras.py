"""The other columns of a row: numbers, dates and categories, spelled alike from every format."""

import random
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from unicodedata import normalize

from padless.data import names
from padless.data.cells import as_number, as_text, is_date, means_no_number
from padless.data.columns.profiles import Column

SPARE_ROWS, _SPARE_COLUMNS = 5000, 50

_UNIT = re.compile(r"[$€£¥] ?(?=[-\d.])|(?<=\d) ?[%€元]$")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(([, '.])\d{3})(\2\d{3})*((?!\2)[.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?")
_DAYS = ["%Y %m %d", "%m %d %Y", "%m %d %y", "%d %b %Y", "%d %b %y", "%b %d %Y", "%d %B %Y"]
_DAYS += ["%B %d %Y", "%Y %m"]
_TIMES = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")


@dataclass(frozen=True)
class SpareColumns:
    """The columns that are not read, for a sample of the examples."""

    names: tuple[str, ...]
    # The examples' indexes, and each one's cells.
    rows: Sequence[int]
    cells: Sequence[tuple[str, ...]]


def spare_columns(columns: Iterable[Column]) -> list[Column]:
    """Those that hold numbers, dates or categories, and not free text, ids or users."""
    return [c for c in columns if len(c.values) > 1 and _could_be_extra(c)][:_SPARE_COLUMNS]


def _could_be_extra(column: Column) -> bool:
    if column.is_date or (column.is_numeric and names.is_date(column.own_name)):
        return True
    if column.is_id_or_date or column.is_bookkeeping or names.is_user(column.own_name):
        return False
    return column.is_numeric or column.is_categorical


def is_day_first(columns: Iterable[Column], usual: bool = False) -> bool:
    """Whether 01/02/2024 is in February, as it is beside 13/02/2024. With no such sign, `usual`."""
    dates = [d for c in columns if c.is_date for d in map(_DAY_AND_MONTH.match, c.values) if d]
    return any(int(d[1]) > 12 for d in dates) or (usual and all(int(d[3]) <= 12 for d in dates))


def plain_cells(column: Column, cells: Iterable[object], day_first: bool = False) -> list[str]:
    """Cells of `column` as text: numbers as in 1250.5, dates in ISO form, and "" for none."""
    marks = "".join(_decimal_mark(value) for value in column.values)
    spell = partial(
        _plain,
        decimal="," if marks.count(",") > marks.count(".") else ".",
        day_first=day_first,
        is_time=names.is_date(column.own_name),
    )
    spelled = [*map(cache(spell), map(as_text, cells))]
    has_gaps = column.is_date or any(as_number(value) is not None for value in column.values)
    return ["" if has_gaps and means_no_number(text) else text for text in spelled]


def _decimal_mark(text: str) -> str:
    """A number's decimal mark, or "" if it has none or, as in 1,250, that is in doubt."""
    found = re.fullmatch(r"-?(?:\d+([.,])(?:\d\d?|\d{4,})|0([.,])\d+)", _UNIT.sub("", text))
    return found[1] or found[2] if found else ""


def _plain(text: str, decimal: str, day_first: bool, is_time: bool) -> str:
    if is_time and (unix := _UNIX_TIME.fullmatch(text)):
        text = datetime.fromtimestamp(int(unix[1]), UTC).isoformat()
    if is_date(text) and (moment := _moment(text, day_first)):
        return moment.isoformat(timespec="seconds")[:19].removesuffix("T00:00:00")
    number = _UNIT.sub("", normalize("NFKC", text).replace("\u2212", "-"))
    grouped = _GROUPED.fullmatch(number)
    if grouped and (grouped[2] != decimal or grouped[3] or grouped[4]):
        number = number.replace(grouped[2], "")
    # Leading zeros make a code.
    if as_number(number) is not None and not re.match(r"0\d", number):
        return f"{Decimal(number.replace(',', '.')).normalize():f}"
    return text.lower() if text.lower() in ("true", "false") else text


def _moment(text: str, day_first: bool) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    date = _DAY_AND_MONTH.match(text)
    if date and int(date[3]) <= 12 and (day_first or date[2] == "." or int(date[1]) > 12):
        text = f"{date[3]} {date[1]}{text[date.end(3) :]}"
    words = " ".join(re.sub(r"[-/.,年月日]", " ", text).split())
    for form in (day + time for time in _TIMES[":" in text :] for day in _DAYS):
        with suppress(ValueError):
            return datetime.strptime(words, form)
    return None


def sampled_spare(columns: Sequence[Column], kept: list[int]) -> SpareColumns:
    rows = sorted(random.Random(0).sample(range(len(kept)), min(len(kept), SPARE_ROWS)))
    day_first = is_day_first(columns)
    cells = [plain_cells(c, (c.cells[kept[row]] for row in rows), day_first) for c in columns]
    return SpareColumns(tuple(c.name for c in columns), rows, [*zip(*cells, strict=True)])
