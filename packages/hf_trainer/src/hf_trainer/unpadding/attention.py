"""Attention over flat tokens in which no row sees another, in three layouts.

Each takes keys and values of [tokens, heads, size], and queries of the same shape or, with
`first_only`, of [rows, heads, size]. It returns [tokens or rows, heads * size]. With a `window`, a
token sees only those at most that far away. `biased` gives a layout for models that have no window,
and add to each score a term for the distance of its two tokens.
"""

import copy
from collections.abc import Callable
from itertools import groupby
from typing import Self

import torch
from torch import Tensor
from torch.backends import cuda
from torch.nn.functional import scaled_dot_product_attention

from hf_trainer.unpadding.kernels import mix, send

_MOST_BUCKETS = 3
_WIDTH_STEP = 32
CPU_CALL_PAIRS = 1200
"""One more call of attention costs a CPU as much as this many pairs of tokens."""
# Ascend's fused attention wants a row of the mask for every query.
_BROADCASTS_MASKS = ("cpu", "cuda", "mps")

Bias = Callable[[Tensor], Tensor]
"""Maps key positions minus query positions, of any shape, to [..., heads] to add to the scores."""


class RowByRow:
    """Attention in one call for each run of equally long rows, for long rows on a CPU."""

    def __init__(self, lengths: Tensor, columns: Tensor, device: torch.device) -> None:
        runs = [(len(list(rows)), length) for length, rows in groupby(lengths.tolist())]
        self.rows = [rows for rows, _ in runs]
        self.tokens = [rows * length for rows, length in runs]
        parts = zip(columns.split(self.tokens), self.rows, strict=True)
        self.columns = [part.view(rows, -1) for part, rows in parts]
        self.biases: list[Tensor | None] = [None] * len(runs)

    def biased(self, bias: Bias) -> Self:
        layout = copy.copy(self)
        layout.biases = [_bias(bias, columns) for columns in self.columns]
        return layout

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, rate: float, window: int | None, first_only: bool
    ) -> Tensor:
        queries = q.split(self.rows if first_only else self.tokens)
        parts = zip(queries, k.split(self.tokens), v.split(self.tokens), strict=True)
        outputs = []
        for columns, bias, flat in zip(self.columns, self.biases, parts, strict=True):
            q, k, v = (_by_head(part, len(columns)) for part in flat)
            near = None if window is None else _near(columns, window, first_only)
            bias = None if bias is None else bias[:, :, : q.shape[2]].to(q.dtype)
            outputs.append(_by_token(_attend(q, k, v, near if bias is None else bias, rate)))
        return torch.cat(outputs)


class Bucketed:
    """Attention in a few calls, each on rows of like length, padded for that call alone.

    Every index is made once a batch, on the host, so a layer never waits for the device. On an
    accelerator masks are boolean and widths are few, as Ascend's fused attention wants.
    """

    def __init__(self, lengths: Tensor, columns: Tensor, device: torch.device) -> None:
        starts = lengths.cumsum(0) - lengths
        gather, real_slots, self.rows, self.slots, self.real, self.columns = [], [], [], [], [], []
        order = lengths.argsort(descending=True, stable=True)
        for rows, width in (_cpu_buckets if device.type == "cpu" else _buckets)(order, lengths):
            offsets = torch.arange(width)
            real = offsets < lengths[rows, None]
            # A slot past the end reads the row's first token, and is masked.
            tokens = starts[rows, None] + offsets * real
            gather.append(tokens.flatten())
            real_slots.append(real.flatten())
            self.rows.append(len(rows))
            self.slots.append(real.numel())
            self.real.append(send(real[:, None, None], device))
            self.columns.append(send(columns[tokens], device))
        slots = torch.cat(real_slots).nonzero()[:, 0]
        self.gather = send(torch.cat(gather), device)
        self.scatter = send(slots[torch.cat(gather)[slots].argsort()], device)
        self.order, self.unorder = send(order, device), send(order.argsort(), device)
        self.biases: list[Tensor] = []

    def biased(self, bias: Bias) -> Self:
        layout = copy.copy(self)
        layout.biases = [
            _bias(bias, columns).masked_fill(~real, -torch.inf)
            for columns, real in zip(self.columns, self.real, strict=True)
        ]
        return layout

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, rate: float, window: int | None, first_only: bool
    ) -> Tensor:
        keys, values = (flat.index_select(0, self.gather).split(self.slots) for flat in (k, v))
        if first_only:
            queries = q.index_select(0, self.order).split(self.rows)
        else:
            queries = q.index_select(0, self.gather).split(self.slots)
        outputs = []
        for index, rows in enumerate(self.rows):
            q, k, v = (_by_head(part[index], rows) for part in (queries, keys, values))
            mask = self.real[index]
            if self.biases:
                mask = self.biases[index][:, :, : q.shape[2]].to(q.dtype).contiguous()
            elif window is not None:
                mask = mask & _near(self.columns[index], window, first_only)
            elif q.device.type not in _BROADCASTS_MASKS:
                mask = mask.expand(-1, -1, q.shape[2], -1).contiguous()
            outputs.append(_by_token(_attend(q, k, v, mask, rate)))
        return torch.cat(outputs).index_select(0, self.unorder if first_only else self.scatter)


