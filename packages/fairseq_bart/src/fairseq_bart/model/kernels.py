"""Faster CPU forms of the three operations that take most of a step.

Each is the plain torch call on other devices. In bf16, products round as autocast's do.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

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
# Without the instructions, torch's bf16 products are slower than its fp32 ones.
_EMULATES_BF16 = probe_cpu().bf16 is False
# Logits are made for this many (token, word) pairs at a time: 128 MB.
_LOGITS_AT_ONCE = 2**25


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`x @ weight.T + bias`, for x of [tokens, width]."""
    if _EMULATES_BF16 and in_cpu_bf16(x):
        with torch.autocast("cpu", enabled=False):
            return linear(_rounded(x), _rounded(weight), _rounded(bias)).bfloat16()
    if not _suits_onednn(x, weight):
        return functional.linear(x, weight, bias)
    output: Tensor = _Linear.apply(x, weight, bias)
    return output


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout in which one 64-bit number decides four elements, as drawing is slow on a CPU."""
    dropped = round(rate * 2**16)
    if x.device.type != "cpu" or not 0 < dropped < 2**16:
        return functional.dropout(x, rate)
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    return x * (draws >= dropped - 2**15).to(x.dtype).mul_(2**16 / (2**16 - dropped))


def projected_loss(
    features: Tensor, weight: Tensor, target: Tensor, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """The summed cross-entropy of `features @ weight.T`: smoothed to train on, and plain to show.

    The plain form holds four [tokens, vocabulary] tensors. This holds a part of one.
    """
    bf16 = in_cpu_bf16(features)
    if not (bf16 or _is_plain_cpu(features)):
        logs = functional.linear(features, weight).float().log_softmax(1)
        plain = functional.nll_loss(logs, target, reduction="sum")
        loss = (1 - smoothing) * plain - smoothing * logs.mean(1).sum() if smoothing else plain
        return loss, plain.detach().clone()
    with torch.autocast("cpu", enabled=False):
        loss, plain = _ProjectedLoss.apply(features.float(), weight, target, bf16, smoothing)
    return loss, plain.detach()


@torch.no_grad()
def token_losses(features: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    """Each token's cross-entropy, for evaluation."""
    rows = _rows_at_once(features, weight)
    parts = zip(features.split(rows), target.split(rows), strict=True)
    return torch.cat(
        [functional.cross_entropy(_product(x, weight), ids, reduction="none") for x, ids in parts]
    )


def in_cpu_bf16(x: Tensor) -> bool:
    mixed = x.device.type == "cpu" and torch.is_autocast_enabled("cpu")
    return mixed and torch.get_autocast_dtype("cpu") == torch.bfloat16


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
    """The projection and its loss. Gradients are made in the forward pass, with logits at hand."""

    @staticmethod
    def forward(
        context: Any, features: Tensor, weight: Tensor, target: Tensor, bf16: bool, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        (loss, lead), to_weight = features.new_zeros(2), torch.empty_like(weight)
        if bf16:
            features, weight = _rounded(features), _rounded(weight)
        to_features: list[Tensor] = []
        rows = _rows_at_once(features, weight)
        for x, ids in zip(features.split(rows), target.split(rows), strict=True):
            logits = _product(x, weight).float()
            right = torch.arange(len(ids)), ids
            if smoothing:  # it adds this share of the right logit's lead over the mean one
                lead += (logits[right] - logits.mean(1)).sum()
            gradient = torch.softmax(logits, 1, out=logits)
            # This caps a token's reported loss at 87 nats, and leaves its gradient exact.
            loss -= gradient[right].clamp(min=torch.finfo(logits.dtype).tiny).log().sum()
            gradient[right] -= 1 - smoothing
            if smoothing:
                gradient -= smoothing / len(weight)
            gradient = gradient.to(x.dtype)
            if x.dtype == to_weight.dtype:
                to_weight.addmm_(gradient.T, x, beta=1 if to_features else 0)
            else:  # the parts are summed in fp32
                (to_weight.add_ if to_features else to_weight.copy_)(gradient.T @ x)
            to_features.append(_product(gradient, weight.T).float())
        context.save_for_backward(torch.cat(to_features), to_weight)
        return loss + smoothing * lead, loss.clone()

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        to_features, to_weight = context.saved_tensors
        if scale == 1:
            return to_features, to_weight, None, None, None
        return to_features * scale, to_weight * scale, None, None, None


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _suits_onednn(x, weight):
        return functional.linear(x, weight, bias)
    output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return output


def _rounded(x: Tensor) -> Tensor:
    """Round an operand to bf16. Emulation keeps it in fp32, in which real bf16 units sum too."""
    return x.bfloat16().float() if _EMULATES_BF16 else x.bfloat16()


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return _ONEDNN and _is_plain_cpu(x) and len(x) * weight.numel() >= SMALLEST_ONEDNN_PRODUCT


def _is_plain_cpu(x: Tensor) -> bool:
    on_cpu = x.device.type == "cpu" and x.dtype == torch.float32
    return on_cpu and not torch.is_autocast_enabled("cpu")


def _rows_at_once(features: Tensor, weight: Tensor) -> int:
    parts = -(-len(features) * len(weight) // _LOGITS_AT_ONCE)
    return -(-len(features) // parts)
