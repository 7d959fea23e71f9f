"""A text as the user gave it, or as its tokens spell it. Trimming would shift the offsets."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeAlias

from padless.data.cells import as_text
from padless.data.columns.profiles import Column

Offsets: TypeAlias = list[tuple[int, int]]

# Thai, Lao, Burmese, Khmer, Chinese and Japanese, which put no spaces between words.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff"
    "\uff00-\uffef\U00020000-\U0003ffff"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
# PaddleNLP's files put this control character between tokens.
_SEPARATOR = "\x02"


def exact_text(cell: object) -> str:
    """The cell's own characters. Half an emoji, which would crash a tokenizer, keeps its place."""
    return _SURROGATE.sub("\ufffd", cell) if isinstance(cell, str) else as_text(cell)


def items_in(cell: object) -> list[str] | None:
    """The items of a list, also as JSON, Python or NumPy write it into a CSV cell."""
    if isinstance(cell, str):
        if _SEPARATOR in cell:
            return cell.split(_SEPARATOR)
        cell = _written_list(cell.strip()) if cell.lstrip().startswith("[") else None
    if not isinstance(cell, list | tuple) or any(isinstance(x, dict | list | tuple) for x in cell):
        return None
    return [*map(exact_text, cell)]


def _written_list(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if re.fullmatch(r"\[[\s,]*\]", _STRING.sub("", text)):
        with suppress(ValueError, SyntaxError):
            return [ast.literal_eval(item) for item in _STRING.findall(text)]
    return text[1:-1].split() if re.fullmatch(r"\[[-\d\s]*\]", text) else None


def holds_tokens(column: Column) -> bool:
    cells = column.filled_sample[:50]
    return bool(cells) and all(items_in(cell) is not None for cell in cells)


def exact_texts(column: Column, cells: Iterable[object]) -> list[str]:
    """The texts in some cells of a column of texts, or of lists of tokens."""
    if holds_tokens(column):
        return [joined_tokens(items_in(cell) or [exact_text(cell)])[0] for cell in cells]
    return [*map(exact_text, cells)]


def joined_tokens(tokens: Sequence[str], written: str = "") -> tuple[str, Offsets]:
    """A sentence and its tokens' offsets. It is the `written` one, if that has just these."""
    if written and (offsets := _located(tokens, written)):
        return written, offsets
    tokens = [token.strip() or token for token in tokens]
    unspaced = sum(_UNSPACED.search(token) is not None for token in tokens)
    is_spelled = all(len(token) < 2 for token in tokens) and (unspaced or " " in tokens)
    pieces, offsets, at, last = [], [], 0, ""
    for token in tokens:
        is_apart = 3 * unspaced < len(tokens) or (_is_letter(last[-1:]) and _is_letter(token[:1]))
        gap = " " if last and token and is_apart and not is_spelled else ""
        pieces += [gap, token]
        at += len(gap) + len(token)
        offsets.append((at - len(token), at))
        last = token or last
    return "".join(pieces), offsets


def _located(tokens: Sequence[str], text: str) -> Offsets | None:
    offsets, at = [], 0
    for token in map(str.strip, tokens):
        start = text.find(token, at)
        if start < 0 or text[at:start].strip():
            return None
        at = start + len(token)
        offsets.append((start, at))
    return None if text[at:].strip() else offsets


def tokenized(text: str, count: int) -> Offsets | None:
    """The offsets of a text's words or else its characters, if there are `count` of them."""
    for pattern in (r"\S+", r"[^ ]+", r"(?s).", r"\S"):
        offsets = [match.span() for match in re.finditer(pattern, text)]
        if len(offsets) == count:
            return offsets
    return None


def cuts_a_word(text: str, at: int) -> bool:
    """Whether an offset lies between two letters of a word. Korean attaches particles to names."""
    pair = text[at - 1 : at + 1] if at else ""
    return len(pair) == 2 and all(_is_letter(c) and not "\uac00" <= c <= "\ud7af" for c in pair)


def _is_letter(character: str) -> bool:
    """Accents count too, but not the mark that turns a symbol into an emoji."""
    is_accent = character not in "\ufe0e\ufe0f" and unicodedata.category(character)[0] == "M"
    return (character.isalnum() or is_accent) and not _UNSPACED.match(character)
