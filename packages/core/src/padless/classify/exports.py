"""What any classifier's export must pass: a safe place to go, and agreement with its source."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from padless.classify.head import Head, Scores
from padless.errors import UserError
from padless.runs.record import HEAD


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


def compare(source: Head, expected: Scores, written: Head, found: Scores, out: Path) -> Export:
    """Each model's logits are read through its own head."""
    agreement = None
    if source.schema.task == "regression":
        spread = max(float(expected.std()), 0.01 * float(np.abs(expected).mean()), 1e-6)
        gaps = np.abs(expected - found)[:, 0] / spread
    else:
        gaps = np.abs(source.probabilities(expected) - written.probabilities(found)).max(axis=1)
        same = (source.decide(expected) == written.decide(found)).reshape(len(found), -1)
        agreement = float(same.all(axis=1).mean())
    return Export(out, len(found), agreement, float(gaps.max()), float(gaps.mean()))


def require_replaceable(out: Path, graph: str, others: Iterable[str]) -> None:
    """Only an empty folder gives way, or an export that holds no file beyond an export's own."""
    if not out.exists():
        return
    if out.is_dir():
        names = {file.name for file in out.iterdir()}
        if not names or {graph, HEAD} <= names <= {graph, HEAD, *others}:
            return
    raise UserError(f"{out} holds something other than an export. Choose a new --out folder.")
