"""Entities in the terminal: what `inspect` adds for them, and `predict`'s lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from padless.classify.head import Entity
from padless.data.entities.checks import find_ambiguous, mentions
from padless.data.splits import Splits

_PREVIEW_ROWS, _COMMONEST, _AMBIGUOUS = 5, 4, 100
_CONTEXT = 40


def summarise_entities(splits: Splits) -> dict[str, Any]:
    """The keys of `inspect --json` that only entities have, and a preview of rows with some."""
    train, labels = splits.train, splits.schema.labels
    found, ambiguous = mentions(train, labels), find_ambiguous(train, labels)
    filled = [row for row, spans in enumerate(train.targets) if spans]
    strings = Counter((label, words) for words, label, _ in found).most_common()
    return {
        "entities": len(found),
        "rows_without_entities": len(train) - len(filled),
        "preview": [_row(splits, row) for row in filled[:_PREVIEW_ROWS]],
        "commonest": {
            label: [words for (own, words), _ in strings if own == label][:_COMMONEST]
            for label in labels
        },
        "ambiguous_strings": len(ambiguous),
        "ambiguous": [*map(asdict, ambiguous[:_AMBIGUOUS])],
    }


def _row(splits: Splits, row: int) -> dict[str, Any]:
    rows, labels = splits.train, splits.schema.labels
    text = rows.texts[row]
    entities = [
        {"start": start, "end": end, "label": labels[label], "text": text[start:end]}
        for start, end, label in rows.targets[row]
    ]
    label = splits.schema.task_type.value(rows.targets[row])
    return {**rows.inputs.row(row), "label": label, "entities": entities}


def marked(text: str, spans: Sequence[Sequence[Any]]) -> str:
    """The text on one line, as in `[Ada](PER) wrote`, with long stretches between them cut."""
    pieces, at = [], 0
    for start, end, label in spans:
        pieces += [_shortened(text[at:start]), f"[{text[start:end]}]({label})"]
        at = end
    return " ".join("".join([*pieces, _shortened(text[at:])]).split())


def _shortened(text: str) -> str:
    return text if len(text) <= 3 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"


def prediction_lines(text: str, entities: Sequence[Entity]) -> Iterator[str]:
    """The text with its entities marked, and then a line for each."""
    yield marked(text, [(one.start, one.end, one.label) for one in entities])
    for one in entities:
        words = " ".join(one.text.split())
        yield f"  {one.label}\t{one.confidence:.4f}\t{one.start}-{one.end}\t{words}"
    if not entities:
        yield "  no entities"
