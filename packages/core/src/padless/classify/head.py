"""A model's answer for one row."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Value = str | list[Any] | float
"""A row's label as a user writes it: one label, a number, or a list of labels or of entities.

An entity there is `[start, end, label]`.
"""

_OPTIONAL = ("levels", "evidence", "similar", "entities")


@dataclass(frozen=True)
class Entity:
    start: int
    end: int
    """In code points of the text as it was given. The end is exclusive."""
    label: str
    text: str
    confidence: float
    """The probability that both its ends and its label are right."""


@dataclass(frozen=True)
class Prediction:
    prediction: Value | None
    """None for an empty text, and where the model abstained."""
    confidence: float | None = None
    """The probability of the answer. With several labels, that of the least sure decision."""
    probabilities: dict[str, float] | None = None
    familiarity: float | None = None
    """The share of ordinary new texts that lie further from the training data than this one."""
    abstained: bool = False
    """Whether the confidence or the familiarity fell below its threshold."""
    abstained_for: Literal["familiarity", "confidence"] | None = None
    """Which of the two did. Familiarity, if both."""
    cut: bool = False
    """Whether the text is longer than the model reads."""
    levels: list[dict[str, Any]] | None = None
    """For a tree of labels: the `prediction` and `confidence` at each level, from the top."""
    evidence: list[dict[str, Any]] | None = None
    """With `explain`: the words that most support the answer, and then those that oppose it."""
    similar: list[dict[str, Any]] | None = None
    """With `explain`: the nearest training rows. None if they are not at hand."""
    entities: list[Entity] | None = None
    """For the task `entities`, whose `prediction` is None: what it found, in order."""

    def as_json(self) -> dict[str, Any]:
        """The fields, without those that only some models or requests have."""
        entities = None if self.entities is None else [asdict(one) for one in self.entities]
        fields = vars(self) | {"entities": entities}
        return {k: v for k, v in fields.items() if v is not None or k not in _OPTIONAL}
