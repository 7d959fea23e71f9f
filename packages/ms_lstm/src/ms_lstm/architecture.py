"""The shape of a model, its first weights and its stored description. Needs no MindSpore."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from ms_lstm import tokenizer
from ms_lstm.embeddings import Floats32, WordVectors
from ms_lstm.settings import Pooling
from padless import UserError
from padless.runs.formats import read_word_hashes
from padless.runs.model_files import check_readable
from padless.tokens.vocabulary import PAD, Ids, Vocabulary

FORMAT = 2
MODEL, VOCABULARY, WEIGHTS = "model.json", "vocabulary.txt", "model.ckpt"
GRAPH = "model.mindir"

Weights = dict[str, Floats32]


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
    """Draw the first weights from the seed. MindSpore would use NumPy's global generator."""
    rng = np.random.default_rng(seed)
    bound = architecture.hidden_size**-0.5
    weights = {
        name: rng.uniform(-bound, bound, shape).astype(np.float32)
        for name, shape in architecture.weight_shapes().items()
    }
    table = weights["embedding"] = 0.1 * rng.standard_normal(weights["embedding"].shape, np.float32)
    table[PAD] = 0
    if pretrained:
        pretrained.fill(table, vocabulary)
    return weights


@dataclass(frozen=True)
class Description:
    """What a saved model holds beside its weights: `model.json` and `vocabulary.txt`."""

    architecture: Architecture
    vocabulary: Vocabulary
    max_length: int

    def encode(self, texts: Iterable[str]) -> list[Ids]:
        return [self.vocabulary.encode(text, self.max_length) for text in texts]


def write_description(folder: Path, description: Description) -> None:
    stored = {
        "format": FORMAT,
        "tokenizer": tokenizer.VERSION,
        "max_length": description.max_length,
        "architecture": asdict(description.architecture),
    }
    (folder / MODEL).write_text(json.dumps(stored, indent=2) + "\n")
    description.vocabulary.write(folder / VOCABULARY)


def read_description(folder: Path) -> Description:
    check_readable(folder / MODEL, folder / VOCABULARY)
    try:
        stored = json.loads((folder / MODEL).read_bytes())
        for part, newest in (("format", FORMAT), ("tokenizer", tokenizer.VERSION)):
            if stored[part] > newest:
                raise UserError(
                    f"{folder / MODEL} has {part} version {stored[part]}, and this release reads "
                    f"up to {newest}. Upgrade ms_lstm."
                )
        architecture = TypeAdapter(Architecture).validate_python(stored["architecture"])
        vocabulary = Vocabulary(read_word_hashes(folder / VOCABULARY, stored["tokenizer"]))
        if len(vocabulary) != architecture.vocabulary_size:
            raise ValueError(f"{VOCABULARY} should have {architecture.vocabulary_size:,} lines")
        return Description(architecture, vocabulary, int(stored["max_length"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder} does not hold a whole ms_lstm model ({error}). "
            "Give a run folder or its best_model/, or copy it again."
        ) from error
