"""fairseq's denoising task, on a vocabulary in memory and on batches of Padless's noise."""

import fairseq_bart.compat  # noqa: F401  # isort: skip

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.tasks.denoising import DenoisingTask
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_bart.corpus.vocabulary import PAD, Vocabulary
from fairseq_bart.noise import Noised

Batch = dict[str, Any]


def build_task(options: argparse.Namespace, vocabulary: Vocabulary) -> DenoisingTask:
    dictionary = Dictionary()
    for symbol, count in vocabulary.entries:
        dictionary.add_symbol(symbol, count)
    return DenoisingTask(options, dictionary)


def collate(samples: Sequence[Noised]) -> Batch:
    """A batch as fairseq's models and criteria take it, plus what the unpadded path needs."""
    targets = [sample.target for sample in samples]
    sizes = [len(sample.source) for sample in samples], [len(target) for target in targets]
    sources = [sample.source for sample in samples]
    # The decoder starts from </s>, which a target ends with.
    previous = [np.roll(target, 1) for target in targets]
    return {
        "id": torch.arange(len(samples)),
        "nsentences": len(samples),
        "ntokens": sum(sizes[1]),
        "net_input": {
            "src_tokens": _padded(sources),
            "src_lengths": torch.tensor(sizes[0]),
            "prev_output_tokens": _padded(previous),
        },
        "target": _padded(targets),
        "flat": {
            "source": _flat(sources),
            "previous": _flat(previous),
            "target": _flat(targets),
            "masked": _flat([sample.masked for sample in samples]),
            "source_lengths": sizes[0],
            "target_lengths": sizes[1],
        },
    }


def _padded(rows: Sequence[NDArray[Any]]) -> Tensor:
    return pad_sequence([torch.from_numpy(row) for row in rows], True, PAD)


def _flat(rows: Sequence[NDArray[Any]]) -> Tensor:
    return torch.from_numpy(np.concatenate(rows))
