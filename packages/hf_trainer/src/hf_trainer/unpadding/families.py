"""Each family's encoder, on flat tokens, with the stock model's own modules.

An encoder returns [tokens, hidden], or with `first_only` [rows, hidden].
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from hf_trainer.unpadding.kernels import dropout, linear, linears, rate_of
from hf_trainer.unpadding.packing import Packing

Encoder = Callable[[Any, Tensor, Tensor | None, Packing, bool], Tensor]


def _bert(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    embeddings, flat = model.embeddings, packing.flatten(ids)
    positions = packing.columns[None]
    if hasattr(embeddings, "create_position_ids_from_input_ids"):  # RoBERTa's start at 2
        counted = embeddings.create_position_ids_from_input_ids(ids, embeddings.padding_idx)
        positions = packing.flatten(counted)
    types = torch.zeros_like(flat) if types is None else packing.flatten(types)
    hidden = embeddings(input_ids=flat, token_type_ids=types, position_ids=positions)[0]
    if hasattr(model, "embeddings_project"):  # ELECTRA
        hidden = linear(model.embeddings_project, hidden)
    return _through(model.encoder.layer, _bert_layer, hidden, first_only, packing)


def _bert_layer(layer: Any, x: Tensor, first_only: bool, packing: Packing) -> Tensor:
    inner, out = layer.attention.self, layer.attention.output
    projections = (inner.query, inner.key, inner.value)
    x, mixed = _self_attention(inner, projections, x, first_only, packing)
    x = out.LayerNorm(x + dropout(out.dropout, linear(out.dense, mixed)))
    wide = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, x))
    out = layer.output
    result: Tensor = out.LayerNorm(x + dropout(out.dropout, linear(out.dense, wide)))
    return result


def _distilbert(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    hidden = model.embeddings(packing.flatten(ids), position_ids=packing.columns[None])[0]
    return _through(model.transformer.layer, _distilbert_layer, hidden, first_only, packing)


def _distilbert_layer(layer: Any, x: Tensor, first_only: bool, packing: Packing) -> Tensor:
    inner, ffn = layer.attention, layer.ffn
    projections = (inner.q_lin, inner.k_lin, inner.v_lin)
    x, mixed = _self_attention(inner, projections, x, first_only, packing)
    x = layer.sa_layer_norm(x + linear(inner.out_lin, mixed))
    fed = linear(ffn.lin2, ffn.activation(linear(ffn.lin1, x)))
    result: Tensor = layer.output_layer_norm(x + dropout(ffn.dropout, fed))
    return result


def _modernbert(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    hidden = model.embeddings(input_ids=packing.flatten(ids))[0]
    # Cosines and sines of [tokens, 1, size], by kind of layer.
    rotations = {
        kind: [part[0, :, None] for part in model.rotary_emb(hidden, packing.columns[None], kind)]
        for kind in set(model.config.layer_types)
    }
    hidden = _through(model.layers, _modernbert_layer, hidden, first_only, packing, rotations)
    result: Tensor = model.final_norm(hidden)
    return result


def _modernbert_layer(
    layer: Any, x: Tensor, first_only: bool, packing: Packing, rotations: dict[str, list[Tensor]]
) -> Tensor:
    inner, mlp = layer.attn, layer.mlp
    q, k, v = linear(inner.Wqkv, layer.attn_norm(x)).view(len(x), 3, -1, inner.head_dim).unbind(1)
    q, k = (_rotate(part, *rotations[layer.attention_type]) for part in (q, k))
    if first_only:
        x, q = packing.first(x), packing.first(q)
    window = layer.config.sliding_window if layer.attention_type == "sliding_attention" else None
    rate = inner.attention_dropout if inner.training else 0.0
    mixed = packing.attend(q, k, v, rate, window, first_only)
    x = x + dropout(inner.out_drop, linear(inner.Wo, mixed))
    value, gate = linear(mlp.Wi, layer.mlp_norm(x)).chunk(2, dim=-1)
    return x + linear(mlp.Wo, dropout(mlp.drop, mlp.act(value) * gate))


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.float().chunk(2, dim=-1)
    return (x.float() * cos + torch.cat((-high, low), dim=-1) * sin).to(x.dtype)


def _self_attention(
    inner: Any, projections: Sequence[Any], x: Tensor, first_only: bool, packing: Packing
) -> tuple[Tensor, Tensor]:
    """The tokens that go on through the layer, and what they gather from their rows."""
    if first_only:
        asking = packing.first(x)
        parts = [linear(projections[0], asking), *linears(projections[1:], x)]
    else:
        asking, parts = x, list(linears(projections, x))
    q, k, v = (part.view(len(part), -1, inner.attention_head_size) for part in parts)
    return asking, packing.attend(q, k, v, rate_of(inner.dropout), None, first_only)


def _through(
    layers: Any, step: Callable[..., Tensor], hidden: Tensor, first_only: bool, *shared: Any
) -> Tensor:
    for depth, layer in enumerate(layers, start=1):
        arguments = (layer, hidden, first_only and depth == len(layers), *shared)
        if layer.training and getattr(layer, "gradient_checkpointing", False):
            hidden = checkpoint(step, *arguments, use_reentrant=False)
        else:
            hidden = step(*arguments)
    return hidden


FAMILIES: dict[str, Encoder] = {
    "bert": _bert,
    "roberta": _bert,
    "xlm-roberta": _bert,
    "electra": _bert,
    "ernie": _bert,
    "distilbert": _distilbert,
    "modernbert": _modernbert,
}
"""By the `model_type` of a config."""
