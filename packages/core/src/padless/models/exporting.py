"""What any classifier's export must pass: a safe place to go, and agreement with its source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from padless.classify.exports import Export
from padless.classify.inputs import Inputs
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.schema import Schema
from padless.data.table import listed
from padless.demo import demo_path
from padless.errors import UserError
from padless.models.head import Head
from padless.notices import chose
from padless.runs.best_model import GRAPHS
from padless.runs.formats import HEAD, RECORD
from padless.runs.model_files import checksums, stored_checksums
from padless.runs.record import read_record
from padless.tasks.base import Scores

_ROWS = 128
_CHARACTERS = 5000
"""Of each text. That fills more than one window, and further ones would show nothing new."""


def compare(source: Head, expected: Scores, written: Head, found: Scores, out: Path) -> Export:
    """Measure how closely an export's answers agree with its source's."""
    task = source.schema.task_type
    gaps = task.gaps(source.expected(expected), written.expected(found))
    same = ~task.differs(source.decide(expected), written.decide(found))
    agreement = float(same.mean()) if task.labels else None
    return Export(out, len(found), agreement, float(gaps.max()), float(gaps.mean()))


def require_replaceable(out: Path, overwrite: bool) -> None:
    """Refuse an `out` that holds a changed export, without --overwrite, or other files."""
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


def trial_inputs(run: Path, schema: Schema, data: str | None) -> Inputs:
    """Rows to try an export on: from `data`, else the run's own data, else the demo."""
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
    plain = replace(schema, pairs=False, text_column="text", extra_columns=())
    texts = _read(str(demo_path()), plain).texts
    return schema.trial_inputs(texts)


def _read(source: str, schema: Schema) -> Inputs:
    with open_inputs(source, ReadOptions(), schema) as table:
        chunk = next(table.chunks(32 * _ROWS), None)
    if chunk is None or not (filled := chunk.inputs.filled()):
        raise UserError(f"{source} has no texts. Give --data a file that has some.")
    rows = chunk.inputs[np.random.default_rng(0).permutation(filled)[:_ROWS].tolist()]
    return rows.map(lambda text: text.lstrip()[:_CHARACTERS])
