"""Texts in, logits out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ms_lstm.architecture import Weights
from ms_lstm.buckets import scoring_batches
from ms_lstm.checkpoint import read_arrays
from ms_lstm.description import GRAPH, WEIGHTS, Description, read_description
from ms_lstm.model import Network
from ms_lstm.runtime import Tensor
from padless import UserError
from padless.classify.head import Scores


@dataclass(frozen=True)
class LstmScorer:
    description: Description
    network: Callable[[Tensor, Tensor], Tensor]

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        logits = np.empty((len(texts), self.description.architecture.outputs), np.float32)
        for indexes, ids, lengths in scoring_batches(self.description.encode(texts)):
            logits[indexes] = self.network(Tensor(ids), Tensor(lengths)).asnumpy()[: len(indexes)]
        return logits


def load_scorer(folder: Path) -> LstmScorer:
    description = read_description(folder)
    return LstmScorer(description, Network(description.architecture, read_weights(folder)))


def read_weights(folder: Path) -> Weights:
    # A MindIR graph can call Python code, so one from elsewhere is never opened.
    if (folder / GRAPH).exists() and not (folder / WEIGHTS).exists():
        raise UserError(f"{folder} is an export, for MindSpore itself. Give the run it came from.")
    weights = read_arrays(folder / WEIGHTS)
    shapes = {name: array.shape for name, array in weights.items()}
    if shapes != read_description(folder).architecture.weight_shapes():
        raise UserError(f"{folder / WEIGHTS} is not this model's. Copy the whole folder again.")
    return weights
