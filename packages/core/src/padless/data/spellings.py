"""When two spellings are one label, and when one cell is several labels."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Literal

from padless.data.cells import as_number, as_text

# Longest odds first: labels such as "science/technology" and "very good" have the last ones.
SEPARATORS = (r"[,，、;；|\n]", r"/", r"\+", r"\s+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def label_key(label: str) -> str:
    """What `1`, `1.0` and `１` have in common, and `Pos`, `pos` and `pos.`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return _whole_number(key) or key.rstrip(".。") or key


def _whole_number(text: str) -> str | None:
    # Leading zeros make a code, and 01 need not be 001.
    if as_number(text) is None or re.match(r"0\d", text):
        return None
    number = Decimal(text.replace(",", ".").replace("\u2212", "-"))
    return str(int(number)) if number == int(number) else None


def merge_spellings(counts: Counter[str]) -> tuple[dict[str, str], list[tuple[str, list[str]]]]:
    """Each spelling's label, and the words that were merged, with the label they went into."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for spelling, _ in counts.most_common():
        groups[label_key(spelling)].append(spelling)
    labels, merged = {}, []
    for key, spellings in groups.items():
        is_number = _whole_number(key) is not None
        # A spreadsheet or pandas added the point, but a plus sign is the user's own.
        label = key if is_number and spellings[0] != f"+{key}" else spellings[0]
        labels.update(dict.fromkeys(spellings, label))
        if len(spellings) > 1 and not is_number:
            merged.append((label, spellings[1:]))
    return labels, merged


def written_list(text: str) -> tuple[str, ...] | None:
    """The items of a list that JSON, Python or NumPy wrote into one cell."""
    if text[:1] + text[-1:] not in ("[]", "()", "{}"):
        return None
    try:
        items = json.loads(text)
        if isinstance(items, list):
            return tuple(map(as_text, items))
    except (ValueError, RecursionError):
        pass
    inner = text[1:-1]
    if not _QUOTED.sub("", inner).strip(", \n"):
        return tuple(as_text(single or double) for single, double in _QUOTED.findall(inner))
    numbers = inner.replace(",", " ").split()
    if all(as_number(number) is not None for number in numbers):
        # Python would write (3,). Without the comma it is a label's spelling, or a debit.
        return None if text[0] == "(" and numbers == [inner] else tuple(numbers)
    # "[urgent]" is one label, in brackets.
    return split_labels(inner, SEPARATORS[0]) if "," in inner else None


def split_labels(text: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split(separator, text))))


def separator_evidence(values: Collection[str], separator: str) -> Literal["yes", "maybe", "no"]:
    """Whether cells are lists: then their parts also occur alone, or in other positions."""
    lists = [tuple(map(label_key, split_labels(value, separator))) for value in values]
    alone = {parts[0] for parts in lists if len(parts) == 1}
    positions: defaultdict[str, set[bool]] = defaultdict(set)
    for parts in {parts for parts in lists if len(parts) > 1}:
        for at, part in enumerate(parts):
            positions[part].add(at == 0)
    if not positions:
        return "no"
    free = sum(1 for part, first in positions.items() if part in alone or len(first) > 1)
    if separator != SEPARATORS[0]:
        return "yes" if len(alone & set(positions)) >= 0.9 * len(positions) else "no"
    return "yes" if 2 * free >= len(positions) else "maybe" if free else "no"


def separator_for(values: Iterable[str], known: Collection[str]) -> str:
    """The separator under which most cells are made of a run's labels."""
    distinct = set(values)

    def understood(separator: str) -> int:
        parts = (split_labels(value, separator) for value in distinct)
        return sum(all(label_key(part) in known for part in cell) for cell in parts)

    return max(SEPARATORS, key=understood)
