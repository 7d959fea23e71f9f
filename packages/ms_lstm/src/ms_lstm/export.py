"""A model as MindIR, for any number of rows and any length, with all that it needs beside it."""

from pathlib import Path

import numpy as np

from ms_lstm.architecture import (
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
from padless.classify.exports import Export, compare, require_replaceable
from padless.classify.head import Head
from padless.classify.scoring import Predictor
from padless.runs.atomic import write_folder

# The largest difference in a probability. Ascend's LSTM computes in float16.
_TOLERANCE = {"CPU": 1e-4, "Ascend": 1e-2}


def export_mindir(source: Predictor, out: Path) -> Export:
    """Nothing is left at `out` unless the written files agree with the source."""
    scorer = source.scorer
    assert isinstance(scorer, LstmScorer)
    require_replaceable(out, GRAPH, [MODEL, VOCABULARY])
    with write_folder(out.resolve()) as draft:
        write_description(draft, scorer.description)
        source.head.save(draft)
        ids, lengths = (Tensor(shape=[None] * rank, dtype=ms.int32) for rank in (2, 1))
        ms.export(scorer.network, ids, lengths, file_name=str(draft / GRAPH), file_format="MINDIR")

        written = LstmScorer(read_description(draft), nn.GraphCell(ms.load(str(draft / GRAPH))))
        batches = _trial_batches(scorer.description)
        expected, found = (
            np.concatenate([model.logits(texts) for texts in batches])
            for model in (scorer, written)
        )
        result = compare(source.head, expected, Head.load(draft), found, out)
        if not result.max_difference <= _TOLERANCE[ms.get_context("device_target")]:
            raise UserError(
                f"The export disagrees with the model, and was not kept. It {result.describe()} "
                "Run `padless doctor` to check MindSpore's set-up."
            )
    return result


def _trial_batches(description: Description) -> list[list[str]]:
    """Texts of the model's own words, in batches of several shapes. A run keeps no real text."""
    random, tokens = np.random.default_rng(0), description.vocabulary.tokens

    def text(length: int) -> str:
        # Log-uniform over rows in order of frequency, as words are in real text.
        rows = (len(tokens) ** random.random(length)).astype(int)
        return " ".join(tokens[row] for row in rows)

    shapes = [(1, 1), (55, 30), (8, description.max_length)]
    return [[text(n) for n in random.integers(1, most + 1, rows)] for rows, most in shapes]
