"""A delimited file's delimiter and quoting, and splitting its lines into records by them."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from padless.data import limits

# The first line's number; the cells, or None where the quotes do not pair up; and the record's
# raw lines if it has quotes.
CsvRecord: TypeAlias = tuple[int, list[str] | None, list[str] | None]

_ESCAPE = re.compile(r'\\(["\\])')
# `csv` ends a record at any carriage return, so this stands in for one inside a text.
_RETURN = "\udcfe"
_MAX_REREAD_LINES = 1_000_000


@dataclass(frozen=True)
class Dialect:
    # None for a text on each line.
    delimiter: str | None
    quoting: Literal["none", "doubled", "backslash"] = "none"
    # A space follows each delimiter, even before an opening quote.
    spaced: bool = False
    # For a delimiter that texts are full of: only this one of a line's delimiters counts.
    only: Literal["first", "last"] | None = None

    def split(self, line: str) -> list[str]:
        """The cells of one line, with quotes as ordinary characters."""
        line = line.rstrip("\r\n")
        if self.delimiter is None:
            return [line]
        if self.only is None:
            return line.split(self.delimiter)
        cut = line.strip().split if self.only == "first" else line.strip().rsplit
        return cut(self.delimiter, 1)


class _Feed:
    """Lines for `csv`, remembered so that they can be read again if the record fails."""

    def __init__(self, lines: Iterable[str], dialect: Dialect) -> None:
        self.source = iter(lines)
        self.returned: deque[str] = deque()
        self.taken: list[str] = []
        self._unescape = dialect.quoting == "backslash"

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        line = self.returned.popleft() if self.returned else next(self.source)
        self.taken.append(line)
        if self._unescape:
            line = _ESCAPE.sub(lambda match: '""' if match[1] == '"' else "\\", line)
        if "\r" in line:
            body = line.rstrip("\r\n")
            line = body.replace("\r", _RETURN) + line[len(body) :]
        return line


def split_records(lines: Iterable[str], dialect: Dialect) -> Iterator[CsvRecord]:
    """Split lines into records by strict CSV rules. A stray quote spoils only its own line."""
    split = dialect.split
    if dialect.quoting == "none":
        for number, line in enumerate(lines, 1):
            yield number, split(line), None
        return
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    feed = _Feed(lines, dialect)
    returned, source = feed.returned, feed.source
    delimiter = dialect.delimiter or "\udcfd"
    reader = csv.reader(feed, delimiter=delimiter, strict=True, skipinitialspace=dialect.spaced)
    number = reread = 0
    while line := returned.popleft() if returned else next(source, ""):
        number += 1
        if '"' not in line:
            yield number, split(line), None
            continue
        # Without a bound, quotes that never close could make the time quadratic.
        if reread > _MAX_REREAD_LINES + 10 * number:
            yield number, None, [line]
            continue
        returned.appendleft(line)
        taken = feed.taken = []
        try:
            cells = next(reader)
        except csv.Error:
            returned.extendleft(reversed(taken[1:]))
            reread += len(taken)
            yield number, None, [line]
            continue
        if len(taken) > 1 or "\r" in line:
            cells = [cell.replace(_RETURN, "\r") for cell in cells]
        yield number, cells, taken
        number += len(taken) - 1
