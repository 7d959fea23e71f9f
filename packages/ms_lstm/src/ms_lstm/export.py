"""A model as MindIR, for any number of rows and any length, with all that it needs beside it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ms_lstm.description import (
    GRAPH,
    MODEL,
    VOCABULARY,
    Description,
    read_description,
    write_description,
)
from ms_lstm.runtime import Tensor, ms, nn
from ms_lstm.scorer import LstmScorer
from padless import UserError
from padless.classify.head import Head
from padless.classify.scoring import Predictor
from padless.runs.atomic import write_folder
from padless.runs.record import HEAD

# The largest difference in a probability. Ascend's LSTM computes in float16.
_TOLERANCE = {"CPU": 1e-4, "Ascend": 1e-2}


@dataclass(frozen=True)
class Export:
    out: Path
    rows: int
    """How many trial texts both models scored."""
    agreement: float
    """The share of them that got the same label."""
    max_difference: float
    """In any probability."""


def export_mindir(source: Predictor, out: Path) -> Export:
    """Nothing is left at `out` unless the written files agree with the source."""
    scorer = source.scorer
    assert isinstance(scorer, LstmScorer)
    _check_replaceable(out)
    with write_folder(out.resolve()) as draft:
        write_description(draft, scorer.description)
        source.head.save(draft)
        ids, lengths = (Tensor(shape=[None] * rank, dtype=ms.int32) for rank in (2, 1))
        ms.export(scorer.network, ids, lengths, file_name=str(draft / GRAPH), file_format="MINDIR")
        (draft / GRAPH).chmod((draft / MODEL).stat().st_mode)

        written = LstmScorer(read_description(draft), nn.GraphCell(ms.load(str(draft / GRAPH))))
        batches = _trial_batches(scorer.description)
        expected, found = (
            np.concatenate([head.probabilities(model.logits(texts)) for texts in batches])
            for head, model in ((source.head, scorer), (Head.load(draft), written))
        )
        agreement = float((expected.argmax(1) == found.argmax(1)).mean())
        difference = float(np.abs(expected - found).max())
        if not difference <= _TOLERANCE[ms.get_context("device_target")]:
            raise UserError(
                f"The export disagrees with the model: the same label on {agreement:.1%} of "
                f"{len(found)} texts, and probabilities up to {difference:.1e} apart. It was not "
                "kept. Run `padless doctor` to check MindSpore's set-up."
            )
    return Export(out, len(found), agreement, difference)


def _check_replaceable(out: Path) -> None:
    if not out.exists():
        return
    ours = {GRAPH, MODEL, VOCABULARY, HEAD}
    if not out.is_dir() or {file.name for file in out.iterdir()} not in (set(), ours):
        raise UserError(f"{out} holds something other than an export. Choose a new --out folder.")


def _trial_batches(description: Description) -> list[list[str]]:
    """Texts of the model's own words, in batches of several shapes. A run keeps no real text."""
    random, tokens = np.random.default_rng(0), description.vocabulary.tokens

    def text(length: int) -> str:
        # Log-uniform over rows in order of frequency, as words are in real text.
        rows = (len(tokens) ** random.random(length)).astype(int)
        return " ".join(tokens[row] for row in rows)

    shapes = [(1, 1), (55, 30), (8, description.max_length)]
    return [[text(n) for n in random.integers(1, most + 1, rows)] for rows, most in shapes]
