"""Mean pooling inside a stock classifier, so that plain transformers still loads the model.

BERT's head reads the first token. One more layer puts the mean there: with zero queries and keys
its attention is uniform over the real tokens, its values pass through, and its output is scaled so
far up that the first token's own state no longer counts. The pooler then centres and shrinks that
vector into the range where its activation is nearly linear. Neither is ever trained.

Only other programs run that layer. Padless and its exports take the mean directly.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_trainer.makers import Pooling

_MEAN, _FIRST = "padless_mean_pooling", "padless_first_token_pooling"
"""Marks in the config."""
OUTPUT_SCALE = 100
_INTACT = "padless_only_averages"
_FEWEST_TO_SPARE_ONE = 12
# MPNet adds a bias by distance to every layer's scores. Beside a product of two of these, it is
# lost to rounding. Only the saved file has them: they would overflow fp16, and spoil gradients.
_DROWNING = 2.0**14


@dataclass(frozen=True)
class _Family:
    """The names of a family's modules."""

    layers: str
    attention: str
    value: str
    output: str
    has_relu: bool = False
    """In its head, where the others have a tanh."""


_BERT = _Family("encoder.layer", "attention.self", "value", "attention.output.dense")
_USUAL = dict.fromkeys(("bert", "ernie", "roberta", "xlm-roberta"), _BERT)
_FAMILIES = _USUAL | {
    "mpnet": _Family("encoder.layer", "attention.attn", "v", "attention.attn.o"),
    "distilbert": _Family("transformer.layer", "attention", "v_lin", "attention.out_lin", True),
}


def pools_mean(network: Any) -> bool:
    return bool(getattr(network.config, _MEAN, False))


def has_fixed_pooler(network: Any) -> bool:
    """Whether the head's first layer only centres and scales, as `set_pooler` makes it."""
    return pools_mean(network) or bool(getattr(network.config, _FIRST, False))


def pooler(network: Any) -> nn.Linear:
    if hasattr(network, "pre_classifier"):
        return network.pre_classifier  # type: ignore[no-any-return]
    dense: nn.Linear = (getattr(network.base_model, "pooler", None) or network.classifier).dense
    return dense


def add_pooling(network: Any, trained_for: Pooling | None, has_few_rows: bool) -> None:
    """Pool as a sentence encoder was trained to, and a plain BERT by the mean."""
    config = network.config
    if trained_for and hasattr(config, "classifier_pooling"):  # ModernBERT
        config.classifier_pooling = "mean" if trained_for == "mean" else "cls"
    known = config.model_type in (_FAMILIES if trained_for else _USUAL)
    if not known or getattr(config, "is_decoder", False) or has_fixed_pooler(network):
        return
    if trained_for == "first":
        setattr(config, _FIRST, True)
        return
    # A masked-word model's last layer serves that task. With few rows, it never unlearns it.
    is_masked = any(kind.endswith("ForMaskedLM") for kind in config.architectures or ())
    add_mean_pooling(network, in_place_of_last=is_masked and has_few_rows and not trained_for)


@torch.no_grad()
def add_mean_pooling(network: Any, in_place_of_last: bool = False) -> None:
    """Add the layer that averages the tokens."""
    config, family, layers = network.config, _family(network), _layers(network)
    layer = copy.deepcopy(layers[-1], {id(config): config})
    _make_average(layer, family)
    if in_place_of_last and len(layers) >= _FEWEST_TO_SPARE_ONE:
        del layers[-1]
    layer.get_submodule(family.attention).layer_idx = len(layers)
    layers.append(layer)
    config.num_hidden_layers = len(layers)
    setattr(config, _MEAN, True)


def only_averages(layer: nn.Module) -> bool:
    """Whether this is the layer that averages the tokens, unchanged and frozen."""
    return _INTACT in vars(layer) and not any(w.requires_grad for w in layer.parameters())


def averaged(layer: nn.Module, firsts: Tensor, means: Tensor) -> Tensor:
    """What that layer gives for each row's first token, without its products."""
    hidden = (firsts + OUTPUT_SCALE * means).to(firsts.dtype)
    for norm in layer.modules():
        hidden = norm(hidden) if isinstance(norm, nn.LayerNorm) else hidden
    return hidden


def drop_mean_pooling(config: Any) -> None:
    """Have a model load without the layer that averages its tokens."""
    vars(config).pop(_FIRST, None)
    if vars(config).pop(_MEAN, False):
        config.num_hidden_layers -= 1


def pooling_modules(network: Any) -> list[nn.Module]:
    averaging = [_layers(network)[-1]] if pools_mean(network) else []
    return [*averaging, pooler(network)] if has_fixed_pooler(network) else []


def freeze_pooling(network: Any) -> None:
    """Call it on every network that is built or loaded."""
    has_relu = has_fixed_pooler(network) and _family(network).has_relu
    for module in [*pooling_modules(network), *([network.dropout] if has_relu else [])]:
        module.requires_grad_(False)
        for dropout in module.modules():
            if isinstance(dropout, nn.Dropout):
                dropout.p = 0
    if attention := _biased_attention(network):
        _set_scores(attention, 0)
        attention.register_forward_pre_hook(_without_bias, with_kwargs=True)
    if pools_mean(network):  # another program may have trained it since
        layer = _layers(network)[-1]
        fresh = copy.deepcopy(layer, {id(network.config): network.config})
        _make_average(fresh, _family(network))
        if all(map(torch.equal, layer.parameters(), fresh.parameters())):
            setattr(layer, _INTACT, True)


@contextmanager
def as_saved(network: Any) -> Iterator[None]:
    """Inside, the network's weights pool by the mean in stock transformers too."""
    attention = _biased_attention(network)
    try:
        if attention:
            _set_scores(attention, _DROWNING)
        yield
    finally:
        if attention:
            _set_scores(attention, 0)


@torch.no_grad()
def set_pooler(network: Any, centre: Tensor, length: float) -> None:
    """Make the pooler compute `activated((pooled - centre) / length)`."""
    dense = pooler(network)
    nn.init.eye_(dense.weight).div_(length)
    dense.bias.copy_(_floor(network) - centre / length)


def activated(network: Any, vectors: Tensor) -> Tensor:
    floor = _floor(network)
    return (vectors + floor).relu() if floor else vectors.tanh()


@torch.no_grad()
def _make_average(layer: Any, family: _Family) -> None:
    for weight in layer.parameters():
        weight.zero_()
    nn.init.eye_(layer.get_submodule(f"{family.attention}.{family.value}").weight)
    nn.init.eye_(layer.get_submodule(family.output).weight).mul_(OUTPUT_SCALE)
    for norm in layer.modules():
        if isinstance(norm, nn.LayerNorm):
            norm.weight.fill_(1)


def _floor(network: Any) -> float:
    """What keeps a ReLU linear: five standard deviations of a unit vector's numbers."""
    return float(5 * network.config.hidden_size**-0.5 * _family(network).has_relu)


def _family(network: Any) -> _Family:
    return _FAMILIES[network.config.model_type]


def _layers(network: Any) -> Any:
    return network.base_model.get_submodule(_family(network).layers)


def _biased_attention(network: Any) -> Any:
    is_biased = pools_mean(network) and network.config.model_type == "mpnet"
    return _layers(network)[-1].attention.attn if is_biased else None


@torch.no_grad()
def _set_scores(attention: Any, value: float) -> None:
    attention.q.bias.fill_(value)
    attention.k.bias.fill_(value)


def _without_bias(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[:2], kwargs | {"position_bias": None}
