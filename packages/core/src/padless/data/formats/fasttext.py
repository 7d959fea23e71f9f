"""fastText's format: `__label__` tokens and a text on each line, as people and doccano write it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from padless.data import names
from padless.data.formats.dialect import Dialect, split_records
from padless.data.formats.text import Text
from padless.data.table import Row, Table, listed

FORMAT = "fastText"
# Some converters leave a comma between the label and the text.
_WORD = r"[^\s,]+"
_UP_TO_TAB = r"[^\t]+?(?=[ ,]*(?:\t|$| __label__))"
# A line's first cell as a CSV writer ends it, with no space after the delimiter.
_SAVED = re.compile(r'("?)__label__[^\t;,"]+\1([\t;,])(?! |__label__)')
# doccano ends each line with a space and the comments, if there are any.
_DOCCANO_END = re.compile(r" (__comment__.*)?\Z", re.DOTALL)
# Fewer texts than this may begin with the same word by chance.
_ENOUGH_TEXTS = 5


def _label(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)__label__({name})(?:\s*,)?\s*")


def is_fasttext(sample: list[str]) -> bool:
    if _delimiter_of(sample):
        return True
    lines, label = [line for _, line in _unquoted(sample)], _label(_WORD)
    marked = [label.search(line) is not None for line in lines]
    # doccano writes the texts that nobody has labelled yet too, and they may be most.
    enough = 2 * sum(marked) > len(lines) or sum(map(bool, map(label.match, lines))) > 1
    # A table whose labels keep the prefix starts with a header.
    cells = re.split("[,\t;]", lines[0]) if lines and not _DOCCANO_END.search(lines[0]) else []
    cells = [*filter(None, cells)]
    is_header = len(cells) > 1 and (any(map(names.is_usual, cells)) or all(marked[1:]))
    return enough and (marked[0] or not is_header)


def read_fasttext(text: Text) -> Table:
    mark = _delimiter_of(text.sample())
    sample = [
        line for _, line in (_tabbed(text.sample(), mark) if mark else _unquoted(text.sample()))
    ]
    # The sample may end inside a text of several lines.
    is_doccano = sum(bool(_DOCCANO_END.search(line)) for line in sample) > 0.9 * len(sample)

    def lines() -> Iterator[tuple[int, str]]:
        given = text.lines()
        for number, line in _tabbed(given, mark) if mark else _unquoted(given, is_doccano):
            yield number, _DOCCANO_END.sub("", line, 1) if is_doccano else line

    label, warnings = _label(_WORD), text.warnings
    if _tabs_end_names(sample):
        label = _label(_UP_TO_TAB)
    elif is_doccano and (spaced := _spaced_names(line for _, line in lines())):
        label = _label("|".join([*(rf"{re.escape(name)}(?!\S)" for name in spaced), _WORD]))
        warnings += (
            f"these labels are read with their spaces: {listed(spaced)}. If that is wrong, "
            "export JSONL, which marks where a label ends.",
        )

    def rows() -> Iterator[Row]:
        for number, line in lines():
            parts = label.split(line)
            labels = parts[1::2]
            cell = labels[0] if len(labels) == 1 else labels or None
            yield number, [cell, "".join(parts[::2]).strip()]

    how = f"{FORMAT}, {text.encoding_name}"
    return Table(text.file.name, how, ["label", "text"], rows, unit="line", warnings=warnings)


def _unquoted(lines: Iterable[str], several_lines: bool = True) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, without the quotes that a CSV writer put around all of it."""
    for number, cells, raw in split_records(lines, Dialect(None, "doubled")):
        whole = cells[0] if cells and len(cells) == 1 else None
        is_written = whole and ("__label__" in whole or _DOCCANO_END.search(whole))
        if whole and is_written and (several_lines or len(raw or ()) < 2):
            yield number, whole
            continue
        for at, line in enumerate(raw or cells or (), number):
            if line.strip():
                yield at, line.rstrip("\r\n")


def _delimiter_of(sample: list[str]) -> str | None:
    """What a CSV writer put between the labels and the texts, if it was no plain tab."""
    marks = [_SAVED.match(line) for line in sample if "__label__" in line]
    if not marks or not (first := marks[0]) or (first[2] == "\t" and not first[1]):
        return None
    lines = [line for _, line in _tabbed(sample, first[2])]
    # A title has one cell, and a header several.
    is_header = "__label__" not in lines[0] and "\t" in lines[0].strip("\t;,")
    is_steady = all(mark and mark[2] == first[2] for mark in marks)
    return first[2] if is_steady and not is_header and _tabs_end_names(lines) else None


def _tabbed(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, str]]:
    dialect = Dialect(delimiter, "doubled")
    for number, cells, raw in split_records(lines, dialect):
        first, *rest = cells or dialect.split((raw or [""])[0])
        if (line := f"{first}\t{delimiter.join(rest)}").strip():
            yield number, line


def _tabs_end_names(sample: list[str]) -> bool:
    """Whether tabs part the labels from the texts, so that a label's name may have spaces."""
    marked = [line for line in sample if "__label__" in line]
    lines = [line for line in marked if "\t" in line.strip()]
    words, whole = (
        [name for line in lines for name in _label(end).findall(line)]
        for end in (_WORD, _UP_TO_TAB)
    )
    # What comes before a tab may also be the first text of a pair. Those do not repeat.
    repeat = len(set(whole)) <= max(len(set(words)), len(whole) / 4)
    return repeat and len(lines) > 0.9 * len(marked)


def _spaced_names(lines: Iterable[str]) -> list[str]:
    """The names with spaces, longest first. Nothing ends a name, but its words never vary."""
    found: set[str] = set()
    starts: defaultdict[str, list[tuple[str, ...]]] = defaultdict(list)
    for line in lines:
        *closed, last = re.split(r"(?:^| )__label__", line)
        if closed[:1] == [""] and (words := tuple(last.split(maxsplit=12)[:12])):
            found.update(name for name in closed if " " in name)
            starts[words[0]].append(words)
    # A word that is in every line, whatever its label, is part of the texts.
    counts = Counter(word for same in starts.values() for words in same for word in set(words))
    total = sum(map(len, starts.values()))
    for same in starts.values():
        name = []
        for place in zip(*same, strict=False):
            if len(set(place)) > 1 or counts[place[0]] == total:
                break
            name.append(place[0])
        if len(name) > 1 and len(set(same)) >= _ENOUGH_TEXTS:
            found.add(" ".join(name))
    return sorted(found, key=lambda name: (-len(name), name))
