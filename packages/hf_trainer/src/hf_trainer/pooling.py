"""Mean pooling inside a stock classifier, so that plain transformers still loads the model.

BERT's head reads the first token. One more layer puts the mean there: with zero queries and keys
its attention is uniform over the real tokens, its values pass through, and its output is scaled so
far up that the first token's own state no longer counts. The pooler then centres and shrinks that
vector into the range where its tanh is nearly linear. Neither is ever trained.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

_MARK = "padless_mean_pooling"
# Their layers are BERT's, and their heads begin with a square product and a tanh.
_FAMILIES = ("bert", "ernie", "roberta", "xlm-roberta")
_OUTPUT_SCALE = 100
_FEWEST_TO_SPARE_ONE = 12


def pools_mean(network: Any) -> bool:
    return bool(getattr(network.config, _MARK, False))


def pooler(network: Any) -> nn.Linear:
    dense: nn.Linear = (getattr(network.base_model, "pooler", None) or network.classifier).dense
    return dense


@torch.no_grad()
def add_mean_pooling(network: Any, in_place_of_last: bool = False) -> None:
    """Add the layer that averages the tokens. Families not listed keep their own pooling."""
    config = network.config
    if config.model_type not in _FAMILIES or config.is_decoder or pools_mean(network):
        return
    layers = network.base_model.encoder.layer
    layer = copy.deepcopy(layers[-1], {id(config): config})
    for weight in layer.parameters():
        weight.zero_()
    nn.init.eye_(layer.attention.self.value.weight)
    nn.init.eye_(layer.attention.output.dense.weight).mul_(_OUTPUT_SCALE)
    for norm in (layer.attention.output.LayerNorm, layer.output.LayerNorm):
        norm.weight.fill_(1)
    if in_place_of_last and len(layers) >= _FEWEST_TO_SPARE_ONE:
        del layers[-1]
    layer.attention.self.layer_idx = len(layers)
    layers.append(layer)
    config.num_hidden_layers = len(layers)
    setattr(config, _MARK, True)


def drop_mean_pooling(config: Any) -> None:
    """Have a model load without the layer that averages its tokens."""
    if vars(config).pop(_MARK, False):
        config.num_hidden_layers -= 1


def pooling_modules(network: Any) -> list[nn.Module]:
    return [network.base_model.encoder.layer[-1], pooler(network)] if pools_mean(network) else []


def freeze_pooling(network: Any) -> None:
    for module in pooling_modules(network):
        module.requires_grad_(False)
        for dropout in module.modules():
            if isinstance(dropout, nn.Dropout):
                dropout.p = 0


@torch.no_grad()
def set_pooler(network: Any, centre: Tensor, length: float) -> None:
    """Make the pooler compute `tanh((mean - centre) / length)`."""
    dense = pooler(network)
    nn.init.eye_(dense.weight).div_(length)
    dense.bias.copy_(-centre / length)
