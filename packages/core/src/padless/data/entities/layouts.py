"""Tables whose rows are not one text each: a token or an entity on each, or a document."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from padless.data import names
from padless.data.annotations.answers import objects_in
from padless.data.cells import as_text, unescaped
from padless.data.entities.offsets import END, LABEL_KEYS, QUOTE_KEYS, START, fits, spans_in
from padless.data.entities.sentences import (
    DOCUMENT,
    SENTENCE,
    Rows,
    by_sentence,
    holds_a_token_a_row,
    wants_entities,
)
from padless.data.entities.tags import style_of
from padless.data.entities.texts import exact_text
from padless.data.table import Request

# The column of `predict`'s sheet that says which text a row is about.
TEXT_NUMBER = "text_number"
# A span that has a sentiment is an aspect, and the label is about the whole row.
_ASPECT = re.compile(r"aspect|term|target|polarity|sentiment")
# An editor may have changed these in one of a text's rows. No offset moves.
_AUTOCORRECTED = str.maketrans("\xa0\u2018\u2019\u201c\u201d\u2013\u2014", " ''\"\"--")


def by_text(rows: Rows, request: Request) -> Rows:
    """The table with a text on each row."""
    if "paragraphs" in rows.table.columns:
        return _spacy_sentences(rows) or rows
    if SENTENCE in rows.table.columns:
        return by_sentence(rows, request)
    if gathered := _entity_rows(rows, request) or _tagged_tuples(rows):
        return gathered
    return by_sentence(rows, request) if holds_a_token_a_row(rows, request) else rows


def _spacy_sentences(rows: Rows) -> Rows | None:
    """Read the JSON that spaCy 2 trained on: documents, paragraphs, sentences and tokens."""
    documents = zip(
        map(int, rows.lines), rows.cells[rows.table.columns.index("paragraphs")], strict=True
    )
    found = [
        (line, tokens)
        for line, paragraphs in documents
        for paragraph in objects_in(paragraphs)
        for sentence in objects_in(paragraph.get("sentences"))
        if (tokens := objects_in(sentence.get("tokens"))) and "orth" in tokens[0]
    ]
    lines = [line for line, _ in found]
    columns: dict[str, Sequence[object]] = {
        "tokens": [[token.get("orth") for token in tokens] for _, tokens in found],
        "ner": [[token.get("ner", "O") for token in tokens] for _, tokens in found],
        DOCUMENT: lines,
    }
    return rows.with_columns(columns, lines) if found else None


def _tagged_tuples(rows: Rows) -> Rows | None:
    """Read sentences such as `[("Ada", "B-PER"), ("sings", "O")]`, as NLTK gives them."""
    if not all(isinstance(cells[0], list | tuple | None) for cells in rows.cells):
        return None
    sentences: list[list[Any]] = [[*filter(None, row)] for row in zip(*rows.cells, strict=True)]
    tokens = [*chain.from_iterable(sentences)]
    shapes = {tuple(map(type, token)) if type(token) in (list, tuple) else () for token in tokens}
    if len(shapes) != 1 or set(*shapes) != {str} or len(*shapes) < 2:
        return None
    if not style_of(token[-1] for token in tokens) or style_of(token[-2] for token in tokens):
        return None
    ends = {"tokens": 0, "tags": -1}
    columns = {name: [[t[at] for t in one] for one in sentences] for name, at in ends.items()}
    return rows.with_columns({**columns}, [*map(int, rows.lines)])


def _entity_rows(rows: Rows, request: Request) -> Rows | None:
    """Gather the rows of each text, in a table with the columns of a start, an end and a label."""
    by_key = dict(zip(map(names.key, rows.table.columns), rows.cells, strict=True))
    start, end = (next(filter(key.fullmatch, by_key), None) for key in (START, END))
    label = next((key for key in LABEL_KEYS if key in by_key), None)
    given = names.key(request.options.text_column or "text")
    text = given if given in by_key else max(by_key, key=names.text_rank)
    quote = next((key for key in QUOTE_KEYS if key in by_key and key not in (label, text)), None)
    if not (start and end and label) or not (text == given or names.text_rank(text)):
        return None
    numbers = by_key.get(names.key(TEXT_NUMBER))
    texts = [*map(exact_text, by_key[text])]
    if numbers:
        texts = [*map(unescaped, texts)]
        own = {number: text for number, text in zip(numbers, texts, strict=True) if text}
        texts = [text or own.get(number, "") for number, text in zip(numbers, texts, strict=True)]
        # A person who corrects a text does so on one of its rows.
        for row in range(1, len(texts)):
            texts[row] = texts[
                row - 1 if numbers[row] and numbers[row] == numbers[row - 1] else row
            ]
    first: dict[object, int] = {}
    entities: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    for row, line in enumerate(map(int, rows.lines)):
        key = numbers and as_text(numbers[row]), texts[row].translate(_AUTOCORRECTED)
        own_row = first.setdefault(key, row)
        words = unescaped(exact_text(by_key[quote][row])) if quote else ""
        offsets = [as_text(by_key[key][row]) or (-1 if words else None) for key in (start, end)]
        if as_text(by_key[label][row]) or not (numbers or offsets == [None, None]):
            fields = [*offsets, by_key[label][row], words, line]
            entities[own_row].append(dict(zip(_FIELDS, fields, strict=True)))
    if not (numbers or wants_entities(request)):
        spans = [(texts[row], one) for row in entities for one in spans_in(entities[row]) or ()]
        fitting = sum(
            one is not None and (fits(text, one) or fits(text, replace(one, end=one.end + 1)))
            for text, one in spans
        )
        if fitting <= 0.7 * len(spans) or any(map(_ASPECT.search, by_key)):
            return None
    kept = list(first.values())
    columns: dict[str, Sequence[object]] = {}
    for name, cells in zip(rows.table.columns, rows.cells, strict=True):
        if names.key(name) in (text, label):
            columns[name] = [texts[r] if names.key(name) == text else entities[r] for r in kept]
        elif names.key(name) not in (start, end, quote, "confidence"):
            columns[name] = [cells[row] for row in kept]
    table = replace(rows.table, format=f"{rows.table.format}, an entity on each row")
    return replace(rows, table=table).with_columns(columns, [int(rows.lines[row]) for row in kept])


_FIELDS = ("start", "end", "label", "text", "line")
