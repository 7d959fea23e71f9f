"""A tag for each token, in BIO, IOB1, IO, BIOES, BILOU or BMES, and the entities that they mark."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Literal

from padless.data.entities.texts import items_in

# `B-PER`; `PER`, with no mark for where an entity begins; a number; or nothing but `O`.
Style = Literal["prefixed", "bare", "numbers", "outside"]

OUTSIDE = frozenset({"O", "o", "-", "_"})
# The label of tags such as `B` and `I`, which name none.
_UNTYPED = "entity"
_NAME = r"(?P<label>\d*[^\W\d].*)"
_FORMS = (
    re.compile(rf"(?i)(?P<mark>[BIMELSU])[-_]{_NAME}"),
    re.compile(rf"{_NAME}[-_](?P<mark>[BIMES])"),
    re.compile(r"(?P<mark>[BIMELSU])(?P<label>)"),
)
_SAME_MARK = {"M": "I", "L": "E", "U": "S"}
_CHUNKS = frozenset({"NP", "VP", "PP", "ADJP", "ADVP", "NC", "VC", "PC"})
_MOST_BARE_LABELS = 300


@lru_cache(4096)
def parsed(tag: str) -> tuple[str, str] | None:
    """The tag's mark, B, I, E or S, and its label."""
    for form in _FORMS:
        if match := form.fullmatch(tag):
            mark = match["mark"].upper()
            return _SAME_MARK.get(mark, mark), match["label"] or _UNTYPED
    return None


def tags_in(cell: object) -> list[str]:
    """The tags in a list, or in a text with spaces or commas between them."""
    items = items_in(cell)
    if items is not None:
        return [item.strip() for item in items]
    return re.findall(r"""[^\s,;|\[\]'"]+""", cell) if isinstance(cell, str) else []


def style_of(tags: Iterable[str]) -> Style | None:
    """How these tags are written. None if they are no tags of entities, as parts of speech are."""
    counts = Counter(filter(None, tags))
    total, outside = counts.total(), counts["O"] + counts["o"]
    others = Counter({tag: count for tag, count in counts.items() if tag not in OUTSIDE})
    if not others:
        return "outside" if outside else None
    if all(tag.removeprefix("-").isdecimal() for tag in counts):
        return "numbers" if 2 * max(counts.values()) >= total else None
    odd = sum(count for tag, count in others.items() if not parsed(tag))
    if 2 * odd <= others.total() and odd <= max(total / 10, 1 if outside else 0):
        return "prefixed"
    return "bare" if outside >= 0.4 * total and len(others) <= _MOST_BARE_LABELS else None


def labels_of(tags: Iterable[str]) -> set[str]:
    return {(parsed(tag) or ("", tag))[1] for tag in set(tags) - OUTSIDE}


def are_chunks(tags: Iterable[str]) -> bool:
    """Whether they mark noun and verb phrases, as the third column of CoNLL-2003 does."""
    return not _CHUNKS.isdisjoint(labels_of(tags))


@dataclass
class Run:
    """The tokens of one entity, from `first` on, with the mark of each."""

    first: int
    label: str
    marks: str


@dataclass
class Decoded:
    scheme: str
    runs: list[list[Run]]
    # By sentence and token: where an entity's tags break the scheme, and tags that are none.
    broken: list[tuple[int, int]] = field(default_factory=list)
    unknown: list[tuple[int, int]] = field(default_factory=list)


def decode(sentences: Sequence[Sequence[str]]) -> Decoded:
    """Find each sentence's entities as conlleval does: a tag that continues none begins one."""
    is_bare = style_of(chain.from_iterable(sentences)) == "bare"
    found = Decoded("IO", [])
    for row, tags in enumerate(sentences):
        runs: list[Run] = []
        for at, tag in enumerate(tags):
            if tag in OUTSIDE:
                continue
            if not (parts := ("I", tag) if is_bare and tag else parsed(tag)):
                found.unknown.append((row, at))
            elif parts[0] in "IE" and _is_open(runs, at, parts[1]):
                runs[-1].marks += parts[0]
            else:
                runs.append(Run(at, parts[1], parts[0]))
        found.runs.append(runs)
    found.scheme, valid = _scheme(found.runs)
    found.broken = [
        (row, run.first)
        for row, runs in enumerate(found.runs)
        for run in runs
        if not re.fullmatch(valid, run.marks)
    ]
    return found


def _is_open(runs: list[Run], at: int, label: str) -> bool:
    last = runs[-1] if runs else Run(0, "", "E")
    return (last.first + len(last.marks), last.label) == (at, label) and last.marks[-1] in "BI"


def _scheme(sentences: list[list[Run]]) -> tuple[str, str]:
    """The scheme that most entities follow, and the pattern of an entity's marks in it."""
    ends = Counter(run.marks[-1] for runs in sentences for run in runs)
    # In IOB1, only an entity that touches another of its label begins with B.
    starts = Counter(
        "touching" if run.marks[0] == "B" and _is_open(runs[at - 1 : at], run.first, run.label)
        else run.marks[0]
        for runs in sentences
        for at, run in enumerate(runs)
    )  # fmt: skip
    if ends["E"] + ends["S"] > ends["B"] + ends["I"]:
        return ("BIOES", "S|BI*E") if starts["B"] + starts["S"] else ("IOE", ".+")
    if starts["I"] > starts["B"]:
        return ("IOB1" if starts["B"] + starts["touching"] else "IO"), "[BI]I*"
    return "BIO", "BI*|S"
