"""The shape of a model and its first weights. Needs no MindSpore."""

from dataclasses import dataclass

import numpy as np

from ms_lstm.embeddings import Floats, WordVectors
from ms_lstm.settings import Pooling
from ms_lstm.vocabulary import PAD, Vocabulary

Weights = dict[str, Floats]


@dataclass(frozen=True)
class Architecture:
    vocabulary_size: int
    embedding_size: int
    hidden_size: int
    num_layers: int
    bidirectional: bool
    pooling: Pooling
    outputs: int

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    @property
    def state_size(self) -> int:
        return self.hidden_size * self.directions

    @property
    def pooled_size(self) -> int:
        return self.state_size * len(self.pooling.split("-"))

    def input_size(self, layer: int) -> int:
        return self.state_size if layer else self.embedding_size

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Every weight, by its stored name. Gates are in the order input, forget, cell, output."""
        gates = 4 * self.hidden_size
        shapes: dict[str, tuple[int, ...]] = {
            "embedding": (self.vocabulary_size, self.embedding_size)
        }
        for layer in range(self.num_layers):
            for direction in ("forward", "backward")[: self.directions]:
                shapes[f"lstm.{layer}.{direction}.weight_ih"] = (gates, self.input_size(layer))
                shapes[f"lstm.{layer}.{direction}.weight_hh"] = (gates, self.hidden_size)
                shapes[f"lstm.{layer}.{direction}.bias_ih"] = (gates,)
                shapes[f"lstm.{layer}.{direction}.bias_hh"] = (gates,)
        shapes["head.weight"] = (self.pooled_size, self.outputs)
        shapes["head.bias"] = (self.outputs,)
        return shapes


def first_weights(
    architecture: Architecture, vocabulary: Vocabulary, pretrained: WordVectors | None, seed: int
) -> Weights:
    """Drawn here from the seed: MindSpore's layers would use NumPy's global generator."""
    rng = np.random.default_rng(seed)
    bound = architecture.hidden_size**-0.5
    weights = {
        name: rng.uniform(-bound, bound, shape).astype(np.float32)
        for name, shape in architecture.weight_shapes().items()
    }
    table = weights["embedding"] = 0.1 * rng.standard_normal(weights["embedding"].shape, np.float32)
    table[PAD] = 0
    for token, vector in pretrained.vectors.items() if pretrained else ():
        if token in vocabulary.rows:
            table[vocabulary.rows[token]] = vector
    return weights
