"""Faster versions of products and dropout. Where none applies, the stock ones run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from padless.allocator import limit_kernel_cache

limit_kernel_cache()

# torch sends fp32 products to MKL, which leaves AVX-512 unused on AMD. oneDNN uses it everywhere.
_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
# Below this many multiplications, setting oneDNN up for a new shape costs more than it saves.
_SMALLEST_PRODUCT = 2**24
# Where launching a kernel costs more than copying weights side by side.
_JOINS_PRODUCTS = ("cuda",)


def linear(layer: Any, x: Tensor) -> Tensor:
    """`layer(x)` for x of [tokens, features]. Adapters and hooked layers run as they are."""
    if (
        _ONEDNN
        and _is_plain(layer)
        and x.device.type == "cpu"
        and x.dtype == layer.weight.dtype == torch.float32
        and len(x) * layer.weight.numel() >= _SMALLEST_PRODUCT
        and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
    ):
        product: Tensor = _Linear.apply(x, layer.weight, layer.bias)
        return product
    return layer(x)  # type: ignore[no-any-return]


def linears(layers: Sequence[Any], x: Tensor) -> Sequence[Tensor]:
    """Several layers on the same input."""
    if x.device.type in _JOINS_PRODUCTS and all(
        _is_plain(layer) and layer.bias is not None for layer in layers
    ):
        weight = torch.cat([layer.weight for layer in layers])
        joined = nn.functional.linear(x, weight, torch.cat([layer.bias for layer in layers]))
        return torch.split(joined, [layer.out_features for layer in layers], dim=1)
    return [linear(layer, x) for layer in layers]


def _is_plain(layer: nn.Module) -> bool:
    hooked = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks
    return type(layer) is nn.Linear and not hooked and "forward" not in vars(layer)


def dropout(layer: Any, x: Tensor) -> Tensor:
    return drop(x, rate_of(layer))


def rate_of(layer: Any) -> float:
    return float(getattr(layer, "p", 0.0)) if layer.training else 0.0


def drop(x: Tensor, rate: float) -> Tensor:
    if not _draws_own_mask(x, rate):
        return nn.functional.dropout(x, rate) if rate else x
    return _Masked.apply(x, _mask(x, rate), 1 / (1 - rate))  # type: ignore[no-any-return]


def mix(weights: Tensor, values: Tensor, rate: float) -> Tensor:
    """`drop(weights, rate) @ values`, without keeping a second copy of the attention weights."""
    if not _draws_own_mask(weights, rate) or torch.is_autocast_enabled("cpu"):
        return drop(weights, rate) @ values
    mixed: Tensor = _MaskedProduct.apply(weights, _mask(weights, rate), values)
    return mixed / (1 - rate)


def _draws_own_mask(x: Tensor, rate: float) -> bool:
    return 0 < rate < 1 and x.device.type == "cpu" and not torch.compiler.is_compiling()


def _mask(x: Tensor, rate: float) -> Tensor:
    """torch's CPU generator is slow, so it only seeds NumPy's, which draws the mask."""
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((x.numel() + 1) // 2)
    keep = bits.view(np.uint32)[: x.numel()] >= np.uint32(rate * 2**32)
    return torch.from_numpy(keep.view(np.uint8)).view(x.shape)


class _Masked(torch.autograd.Function):
    """`x * mask * scale`, keeping one byte an element for the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor, scale: float) -> Tensor:
        ctx.save_for_backward(mask)
        ctx.scale = scale
        return mask.to(x.dtype).mul_(x).mul_(scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0].to(grad.dtype).mul_(grad).mul_(ctx.scale), None, None


class _MaskedProduct(torch.autograd.Function):
    """`(x * mask) @ values`"""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor, values: Tensor) -> Tensor:
        ctx.save_for_backward(x, mask, values)
        return mask.to(x.dtype).mul_(x) @ values

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor]:
        x, mask, values = ctx.saved_tensors
        mask = mask.to(x.dtype)
        for_x = (grad @ values.mT).mul_(mask)
        return for_x, None, mask.mul_(x).mT @ grad


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            _product(grad, weight.T) if for_x else None,
            _product(grad.T, x.T) if for_weight else None,
            grad.sum(dim=0) if for_bias else None,
        )


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias`"""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return product
