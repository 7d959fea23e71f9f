"""Find sentences in and across lines, by English and Chinese punctuation."""

import re
from collections.abc import Iterable, Iterator

from fairseq_bart.corpus.reading import Line

_ABBREVIATIONS = (
    *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Gen", "Gov", "Sen", "Rep", "Col", "Capt", "Lt"),
    *("Hon", "Rev", "No", "Fig", "vs", "cf", "al", r"e\.g", r"i\.e", "[A-Z]"),
)
_CLOSERS = r"[\"'”’)\]」』）】》]*"
_LAST_MARK = re.compile(rf"[.!?。！？…]{_CLOSERS}$")
# A shorter line with no full stop is a heading. A longer run of them is unpunctuated text.
_WRAPPED_BYTES, _MOST_WRAPPED_LINES = 40, 200


def _ending(next_word: str) -> re.Pattern[str]:
    not_abbreviated = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
    chinese = rf"(?<=[。！？])[。！？]*{_CLOSERS}"
    # Chinese typed with ASCII marks has no space after them.
    mixed = r"(?<=[一-鿿][!?])[!?]*(?=[一-鿿])"
    english = rf"(?<=[.!?])(?={_CLOSERS}\s){not_abbreviated}{_CLOSERS}(?=\s+{next_word})"
    return re.compile(rf"[.!?。！？](?:{chinese}|{mixed}|{english})")


_BEFORE_A_CAPITAL, _BEFORE_ANY_WORD = _ending(r"[^\sa-z.]"), _ending(r"[^\s.]")


def split_sentences(line: str) -> list[str]:
    """Joined, the parts are the line again: a space between two goes with the second."""
    ending = _BEFORE_ANY_WORD if line.islower() else _BEFORE_A_CAPITAL
    ends = [match.end() for match in ending.finditer(line)]
    bounds = zip([0, *ends], [*ends, len(line)], strict=True)
    return [line[start:end] for start, end in bounds if start < end]


def continued(line: str) -> str:
    """With the space that joins it to the line before, unless its script has none."""
    is_spaced = line[0] < "\u3000" or "\uac00" <= line[0] <= "\ud7a3"  # Korean
    return f" {line}" if is_spaced else line


def unwrap(lines: Iterable[Line]) -> Iterator[Line]:
    """Join the lines of hard-wrapped prose, up to one that ends a sentence."""
    held: list[Line] = []
    for line in lines:
        if line.starts_document or len(held) == _MOST_WRAPPED_LINES:
            yield from held
            held = []
        held.append(line)
        if _LAST_MARK.search(line.text[-8:]):
            first, *rest = held
            text = first.text + "".join(continued(other.text) for other in rest)
            yield Line(text, first.starts_document)
            held = []
        elif not _WRAPPED_BYTES <= len(line.text.encode()) <= 10 * _WRAPPED_BYTES:
            yield from held
            held = []
    yield from held
