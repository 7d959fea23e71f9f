"""The kind `similarity`: a linear model on how alike the two texts of a pair are.

It reads what needs no training: the words, characters and numbers that the texts share, and the
cosine of their vectors from a frozen sentence encoder, if it has one.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.devices.placement import Placement
from padless.models.base import Model
from padless.models.head import Head
from padless.models.loading import Request, load_model
from padless.runs.formats import damaged
from padless.runs.model_files import check_readable
from padless.tasks.base import Floats, Scores

_ARRAYS, _ENCODER = "similarity.npz", "sentence_encoder"
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class Similarity:
    kind = "similarity"

    weights: Floats
    """[outputs, features]"""
    bias: Floats
    encoder: Model | None = None
    save_encoder: Callable[[Path], object] | None = None

    def scores(self, inputs: Inputs) -> Outputs:
        vectors = self.encoder and [
            self.encoder.scores(Inputs(side)).vectors for side in inputs.sides
        ]
        return Outputs(pair_features(inputs, vectors or ()) @ self.weights.T + self.bias)

    def save_model(self, folder: Path) -> None:
        np.savez(folder / _ARRAYS, weights=self.weights, bias=self.bias)
        if self.save_encoder:
            (folder / _ENCODER).mkdir()
            self.save_encoder(folder / _ENCODER)


def pair_features(inputs: Inputs, vectors: Sequence[Scores | None] = ()) -> Floats:
    """[rows, features]. `vectors` are those of the first and of the second texts."""
    found = np.array([_overlap(*pair) for pair in zip(*inputs.readable()[0].sides, strict=True)])
    if not (given := [one for one in vectors if one is not None]):
        return found
    first, second = (one / np.linalg.norm(one, axis=1)[:, None].clip(min=1e-9) for one in given)
    cosines = (first * second).sum(axis=1, dtype=np.float64)
    return np.column_stack([found, cosines, cosines**2])


def _overlap(first: str, second: str) -> list[float]:
    """For each kind of piece, the share of each text's that the other has; and their lengths."""
    ours, theirs, found = _pieces(first), _pieces(second), []
    for one, other in zip(ours, theirs, strict=True):
        shared = (one & other).total()
        shares = [(shared + 0.5) / (some.total() + 0.5) for some in (one, other)]
        found += [*shares, min(shares)]
    lengths = np.log1p([ours[0].total(), theirs[0].total()]).tolist()
    return [*found, *lengths, abs(lengths[0] - lengths[1])]


def _pieces(text: str) -> list[Counter[object]]:
    words = _WORD.findall(text.casefold())
    letters = " ".join(words)
    triples = (letters[at : at + 3] for at in range(len(letters) - 2))
    return [*map(Counter[object], (words, pairwise(words), triples, _NUMBER.findall(text)))]


def place(device: str, precision: str) -> Request:
    return Request(device, precision)


def load(folder: Path, head: Head, placement: Placement | Request) -> Similarity:
    check_readable(folder / _ARRAYS)
    has_encoder = (folder / _ENCODER).exists()
    try:
        with np.load(folder / _ARRAYS) as arrays:
            weights, bias = arrays["weights"], arrays["bias"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise damaged(folder / _ARRAYS) from error
    if weights.shape != (head.schema.outputs, len(_overlap("", "")) + 2 * has_encoder):
        raise damaged(folder)
    return Similarity(
        weights, bias, load_model(folder / _ENCODER, placement) if has_encoder else None
    )
