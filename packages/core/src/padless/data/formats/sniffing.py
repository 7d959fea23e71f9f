"""Working out from a sample how a delimited file is written: its dialect, header and width."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from padless.data.formats.dialect import Dialect, split_records
from padless.data.formats.header import Header, find_header, is_typed, shapes_of
from padless.data.formats.text import Text
from padless.data.table import Request
from padless.errors import UserError

# In order of preference: the rarer in prose, the more a steady count of it means.
_DELIMITERS = ("\t", "\x01", "_!_", "|||", ";", "|", ",")
_EDGE_DELIMITERS = ("@", "，", " ", "\u3000")
_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_QUOTED_RECORDS = 2000


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    width: int
    header: Header | None = None
    names: tuple[str, ...] = ()
    header_line: int = 0
    first_line: int = 1
    # How well the sample supports this reading; 0 when it does not.
    score: float = 0
    # The file's quotes keep to the rules, so a text that spans lines needs no second look.
    sound_quotes: bool = False


def sniff(text: Text, request: Request) -> Layout:
    sample = text.sample()
    given = request.options.delimiter
    declared = re.fullmatch(r'"?sep=(.)"?\s*', sample[0]) if sample else None
    if declared:
        sample[0] = "\n"
        given = given or declared[1]
    layout = (
        _with_delimiter(sample, given, text, request) if given else _guessed(sample, text, request)
    )
    if declared:
        layout = replace(layout, first_line=max(layout.first_line, 2))
    return layout if layout.dialect.quoting == "none" else _with_quoting(layout, text)


def _with_delimiter(sample: list[str], given: str, text: Text, request: Request) -> Layout:
    if given.lower() == "none":
        return Layout(Dialect(None), 1)
    delimiter = _BY_NAME.get(given.lower(), given)
    if re.search(r'["\r\n]', delimiter):
        raise UserError("--delimiter cannot hold a quote or a line break.")
    layout = _table(sample, delimiter, text, request)
    if delimiter in _EDGE_DELIMITERS and layout.score < 0.9:
        fallback = Layout(Dialect(delimiter, only="first"), 2) if delimiter == " " else layout
        return _label_at_one_end(sample, delimiter, request) or fallback
    return layout


def _guessed(sample: list[str], text: Text, request: Request) -> Layout:
    content = "".join(sample)
    tables = [_table(sample, mark, text, request) for mark in _DELIMITERS if mark in content]
    best = max(tables, key=lambda layout: layout.score, default=None)
    if best and best.score:
        return best
    # Plain lines, after a few of which a person has typed a tab and a label.
    ends = [line.partition("\t")[2].strip() for line in sample if "\t" in line.strip()]
    if 2 * sum(end in (request.labels or ()) for end in ends) > len(ends):
        return Layout(Dialect("\t", "none"), 2)
    for delimiter in _EDGE_DELIMITERS:
        if edge := _label_at_one_end(sample, delimiter, request):
            return edge
    # One column. Only a spreadsheet's export has quoting there; other files are plain lines.
    is_export = text.file.suffix in (".csv", ".tsv") and text.has_quotes
    return _laid_out(sample, Dialect(None, "doubled" if is_export else "none"), request)[0]


def _laid_out(
    sample: list[str], dialect: Dialect, request: Request
) -> tuple[Layout, list[list[str]]]:
    """The header and the width in this dialect, and the sample's rows of data."""
    lines, rows = [], []
    for line, cells, raw in split_records(sample, dialect):
        lines.append(line)
        rows.append(cells or dialect.split((raw or [""])[0]))
    header = find_header(rows, request.expected_names())
    start = 0 if header is None else header.at + 1
    body = [row for row in rows[start:] if any(cell.strip() for cell in row)]
    widths = Counter(map(len, body))
    if header is None:
        usual, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        if count < 0.8 * len(body) and len(widths) > 1:
            # Delimiters inside unquoted texts only ever add cells.
            often = [width for width, count in widths.items() if count >= 0.05 * len(body)]
            usual = min((width for width in often if width > 1), default=usual)
        return Layout(dialect, usual), body
    names = rows[header.at]
    # R writes a name for each row, and no heading above those names.
    if set(widths) == {len(names) + 1} and all(is_typed(row[0]) and row[-1] for row in body):
        is_index = len({row[0] for row in body}) == len(body) > 2
        names = ["", *names] if is_index and all(row[0].isdigit() for row in body) else names
    first_line = lines[start] if start < len(lines) else len(sample) + 1
    return Layout(dialect, len(names), header, tuple(names), lines[header.at], first_line), body


