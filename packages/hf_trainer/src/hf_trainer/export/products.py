"""The linear layers and the word embedding of a packed graph, in fp32 or in eight bits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from hf_trainer.export.nodes import FLOAT, RUNTIME, Graph
from hf_trainer.export.quantising import Channels

_WIDE = 768
"""From this many inputs on, a scale for each token adds next to nothing to a product's time."""
_HEADROOM = 1.25
"""Of a fixed scale, for inputs beyond those that the samples showed."""
_ZERO = np.uint8(128)


@dataclass(frozen=True)
class Products:
    graph: Graph

    def linear(self, layers: Sequence[nn.Linear], x: str, has_peaks: bool = False) -> str:
        """The outputs of layers that read the same [tokens, features], side by side."""
        weight, bias = _joined(layers)
        return str(self.graph.Gemm(x, weight.T, bias))

    def look_up(self, table: Tensor, ids: str) -> str:
        return str(self.graph.Gather(table, ids))


@dataclass(frozen=True)
class Int8Products(Products):
    """No scale depends on another token, so neither does an answer depend on another row."""

    channels: Mapping[nn.Linear, Channels]

    def linear(self, layers: Sequence[nn.Linear], x: str, has_peaks: bool = False) -> str:
        """With `has_peaks`, a few tokens are far larger than the rest, and each gets a scale."""
        g, seen = self.graph, self.channels[layers[0]]
        weight, bias = _joined(layers)
        integers, steps = _rounded_in_pairs(weight * seen.size)
        even, bias = g.Mul(g.Sub(x, seen.centre), 1 / seen.size), bias + weight @ seen.centre
        if not has_peaks and len(seen.size) < _WIDE:
            reach = _HEADROOM * float((seen.spread / seen.size).max())
            return self._product(even, reach, integers, steps, bias)
        largest = g.Max(g.ReduceMax(g.Abs(even), [1]), 1e-6)
        product = self._product(g.Mul(even, g.Reciprocal(largest)), 1.0, integers, steps)
        return str(g.Add(g.Mul(product, largest), bias))

    def look_up(self, table: Tensor, ids: str) -> str:
        g, (integers, steps) = self.graph, _rounded(table, table.abs().amax(dim=1))
        return str(g.Mul(g.Cast(g.Gather(integers, ids), to=FLOAT), g.Gather(steps[:, None], ids)))

    def _product(self, x: str, reach: float, integers: Tensor, steps: Tensor, *bias: Tensor) -> str:
        """The product with inputs that lie within `reach` of 0."""
        g, step = self.graph, reach / 127
        given = g.QuantizeLinear(x, step, _ZERO), integers.T, step, steps, _ZERO, np.int8(0)
        return str(g.MatMulIntegerToFloat(*given, *bias, domain=RUNTIME))


def _joined(layers: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
    return torch.cat([one.weight for one in layers]), torch.cat([one.bias for one in layers])


def _rounded_in_pairs(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Round weights so that neither one alone nor the sum of two neighbours leaves eight bits.

    Without VNNI, a processor adds each two products in 16 bits. The usual cure is to use seven
    bits, which nearly doubles the rounding error.
    """
    pairs = nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2))
    return _rounded(weight, torch.cat([weight, pairs.sum(dim=2)], dim=1).abs().amax(dim=1))


def _rounded(matrix: Tensor, largest: Tensor) -> tuple[Tensor, Tensor]:
    """Each row as whole numbers, with 127 for its `largest`, and the step between them."""
    steps = largest.clamp(min=1e-12) / 127
    return (matrix / steps[:, None]).round().to(torch.int8), steps
