"""BART's forward pass over a batch's real tokens only, on the modules of fairseq's model.

All tokens lie in one [tokens, width] matrix. Only attention needs to know the samples: a CPU takes
them one by one, and an accelerator pads them for that one call.
"""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import torch
from fairseq.models.bart import BARTModel
from fairseq.modules import FairseqDropout, MultiheadAttention
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from fairseq_bart.corpus.vocabulary import PAD, Flags, Ids
from fairseq_bart.model.kernels import dropout, in_cpu_bf16, linear
from fairseq_bart.noise import Noised


class Flat(TypedDict):
    """The real tokens of all the samples, end to end."""

    source: Tensor
    previous: Tensor
    target: Tensor
    masked: Tensor
    source_lengths: list[int]
    target_lengths: list[int]


class Batch(TypedDict):
    """A batch as fairseq's models and criteria take it, plus its real tokens in `flat`."""

    id: Tensor
    nsentences: int
    ntokens: int
    net_input: dict[str, Tensor]
    target: Tensor
    flat: Flat


@dataclass(frozen=True)
class Layout:
    lengths: list[int]
    positions: Tensor
    """[tokens]: each token's place in its sample."""
    real: Tensor
    """[samples, longest]: false where the padded form has padding."""
    slots: Tensor
    """[tokens]: each token's place in the padded form, flattened."""
    one_by_one: bool

    @classmethod
    def of(cls, lengths: list[int], device: torch.device, one_by_one: bool) -> "Layout":
        longest = max(lengths)
        real = torch.arange(longest) < torch.tensor(lengths)[:, None]
        slots = real.flatten().nonzero()[:, 0].to(device)
        return cls(lengths, slots % longest, real.to(device), slots, one_by_one)

    def padded(self, x: Tensor) -> Tensor:
        """[tokens, heads, size] -> [samples, heads, longest, size]"""
        rows = x.new_zeros(self.real.numel(), *x.shape[1:]).index_copy_(0, self.slots, x)
        return rows.view(*self.real.shape, *x.shape[1:]).transpose(1, 2)

    def apart(self, x: Tensor) -> list[Tensor]:
        """[tokens, heads, size] -> [1, heads, length, size] for each sample"""
        return [part[None].transpose(1, 2) for part in torch.split(x, self.lengths)]


def collate(samples: Sequence[Noised]) -> Batch:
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


def can_skip_padding(options: argparse.Namespace) -> bool:
    """False with options that wrap the layers' own forward passes, which this module bypasses."""
    wrapping = ("checkpoint_activations", "offload_activations")
    xformers = ("encoder_xformers_att_config", "decoder_xformers_att_config")
    return not any(getattr(options, name, None) for name in (*wrapping, *xformers))


def features(model: BARTModel, batch: Batch, one_by_one: bool | None = None) -> Tensor:
    """Run the model up to the output projection: [target tokens, width]."""
    flat, encoder, decoder = batch["flat"], model.encoder, model.decoder
    device = flat["source"].device
    if one_by_one is None:
        one_by_one = device.type == "cpu"
    source = Layout.of(flat["source_lengths"], device, one_by_one)
    target = Layout.of(flat["target_lengths"], device, one_by_one)
    # One look-up for both sides, since each has a gradient as large as the whole table.
    embedded = encoder.embed_tokens(torch.cat([flat["source"], flat["previous"]]))
    memory, x = embedded.split([len(flat["source"]), len(flat["previous"])])

    memory = _embed(encoder, memory, source)
    for layer in encoder.layers:
        attended = _attend(layer.self_attn, memory, source, memory, source)
        memory = layer.self_attn_layer_norm(memory + _drop(layer.dropout_module, attended))
        memory = _feed_forward(layer, memory)

    x = _embed(decoder, x, target)
    for layer in decoder.layers:
        attended = _attend(layer.self_attn, x, target, x, target, causal=True)
        x = layer.self_attn_layer_norm(x + _drop(layer.dropout_module, attended))
        attended = _attend(layer.encoder_attn, x, target, memory, source)
        x = layer.encoder_attn_layer_norm(x + _drop(layer.dropout_module, attended))
        x = _feed_forward(layer, x)
    result: Tensor = x
    return result


def _embed(side: Any, tokens: Tensor, layout: Layout) -> Tensor:
    positions = functional.embedding(layout.positions + PAD + 1, side.embed_positions.weight)
    x = side.layernorm_embedding(torch.add(positions, tokens, alpha=side.embed_scale))
    return _drop(side.dropout_module, x)


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    hidden = _drop(layer.activation_dropout_module, layer.activation_fn(_project(layer.fc1, x)))
    output: Tensor = layer.final_layer_norm(
        x + _drop(layer.dropout_module, _project(layer.fc2, hidden))
    )
    return output


def _attend(
    attention: MultiheadAttention,
    x: Tensor,
    queries: Layout,
    memory: Tensor,
    keys: Layout,
    causal: bool = False,
) -> Tensor:
    heads = (-1, attention.num_heads, attention.head_dim)
    query = _project(attention.q_proj, x).view(heads)
    key = _project(attention.k_proj, memory).view(heads)
    value = _project(attention.v_proj, memory).view(heads)
    rate = attention.dropout_module.p if attention.training else 0.0
    attend = functional.scaled_dot_product_attention
    if queries.one_by_one:
        if widened := in_cpu_bf16(query):
            # With dropout torch computes it in fp32 anyway, and would convert each sample twice.
            query, key, value = query.float(), key.float(), value.float()
        parts = zip(queries.apart(query), keys.apart(key), keys.apart(value), strict=True)
        with torch.autocast("cpu", enabled=False) if widened else nullcontext():
            rows = [attend(q, k, v, None, rate, causal) for q, k, v in parts]
        mixed = torch.cat([row.transpose(1, 2).squeeze(0) for row in rows])
    else:
        # Padding comes last, so a causal mask already hides it from every real token.
        mask = None if causal else keys.real[:, None, None]
        mixed = attend(
            queries.padded(query), keys.padded(key), keys.padded(value), mask, rate, causal
        )
        mixed = mixed.transpose(1, 2).flatten(0, 1).index_select(0, queries.slots)
    return _project(attention.out_proj, mixed.flatten(1))


def _project(module: torch.nn.Linear, x: Tensor) -> Tensor:
    return linear(x, module.weight, module.bias)


def _drop(module: FairseqDropout, x: Tensor) -> Tensor:
    return dropout(x, module.p) if module.training and module.p else x


def _padded(rows: Sequence[Ids | Flags]) -> Tensor:
    return pad_sequence([torch.from_numpy(row) for row in rows], True, PAD)


def _flat(rows: Sequence[Ids | Flags]) -> Tensor:
    return torch.from_numpy(np.concatenate(rows))
