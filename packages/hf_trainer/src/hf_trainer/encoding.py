"""Texts as token ids, stored without padding, and padded a batch at a time."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from padless.batching import Indexes
from padless.notices import waiting

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Encoded:
    flat: dict[str, NDArray[np.int32]]
    """`input_ids`, and `token_type_ids` if the model has them: all rows end to end."""
    lengths: Indexes
    starts: Indexes
    truncated: int
    pad_id: int
    pad_left: bool

    def batch(self, rows: Indexes, width: int | None = None) -> dict[str, Indexes]:
        """A model's inputs, each [rows, width]. By default as wide as the longest row."""
        lengths = self.lengths[rows, None]
        width = width or int(lengths.max())
        offsets = np.arange(width) - (width - lengths if self.pad_left else 0)
        real = (offsets >= 0) & (offsets < lengths)
        places = self.starts[rows, None] + offsets * real
        inputs = {"attention_mask": real.astype(np.int64)}
        for name, values in self.flat.items():
            padding = self.pad_id if name == "input_ids" else 0
            inputs[name] = np.where(real, values[places], padding).astype(np.int64)
        return inputs


def encode(
    tokenizer: "PreTrainedTokenizerBase", texts: Sequence[str], text_pairs: Sequence[str] | None
) -> Encoded:
    parts: dict[str, list[NDArray[np.int32]]] = {}
    lengths: list[int] = []
    truncated = 0
    # A server's few rows are not worth the thread that reports a wait.
    is_long = len(texts) > _CHUNK_ROWS
    with waiting("Tokenising", len(texts)) if is_long else nullcontext(None) as advance:
        for start in range(0, len(texts), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            pairs = None if text_pairs is None else list(text_pairs[rows])
            chunk = tokenizer(
                list(texts[rows]), pairs, truncation=True, return_attention_mask=False
            )
            lengths += map(len, chunk["input_ids"])
            truncated += sum(bool(row.overflowing) for row in chunk.encodings or ())
            for name, values in chunk.items():
                parts.setdefault(name, []).append(
                    np.fromiter(chain.from_iterable(values), np.int32)
                )
            if advance:
                advance(len(chunk["input_ids"]))
    sizes = np.array(lengths, dtype=np.int64)
    return Encoded(
        {name: np.concatenate(values) for name, values in parts.items()},
        sizes,
        sizes.cumsum() - sizes,
        truncated,
        tokenizer.pad_token_id,
        tokenizer.padding_side == "left",
    )
