"""Split a line into sentences, by English and Chinese punctuation."""

import re

_ABBREVIATIONS = (
    *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Gen", "Gov", "Sen", "Rep", "Col", "Capt", "Lt"),
    *("Hon", "Rev", "No", "Fig", "vs", "cf", "al", r"e\.g", r"i\.e", "[A-Z]"),
)
_CLOSERS = r"[\"'”’)\]」』）】》]*"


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
