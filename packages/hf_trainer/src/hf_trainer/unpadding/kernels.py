"""Faster versions of products, dropout and copies. Where none applies, the stock ones run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from padless.allocator import limit_kernel_cache
from padless.devices.hardware import (
    SMALLEST_ONEDNN_PRODUCT,
    describe_processor,
    prefers_onednn,
    probe_cpu,
)

limit_kernel_cache()

_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    and prefers_onednn(describe_processor(), torch.backends.cpu.get_cpu_capability())
)
_SMALLEST_PRODUCT = SMALLEST_ONEDNN_PRODUCT
# Without the instructions, torch's bf16 products are slower than its fp32 ones.
_EMULATES_BF16 = probe_cpu().bf16 is False
# Where launching a kernel costs more than copying weights side by side.
_JOINS_PRODUCTS = ("cuda",)


def linear(layer: Any, x: Tensor) -> Tensor:
    """`layer(x)` for x of [tokens, features]. Adapters and hooked layers run as they are."""
    if x.device.type == "cpu" and _is_plain(layer) and not torch.compiler.is_compiling():
        if _in_bf16(x) and _EMULATES_BF16 and layer.weight.dtype == torch.float32:
            # What the instructions compute: operands rounded to bf16, and sums in fp32.
            with torch.autocast("cpu", enabled=False):
                product: Tensor = _WidenedLinear.apply(x.bfloat16(), layer.weight, layer.bias)
            return product
        in_fp32 = x.dtype == layer.weight.dtype == torch.float32
        if in_fp32 and _suits_onednn(x, layer.weight) and not torch.is_autocast_enabled("cpu"):
            return _Linear.apply(x, layer.weight, layer.bias)  # type: ignore[no-any-return]
    return layer(x)  # type: ignore[no-any-return]


def linears(layers: Sequence[Any], x: Tensor) -> Sequence[Tensor]:
    """Apply several linear layers to the same input."""
    if x.device.type in _JOINS_PRODUCTS and all(
        _is_plain(layer) and layer.bias is not None for layer in layers
    ):
        weight = torch.cat([layer.weight for layer in layers])
        joined = nn.functional.linear(x, weight, torch.cat([layer.bias for layer in layers]))
        return torch.split(joined, [layer.out_features for layer in layers], dim=1)
    if _in_bf16(x) and all(map(_is_plain, layers)):
        x = x.bfloat16()  # or each layer converts it, and keeps its own copy
    return [linear(layer, x) for layer in layers]


def _in_bf16(x: Tensor) -> bool:
    mixed = x.device.type == "cpu" and torch.is_autocast_enabled("cpu")
    return mixed and torch.get_autocast_dtype("cpu") == torch.bfloat16


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return _ONEDNN and len(x) * weight.numel() >= _SMALLEST_PRODUCT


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
    if not _draws_own_mask(weights, rate):
        return drop(weights, rate) @ values
    mixed: Tensor = _MaskedProduct.apply(weights, _mask(weights, rate), values)
    return mixed / (1 - rate)


def _draws_own_mask(x: Tensor, rate: float) -> bool:
    return 0 < rate < 1 and x.device.type == "cpu" and not torch.compiler.is_compiling()


def _mask(x: Tensor, rate: float) -> Tensor:
    """Draw a dropout mask with NumPy's generator, seeded from torch's, which is slow on a CPU."""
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


class _WidenedLinear(torch.autograd.Function):
    """A bf16 linear layer through fp32 products. It keeps its input in bf16, as autocast does."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = weight.bfloat16()
        ctx.save_for_backward(x, weight)
        return _widened(x, weight, None if bias is None else bias.bfloat16().float()).bfloat16()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), grad = ctx.saved_tensors, grad.float()
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            _widened(grad, weight.T).bfloat16() if for_x else None,
            _widened(grad.T, x.T) if for_weight else None,
            grad.sum(dim=0) if for_bias else None,
        )


def _widened(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    multiply = _product if _suits_onednn(left, right) else nn.functional.linear
    return multiply(left.float(), right.float(), bias)


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias`"""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return product


def send(values: Tensor, device: torch.device) -> Tensor:
    """Copy to a device. On CUDA it does not wait for the queued work, which would idle the GPU."""
    if device.type == "cuda" and values.device.type == "cpu":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def read_later(scalar: Tensor) -> Callable[[], float]:
    """Start to copy a scalar to the host. Reading it waits only for the work queued so far."""
    if scalar.device.type != "cuda":
        return lambda: float(scalar)
    copy, copied = scalar.to("cpu", non_blocking=True), torch.cuda.Event()
    copied.record()

    def read() -> float:
        copied.synchronize()
        return float(copy)

    return read
