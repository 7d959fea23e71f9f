"""Attention over flat tokens in one call of the FlashAttention kernel that torch comes with."""

import torch
from torch import Tensor
from torch.backends import cuda

from hf_trainer.unpadding.transfer import send


class Ragged:
    """Called like the layouts of `attention`. The kernel is told where rows end, so nothing pads.

    It takes no mask, so a row's tokens must lie side by side.
    """

    def __init__(self, lengths: Tensor, device: torch.device, longest: int | None = None) -> None:
        """`longest` may be too high. With it, `lengths` can be on the device and are not read."""
        self.edges = send(torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int(), device)
        self.one_each = torch.arange(len(lengths) + 1, dtype=torch.int32, device=device)
        self.longest = longest or int(lengths.max())

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, rate: float, window: int | None, first_only: bool
    ) -> Tensor:
        if first_only and window is not None:
            # The kernel would take a row's only query for its last token.
            firsts = self.edges[:-1].long()
            spread = q.new_zeros(k.shape).index_copy(0, firsts, q)
            return self(spread, k, v, rate, window, False).index_select(0, firsts)
        asking = (self.one_each, 1) if first_only else (self.edges, self.longest)
        return _flash(q, k, v, asking, (self.edges, self.longest), rate, window).flatten(1)


def has_flash(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """It needs half precision and an NVIDIA GPU from Ampere on. Windows builds lack it."""
    if device.type != "cuda" or torch.version.hip or head_size % 8 or head_size > 128:
        return False
    sample = torch.empty(1, 1, 8, head_size, dtype=dtype, device=device)
    question = cuda.SDPAParams(sample, sample, sample, None, 0.0, False, False)
    return cuda.can_use_flash_attention(question)


def _flash(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    queries: tuple[Tensor, int],
    keys: tuple[Tensor, int],
    rate: float,
    window: int | None,
) -> Tensor:
    """torch's public wrapper of this operator, `varlen_attn`, has no dropout."""
    if torch.is_autocast_enabled("cuda"):  # which passes this operator by
        q, k, v = (part.to(torch.get_autocast_dtype("cuda")) for part in (q, k, v))
    mixed: Tensor = torch.ops.aten._flash_attention_forward.default(
        *(q, k, v, queries[0], keys[0], queries[1], keys[1], rate),
        is_causal=False,
        return_debug_mask=False,
        window_size_left=window,
        window_size_right=window,
    )[0]
    return mixed
