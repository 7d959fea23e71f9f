"""Pairs as token ids."""

from dataclasses import dataclass

import numpy as np

from fairseq_bart.corpus.vocabulary import EOS, UNK, Ids, Vocabulary
from fairseq_bart.noise import Noised
from fairseq_bart.pairs.reading import Pairs

_AT_ONCE, _MANY_UNKNOWN = 2000, 0.01


@dataclass(frozen=True)
class _Side:
    ids: Ids
    bounds: Ids
    cut: int

    @classmethod
    def of(cls, texts: list[str], vocabulary: Vocabulary, max_length: int) -> "_Side":
        rows, cut = [], 0
        for start in range(0, len(texts), _AT_ONCE):
            for text in vocabulary.text_tokenizer.encode_batch_fast(
                texts[start : start + _AT_ONCE]
            ):
                rows.append(np.array([*text.ids[:-1][: max_length - 1], EOS]))
                cut += len(text) > max_length
        return cls(np.concatenate(rows), np.cumsum([0, *map(len, rows)]), cut)

    def __getitem__(self, index: int) -> Ids:
        return self.ids[self.bounds[index] : self.bounds[index + 1]]


class PairSamples:
    def __init__(self, pairs: Pairs, vocabulary: Vocabulary, max_length: int) -> None:
        self.pairs, self.vocabulary, self.max_length = pairs, vocabulary, max_length
        self._source = _Side.of(pairs.sources, vocabulary, max_length)
        self._target = _Side.of(pairs.targets, vocabulary, max_length)

    def __len__(self) -> int:
        return len(self.pairs)

    def get(self, index: int, epoch: int = 0) -> Noised:
        target = self._target[index]
        return Noised(self._source[index], target, np.zeros(len(target), dtype=np.bool_))

    def targets(self, count: int) -> list[Ids]:
        return [self._target[index][1:-1] for index in range(0, len(self), -(-len(self) // count))]

    @property
    def tokens(self) -> int:
        return len(self._source.ids) + len(self._target.ids)

    @property
    def longest_target(self) -> int:
        return int(np.diff(self._target.bounds).max())

    def warnings(self, split: str) -> list[str]:
        found = []
        for name, side in (("sources", self._source), ("targets", self._target)):
            if side.cut:
                found.append(
                    f"{side.cut:,} of {len(self):,} {split} {name} are longer than "
                    f"{self.max_length} tokens, and are cut (--max-length)."
                )
            if (share := np.mean(side.ids == UNK)) > _MANY_UNKNOWN:
                found.append(
                    f"{share:.0%} of the tokens of the {split} {name} are <unk>. Give a --model "
                    "that knows their language."
                )
        return found
