"""What is wrong with entities that were read correctly: rare labels, and names with several."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from padless.data.examples import Examples
from padless.data.table import Places, counted, joined, listed

_FEWEST_OF_A_LABEL, _SHOWN = 3, 3


@dataclass(frozen=True)
class Ambiguous:
    """A string that is marked with different labels."""

    text: str
    # How often it has each, the commonest first.
    labels: dict[str, int]
    # Where it has another label than its commonest.
    lines: list[int]


def mentions(rows: Examples, labels: tuple[str, ...]) -> list[tuple[str, str, int]]:
    """Each entity's words, its label and its row's line."""
    return [
        (text[start:end], labels[label], line)
        for text, spans, line in zip(rows.texts, rows.targets, rows.lines.tolist(), strict=True)
        for start, end, label in spans
    ]


def find_ambiguous(rows: Examples, labels: tuple[str, ...]) -> list[Ambiguous]:
    """The commonest strings come first."""
    places: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for words, label, line in mentions(rows, labels):
        places[words].append((label, line))
    found = []
    for words, own in sorted(places.items(), key=lambda item: -len(item[1])):
        counts = dict(Counter(label for label, _ in own).most_common())
        if len(counts) > 1:
            usual = next(iter(counts))
            found.append(Ambiguous(words, counts, sorted({n for one, n in own if one != usual})))
    return found


def entity_warnings(rows: Examples, labels: tuple[str, ...], unit: str) -> list[str]:
    found, entities = [], mentions(rows, labels)
    if ambiguous := find_ambiguous(rows, labels):
        shown = [f"{listed([one.text])} ({joined(list(one.labels))})" for one in ambiguous[:_SHOWN]]
        where = Places(dict.fromkeys(line for one in ambiguous for line in one.lines))
        found.append(
            f"the same string has different labels in {counted(len(ambiguous), 'case')}, such as "
            f"{joined(shown)}. Check the rarer label ({where.shown(unit)})."
        )
    counts = Counter(label for _, label, _ in entities)
    rare = [label for label in labels if 0 < counts[label] < _FEWEST_OF_A_LABEL]
    if rare and len(rare) < len(counts):
        where = Places(dict.fromkeys(line for _, label, line in entities if label in rare))
        found.append(
            f"only one or two entities each have the label {listed(rare, 'or')} "
            f"({where.shown(unit)}). Check for a slip, or add rows."
        )
    return found