def _table(sample: list[str], delimiter: str, text: Text, request: Request) -> Layout:
    spaced = (
        delimiter != " "
        and any(f'{delimiter} "' in line for line in sample)
        and sum(f"{delimiter} " in line for line in sample)
        >= 0.9 * sum(delimiter in line for line in sample)
    )
    quotable = text.has_quotes and len(delimiter) == 1
    dialect = Dialect(delimiter, "doubled" if quotable else "none", spaced)
    layout, body = _laid_out(sample, dialect, request)
    if layout.width < 2:
        return layout
    rows = max(len(body), 1)
    regular = sum(len(row) == layout.width for row in body) / rows
    delimited = sum(len(row) > 1 for row in body) / rows
    known = layout.header.known if layout.header else 0
    edges = shapes_of(([row[0], row[-1]] for row in body if len(row) > 1), 2)
    shapes = [*edges, *shapes_of((row for row in body if len(row) == layout.width), layout.width)]
    # Prose has commas too. Columns show in names, numbers or labels, and a run's labels above all.
    structured = any(
        shape.typed or (shape.categorical and len(shape.values) <= rows / 2 and rows >= 4)
        for shape in shapes
    ) or _are_lists_of_labels([row[-1] for row in body if len(row) > 1])
    expected = (
        delimiter not in ";|,"
        or (text.file.suffix == ".csv" and request.needs_labels)
        or (request.schema is not None and request.schema.pairs)
    )
    # "It cost 1,000" and "Well, yes" are sentences.
    like_prose = all(row[-1].startswith(" ") for row in body)
    headed = bool(known) and (delimited >= 0.5 or not body)
    if text.file.suffix == ".csv":
        headed |= layout.header is not None and regular >= 0.9 and not like_prose
    elif not request.needs_labels and not expected:
        structured &= rows >= 4 and not like_prose
        headed &= layout.header is not None and layout.header.sure
    if request.labels is not None and not expected:
        # After ", " comes more of the text, unless it is one of the labels.
        ends = [row[-1] for row in body if len(row) > 1]
        is_prose = all(end.startswith(" ") for end in ends) and not known
        structured = any(end.strip() in request.labels for end in ends) or (
            structured and not is_prose
        )
    supported = (
        known > 1
        or headed
        or (structured and delimited >= (0.6 if request.needs_labels else 0.9))
        or (expected and regular >= 0.7)
    )
    score = regular + 0.5 * min(known, 2) + 0.25 * structured + 0.3 * (delimiter not in ";|,")
    # A delimiter that cuts through quoted cells leaves their quotes unpaired.
    score -= 0.6 * sum(cells is None for _, cells, _ in split_records(sample, dialect)) / rows
    return replace(layout, score=max(score, 0.01) if supported else 0)


def _are_lists_of_labels(cells: list[str]) -> bool:
    """Whether the parts between commas repeat, though the whole cells may not."""
    (parts,) = shapes_of(([part] for cell in cells for part in cell.split(",")), 1)
    total, single = parts.values.total(), list(parts.values.values()).count(1)
    is_few = 3 * len(parts.values) <= total and 10 * single <= total
    return total > len(cells) >= 4 and parts.categorical and is_few


def _label_at_one_end(sample: list[str], delimiter: str, request: Request) -> Layout | None:
    """The layout of lines such as `1 a fine film`, with a label at one end. None if not such."""
    for only, end in (("first", 0), ("last", -1)):
        dialect = Dialect(delimiter, only="first" if only == "first" else "last")
        layout, body = _laid_out(sample, dialect, request)
        ends = Counter(row[end].strip() for row in body if len(row) == 2)
        if not body or ends.total() < 0.95 * len(body):
            continue
        if layout.header and layout.header.known > 1:
            is_labels = len(ends) <= max(2, len(body) / 2)
        elif request.schema is not None and request.schema.labels:
            is_labels = len(body) >= 4 and set(ends) <= set(request.schema.labels)
        elif request.labels is not None:
            is_labels = len(body) >= 4 and set(ends) <= set(request.labels)
        else:
            # Sentences start with the same few capitalised words, and end in the same marks.
            is_labels = (
                request.labelled
                and len(ends) <= len(body) / (2 if all(map(is_typed, ends)) else 4)
                and all(label[-1:].isalnum() for label in ends)
                and not (delimiter == " " and only == "first" and all(map(str.istitle, ends)))
            )
        if is_labels:
            return layout if layout.header and layout.header.known > 1 else Layout(dialect, 2)
    return None


def _with_quoting(layout: Layout, text: Text) -> Layout:
    """Decide from the lines that have quotes, anywhere in the file, what the quotes are."""
    dialect = layout.dialect
    votes = _quote_votes(layout, text)
    if votes["broken"] and votes["backslash"]:
        other = replace(layout, dialect=replace(dialect, quoting="backslash"))
        other_votes = _quote_votes(other, text)
        if other_votes["broken"] < votes["broken"]:
            layout, votes = other, other_votes
    as_text = votes["broken"] + votes["bare"]
    outvoted = as_text >= max(votes["wrapped"], 1) and 50 * votes["needed"] <= votes["broken"]
    # Raw quotes are usual between tabs. Between commas, one that never closes needs checking.
    if outvoted and (dialect.delimiter == "\t" or votes["wrapped"] or not votes["broken"]):
        return replace(layout, dialect=replace(dialect, quoting="none"))
    return replace(layout, sound_quotes=not as_text and votes["needed"] + votes["escaped"] > 0)


def _quote_votes(layout: Layout, text: Text) -> Counter[str]:
    dialect, width = layout.dialect, layout.width
    votes: Counter[str] = Counter()
    records = split_records(text.lines(), dialect)
    quoted = ((cells, raw) for line, cells, raw in records if raw and line >= layout.header_line)
    for cells, raw in islice(quoted, _QUOTED_RECORDS):
        plain = [dialect.split(line) for line in raw]
        plain_is_regular = all(len(row) == width for row in plain)
        votes["backslash"] += '\\"' in raw[0]
        if cells is None or (len(cells) != width and plain_is_regular):
            votes["broken"] += 1
        elif len(raw) > 1 and plain_is_regular and width > 1 and '"' not in "".join(cells):
            # A text of several lines, or rows between two stray quotes: `delimited` tells which.
            continue
        elif len(raw) == 1 and [*map(str.strip, cells)] == [*map(str.strip, plain[0])]:
            votes["bare"] += 1
        else:
            votes["wrapped"] += 1
            votes["needed"] += len(cells) == width and (len(raw) > 1 or not plain_is_regular)
            votes["escaped"] += any('"' in cell for cell in cells)
    return votes
