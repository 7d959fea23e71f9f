"""What any classifier's export must pass: a safe place to go, and agreement with its source."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from padless.classify.head import Head, Scores
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.schema import Schema
from padless.data.table import listed
from padless.demo import demo_path
from padless.errors import UserError
from padless.notices import chose
from padless.runs.best_model import GRAPHS
from padless.runs.model_files import checksums, stored_checksums
from padless.runs.record import HEAD, RECORD, read_record

_ROWS = 128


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
    if not (task := source.schema.task_type).has_labels:
        spread = max(float(expected.std()), 0.01 * float(np.abs(expected).mean()), 1e-6)
        gaps = np.abs(expected - found)[:, 0] / spread
    else:
        gaps = np.abs(source.probabilities(expected) - written.probabilities(found)).max(axis=1)
        agreement = float(np.mean(~task.differs(source.decide(expected), written.decide(found))))
    return Export(out, len(found), agreement, float(gaps.max()), float(gaps.mean()))


def require_replaceable(out: Path, overwrite: bool) -> None:
    """An export gives way if it is unchanged, or with --overwrite. Other files never do."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / HEAD).is_file() or not any((out / graph).is_file() for graph in GRAPHS):
        raise UserError(f"{out} holds something other than an export. Choose a new --out folder.")
    stored, found = stored_checksums(out), checksums(out)
    found = {name: crc for name, crc in found.items() if not name.startswith(".")}
    if others := sorted(found.keys() - stored.keys()) if stored else []:
        raise UserError(
            f"{out} also holds {listed(others)}, which is no part of an export. Move that, or "
            "choose a new --out folder."
        )
    if found != stored and not overwrite:
        raise UserError(
            f"{out} holds an export that may have been changed since Padless wrote it. Choose a "
            "new --out folder, or add --overwrite."
        )


def trial_texts(run: Path, schema: Schema, data: str | None) -> tuple[list[str], list[str] | None]:
    """From `data`, else from the run's own data if it is still there, else from the demo."""
    if data is not None:
        return _read(data, schema)
    recorded = read_record(run).data if (run / RECORD).exists() else {}
    for split in ("valid", "train"):
        if split in recorded and Path(recorded[split].source).is_file():
            try:
                found = _read(recorded[split].source, schema)
            except UserError:
                continue
            chose("texts to compare on", recorded[split].source, "--data")
            return found
    chose("texts to compare on", "the demo's reviews", "--data", "as the run's data is not here")
    texts, _ = _read(str(demo_path()), Schema("single-label", text_column="text"))
    return texts, texts[::-1] if schema.pairs else None


def _read(source: str, schema: Schema) -> tuple[list[str], list[str] | None]:
    with open_inputs(source, ReadOptions(), schema) as inputs:
        chunk = next(inputs.chunks(32 * _ROWS), None)
    filled = [row for row, text in enumerate(chunk.texts if chunk else ()) if text.strip()]
    if chunk is None or not filled:
        raise UserError(f"{source} has no texts. Give --data a file that has some.")
    rows = np.random.default_rng(0).permutation(filled)[:_ROWS].tolist()
    pairs = chunk.text_pairs and [chunk.text_pairs[row] for row in rows]
    return [chunk.texts[row] for row in rows], pairs
