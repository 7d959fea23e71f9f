"""From a table with a token on each row, as a CoNLL file is, to one with a sentence on each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from padless.data import names
from padless.data.cells import as_text, length
from padless.data.entities.tags import OUTSIDE, Style, parsed, style_of
from padless.data.entities.texts import exact_text
from padless.data.table import Request, Table
from padless.tasks import get_task

# The columns that the CoNLL reader adds: a number, an article's name and the sentence as written.
SENTENCE, DOCUMENT, WRITTEN = "sentence number", "document", "text"
DOCSTART = "-DOCSTART-"
SAMPLE_TOKENS = 10_000

_SENTENCE_ID = re.compile(r"(sentence|sent|句子?)(id|idx|index|no|num|number|编号|序号)?")
# WikiANN puts the language before each token, and Weibo NER a character's place after it.
_DECORATED = re.compile(r"^[a-z]{2,3}:(.+)"), re.compile(r"^(.)\d+$")
_FULL_STOPS = frozenset(".!?。！？")


@dataclass(frozen=True)
class Rows:
    """A table in memory: each row's line, and the cells by column."""

    table: Table
    lines: Sequence[int] | NDArray[np.int64]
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
    table, cells = rows.table, [column[:SAMPLE_TOKENS] for column in rows.cells]
    if not any(style_of(map(as_text, column[:300])) for column in cells):
        return False
    tagged, words = [], []
    for name, column in zip(table.columns, cells, strict=True):
        if name == SENTENCE or (SENTENCE in table.columns and name in (DOCUMENT, WRITTEN)):
            continue
        texts = [*map(as_text, column)]
        filled = [*filter(None, texts)]
        if style := style_of(texts):
            # In any other table, such numbers are classes.
            if style != "numbers" or SENTENCE in table.columns or "ner" in names.words(name):
                tagged.append((texts, style))
        elif 5 * sum(" " in text or length(text) > 30 for text in filled) < len(filled):
            words += [filled] * (not all(map(str.isdecimal, filled)))
        elif 2 * len(set(filled)) > len(texts):  # each row has a text of its own
            return False
    if wants_entities(request):
        return bool(words and tagged)
    sentences = len(_sentences(Rows(table, rows.lines[:SAMPLE_TOKENS], cells)))
    size = len(cells[0]) / sentences if sentences > 1 else 0
    return any(_tag_sentences(*one, tokens, size) for one in tagged for tokens in words)


def _tag_sentences(tags: list[str], style: Style, words: list[str], size: float) -> bool:
    """Whether the tags are those of running text. `size` is a sentence's, or 0 with no breaks."""
    others = set(tags) - OUTSIDE - {""}
    punctuation = sum(not any(map(str.isalnum, word)) for word in words) / len(words)
    if style == "numbers":
        return size >= 3 and punctuation > 0.02
    if style == "bare":
        repeats = len(set(words)) < 0.9 * len(words)
        return size >= 3 and (punctuation > 0.02 or repeats) and min(map(len, others)) > 1
    marks = [parsed(tag) or ("O", "") for tag in tags]
    goes_on = any(a[0] in "BI" and b[0] in "IE" and a[1] == b[1] for a, b in pairwise(marks))
    has_outside = not OUTSIDE.isdisjoint(tags)
    if all(len(tag) == 1 for tag in others):
        return size >= 3 and goes_on and has_outside
    has_start = any(mark in "BS" for mark, _ in marks)
    if size < 2:
        return has_outside and has_start and (goes_on or punctuation > 0.02)
    return goes_on or has_outside


def by_sentence(rows: Rows, request: Request) -> Rows:
    """Gather each sentence's cells in lists. Its article, its text and its group stay single."""
    sentences = _sentences(rows)
    if len(sentences) == 1:
        sentences = _cut_at_full_stops(rows, sentences[0])
    group = names.key(request.options.group_column or DOCUMENT)
    lines = [[int(rows.lines[row]) for row in sentence] for sentence in sentences]
    columns: dict[str, Sequence[object]] = {}
    for name, cells in zip(rows.table.columns, rows.cells, strict=True):
        is_written = name == WRITTEN and SENTENCE in rows.table.columns
        if is_written or names.key(name) == group or is_document(name):
            if any(firsts := [cells[sentence[0]] for sentence in sentences]):
                columns[name] = firsts
        elif name != SENTENCE:
            words = _undecorated([*map(exact_text, cells)])
            lists = [Tokens(words[row] for row in one) for one in sentences]
            for tokens, own in zip(lists, lines, strict=True):
                tokens.lines = own
            columns[name] = lists
    if marks := {row for cells in rows.cells for row in _articles_start(cells)}:
        numbers, number = list[int](), 1
        for before, sentence in pairwise([[-1], *sentences]):
            number += bool(numbers) and not marks.isdisjoint(range(before[-1], sentence[0]))
            numbers.append(number)
        columns[DOCUMENT] = numbers
    return rows.with_columns(columns, [own[0] for own in lines])


def _undecorated(cells: list[str]) -> list[str]:
    for form in _DECORATED:
        if all(map(form.fullmatch, cells)):
            return [form.sub(r"\1", cell) for cell in cells]
    return cells


def is_document(name: str) -> bool:
    return re.fullmatch(r"document|(doc|document|article)id", names.key(name)) is not None


def _articles_start(cells: Sequence[object]) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell == DOCSTART]


def _sentences(rows: Rows) -> list[list[int]]:
    """Each sentence's rows. It ends at a blank line, or where a column's id changes."""
    lines, by_name = rows.lines, dict(zip(rows.table.columns, rows.cells, strict=True))
    ids = [cells for name, cells in by_name.items() if _SENTENCE_ID.fullmatch(names.key(name))]
    is_blank = [
        all(cell is None or cell == "" for cell in c) for c in zip(*rows.cells, strict=True)
    ]
    starts = {row for cells in ids for row in _changes(cells, is_named=True)}
    if not starts:
        starts = {r for r in range(1, len(lines)) if lines[r] > lines[r - 1] + 1 or is_blank[r]}
        for cells in (cells for cells in rows.cells if as_text(cells[0]).isdecimal()):
            starts |= _changes(cells, is_named=False)
    sentences: list[list[int]] = [[]]
    for row, cells in enumerate(zip(*rows.cells, strict=True)):
        if sentences[-1] and (row in starts or DOCSTART in cells):
            sentences.append([])
        if not (is_blank[row] or DOCSTART in cells):
            sentences[-1].append(row)
    return [*filter(None, sentences)]


def _changes(cells: Sequence[object], *, is_named: bool) -> set[int]:
    """The rows at which a sentence's id changes, or its tokens are counted from the start again."""
    filled = [(row, str(cell)) for row, cell in enumerate(cells) if cell not in (None, "")]
    changes = {row: text for (_, last), (row, text) in pairwise(filled) if text != last}
    are_ids = len({text for _, text in filled}) == len(changes) + 1
    if is_named or (are_ids and len(changes) < len(cells) / 2):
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
