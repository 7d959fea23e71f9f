"""JSON Lines, and the shapes that a whole JSON document of rows comes in."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

from padless.data import limits, names
from padless.data.formats.records import table_of_records, with_header
from padless.data.formats.text import Text
from padless.data.labels.literals import not_classification
from padless.data.table import WHOLE, Parts, Places, Request, Table, listed
from padless.errors import UserError

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_START = re.compile(r'\s*(\{\s*[\'"][^\'"\n]*[\'"]\s*:|\[\s*\{\s*"|\[\s*\[\s*")')
_USUAL_KEYS = ("data", "rows", "records", "examples", "items", "results", "common_examples")
# Not strict, to accept a bare tab inside a string.
_DECODER = json.JSONDecoder(strict=False)
# Joined files have a byte-order mark, a comma or nothing at all where they meet.
_VALUE_START = re.compile(r"[^\s,\ufeff]")
# An escaped backslash, a whole pair of surrogates, or in the group a lone one.
_SURROGATE = re.compile(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])")
# The rows of a split, a name for where they were found, and the keys that were passed over.
_Found: TypeAlias = tuple[str, list[Any], list[str]]


def is_json(text: Text, sample: list[str]) -> bool:
    start = "".join(line[:200] for line in sample[:5])
    return text.file.suffix in _SUFFIXES or _START.match(start) is not None


def read_json(text: Text, request: Request) -> Parts:
    text = replace(text, warnings=(*text.warnings, *_lone_surrogates(text)))
    first = list(islice((line for line in text.lines() if line.strip()), 2))
    if len(first) == 2 and _is_whole(first[0]):
        how = f"JSON Lines, {text.encoding_name}"
        table = table_of_records(text.file.name, how, partial(_lines, text), "line")
        return {WHOLE: partial(_finished, table, text, request)}
    values = _values(text.file.name, "".join(text.lines()), 1)
    document = values[0] if len(values) == 1 else values
    how = f"JSON, {text.encoding_name}"
    return {
        split: partial(_document_table, found, how, text, request)
        for split, found in _find_rows(document, text.file.name).items()
    }


def _lone_surrogates(text: Text) -> list[str]:
    where = Places(
        number
        for number, line in enumerate(text.lines(), 1)
        if ("\\ud" in line or "\\uD" in line) and any(_SURROGATE.findall(line))
    )
    problem = "half of an emoji or another character, a lone surrogate, is read as \ufffd"
    return [f"{problem} ({where.shown()})."] if where.count else []


def _document_table(found: _Found, how: str, text: Text, request: Request) -> Table:
    source, rows, unused = found
    table = table_of_records(source, how, lambda: enumerate(rows, 1), "record")
    return _finished(table, text, request).beside(unused)


def _finished(table: Table, text: Text, request: Request) -> Table:
    table = replace(table, warnings=text.warnings)
    return table if table.named or len(table.columns) < 2 else with_header(table, request)


def _is_whole(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def _lines(text: Text) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.lines(), 1):
        for value in _values(text.file.name, line.rstrip(), number):
            yield number, value


def _values(source: str, content: str, first_line: int) -> list[object]:
    """The JSON values that follow one another in `content`."""
    values, at = [], 0
    try:
        while start := _VALUE_START.search(content, at):
            value, at = _DECODER.raw_decode(content, start.start())
            values.append(value)
        if content.count("[") + content.count("{") > limits.JSON_DEPTH:
            _check_depth(values)
    except RecursionError:
        raise UserError(
            f"{source}, line {first_line}: JSON may be nested at most {limits.JSON_DEPTH} deep. "
            "Keep only the text and the label."
        ) from None
    except ValueError as error:
        line = first_line - 1 + getattr(error, "lineno", 1)
        why = getattr(error, "msg", "a number is too long").removesuffix(" at").lower()
        raise UserError(
            f"{source}, line {line}: this is not valid JSON ({why.removesuffix(' starting')}). "
            "Correct or remove the line; if the file was cut off, copy it again."
        ) from None
    return values


def _check_depth(values: list[Any]) -> None:
    for _ in range(limits.JSON_DEPTH + 1):
        nested = [v.values() if type(v) is dict else v for v in values if type(v) in (dict, list)]
        values = list(chain.from_iterable(nested))
    if nested:
        raise RecursionError


def _find_rows(document: Any, source: str) -> dict[str, _Found]:
    if not isinstance(document, dict) or _is_one_task(document):
        return {WHOLE: (source, document if isinstance(document, list) else [document], [])}
    if {"images", "annotations", "categories"} <= document.keys():
        raise not_classification(source, "images with boxes or shapes, in COCO's layout")
    nested = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    if splits := _split_keys(nested):
        unused = [key for key in nested if key not in splits.values() and _holds_rows(nested[key])]
        found = {}
        for split, key in splits.items():
            name, rows, _ = next(iter(_find_rows(nested[key], f"{source}, {key}").values()))
            found[split] = name, rows, unused if split == "train" else []
        return found
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        header = [*map(str, document["columns"])]
        rows = [row for row in document["data"] if isinstance(row, list)]
        if len(rows) == len(document["data"]):
            return {WHOLE: (source, [dict(zip(header, row, strict=False)) for row in rows], [])}
    holders = [key for key, value in nested.items() if _holds_records(value)]
    holders = [key for key in holders if key in _USUAL_KEYS] or holders
    is_row = any(names.text_rank(key) == 2 and type(document[key]) is str for key in document)
    if len(holders) == 1 and not (is_row and holders[0] not in _USUAL_KEYS):
        return _find_rows(nested[holders[0]], f"{source}, {holders[0]}")
    if len(nested) == len(document) == 1 and not names.text_rank(next(iter(nested))):
        return _find_rows(next(iter(nested.values())), source)
    if len(holders) > 1 and not is_row and all(isinstance(nested[key], list) for key in holders):
        raise UserError(
            f"{source} has several lists of rows: {listed(holders)}. Save the one that you mean "
            "in a file of its own."
        )
    return {WHOLE: (source, rows_of_mapping(document, source), [])}


def _is_one_task(document: dict[str, Any]) -> bool:
    """Whether the document is one Label Studio task or annotation, which may each have a file."""
    keys = (("data", "annotations"), ("data", "completions"), ("task", "result"))
    return any(isinstance(document.get(task), dict) and done in document for task, done in keys)


def _split_keys(nested: dict[str, Any]) -> dict[str, str]:
    """The key that holds each split. `train` beats `oos_train`, and may also be only a class."""
    splits = {}
    for split in ("train", "valid", "test"):
        keys = [key for key in nested if names.split_of(key) == split]
        keys = [key for key in keys if len(names.words(key)) == 1] or keys
        if len(keys) == 1:
            splits[split] = keys[0]
    if "train" not in splits or len(splits) < 2:
        return {}
    return splits if len(splits) == len(nested) or _holds_rows(nested[splits["train"]]) else {}


def _holds_rows(value: object) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(row, list | dict) for row in inner)


def _holds_records(value: Any, depth: int = 2) -> bool:
    if isinstance(value, dict):
        return depth > 0 and any(_holds_records(inner, depth - 1) for inner in value.values())
    first = value[0] if isinstance(value, list) and value else None
    # A list of lists of words is rather a column of label lists, unless a text is among them.
    return isinstance(first, dict) or (
        isinstance(first, list) and any(len(str(cell).encode()) > 20 for cell in first)
    )


def rows_of_mapping(mapping: dict[Any, Any], source: str) -> list[object]:
    """Turn a mapping into rows: of columns, of classes to texts, of ids, or of texts to labels."""
    values = list(mapping.values())
    has_names = any(names.is_usual(str(key)) for key in mapping)
    if values and all(isinstance(value, list | tuple) for value in values):
        if not any(names.text_rank(str(key)) for key in mapping):
            return [{"text": text, "label": key} for key in mapping for text in mapping[key]]
        if len({len(value) for value in values}) > 1:
            raise UserError(f"{source}: the lists {listed(map(str, mapping))} differ in length.")
        return [dict(zip(mapping, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if any(names.text_rank(str(key)) for key in values[0]) or not has_names:
            return [{"id": key, **row} for key, row in mapping.items()]
        index = dict.fromkeys(row for column in values for row in column)
        return [{key: column.get(row) for key, column in mapping.items()} for row in index]
    if has_names or len(mapping) < 4:
        return [mapping]
    texts = {value for value in values if isinstance(value, str)}
    if 2 * len(texts) > len(values) and sum(map(len, texts)) > sum(len(str(k)) for k in mapping):
        return [{"id": key, "text": text} for key, text in mapping.items()]
    return [{"text": text, "label": label} for text, label in mapping.items()]
