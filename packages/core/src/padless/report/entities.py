"""Entities as the report shows them: marked in their text, with each kind of mistake apart."""

from collections.abc import Iterable, Iterator
from typing import Any

MISTAKE_KINDS = {
    "missed": ("Missed", "The model found nothing there."),
    "spurious": ("Spurious", "The model found an entity where the data has none."),
    "wrong_label": ("Wrong label", "The right words, with another label."),
    "wrong_boundary": ("Wrong boundary", "It overlaps an entity, and starts or ends elsewhere."),
}


def pieces(text: str, entities: Iterable[Any]) -> Iterator[tuple[str, str | None]]:
    """The whole text in pieces, each with its label if it is an entity.

    An entity is a mapping or a list of its start, end and label. A quoted text may end before it.
    """
    listed = (e for e in entities if not isinstance(e, str))  # a long list ends in "…"
    spans = ((e["start"], e["end"], e["label"]) if isinstance(e, dict) else e for e in listed)
    done = 0
    for start, end, label in sorted(spans):
        if done <= start < len(text):
            yield text[done:start], None
            yield text[start:end], label
            done = end
    yield text[done:], None
