"""Texts as a tagger reads them: word pieces in overlapping windows, and the words that they form.

Every piece learns a tag, as transformers' pipeline expects. Decisions are made for whole words.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from padless.batching import Indexes
from padless.classify.inputs import Inputs
from padless.classify.ragged import Ragged
from padless.tasks.base import Floats, Scores
from padless.tasks.entities.tags import Words, log_softmax, true_tags
from padless.tokens.boundaries import Characters
from padless.tokens.encoded import Encoded, Windows, ranges

WINDOW, WHOLE_WORDS = "padless_window", "padless_whole_words"
"""Keys in a tagger's `config.json`."""

# Of a window's tokens, this share at each side is only context, unless the text ends there.
_MARGIN = 1 / 6
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Pieces:
    windows: Windows
    places: Indexes
    """For each piece, its place among the windows' tokens, in the window with the most context."""
    sizes: Indexes
    """For each word: its number of pieces, its row, and its start and end there."""
    rows: Indexes
    starts: Indexes
    ends: Indexes

    @property
    def lengths(self) -> Indexes:
        """The number of tokens in each text's windows."""
        return self.windows.lengths

    @property
    def firsts(self) -> Indexes:
        """Each word's first piece."""
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def tags(self, targets: Ragged) -> tuple[Indexes, Floats]:
        """Each piece's tag, and its weight. A word's pieces weigh 1 together."""
        of_words = true_tags(self.rows, self.starts, self.ends, targets)
        tags = np.repeat(of_words + of_words % 2, self.sizes)
        tags[self.firsts] = of_words
        return tags, np.repeat(1 / self.sizes, self.sizes)

    def means(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a line for each piece to their mean for each word."""
        if not len(values):
            return values
        return np.asarray(np.add.reduceat(values, self.firsts) / self.sizes[:, None])

    def word_logits(self, logits: Scores) -> Floats:
        """All of a word's pieces vote on its label, and the first tells `B-` from `I-`."""
        logs = log_softmax(logits.astype(np.float64))
        either = logs.copy()
        either[:, 1:] = np.logaddexp(logs[:, 1::2], logs[:, 2::2]).repeat(2, axis=1)
        return np.asarray(self.means(either) + (logs - either)[self.firsts])

    def tables(self, values: Floats) -> Ragged:
        """Each row's table, from a line of values for each word."""
        lengths = np.bincount(self.rows, minlength=len(self.windows.counts))
        return Words(self.starts, self.ends, values, lengths).tables()


class PieceEncoder:
    def __init__(self, tokenizer: str, config: dict[str, Any]) -> None:
        """`tokenizer` is the content of a `tokenizer.json`, and `config` that of `config.json`."""
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers

        own = self.tokenizer = Tokenizer.from_str(tokenizer)
        own.no_padding()
        own.no_truncation()
        own.encode_special_tokens = True  # so that a typed [SEP] is text
        if isinstance(own.model, models.WordPiece) and own.pre_tokenizer:
            # Else a name and the emoji after it would be one [UNK].
            symbols = pre_tokenizers.Split(Regex(r"[\p{S}\x{FE0F}]"), "isolated")
            own.pre_tokenizer = pre_tokenizers.Sequence([own.pre_tokenizer, symbols])
        probe = own.encode("a")
        body = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        self.before, self.after = probe.ids[: body[0]], probe.ids[body[-1] + 1 :]
        self.window: int = config[WINDOW]
        self.body = self.window - len(self.before) - len(self.after)
        self.whole_words, self.pad_id = config[WHOLE_WORDS], config["pad_token_id"]

    @classmethod
    def read(cls, folder: Path) -> Self:
        config = json.loads((folder / "config.json").read_bytes())
        return cls((folder / "tokenizer.json").read_text(encoding="utf-8"), config)

    def __call__(self, inputs: Inputs) -> Pieces:
        texts = inputs.texts
        ids, offsets, lengths = self._tokenize(texts)
        windows, places = self._in_windows(ids, lengths)
        characters = Characters.of(texts)
        starts, ends = characters.trimmed(*offsets.T + characters.firsts.repeat(lengths))
        is_visible = starts < ends
        starts, ends = starts[is_visible], ends[is_visible]

        # No word ends inside a piece, and the bytes of one character are pieces with one offset.
        size = len(characters.kinds) + 1
        depth = np.bincount(starts + 1, minlength=size) - np.bincount(ends, minlength=size)
        edges = np.flatnonzero(~characters.joins(self.whole_words) & (depth.cumsum()[:-1] == 0))
        words, sizes = np.unique(edges.searchsorted(starts, "right") - 1, return_counts=True)
        rows = characters.rows_of(edges[words])
        spans = (edges[words + side] - characters.firsts[rows] for side in (0, 1))
        return Pieces(windows, places[is_visible], sizes, rows, *spans)

    def _tokenize(self, texts: Sequence[str]) -> tuple[Indexes, Indexes, Indexes]:
        """All the texts' ids and offsets end to end, and each text's number of them."""
        ids, offsets, lengths = [], [], list[int]()
        for start in range(0, len(texts), _CHUNK_ROWS):
            some = [*texts[start : start + _CHUNK_ROWS]]
            rows = self.tokenizer.encode_batch(some, add_special_tokens=False)
            ids.append(np.fromiter(chain.from_iterable(row.ids for row in rows), np.int32))
            pairs = chain.from_iterable(row.offsets for row in rows)
            offsets.append(np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2))
            lengths += map(len, rows)
        return np.concatenate(ids), np.concatenate(offsets), np.array(lengths, dtype=np.int64)

    def _in_windows(self, ids: Indexes, lengths: Indexes) -> tuple[Windows, Indexes]:
        """Full windows, evenly spread over each text, and every token's best place in them."""
        stride = self.body - 2 * int(_MARGIN * self.body)
        beyond = np.maximum(lengths - self.body, 0)
        counts = -(-beyond // stride) + 1
        text, number = np.repeat(np.arange(len(counts)), counts), ranges(0 * counts, counts)
        starts = (lengths.cumsum() - lengths)[text]
        starts += number * beyond[text] // np.maximum(counts - 1, 1)[text]
        sizes = np.minimum(lengths, self.body)[text]

        special = np.array(self.before + self.after, dtype=np.int32)
        totals = sizes + len(special)
        bodies = totals.cumsum() - totals + len(self.before)
        flat, is_body = np.empty(totals.sum(), np.int32), np.zeros(totals.sum(), bool)
        is_body[ranges(bodies, sizes)] = True
        flat[is_body], flat[~is_body] = ids[ranges(starts, sizes)], np.tile(special, len(sizes))
        encoded = Encoded({"input_ids": flat}, totals, np.zeros(len(counts), bool), self.pad_id)

        # A window takes over from the one before in the middle of their overlap.
        takes_over = np.where(number > 0, (starts + np.roll(starts + sizes, 1)) // 2, starts)
        owned = np.diff(takes_over, append=len(ids))
        return Windows(encoded, counts), ranges(bodies + takes_over - starts, owned)
