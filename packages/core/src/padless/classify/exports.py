"""How well an export agrees with the model that it was made from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Export:
    out: Path
    rows: int
    """How many trial texts both models scored."""
    agreement: float | None
    """The share of them that got the same answer. None for a regressor."""
    max_difference: float
    """In a probability; for a regressor, in units of the spread of its answers."""
    mean_difference: float

    def describe(self) -> str:
        gaps = f"by {self.mean_difference:.1e} on average and {self.max_difference:.1e} at most."
        if self.agreement is None:
            return f"differs from the source on {self.rows} texts, in standard deviations, {gaps}"
        return (
            f"gives the source's answer for {self.agreement:.1%} of {self.rows} texts; "
            f"probabilities differ {gaps}"
        )
