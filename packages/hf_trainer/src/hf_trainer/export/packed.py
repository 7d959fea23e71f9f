"""A BERT-style classifier as a graph that computes on real tokens, as `unpad` does in torch.

It takes padded batches, and pads again only for attention. It is written directly, since a trace
would keep the padding, and the layer that only averages.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from hf_trainer.export.nodes import FLOAT, INT64, Graph
from hf_trainer.export.products import Int8Products, Products
from hf_trainer.export.quantising import Channels
from hf_trainer.model import output_layer
from hf_trainer.pooling import OUTPUT_SCALE, only_averages, pooler
from padless.models.onnx import PACKED

# The activation in each family's head.
_HEADS = dict.fromkeys(("bert", "ernie", "roberta", "xlm-roberta"), "Tanh")
_HEADS |= {"electra": "Gelu", "distilbert": "Relu"}
_MASKED = -1e30
_MOST_WEIGHTS = 500e6
"""One ONNX file holds 2 GB."""


@dataclass(frozen=True)
class _Layer:
    """A layer's modules, in the order in which every family lists them."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    mixing: nn.Linear
    first_norm: nn.LayerNorm
    widening: nn.Linear
    narrowing: nn.Linear
    last_norm: nn.LayerNorm


def can_pack(network: Any) -> bool:
    config = network.config
    activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
    is_usual = activation == "gelu" and not getattr(config, "is_decoder", False)
    return config.model_type in _HEADS and is_usual and network.num_parameters() < _MOST_WEIGHTS


@torch.no_grad()
def save_packed(
    network: Any,
    names: Collection[str],
    channels: Mapping[nn.Linear, Channels] | None,
    path: Path,
) -> None:
    """With `channels`, in eight bits. `names` are the graph's inputs."""
    g, base, head = Graph(), network.base_model, output_layer(network)
    products = Int8Products(g, channels) if channels else Products(g)
    per_token = type(network).__name__.endswith("ForTokenClassification")
    for name in names:
        g.input(name, ["batch", "length"])
    tokens = _Tokens(g, network.config)
    hidden = _embed(base.embeddings, "token_type_ids" in names, tokens, products)
    if hasattr(base, "embeddings_project"):  # ELECTRA
        hidden = Products(g).linear([base.embeddings_project], hidden)
    layers = (base.transformer if hasattr(base, "transformer") else base.encoder).layer
    for module in layers:
        parts: Any = (m for m in module.modules() if isinstance(m, nn.Linear | nn.LayerNorm))
        layer = _Layer(*parts)
        first_only = module is layers[-1] and not per_token
        if first_only and only_averages(module):
            hidden = g.Add(tokens.first(hidden), g.Mul(tokens.mean(hidden), float(OUTPUT_SCALE)))
            hidden = _norm(g, layer.last_norm, _norm(g, layer.first_norm, hidden))
        else:
            hidden = _layer(layer, hidden, first_only, tokens, products)
    exact, axes = Products(g), ["batch", "length"] if per_token else ["batch"]
    if not per_token:
        activation = getattr(g, _HEADS[network.config.model_type])
        hidden = activation(exact.linear([pooler(network)], hidden))
    for name, value, size in (
        ("logits", exact.linear([head], hidden), head.out_features),
        ("vectors", hidden, head.in_features),
    ):
        g.output(name, tokens.pad(value) if per_token else value, [*axes, size])
    g.model.metadata_props.add(key=PACKED, value="yes")
    path.write_bytes(g.model.SerializeToString())


