"""Texts in, logits out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ms_lstm.architecture import Description, read_description
from ms_lstm.encoding import scoring_batches
from ms_lstm.model import Network, read_weights
from ms_lstm.runtime import Tensor
from padless.classify.head import Scores
from padless.classify.scoring import Outputs
from padless.tokens.vocabulary import shorten, words_of


@dataclass(frozen=True)
class LstmScorer:
    description: Description
    network: Callable[[Tensor, Tensor], Tensor]

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        return self.outputs(texts).logits

    def outputs(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Outputs:
        network, shape, longest = (
            self.network,
            self.description.architecture,
            self.description.max_length,
        )
        rows = [self.description.vocabulary.look_up(words_of(text)) for text in texts]
        logits = np.empty((len(texts), shape.outputs), np.float32)
        vectors = np.empty((len(texts), shape.pooled_size), np.float32)
        for indexes, ids, lengths in scoring_batches([shorten(row, longest) for row in rows]):
            if isinstance(network, Network):
                found = network.answer(pooled := network.read(Tensor(ids), Tensor(lengths)))
                vectors[indexes] = pooled.asnumpy()[: len(indexes)]
            else:  # a MindIR graph, which gives logits alone
                found = network(Tensor(ids), Tensor(lengths))
            logits[indexes] = found.asnumpy()[: len(indexes)]
        cut = sum(len(row) > longest for row in rows)
        return Outputs(logits, vectors if isinstance(network, Network) else None, cut)


def load_scorer(folder: Path) -> LstmScorer:
    description = read_description(folder)
    return LstmScorer(description, Network(description.architecture, read_weights(folder)))
