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
