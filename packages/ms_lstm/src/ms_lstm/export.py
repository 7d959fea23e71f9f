"""A model as MindIR or ONNX, for any number of rows and any length, with all that it needs."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from ms_lstm.architecture import (
    GRAPH,
    Description,
    read_description,
    write_description,
)
from ms_lstm.lstm import LstmModel
from ms_lstm.model import Network
from ms_lstm.runtime import Tensor, ms, nn
from padless import UserError
from padless.classify.exports import Export
from padless.classify.inputs import Inputs
from padless.devices.placement import CPU
from padless.models import onnx
from padless.models.base import Model
from padless.models.exporting import compare, require_replaceable
from padless.models.head import Head
from padless.models.predictor import Predictor
from padless.runs.atomic import write_output
from padless.runs.model_files import write_checksums
from padless.tokens.encoded import MOST_TRAINED_TOKENS
from padless.tokens.vocabulary import RESERVED, Vocabulary

# The largest difference in a probability. Ascend's LSTM computes in float16.
_TOLERANCE = {"CPU": 1e-4, "Ascend": 1e-2}


def export_model(
    source: Predictor, out: Path, as_onnx: bool = False, overwrite: bool = False
) -> Export:
    """Write MindIR or ONNX. Nothing is left at `out` unless it agrees with the source."""
    lstm = cast(LstmModel, source.model)
    head = replace(source.head, kind="onnx" if as_onnx else "mindir")
    require_replaceable(out, overwrite)
    with write_output(out.resolve()) as draft:
        write_description(draft, lstm.description)
        head.save(draft)
        if as_onnx and source.familiarity:
            source.familiarity.save(draft)
        if source.held_out:
            source.held_out.save(draft)
        if read_description(draft) != lstm.description:
            raise UserError(
                "The export's vocabulary disagrees with the model, and was not kept. Check the "
                "disk, and export it again."
            )
        lstm = replace(lstm, description=_numbered(lstm.description))
        written = _write_onnx(lstm, head, draft) if as_onnx else _write_mindir(lstm, draft)
        batches = _trial_batches(lstm.description)
        expected, found = (
            np.concatenate([model.scores(Inputs(texts)).logits for texts in batches])
            for model in (lstm, written)
        )
        result = compare(source.head, expected, Head.load(draft), found, out)
        if not result.max_difference <= _TOLERANCE[ms.get_context("device_target")]:
            raise UserError(
                f"The export disagrees with the model, and was not kept. It {result.describe()} "
                "Run `padless doctor` to check MindSpore's set-up."
            )
        write_checksums(draft)
    return result


def _write_mindir(lstm: LstmModel, folder: Path) -> Model:
    ids, lengths = (Tensor(shape=[None] * rank, dtype=ms.int32) for rank in (2, 1))
    ms.export(lstm.network, ids, lengths, file_name=str(folder / GRAPH), file_format="MINDIR")
    return LstmModel(lstm.description, nn.GraphCell(ms.load(str(folder / GRAPH))))


def _write_onnx(lstm: LstmModel, head: Head, folder: Path) -> Model:
    from ms_lstm.onnx_graph import onnx_graph

    assert isinstance(lstm.network, Network)
    graph = onnx_graph(lstm.description.architecture, lstm.network.get_weights())
    (folder / onnx.GRAPH).write_bytes(graph.SerializeToString())
    encode = onnx.word_encoder(lstm.description.vocabulary, lstm.description.max_length)
    return onnx.load(folder, head, CPU, encode)


def _numbered(description: Description) -> Description:
    """The description with each row's number as its word, since words are stored as hashes."""
    numbers = map(str, range(len(RESERVED), len(description.vocabulary)))
    return replace(description, vocabulary=Vocabulary.of((*RESERVED, *numbers)))


def _trial_batches(description: Description) -> list[list[str]]:
    """Texts of row numbers, in batches of several shapes."""
    random = np.random.default_rng(0)

    def text(length: int) -> str:
        # Log-uniform over rows in order of frequency, as words are in real text.
        rows = (len(description.vocabulary) ** random.random(length)).astype(int)
        return " ".join(map(str, rows))

    shapes = [(1, 1), (55, 30), (8, min(description.max_length, MOST_TRAINED_TOKENS))]
    return [[text(n) for n in random.integers(1, most + 1, rows)] for rows, most in shapes]
