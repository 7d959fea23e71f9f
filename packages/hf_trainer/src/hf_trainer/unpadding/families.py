"""Each family's encoder, on flat tokens, with the stock model's own modules.

An encoder returns [tokens, hidden], or with `first_only` [rows, hidden].
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers.models.mpnet.modeling_mpnet import create_position_ids_from_input_ids

from hf_trainer.pooling import averaged, only_averages
from hf_trainer.unpadding.attention import Ragged
from hf_trainer.unpadding.kernels import dropout, linear, linears, rate_of
from hf_trainer.unpadding.packing import Packing

FlatEncoder = Callable[[Any, Tensor, Tensor | None, Packing, bool], Tensor]


def _bert(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    hidden = _embed(model.embeddings, ids, types, packing)
    if hasattr(model, "embeddings_project"):  # ELECTRA
        hidden = linear(model.embeddings_project, hidden)
    return _run_layers(model.encoder.layer, _bert_layer, hidden, first_only, packing)


def _embed(embeddings: Any, ids: Tensor, types: Tensor | None, packing: Packing) -> Tensor:
    flat, positions = packing.flatten(ids), packing.columns[None]
    if hasattr(embeddings, "create_position_ids_from_input_ids"):  # RoBERTa's start at 2
        counted = embeddings.create_position_ids_from_input_ids(ids, embeddings.padding_idx)
        positions = packing.flatten(counted)
    types = torch.zeros_like(flat) if types is None else packing.flatten(types)
    hidden: Tensor = embeddings(input_ids=flat, token_type_ids=types, position_ids=positions)[0]
    return hidden


def _bert_layer(layer: Any, x: Tensor, first_only: bool, packing: Packing) -> Tensor:
    inner, out = layer.attention.self, layer.attention.output
    projections = (inner.query, inner.key, inner.value)
    x, mixed = _self_attention(inner, projections, inner.dropout, x, first_only, packing)
    return _feed_forward(layer, out.LayerNorm(x + dropout(out.dropout, linear(out.dense, mixed))))


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    wide = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, x))
    out = layer.output
    result: Tensor = out.LayerNorm(x + dropout(out.dropout, linear(out.dense, wide)))
    return result


def _mpnet(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    embeddings, encoder = model.embeddings, model.encoder
    positions = packing.flatten(create_position_ids_from_input_ids(ids, embeddings.padding_idx))
    hidden = embeddings(input_ids=packing.flatten(ids), position_ids=positions)[0]
    assert not isinstance(packing.attend, Ragged)
    attend = packing.attend.biased(
        lambda offsets: encoder.relative_attention_bias(encoder.relative_position_bucket(offsets))
    )
    biased = replace(packing, attend=attend)
    if not getattr(model.config, "padless_mean_pooling", False):
        return _run_layers(encoder.layer, _mpnet_layer, hidden, first_only, biased)
    # The last layer takes the plain mean: see `hf_trainer.pooling`.
    hidden = _run_layers(encoder.layer[:-1], _mpnet_layer, hidden, False, biased)
    return _run_layers(encoder.layer[-1:], _mpnet_layer, hidden, first_only, packing)


def _mpnet_layer(layer: Any, x: Tensor, first_only: bool, packing: Packing) -> Tensor:
    outer, inner = layer.attention, layer.attention.attn
    projections = (inner.q, inner.k, inner.v)
    x, mixed = _self_attention(inner, projections, inner.dropout, x, first_only, packing)
    return _feed_forward(layer, outer.LayerNorm(x + dropout(outer.dropout, linear(inner.o, mixed))))


def _albert(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    config, encoder = model.config, model.encoder
    hidden = _embed(model.embeddings, ids, types, packing)
    hidden = linear(encoder.embedding_hidden_mapping_in, hidden)
    repeats = config.num_hidden_layers / config.num_hidden_groups  # of each group's weights
    groups = [
        encoder.albert_layer_groups[int(n / repeats)] for n in range(config.num_hidden_layers)
    ]
    layers = [layer for group in groups for layer in group.albert_layers]
    return _run_layers(layers, _albert_layer, hidden, first_only, packing)


def _albert_layer(layer: Any, x: Tensor, first_only: bool, packing: Packing) -> Tensor:
    inner = layer.attention
    projections = (inner.query, inner.key, inner.value)
    x, mixed = _self_attention(inner, projections, inner.attention_dropout, x, first_only, packing)
    x = inner.LayerNorm(x + dropout(inner.output_dropout, linear(inner.dense, mixed)))
    fed = linear(layer.ffn_output, layer.activation(linear(layer.ffn, x)))
    result: Tensor = layer.full_layer_layer_norm(x + fed)
    return result


def _distilbert(
    model: Any, ids: Tensor, types: Tensor | None, packing: Packing, first_only: bool
) -> Tensor:
    hidden = model.embeddings(packing.flatten(ids), position_ids=packing.columns[None])[0]
    return _run_layers(model.transformer.layer, _distilbert_layer, hidden, first_only, packing)


def _distilbert_layer(layer: Any, x: Tensor, first_only: bool, packing: Packing) -> Tensor:
    inner, ffn = layer.attention, layer.ffn
    projections = (inner.q_lin, inner.k_lin, inner.v_lin)
    x, mixed = _self_attention(inner, projections, inner.dropout, x, first_only, packing)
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
    hidden = _run_layers(model.layers, _modernbert_layer, hidden, first_only, packing, rotations)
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
    inner: Any, projections: Sequence[Any], drop: Any, x: Tensor, first_only: bool, packing: Packing
) -> tuple[Tensor, Tensor]:
    """Return the tokens that go on through the layer, and their attention output."""
    if first_only:
        querying = packing.first(x)
        parts = [linear(projections[0], querying), *linears(projections[1:], x)]
    else:
        querying, parts = x, list(linears(projections, x))
    q, k, v = (part.view(len(part), -1, inner.attention_head_size) for part in parts)
    return querying, packing.attend(q, k, v, rate_of(drop), None, first_only)


def _run_layers(
    layers: Any, step: Callable[..., Tensor], hidden: Tensor, first_only: bool, *shared: Any
) -> Tensor:
    for depth, layer in enumerate(layers, start=1):
        is_last = first_only and depth == len(layers)
        arguments = (layer, hidden, is_last, *shared)
        if is_last and only_averages(layer):
            means = shared[0].mean(hidden)
            hidden = averaged(layer, shared[0].first(hidden)[: len(means)], means)
        elif layer.training and getattr(layer, "gradient_checkpointing", False):
            hidden = checkpoint(step, *arguments, use_reentrant=False)
        else:
            hidden = step(*arguments)
    return hidden


def pool(model: Any, hidden: Tensor) -> Any:
    """The encoder's `pooler_output` for [rows, width, hidden], if it has one."""
    if getattr(model, "pooler", None) is None:
        return None
    if hasattr(model, "pooler_activation"):  # ALBERT
        return model.pooler_activation(model.pooler(hidden[:, 0]))
    return model.pooler(hidden)


FAMILIES: dict[str, FlatEncoder] = {
    "bert": _bert,
    "roberta": _bert,
    "xlm-roberta": _bert,
    "electra": _bert,
    "ernie": _bert,
    "distilbert": _distilbert,
    "modernbert": _modernbert,
    "mpnet": _mpnet,
    "albert": _albert,
}
"""Each family's encoder, by the `model_type` of its config."""
BIASED = {"mpnet"}
"""The families that add a bias to their attention scores, which the flash kernel cannot."""
MIRRORED = re.compile(
    r"encoder|transformer|(?!embeddings|pooler)(.*\.)?"
    r"((layer|layers|albert_layers|albert_layer_groups)\.\d+"
    r"|attention|attn|self|intermediate|output|mlp)"
    r"|transformer\..*\.ffn"
)
"""The names of the modules whose `forward` the functions here stand in for."""
