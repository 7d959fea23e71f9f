"""Sort the differences between true and predicted entities into four kinds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Span = tuple[int, int, int]
"""A start, an end, and the index of a label."""

KINDS = ("missed", "spurious", "wrong_label", "wrong_boundary")
_CONTEXT = 150


@dataclass(frozen=True)
class Mistake:
    kind: str
    true: tuple[Span, ...]
    predicted: tuple[Span, ...]

    def quoted(self, text: str, labels: Sequence[str]) -> dict[str, Any]:
        """The text around the mistake, and its entities with offsets into that."""
        spans = self.true + self.predicted
        start = max(min(span[0] for span in spans) - _CONTEXT, 0)
        end = max(span[1] for span in spans) + _CONTEXT
        lead = "…" * (start > 0)
        shift = len(lead) - start
        sides = {
            name: [{"start": a + shift, "end": b + shift, "label": labels[at]} for a, b, at in side]
            for name, side in (("true", self.true), ("predicted", self.predicted))
        }
        return {"kind": self.kind, "text": lead + text[start:end] + "…" * (end < len(text))} | sides


def find_mistakes(true: Sequence[Span], predicted: Sequence[Span]) -> Iterator[Mistake]:
    """One mistake for each group of wrong entities that overlap."""
    truth, groups, reach = set(true), list[list[Span]](), -1
    for span in sorted(truth.symmetric_difference(predicted)):
        if span[0] >= reach:
            groups.append([])
        groups[-1].append(span)
        reach = max(reach, span[1])
    for group in groups:
        wanted = tuple(span for span in group if span in truth)
        given = tuple(span for span in group if span not in truth)
        if len(group) == 1:
            kind = "missed" if wanted else "spurious"
        else:
            kind = "wrong_label" if wanted[0][:2] == given[0][:2] else "wrong_boundary"
        yield Mistake(kind, wanted, given)
