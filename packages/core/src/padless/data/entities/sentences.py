"""From a table with a token on each row, as a CoNLL file is, to one with a sentence on each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from padless.data import names
from padless.data.cells import as_text
from padless.data.entities.tags import OUTSIDE, Style, parsed, style_of
from padless.data.entities.texts import exact_text
from padless.data.table import Request, Table
from padless.tasks import get_task

# The columns that the CoNLL reader adds: a number, an article's name and the sentence as written.
SENTENCE, DOCUMENT, WRITTEN = "sentence number", "document", "text"
DOCSTART = "-DOCSTART-"
SAMPLE_TOKENS = 50_000

_SENTENCE_ID = re.compile(r"(sentence|sent|句子?)(id|idx|index|no|num|number|编号|序号)?")
_FULL_STOPS = frozenset(".!?。！？")


@dataclass(frozen=True)
class Rows:
    """A table in memory: each row's line, and the cells by column."""

    table: Table
    lines: Sequence[int]
    cells: Sequence[Sequence[object]]

    def with_columns(self, columns: dict[str, Sequence[object]], lines: Sequence[int]) -> "Rows":
        cells = list(columns.values())
        table = replace(
            self.table,
            columns=list(columns),
            rows=lambda: zip(lines, zip(*cells, strict=True), strict=True),
            total=len(lines),
        )
        return Rows(table, lines, cells)


class Tokens(list[str]):
    """A sentence's cells in one column, which know the line of each."""

    lines: Sequence[int] = ()


def wants_entities(request: Request) -> bool | None:
    """Whether the model or --task asks for entities. None if the data is to decide."""
    task = request.schema.task if request.schema else request.options.task
    return None if task is None else get_task(task).cell == "spans"


def holds_a_token_a_row(rows: Rows, request: Request) -> bool:
    """Tell tagged sentences from a list of words with a class each, such as `A`, `B` or `O`."""
    tagged = {
        at: (tags, style)
        for at, column in enumerate(rows.cells)
        if style_of(map(as_text, column[:300]))
        and (style := style_of(tags := [*map(as_text, column[:SAMPLE_TOKENS])]))
    }
    if not tagged:
        return False
    rows = Rows(rows.table, rows.lines[:SAMPLE_TOKENS], [c[:SAMPLE_TOKENS] for c in rows.cells])
    columns = zip(rows.table.columns, rows.cells, strict=True)
    texts = [[*filter(None, map(as_text, column))] for name, column in columns if name != DOCUMENT]
    words = [one for one in texts if _are_words(one) and not style_of(one)]
    sentences = len(_sentences(rows))
    length = len(rows.lines) / sentences if sentences > 1 else 0
    if wants_entities(request):
        return bool(words) and any(length or style != "numbers" for _, style in tagged.values())
    return any(_tag_sentences(*one, tokens, length) for one in tagged.values() for tokens in words)


def _are_words(cells: list[str]) -> bool:
    phrases = sum(" " in cell or len(cell) > 30 for cell in cells)
    return phrases < len(cells) / 5 and not all(map(str.isdecimal, cells))


def _tag_sentences(tags: list[str], style: Style, words: list[str], length: float) -> bool:
    """Whether the tags are those of running text. `length` is a sentence's, or 0 with no breaks."""
    others = set(tags) - OUTSIDE - {""}
    punctuation = sum(not any(map(str.isalnum, word)) for word in words) / len(words)
    if style == "numbers":
        return length >= 3 and punctuation > 0.02
    if style == "bare":
        repeats = len(set(words)) < 0.9 * len(words)
        return length >= 3 and (punctuation > 0.02 or repeats) and min(map(len, others)) > 1
    marks = [parsed(tag) or ("O", "") for tag in tags]
    goes_on = any(a[0] in "BI" and b[0] in "IE" and a[1] == b[1] for a, b in pairwise(marks))
    has_outside = not OUTSIDE.isdisjoint(tags)
    if all(len(tag) == 1 for tag in others):
        return length >= 3 and goes_on and has_outside
    has_start = any(mark in "BS" for mark, _ in marks)
    if length < 2:
        return has_outside and has_start and (goes_on or punctuation > 0.02)
    return goes_on or has_outside


