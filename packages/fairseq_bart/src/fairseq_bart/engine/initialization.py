"""A new model's first weights, on top of fairseq's."""

import math

import numpy as np
import torch
from fairseq.models.bart import BARTModel

from fairseq_bart.corpus.vocabulary import BOS, EOS, PAD, Ids

# The standard deviation of fairseq's first embeddings.
_SCALE = 0.02
# The fastest wave over positions is this many times as fast as the slowest.
_WAVE_RANGE = 100.0
_ALIGNMENT = 0.8


@torch.no_grad()
def give_head_start(model: BARTModel, texts: list[Ids]) -> None:
    """Better first weights for a new model.

    BART has no output bias. From fairseq's first weights, a short run learns word frequencies by
    making the encoder's output constant, and then never reads its source. So the frequencies are
    put in from the start, and cross-attention starts out passing the source's tokens on to the
    tied output layer.
    """
    table = model.encoder.embed_tokens.weight
    size, width = table.shape
    counts = np.bincount(np.concatenate(texts), None, size)
    counts[[BOS, EOS]] = len(texts)
    scores = torch.from_numpy(np.log1p(counts)).float()

    # One direction of the embeddings holds the log-frequency, and the last bias points along it.
    signs = 1.0 - 2 * (torch.arange(width) % 2)
    table += torch.outer(scores - scores.mean() - table @ signs, signs) / width
    model.decoder.layers[-1].final_layer_norm.bias += signs

    for layer in model.decoder.layers.children():
        layer.encoder_attn.v_proj.weight += torch.eye(width)
        layer.encoder_attn.out_proj.weight += torch.eye(width)


@torch.no_grad()
def align_positions(model: BARTModel) -> None:
    """Start each target position out attending to the source near the same position.

    Both sides get the same sinusoids as their learned positions, and cross-attention's queries and
    keys pass them through. From random positions, finding that alignment takes much of a short run.
    """
    width = model.encoder.embed_tokens.embedding_dim
    heads = model.decoder.layers[0].encoder_attn.num_heads
    head, within = np.divmod(np.arange(width), width // heads)
    # Each head gets pairs of a sine and a cosine from the whole range of rates.
    rates = _WAVE_RANGE ** (-(within // 2 * heads + head) / (width / 2))
    for side in (model.encoder, model.decoder):
        table = side.embed_positions.weight
        waves = np.sin(np.outer(np.arange(len(table)), rates) + within % 2 * math.pi / 2)
        table.copy_(torch.from_numpy(waves * _SCALE * math.sqrt(2)))
        table[PAD] = 0
    for layer in model.decoder.layers.children():
        layer.encoder_attn.q_proj.weight += _ALIGNMENT * torch.eye(width)
        layer.encoder_attn.k_proj.weight += _ALIGNMENT * torch.eye(width)