def _buckets(order: Tensor, lengths: Tensor) -> list[tuple[Tensor, int]]:
    """Group rows from long to short, with a new bucket whenever half the width would do."""
    widths = (-(-lengths[order] // _WIDTH_STEP) * _WIDTH_STEP).tolist()
    starts = [0]
    for place, width in enumerate(widths):
        if 2 * width <= widths[starts[-1]] and len(starts) < _MOST_BUCKETS:
            starts.append(place)
    return _cut(order, widths, starts)


def _cpu_buckets(order: Tensor, lengths: Tensor) -> list[tuple[Tensor, int]]:
    """Group rows from long to short, with a new bucket once its padding costs as much as a call."""
    widths, starts, wasted = lengths[order].tolist(), [0], 0
    for place, width in enumerate(widths):
        wasted += widths[starts[-1]] ** 2 - width**2
        if wasted > CPU_CALL_PAIRS:
            starts, wasted = [*starts, place], 0
    return _cut(order, widths, starts)


def _cut(order: Tensor, widths: list[int], starts: list[int]) -> list[tuple[Tensor, int]]:
    ends = [*starts[1:], len(widths)]
    return [(order[start:end], widths[start]) for start, end in zip(starts, ends, strict=True)]


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    """Attention on [rows, heads, length, size]. `mask` is boolean, or is added to the scores."""
    if q.device.type == "cpu" and torch.is_autocast_enabled("cpu"):
        # These products are small and each has a new shape. In bf16, oneDNN would compile a
        # kernel for every one, and push the layers' kernels out of its cache.
        mask = mask.float() if mask is not None and mask.is_floating_point() else mask
        with torch.autocast("cpu", enabled=False):
            return _attend(q.float(), k.float(), v.float(), mask, rate).to(v.dtype)
    if not rate or q.device.type != "cpu":
        return scaled_dot_product_attention(q, k, v, mask, rate)
    # The fused CPU kernel has no dropout, and the fallback draws its mask slowly.
    scores = (q * q.shape[-1] ** -0.5) @ k.transpose(2, 3)
    if mask is not None:
        scores += mask if mask.is_floating_point() else torch.where(mask, 0.0, -torch.inf)
    return mix(scores.softmax(dim=-1), v, rate)


def _near(columns: Tensor, window: int, first_only: bool) -> Tensor:
    """A [rows, 1, queries, length] mask of the tokens within `window`, from [rows, length]."""
    querying = columns[:, :1] if first_only else columns
    return ((querying[:, :, None] - columns[:, None, :]).abs() <= window)[:, None]


def _bias(bias: Bias, columns: Tensor) -> Tensor:
    """[rows, length] positions to [rows, heads, length, length]."""
    return bias(columns[:, None, :] - columns[:, :, None]).permute(0, 3, 1, 2).contiguous()


def _by_head(flat: Tensor, rows: int) -> Tensor:
    """[rows * length, heads, size] to [rows, heads, length, size]."""
    return flat.view(rows, -1, *flat.shape[1:]).transpose(1, 2)


def _by_token(mixed: Tensor) -> Tensor:
    return mixed.transpose(1, 2).reshape(-1, mixed.shape[1] * mixed.shape[3])


class Ragged:
    """Attention in one call of torch's FlashAttention kernel, which is told where rows end.

    It takes no mask, so a row's tokens must lie side by side.
    """

    def __init__(self, lengths: Tensor, device: torch.device, longest: int | None = None) -> None:
        # `longest` may be too high. With it, `lengths` can be on the device and are not read.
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
        querying = (self.one_each, 1) if first_only else (self.edges, self.longest)
        return _flash(q, k, v, querying, (self.edges, self.longest), rate, window).flatten(1)


def has_flash(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """Whether the flash kernel runs: half precision, NVIDIA from Ampere on, and not Windows."""
    if device.type != "cuda" or torch.version.hip or head_size % 8 or head_size > 128:
        return False
    sample = torch.empty(1, 1, 8, head_size, dtype=dtype, device=device)
    params = cuda.SDPAParams(sample, sample, sample, None, 0.0, False, False)
    return cuda.can_use_flash_attention(params)


def _flash(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    queries: tuple[Tensor, int],
    keys: tuple[Tensor, int],
    rate: float,
    window: int | None,
) -> Tensor:
    """Call the flash operator directly, since torch's wrapper, `varlen_attn`, has no dropout."""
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