class _Tokens:
    """Where a batch's real tokens are, and attention among them."""

    def __init__(self, graph: Graph, config: Any) -> None:
        g = self.graph = graph
        self.heads, self.width = config.num_attention_heads, config.hidden_size
        flat = g.Reshape("attention_mask", [-1])
        self.places = g.Reshape(g.NonZero(flat), [-1])
        # A padded place reads the real token before it, and is masked.
        self.slots = g.Reshape(g.Sub(g.CumSum(flat, 0), 1), g.Shape("attention_mask"))
        self.firsts = g.Gather(self.slots, 0, axis=1)
        self.real = g.Unsqueeze(g.Cast("attention_mask", to=FLOAT), [1])
        self.bias = g.Unsqueeze(g.Mul(g.Sub(1.0, self.real), _MASKED), [1])

    def flatten(self, padded: str) -> str:
        """[rows, length] to [tokens]."""
        return str(self.graph.Gather(self.graph.Reshape(padded, [-1]), self.places))

    def pad(self, flat: str) -> str:
        """[tokens, size] to [rows, length, size]."""
        return str(self.graph.Gather(flat, self.slots))

    def first(self, flat: str) -> str:
        return str(self.graph.Gather(flat, self.firsts))

    def mean(self, flat: str) -> str:
        g = self.graph
        shares = g.Div(self.real, g.ReduceSum(self.real, [2]))
        return str(g.Squeeze(g.MatMul(shares, self.pad(flat)), [1]))

    def attend(self, parts: list[str], first_only: bool) -> str:
        """From queries, keys and values of [tokens, width]. `first_only` has a query a row."""
        g, size, (q, k, v) = self.graph, self.width // self.heads, parts

        def by_head(padded: str, order: list[int]) -> str:
            return str(g.Transpose(g.Reshape(padded, [0, 0, self.heads, size]), perm=order))

        q = by_head(g.Unsqueeze(q, [1]) if first_only else self.pad(q), [0, 2, 1, 3])
        scores = g.Mul(g.MatMul(q, by_head(self.pad(k), [0, 2, 3, 1])), size**-0.5)
        mixed = g.MatMul(g.Softmax(g.Add(scores, self.bias)), by_head(self.pad(v), [0, 2, 1, 3]))
        mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [-1, self.width])
        return str(mixed if first_only else g.Gather(mixed, self.places))


def _embed(embeddings: Any, has_types: bool, tokens: _Tokens, products: Products) -> str:
    g = products.graph
    if hasattr(embeddings, "create_position_ids_from_input_ids"):  # RoBERTa's start at 2
        counted = g.Cast(g.Not(g.Equal("input_ids", embeddings.padding_idx)), to=INT64)
        positions = g.Add(g.Mul(g.CumSum(counted, 1), counted), embeddings.padding_idx)
        positions = tokens.flatten(positions)
    else:
        positions = g.Mod(tokens.places, g.Shape("input_ids", start=1))
    hidden = products.look_up(embeddings.word_embeddings.weight, tokens.flatten("input_ids"))
    if types := getattr(embeddings, "token_type_embeddings", None):
        own = g.Gather(types.weight, tokens.flatten("token_type_ids") if has_types else 0)
        hidden = g.Add(hidden, own)
    hidden = g.Add(hidden, g.Gather(embeddings.position_embeddings.weight, positions))
    if getattr(embeddings, "use_task_id", False):  # ERNIE
        hidden = g.Add(hidden, embeddings.task_type_embeddings.weight[0])
    return _norm(g, embeddings.LayerNorm, hidden)


def _layer(layer: _Layer, x: str, first_only: bool, tokens: _Tokens, products: Products) -> str:
    g = products.graph
    joined = [layer.key, layer.value] if first_only else [layer.query, layer.key, layer.value]
    parts = g.node(
        "Split", [products.linear(joined, x)], len(joined), axis=1, num_outputs=len(joined)
    )
    if first_only:
        x = tokens.first(x)
        parts.insert(0, products.linear([layer.query], x))
    mixed = tokens.attend(parts, first_only)
    x = _norm(g, layer.first_norm, g.Add(x, products.linear([layer.mixing], mixed)))
    wide = g.Gelu(products.linear([layer.widening], x))
    return _norm(g, layer.last_norm, g.Add(x, products.linear([layer.narrowing], wide, True)))


def _norm(g: Graph, norm: nn.LayerNorm, x: str) -> str:
    return str(g.LayerNormalization(x, norm.weight, norm.bias, epsilon=norm.eps))
