"""A model's answer for one row."""

from dataclasses import dataclass

Value = str | list[str] | float
"""A row's label as a user writes it: one label, a list of labels or a number."""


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
