"""Texts on which to compare an export with its source model."""

from pathlib import Path

import numpy as np

from padless.data.inputs import open_inputs
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.demo import demo_path
from padless.errors import UserError
from padless.notices import chose
from padless.runs.record import RECORD, read_record

_ROWS = 128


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
