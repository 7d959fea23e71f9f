"""BART's noise, as a function of a sample and a random generator.

fairseq 0.12.2's own draws from torch's global generator, lets spans overlap so that it masks less
than was asked, ends sentences only at an ASCII full stop, and can outgrow the length limit.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from fairseq_bart.corpus.dataset import Samples
from fairseq_bart.corpus.options import NoiseOptions
from fairseq_bart.corpus.prepared import Prepared
from fairseq_bart.corpus.vocabulary import BOS, EOS, Flags, Ids, Vocabulary

# In a source under construction, a token is its position in the text, or this.
_MASK_SLOT = -1
# Held-out text always gets the same noise, so that scores compare across steps, seeds and runs.
HELD_OUT_SEED = 0

# A text with fewer spaces than this share of its tokens is in a script that has none.
_SPACED_SHARE = 0.1


@dataclass(frozen=True)
class Noised:
    """One sample: the source and the target, both from <s> to </s>."""

    source: Ids
    target: Ids
    masked: Flags
    """Which tokens of the target the source lacks."""


class Split(Protocol):
    """What a learner needs of noised text, or of pairs."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def max_length(self) -> int: ...

    def __len__(self) -> int: ...

    def get(self, index: int, epoch: int = 0) -> Noised: ...

    def targets(self, count: int) -> list[Ids]: ...


@dataclass(frozen=True)
class NoisedSamples:
    """A split's samples. Their noise follows from the seed, the epoch and the index alone."""

    samples: Samples
    vocabulary: Vocabulary
    options: NoiseOptions
    max_length: int
    seed: int
    items_are_sentences: bool

    def __len__(self) -> int:
        return len(self.samples)

    def targets(self, count: int) -> list[Ids]:
        """The text of at most `count` samples, evenly spaced."""
        samples = self.samples.spread(count)
        return [samples[index][0] for index in range(len(samples))]

    def get(self, index: int, epoch: int = 0) -> Noised:
        text, starts = self.samples[index]
        if not self.items_are_sentences:
            stop, word = self.vocabulary.full_stops[text], self.vocabulary.word_starts[text]
            starts[1:] |= stop[:-1] & word[1:] & ~stop[1:]
        random = np.random.default_rng([self.seed, epoch, index])
        return add_noise(text, starts, self.vocabulary, self.options, self.max_length, random)


def noised_samples(
    prepared: Prepared, split: str, options: NoiseOptions, max_length: int, seed: int
) -> NoisedSamples:
    # Room for <s>, </s> and the tokens that --insert adds.
    samples = prepared.samples(split, max(1, int((max_length - 2) / (1 + options.insert))))
    seed = seed if split == "train" else HELD_OUT_SEED
    return NoisedSamples(
        samples, prepared.vocabulary, options, max_length, seed, prepared.sentences
    )


def add_noise(
    text: Ids,
    sentence_starts: Flags,
    vocabulary: Vocabulary,
    options: NoiseOptions,
    max_length: int,
    random: Generator,
) -> Noised:
    order = _permute_sentences(sentence_starts, options.permute_sentences, random)
    starts_word = (vocabulary.word_starts[text] | sentence_starts)[order]
    if options.mask_length == "subword":
        starts_word[:] = True
    spans = np.append(np.flatnonzero(starts_word), len(text))[
        _spans(int(starts_word.sum()), options, random)
    ]

    masked, kept = np.zeros(len(text), np.bool_), np.ones(len(text), np.bool_)
    for start, end in spans[spans[:, 0] < spans[:, 1]]:
        masked[order[start:end]] = True
        order[start:end] = _MASK_SLOT
        if options.replace_length >= 0:
            kept[start + options.replace_length : end] = False

    empty_spans = spans[spans[:, 0] == spans[:, 1], 0] if options.replace_length else spans[:0, 0]
    source = order[kept]
    extra = random.integers(len(source) + 1, size=_share(len(text), options.insert, random))
    places = np.concatenate([np.append(0, np.cumsum(kept))[empty_spans], extra])
    # At the length limit, insertions are dropped and never the text.
    source = np.insert(
        source, random.permutation(places)[: max_length - 2 - len(source)], _MASK_SLOT
    )
    if len(source) > 1 and random.random() < options.rotate:
        source = np.roll(source, random.integers(1, len(source)))

    ids = np.where(source == _MASK_SLOT, vocabulary.mask, text[source])
    swapped = (source == _MASK_SLOT) & (random.random(len(source)) < options.mask_random)
    ids[swapped] = random.choice(vocabulary.ordinary, swapped.sum())
    spelled = respaced(ids, source, text, sentence_starts, vocabulary)
    ids = spelled if len(spelled) <= max_length - 2 else ids
    return Noised(
        _with_bos_eos(ids), _with_bos_eos(text), np.concatenate([[False], masked, [False]])
    )


