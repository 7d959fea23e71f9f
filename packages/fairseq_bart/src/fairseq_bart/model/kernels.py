"""Faster CPU forms of the three operations that take most of a step.

Each is the plain torch call on other devices and under mixed precision.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from padless.allocator import limit_kernel_cache

limit_kernel_cache()

# torch's default, MKL, leaves AVX-512 unused on AMD. With AVX2 alone it is faster than oneDNN.
_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
# Logits are made for this many (token, word) pairs at a time: 128 MB.
_LOGITS_AT_ONCE = 2**25


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """x is [tokens, width]."""
    if not (_ONEDNN and _is_plain_cpu(x)):
        return functional.linear(x, weight, bias)
    output: Tensor = _Linear.apply(x, weight, bias)
    return output


def dropout(x: Tensor, rate: float) -> Tensor:
    """Drawing is the slow part on a CPU, so one 64-bit number decides four elements."""
    dropped = round(rate * 2**16)
    if x.device.type != "cpu" or not 0 < dropped < 2**16:
        return functional.dropout(x, rate)
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    return x * (draws >= dropped - 2**15).to(x.dtype).mul_(2**16 / (2**16 - dropped))


def projected_loss(features: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    """The summed cross-entropy of `features @ weight.T`, for training.

    The plain form holds four [tokens, vocabulary] tensors. This holds a part of one.
    """
    if not _is_plain_cpu(features):
        logits = functional.linear(features, weight).float()
        return functional.cross_entropy(logits, target, reduction="sum")
    loss: Tensor = _ProjectedLoss.apply(features, weight, target)
    return loss


@torch.no_grad()
def token_losses(features: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    """Each token's cross-entropy, for evaluation."""
    rows = _rows_at_once(features, weight)
    parts = zip(features.split(rows), target.split(rows), strict=True)
    return torch.cat(
        [functional.cross_entropy(_product(x, weight), ids, reduction="none") for x, ids in parts]
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = context.saved_tensors
        # oneDNN would have to copy the transposed gradient, and so gains nothing on the second.
        return _product(gradient, weight.T), gradient.T @ x, gradient.sum(0)


class _ProjectedLoss(torch.autograd.Function):
    """The gradients are made in the forward pass, while each part's logits are at hand."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, target: Tensor) -> Tensor:
        loss, to_weight = features.new_zeros(()), torch.empty_like(weight)
        to_features: list[Tensor] = []
        rows = _rows_at_once(features, weight)
        for x, ids in zip(features.split(rows), target.split(rows), strict=True):
            logits = _product(x, weight)
            gradient = torch.softmax(logits, 1, out=logits)
            right = torch.arange(len(ids)), ids
            # This caps a token's reported loss at 87 nats, and leaves its gradient exact.
            loss -= gradient[right].clamp(min=torch.finfo(x.dtype).tiny).log().sum()
            gradient[right] -= 1
            to_weight.addmm_(gradient.T, x, beta=1 if to_features else 0)
            to_features.append(_product(gradient, weight.T))
        context.save_for_backward(torch.cat(to_features), to_weight)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, Tensor, None]:
        to_features, to_weight = context.saved_tensors
        if scale == 1:
            return to_features, to_weight, None
        return to_features * scale, to_weight * scale, None


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not (_ONEDNN and _is_plain_cpu(x)):
        return functional.linear(x, weight, bias)
    output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return output


def _is_plain_cpu(x: Tensor) -> bool:
    on_cpu = x.device.type == "cpu" and x.dtype == torch.float32
    return on_cpu and not torch.is_autocast_enabled("cpu")


def _rows_at_once(features: Tensor, weight: Tensor) -> int:
    parts = -(-len(features) * len(weight) // _LOGITS_AT_ONCE)
    return -(-len(features) // parts)
