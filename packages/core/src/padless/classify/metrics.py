"""A model's scores on labelled rows. A metric's name means the same in every package."""

from dataclasses import dataclass, field

Metrics = dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: Metrics
    per_class: dict[str, Metrics]
    unseen: "Evaluation | None" = None
    """The same without the seen rows, if there are both kinds. Expect this on new texts."""
    cut: int = 0
    """How many texts were longer than the model reads."""
    unknown_rows: int = 0
    """Rows with a label that the model lacks. They count as wrong, and are not in the loss."""
    unknown_labels: dict[str, int] = field(default_factory=dict)
    """Each label that the model lacks, with its number of rows."""
    seen_rows: int | None = None
    """Rows whose text, or a near-duplicate, the model trained on. None if that is not known."""
    unseen_entities: Metrics | None = None
    """The number of `entities` whose words no training entity has, and the scores on those."""
