"""Better first weights for a new model.

BART has no output bias. From fairseq's first weights, a short run learns word frequencies by making
the encoder's output constant, and then never reads its source. So the frequencies are put in from
the start, and cross-attention starts out passing the source's tokens on to the tied output layer.
"""

from typing import Any

import numpy as np
import torch

from fairseq_bart.corpus.samples import Samples
from fairseq_bart.corpus.vocabulary import BOS, EOS

_SAMPLES_COUNTED = 20_000


@torch.no_grad()
def give_head_start(model: Any, samples: Samples) -> None:
    table = model.encoder.embed_tokens.weight
    size, width = table.shape
    counted = samples.spread(_SAMPLES_COUNTED)
    counts = np.bincount(np.concatenate([counted[n][0] for n in range(len(counted))]), None, size)
    counts[[BOS, EOS]] = len(counted)
    scores = torch.from_numpy(np.log1p(counts)).float()

    # One direction of the embeddings holds the log-frequency, and the last bias points along it.
    signs = 1.0 - 2 * (torch.arange(width) % 2)
    table += torch.outer(scores - scores.mean() - table @ signs, signs) / width
    model.decoder.layers[-1].final_layer_norm.bias += signs

    for layer in model.decoder.layers.children():
        layer.encoder_attn.v_proj.weight += torch.eye(width)
        layer.encoder_attn.out_proj.weight += torch.eye(width)
