"""CoNLL: a token and its tags on each line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from padless.data import names
from padless.data.cells import length
from padless.data.entities.sentences import (
    DOCSTART,
    DOCUMENT,
    SAMPLE_TOKENS,
    SENTENCE,
    WRITTEN,
    Rows,
    holds_a_token_a_row,
    wants_entities,
)
from padless.data.entities.tags import OUTSIDE, parsed
from padless.data.formats.text import Text
from padless.data.table import Request, Row, Table, numbered

SUFFIXES = (".conll", ".conllu", ".iob", ".iob1", ".iob2", ".bio", ".bioes", ".bmes", ".ner")
_FIELD = re.compile(r"#\s*(?:(?P<key>\w[\w. -]*?)\s*= ?(?P<value>.*)|(?P<bare>newdoc|newpar)\b.*)")
# CoNLL-U has no column for entities, so they are among the remarks in its last.
_CONLLU_COLUMNS, _IN_MISC = 10, re.compile(r"(?i)(?:^|\|)(?:name|ner?)=([^|]+)")
_HEADING = re.compile(r"(tokens?|words?|chars?|form|ner?(tags?)?|[biloesu]{3,5}(tags?)?|[字词])")


def read_conll(text: Text, sample: list[str], request: Request) -> Table | None:
    """The file with a token on each row. None if it holds something else."""
    if wants_entities(request) is False or request.options.delimiter not in (None, "tab", "space"):
        return None
    lines = [_cells(line) for line in sample if line.strip() and not line.startswith("#")]
    width, count = next(iter(Counter(map(len, lines)).most_common(1)), (0, 0))
    if not lines or count < 0.7 * len(lines) or _is_csv(lines):
        return None
    header = lines[0] if len(lines[0]) == width and _is_header(lines[0]) else None
    own = [f"{n}s" if n in (DOCUMENT, WRITTEN) else n for n in header or numbered(width)]
    table = Table(
        text.file.name,
        f"CoNLL, {text.encoding_name}",
        [*own, SENTENCE, DOCUMENT, WRITTEN],
        lambda: _rows(text.lines(), width, header),
        named=header is not None,
        unit="line",
        warnings=text.warnings,
    )
    if wants_entities(request) and _are_bare_tokens(lines, sample, text):
        return table
    tagged = sum(any(map(_may_be_tag, cells)) for cells in lines)
    if width < 2 or tagged < 0.3 * len(lines):
        return None
    if text.file.suffix in SUFFIXES and any(re.match("[BI]-", cells[-1]) for cells in lines):
        return table
    numbers, cells = zip(*islice(table.rows(), SAMPLE_TOKENS), strict=True)
    head = Rows(table, numbers, [*zip(*cells, strict=True)])
    return table if holds_a_token_a_row(head, request) else None


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t\r\n").lstrip("\ufeff")
    if "\t" in line:
        # A token may be a space. A spreadsheet quotes the token that is a quotation mark.
        cells = [cell.strip(" ") or cell[:1] for cell in line.split("\t")]
        if len(cells) == _CONLLU_COLUMNS and (found := _IN_MISC.search(cells[-1])):
            cells[-1] = found[1]
        return ['"' if cell == '""""' else cell for cell in cells]
    return re.split(" +", line.lstrip(" "))


def _may_be_tag(cell: str) -> bool:
    return cell in OUTSIDE or cell.isdecimal() or parsed(cell) is not None


def _is_csv(lines: list[list[str]]) -> bool:
    return any(all(mark in cells[0] for cells in lines) for mark in ",;|")


def _is_header(cells: list[str]) -> bool:
    if any(cell in OUTSIDE or (parsed(cell) and "-" in cell) for cell in cells):
        return False
    known = sum(bool(names.is_usual(cell) or _HEADING.fullmatch(names.key(cell))) for cell in cells)
    return known > 1


def _are_bare_tokens(lines: list[list[str]], sample: list[str], text: Text) -> bool:
    """Whether these are sentences to tag, and not short texts with a blank line among them."""
    blank = sum(not line.strip() for line in sample)
    is_short = sum(length(cells[0]) for cells in lines) <= 10 * len(lines)
    if text.file.suffix in SUFFIXES:
        return is_short
    is_single = all(len(cells) == 1 for cells in lines)
    has_stops = sum(not any(map(str.isalnum, cells[0])) for cells in lines) > len(lines) / 50
    return is_short and is_single and has_stops and 0 < 3 * blank <= len(lines)


def _rows(lines: Iterable[str], width: int, header: list[str] | None) -> Iterator[Row]:
    sentence, is_open, article, written = 0, False, None, None
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        if cells == header:
            continue
        if cells == [""] or (len(cells) < width and not line.strip()):
            written, is_open = None if is_open else written, False
        elif cells[0] == DOCSTART:
            yield number, [DOCSTART] * width + [None] * 3
        elif cells[0].startswith("#") and _is_comment(line, cells, width, is_open):
            field = _FIELD.fullmatch(line.lstrip("\ufeff").rstrip("\r\n"))
            if field and (field["key"] or field["bare"]).startswith("newdoc"):
                article = field["value"] or f"line {number}"
            elif field and field["key"] == "text":
                written = field["value"]
        else:
            sentence, is_open = sentence + (not is_open), True
            yield number, [*_to_width(cells, width, line), sentence, article, written]


def _is_comment(line: str, cells: list[str], width: int, is_open: bool) -> bool:
    """A hashtag is a token, and so is a lone `#` that has a tag or is inside a sentence."""
    if cells[0] == "#" and "\t" not in line and (_FIELD.match(line) or len(cells) > width):
        return True
    if is_open:
        return False
    if cells[0] == "#" and len(cells) == width > 1:
        return not any(map(_may_be_tag, cells[1:]))
    return len(cells) != width or re.match("#+ ", cells[0]) is not None


def _to_width(cells: list[str], width: int, line: str) -> list[str]:
    if len(cells) == width - 1 and line.startswith(" "):
        return [" ", *cells]
    if len(cells) > width and "\t" not in line:  # a token with spaces in it
        surplus = len(cells) - width + 1
        return [" ".join(cells[:surplus]), *cells[surplus:]]
    if len(cells) > width:
        cells = [*filter(None, cells)]
    return cells[:width] + [""] * (width - len(cells))