def by_sentence(rows: Rows, request: Request) -> Rows:
    """Gather each sentence's cells in lists. Its article, its text and its group stay single."""
    sentences = _sentences(rows)
    if len(sentences) == 1:
        sentences = _cut_at_full_stops(rows, sentences[0])
    group = names.key(request.options.group_column or DOCUMENT)
    lines = [[rows.lines[row] for row in sentence] for sentence in sentences]
    columns: dict[str, Sequence[object]] = {}
    for name, cells in zip(rows.table.columns, rows.cells, strict=True):
        is_written = name == WRITTEN and SENTENCE in rows.table.columns
        if is_written or names.key(name) == group or is_document(name):
            if any(firsts := [cells[sentence[0]] for sentence in sentences]):
                columns[name] = firsts
        elif name != SENTENCE:
            lists = [Tokens(exact_text(cells[row]) for row in one) for one in sentences]
            for tokens, own in zip(lists, lines, strict=True):
                tokens.lines = own
            columns[name] = lists
    if marks := {row for cells in rows.cells for row in _articles_start(cells)}:
        numbers, number = [], 1
        for before, sentence in pairwise([[-1], *sentences]):
            number += bool(numbers) and not marks.isdisjoint(range(before[-1], sentence[0]))
            numbers.append(number)
        columns[DOCUMENT] = numbers
    return rows.with_columns(columns, [own[0] for own in lines])


def is_document(name: str) -> bool:
    return re.fullmatch(r"document|(doc|document|article)id", names.key(name)) is not None


def _articles_start(cells: Sequence[object]) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell == DOCSTART]


def _sentences(rows: Rows) -> list[list[int]]:
    """Each sentence's rows. It ends at a blank line, or where a column's id changes."""
    lines = rows.lines
    starts = {row for row in range(1, len(lines)) if lines[row] > lines[row - 1] + 1}
    for name, cells in zip(rows.table.columns, rows.cells, strict=True):
        if _SENTENCE_ID.fullmatch(names.key(name)) or (
            SENTENCE not in rows.table.columns and as_text(cells[0]).isdecimal()
        ):
            starts |= _changes(cells, is_named=bool(_SENTENCE_ID.fullmatch(names.key(name))))
    sentences: list[list[int]] = [[]]
    for row, cells in enumerate(zip(*rows.cells, strict=True)):
        is_break = DOCSTART in cells or all(cell is None or cell == "" for cell in cells)
        if sentences[-1] and (is_break or row in starts):
            sentences.append([])
        if not is_break:
            sentences[-1].append(row)
    return [*filter(None, sentences)]


def _changes(cells: Sequence[object], *, is_named: bool) -> set[int]:
    """The rows at which a sentence's id changes, or its tokens are counted from the start again."""
    filled = [(row, text) for row, cell in enumerate(cells) if (text := as_text(cell))]
    changes = {row: text for (_, last), (row, text) in pairwise(filled) if text != last}
    are_ids = is_named or len(set(changes.values()) - {filled[0][1]}) == len(changes)
    if are_ids and len(changes) < len(cells) / 2:
        return set(changes)
    numbers = [(row, int(text)) for row, text in filled if text.isdecimal() and len(text) < 9]
    jumps = {row: number for (_, last), (row, number) in pairwise(numbers) if number != last + 1}
    are_counted = len(jumps) < len(numbers) / 3 and set(jumps.values()) in ({0}, {1})
    return set(jumps) if are_counted else set()


def _cut_at_full_stops(rows: Rows, whole: list[int]) -> list[list[int]]:
    """Make sentences of a file that marks none, since a single row could not be split."""
    sentences: list[list[int]] = [[]]
    for row in whole:
        sentences[-1].append(row)
        cells = {as_text(column[row]) for column in rows.cells}
        if "O" in cells and cells & _FULL_STOPS:
            sentences.append([])
    return [*filter(None, sentences)]
