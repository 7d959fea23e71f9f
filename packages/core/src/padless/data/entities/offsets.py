"""Entities given by offsets: how tools spell them, how they count, and what can be wrong."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from padless.data.cells import as_text
from padless.data.entities.texts import cuts_a_word, exact_text
from padless.data.table import Places, Table, counted

START = re.compile(r"(char|entity|span)?(start|begin)(offset|idx|index|char|pos|position)?")
END = re.compile(r"(char|entity|span)?(end|stop)(offset|idx|index|char|pos|position)?")
# Each by preference. `entity` is the label in Rasa's files, and the words in most others.
LABEL_KEYS = ("label", "labels", "entitygroup", "entitytype", "type", "tag", "category", "entity")
QUOTE_KEYS = ("entity", "entitytext", "mention", "word", "span", "text")
_WIDE = re.compile("[\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Span:
    # Both are -1 where only the words are given.
    start: int
    end: int
    label: str
    # The entity's words, where the file repeats them.
    quote: str = field(default="", compare=False)
    # Its own line, where that is not its text's.
    line: int = field(default=0, compare=False)


class Problems:
    """What was repaired or left out: a message with a place for the count, and the lines."""

    def __init__(self) -> None:
        self._lines: defaultdict[tuple[str, str], list[int]] = defaultdict(list)

    def add(self, message: str, line: int, noun: str = "span") -> None:
        self._lines[message, noun].append(line)

    def warnings(self, table: Table) -> list[str]:
        return [
            f"{table.source}: {message.replace('{}', counted(len(lines), noun), 1)} "
            f"({Places(sorted(set(lines))).shown(table.unit)})."
            for (message, noun), lines in self._lines.items()
        ]


def spans_in(cell: Any) -> list[Span | None] | None:
    """The spans in a cell, with None for an item that is no span. None if the cell is no list."""
    if isinstance(cell, str):
        cell = _literal(cell.strip()) if cell.lstrip().startswith(("[", "{")) else None
    if isinstance(cell, dict):
        cell = _listed(cell)
    if not isinstance(cell, list | tuple):
        return None
    return [span for item in cell for span in _spans_of(item)]


def _literal(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return None


def _listed(cell: dict[Any, Any]) -> object:
    values = list(cell.values())
    if isinstance(cell.get("entities"), list | tuple):  # spaCy's
        return cell["entities"]
    if all(isinstance(value, dict) for value in values):
        # CLUENER's, whose ends are inclusive. Parquet gives every row every key.
        return [
            _cluener_span(place, label, quote)
            for label, quotes in cell.items()
            for quote, places in quotes.items()
            for place in (places if isinstance(places, list) else [None] * bool(places))
        ]
    # The `datasets` library turns a list of objects into an object of lists.
    if len(values) > 2 and all(isinstance(value, list) for value in values):
        return [dict(zip(cell, row, strict=True)) for row in zip(*values, strict=False)]
    return None


def _cluener_span(place: object, label: object, quote: object) -> object:
    match [*map(_offset, place)] if isinstance(place, list) else None:
        case [int(start), int(last)]:
            return start, last + 1, label, quote
    return None


def _spans_of(item: object) -> Sequence[Span | None]:
    if isinstance(item, list | tuple):
        numbers = [number for part in item if (number := _offset(part)) is not None]
        words = [exact_text(part) for part in item if _offset(part) is None and type(part) is str]
        if len(item) == 4 and len(words) == 1 and type(item[3]) is str and _offset(item[3]):
            numbers, words = numbers[:2], [*words, item[3]]  # a quote such as a year
        # doccano may put an id first.
        if len(numbers) in (2, 3) and words and words[0].strip():
            return [Span(numbers[-2], numbers[-1], words[0].strip(), "".join(words[1:2]))]
    if not isinstance(item, dict):
        return [None]
    fields = {re.sub(r"[\W_]", "", str(key)).lower(): value for key, value in item.items()}
    start, end = (
        next((fields[k] for k in fields if key.fullmatch(k)), None) for key in (START, END)
    )
    key = next((key for key in LABEL_KEYS if fields.get(key) not in (None, "", [])), None)
    quotes = (fields[k] for k in QUOTE_KEYS if k != key and isinstance(fields.get(k), str))
    quote, first, last = exact_text(next(quotes, "")), _offset(start), _offset(end)
    if key is None or first is None or last is None:
        return [None]
    labels = fields[key] if isinstance(fields[key], list) else [fields[key]]
    return [Span(first, last, as_text(label), quote, fields.get("line", 0)) for label in labels]


def _offset(cell: object) -> int | None:
    if type(cell) is int:
        return cell
    text = as_text(cell) if isinstance(cell, str | float) else ""
    is_number = re.fullmatch(r"-?\d{1,9}(\.0+)?|\d(\.\d+)?[eE]\+0?\d", text)
    return int(float(text)) if is_number and float(text).is_integer() else None


# From a text and a span as a tool counted it, to the span in code points.
_Counting: TypeAlias = Callable[[str, Span], Span]


def _as_given(text: str, span: Span) -> Span:
    return span


def _in_utf16(text: str, span: Span) -> Span:
    """JavaScript counts most emoji as two, and so do doccano and older Label Studio."""
    places = [match.start() + before for before, match in enumerate(_WIDE.finditer(text))]
    start, end = (at - sum(place + 1 < at for place in places) for at in (span.start, span.end))
    return replace(span, start=start, end=end)


def _with_short_line_ends(text: str, span: Span) -> Span:
    """A browser counts the two characters of a Windows line end as one."""
    places = [match.start() - before for before, match in enumerate(re.finditer("\r\n", text))]
    start, end = (at + sum(place < at for place in places) for at in (span.start, span.end))
    return replace(span, start=start, end=end)


def _inclusive(text: str, span: Span) -> Span:
    return replace(span, end=span.end + 1)


_COUNTINGS: dict[_Counting, str] = {
    _as_given: "",
    _in_utf16: "offsets in UTF-16",
    _with_short_line_ends: "offsets that count CRLF as one",
    _inclusive: "inclusive ends",
}


def fits(text: str, span: Span) -> bool:
    """Whether the span has its own words in the text or, where it quotes none, whole words."""
    words = text[span.start : span.end] if 0 <= span.start < span.end <= len(text) else ""
    if span.quote:
        return bool(words) and words.split() == span.quote.split()
    is_cut = cuts_a_word(text, span.start) or cuts_a_word(text, span.end)
    return bool(words) and words == words.strip() and not is_cut


def recounted(
    rows: Sequence[tuple[str, list[Span]]], *, is_utf16: bool
) -> tuple[list[list[Span]], list[str]]:
    """Each text's spans in code points with exclusive ends, and how else they were counted.

    The counting that fits most spans wins, but a row that fits only another gets that one.
    """
    fitting = {
        count: [sum(fits(text, count(text, span)) for span in spans) for text, spans in rows]
        for count in _COUNTINGS
    }
    order = sorted(fitting, key=lambda c: (-sum(fitting[c]), not (is_utf16 and c is _in_utf16)))
    # A few spans that end one letter early are slips.
    is_doubted = 2 * sum(fitting[_as_given]) <= sum(len(spans) for _, spans in rows)
    if not (is_doubted and order[0] is _inclusive):
        order.remove(_inclusive)
    found, used = [], dict[str, None]()
    for at, (text, spans) in enumerate(rows):
        count = next((count for count in order if fitting[count][at] == len(spans)), order[0])
        found.append([count(text, span) for span in spans])
        if found[-1] != spans:
            used[_COUNTINGS[count]] = None
    return found, list(used)


def repaired(text: str, spans: list[Span], line: int, problems: Problems) -> list[Span]:
    """The spans that can be learned, in order: inside the text, trimmed, and without overlaps."""
    kept: list[Span] = []
    sound = filter(None, (_checked(text, span, span.line or line, problems) for span in spans))
    taken = bytearray(len(text))
    for span in sorted(dict.fromkeys(sound), key=lambda span: span.start - span.end):
        if any(taken[span.start : span.end]):
            problems.add("left out {} for overlapping another at least as long", span.line or line)
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


def _checked(text: str, span: Span, line: int, problems: Problems) -> Span | None:
    if span.quote.strip() and not fits(text, span):
        pattern = r"\s+".join(map(re.escape, span.quote.split()))
        places = [replace(span, start=m.start(), end=m.end()) for m in re.finditer(pattern, text)]
        if places:
            problems.add("moved {} whose offsets disagree with the quoted text to that text", line)
            span = min(places, key=lambda one: (_is_cut(text, one), abs(one.start - span.start)))
        elif fits(text, replace(span, quote="")):
            problems.add("kept {} whose offsets disagree with the quoted text", line)
        else:
            problems.add("left out {} whose offsets disagree with the quoted text", line)
            return None
    words = text[span.start : span.end]
    if not (0 <= span.start < span.end <= len(text) and words.strip()):
        problems.add("left out {} whose offsets are empty or lie outside the text", line)
        return None
    if words != words.strip():
        problems.add("took the spaces off the ends of {}", line)
        start = span.end - len(words.lstrip())
        span = replace(span, start=start, end=start + len(words.strip()))
    if _is_cut(text, span):
        problems.add("an offset cuts a word in {}. Check those offsets", line)
    return span


def _is_cut(text: str, span: Span) -> bool:
    return cuts_a_word(text, span.start) or cuts_a_word(text, span.end)
