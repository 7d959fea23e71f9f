"""The kind `lstm`: texts in, logits out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ms_lstm.architecture import Description, read_description
from ms_lstm.encoding import scoring_batches
from ms_lstm.model import Network, read_weights
from ms_lstm.placement import place as choose_place
from ms_lstm.placement import start_alone
from ms_lstm.runtime import Tensor
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.devices.placement import Placement
from padless.models.head import Head
from padless.tokens.vocabulary import shorten, words_of

KIND = "lstm"


@dataclass(frozen=True)
class LstmModel:
    description: Description
    network: Callable[[Tensor, Tensor], Tensor]

    def scores(self, inputs: Inputs) -> Outputs:
        network, shape, longest = (
            self.network,
            self.description.architecture,
            self.description.max_length,
        )
        inputs, cut = inputs.readable()
        rows = [self.description.vocabulary.look_up(words_of(text)) for text in inputs.texts]
        logits = np.empty((len(inputs), shape.outputs), np.float32)
        vectors = np.empty((len(inputs), shape.pooled_size), np.float32)
        for indexes, ids, lengths in scoring_batches([shorten(row, longest) for row in rows]):
            if isinstance(network, Network):
                found = network.answer(pooled := network.read(Tensor(ids), Tensor(lengths)))
                vectors[indexes] = pooled.asnumpy()[: len(indexes)]
            else:  # a MindIR graph, which gives logits alone
                found = network(Tensor(ids), Tensor(lengths))
            logits[indexes] = found.asnumpy()[: len(indexes)]
        cut |= np.array([len(row) > longest for row in rows])
        return Outputs(logits, vectors if isinstance(network, Network) else None, cut)


def place(device: str, precision: str) -> Placement:
    start_alone(chosen := choose_place(device, None, precision))
    return chosen


def load(folder: Path, head: Head, placement: Placement) -> LstmModel:
    description = read_description(folder)
    return LstmModel(description, Network(description.architecture, read_weights(folder)))
