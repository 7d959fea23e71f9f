"""The baseline for entities: find the longest names that the training rows marked.

It stores hashes of the names, so its folder holds no text.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from padless.classify.inputs import Inputs, hashed
from padless.classify.ragged import ragged
from padless.classify.scoring import Outputs
from padless.data.examples import Examples
from padless.data.holdout import assign_folds, out_of_fold
from padless.devices.placement import CPU, Placement
from padless.errors import UserError
from padless.models.head import Head
from padless.runs.model_files import check_readable
from padless.tasks.base import Mask, Scores, Task
from padless.tokens.boundaries import Characters

_ARRAYS = "dictionary.npz"
_UNLIKELY = -9.0
"""The logit of a tag that the dictionary gives no reason for."""
_MOST_WORDS = 30


@dataclass(frozen=True)
class Dictionary:
    kind = "dictionary"

    names: dict[int, tuple[int, float]]
    """By the hash of a name: its label, and the share of its occurrences that had that label."""
    longest: dict[int, int]
    """By the hash of a word: the number of words in the longest name that it begins."""
    outputs: int
    rows: int
    """How many it was trained on."""

    @classmethod
    def fit(cls, train: Examples, task: Task, seed: int, seconds: float = 0) -> Self:
        marked, longest = Counter[tuple[int, int]](), dict[int, int]()
        texts = [*_words(train.texts)]
        for (words, starts, ends), spans in zip(texts, train.targets, strict=True):
            for start, end, label in spans:
                name = words[ends.searchsorted(start, "right") : starts.searchsorted(end)]
                if 0 < len(name) <= _MOST_WORDS:
                    marked[_hash(name), label] += 1
                    longest[_hash(name[:1])] = max(longest.get(_hash(name[:1]), 0), len(name))
        labels = {name: label for (name, label), _ in reversed(marked.most_common())}
        every = cls({name: (at, 1.0) for name, at in labels.items()}, longest, task.outputs, 0)
        met = Counter(name for words, _, _ in texts for _, _, name in every._find(words))
        # One imagined occurrence of each sort keeps a name that was met once from being certain.
        names = {
            name: (at, (marked[name, at] + 1) / (max(met[name], marked[name, at]) + 2))
            for name, at in labels.items()
        }
        return cls(names, longest, task.outputs, len(train))

    @property
    def parameters(self) -> int:
        return len(self.names)

    def scores(self, inputs: Inputs) -> Outputs:
        """A name is one line of its text's table, however many words it has."""
        tables = []
        for words, starts, ends in _words(inputs.texts):
            logits = np.full((len(words), self.outputs), _UNLIKELY)
            logits[:, 0], kept = 0, np.ones(len(words), dtype=bool)
            for first, end, name in self._find(words):
                label, share = self.names[name]
                logits[first, 2 * label + 1] = np.log(share / (1 - share))
                ends[first], kept[first + 1 : end] = ends[end - 1], False
            tables.append(np.column_stack([starts, ends, logits])[kept])
        return Outputs(ragged(tables))

    def save_model(self, folder: Path) -> None:
        np.savez(
            folder / _ARRAYS,
            names=np.array([*self.names], np.uint64),
            entries=np.array([*self.names.values()]),
            longest=np.array([*self.longest.items()], np.uint64),
            rows=self.rows,
        )

    def _find(self, words: list[str]) -> Iterator[tuple[int, int, int]]:
        """The first word, the end and the hash of each longest name, from left to right."""
        reach = 0
        for first, word in enumerate(hashed(words).tolist()):
            most = min(first + self.longest.get(word, 0), len(words)) if first >= reach else 0
            for end in range(most, first, -1):
                if (name := _hash(words[first:end])) in self.names:
                    yield first, (reach := end), name
                    break


def cross_validate(train: Examples, task: Task, seed: int, seconds: float = 0) -> Scores:
    def score(held: Mask) -> Scores:
        return Dictionary.fit(train.take(~held), task, seed).scores(train.take(held).inputs).logits

    return out_of_fold(assign_folds(train, task, seed), score)


def place(device: str, precision: str) -> Placement:
    return CPU


def load(folder: Path, head: Head, placement: Placement) -> Dictionary:
    check_readable(folder / _ARRAYS)
    try:
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            entries = ((int(label), share) for label, share in arrays["entries"].tolist())
            names = dict(zip(arrays["names"].tolist(), entries, strict=True))
            longest = dict(arrays["longest"].tolist())
            return Dictionary(names, longest, head.schema.outputs, int(arrays["rows"]))
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise UserError(
            f"{folder / _ARRAYS} does not load ({error}). Train it again with --overwrite."
        ) from error


def _words(texts: Sequence[str]) -> Iterator[tuple[list[str], np.ndarray, np.ndarray]]:
    """Each text's words, with their starts and ends."""
    characters = Characters.of(texts)
    spans = np.array(characters.words())
    parts = np.split(spans, spans[0].searchsorted(characters.firsts[1:]), axis=1)
    for text, first, part in zip(texts, characters.firsts, parts, strict=True):
        starts, ends = part - first
        yield [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)], starts, ends


def _hash(words: list[str]) -> int:
    return int(hashed([" ".join(words)])[0])