def _permute_sentences(starts: Flags, share: float, random: Generator) -> Ids:
    sentences = np.split(np.arange(len(starts)), np.flatnonzero(starts)[1:])
    order = np.arange(len(sentences))
    chosen = random.permutation(order)[: _share(len(order), share, random)]
    order[chosen] = random.permutation(chosen)
    return np.concatenate([sentences[index] for index in order])


def _spans(words: int, options: NoiseOptions, random: Generator) -> Ids:
    """Draw spans to mask, as [spans, 2] of first word and end. They never overlap."""
    budget = _share(words, options.mask, random)
    if options.mask_length != "span-poisson" or not budget:
        firsts = random.permutation(words)[:budget]
        return np.stack([firsts, firsts + 1], axis=1)
    lengths = np.empty(0, np.int64)
    while lengths.sum() < budget:
        lengths = np.append(lengths, random.poisson(options.poisson_lambda, budget))
    ends = np.cumsum(lengths)
    ends = np.append(ends[ends < budget], budget)
    lengths = random.permutation(np.diff(ends, prepend=0))
    # Each span goes into a gap between the words that stay: one of its own, if there are enough.
    gaps = words - budget + 1
    places = np.sort(random.choice(gaps, len(lengths), replace=len(lengths) > gaps))
    ends = places + np.cumsum(lengths)
    return np.stack([ends - lengths, ends], axis=1)


def _share(count: int, share: float, random: Generator) -> int:
    """`count * share`, rounded at random so that short samples get the share on average too."""
    return int(count * share + random.random())


def _with_bos_eos(ids: Ids) -> Ids:
    return np.concatenate([[BOS], ids, [EOS]])


def respaced(ids: Ids, places: Ids, text: Ids, starts: Flags, vocabulary: Vocabulary) -> Ids:
    """Correct the spaces that would show where a shuffled sentence came from.

    Byte-level BPE holds a space in the word after it. The first word of a document or a line has
    none, so after a shuffle it would follow another as in "home early.The shop". `places` has each
    id's position in `text`, or -1. `starts` marks the text's sentences.
    """
    spaced = vocabulary.spaced
    if spaced[text].mean() < _SPACED_SHARE:
        return ids
    moved = (places >= 0) & (places != np.append(0, places[:-1] + 1))
    moved[1:] |= places[1:] == 0
    moved[1:] &= starts[places[1:]]
    for at in np.flatnonzero(moved)[::-1].tolist():
        wanted = ids[at - 1] != vocabulary.line_end if at else spaced[text[0]]
        if wanted == spaced[ids[at]]:
            continue
        end = at + 1
        while end < len(places) and places[end] == places[end - 1] + 1:
            if vocabulary.word_starts[text[places[end]]] or starts[places[end]]:
                break
            end += 1
        tokenizer = vocabulary.text_tokenizer
        word = tokenizer.decode(ids[at:end].tolist()).lstrip(" ")
        if word.strip() and "\ufffd" not in word:  # a mask may have cut into a character
            spelled = tokenizer.encode(" " * bool(wanted) + word, add_special_tokens=False).ids
            ids = np.concatenate([ids[:at], spelled, ids[end:]])
    return ids
