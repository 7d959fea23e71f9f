"""The automatic recipe's settings for a tagger.

They count tokens, since a row may be anything from a phrase to a book.
"""

import math
from typing import Any

import numpy as np

from hf_trainer.choices import mean_tokens
from padless.data.splits import Splits

_BASE_COST, _BASE_LR, _MOST_LR = 12 * 768**2, 5e-5, 5e-4
# Every token is an example, so a small batch is enough, and a short run gains from more updates.
_BATCH_TOKENS, _MOST_BATCH_TOKENS, _BATCHES_AN_EPOCH = 240, 960, 1000
_FROZEN_TOKENS, _FEWEST_TOKENS = 20_000, 2500
_EPOCHS, _MOST_EPOCHS, _FEWEST_UPDATES = 3, 10, 400


def lr(config: Any, layers: int | None) -> float:
    """The peak rate, which is higher for a smaller encoder."""
    cost = min(layers or math.inf, config.num_hidden_layers) * config.hidden_size**2
    return float(f"{min(_BASE_LR * (_BASE_COST / cost) ** 0.8, _MOST_LR):.1e}")


def batch_size(splits: Splits) -> int:
    tokens = mean_tokens(splits)
    wanted = len(splits.train) * tokens / _BATCHES_AN_EPOCH
    return max(1, round(np.clip(wanted, _BATCH_TOKENS, _MOST_BATCH_TOKENS) / tokens))


def updates(steps_per_epoch: int) -> int:
    """How many to make without --time."""
    return max(_EPOCHS * steps_per_epoch, min(_FEWEST_UPDATES, _MOST_EPOCHS * steps_per_epoch))


def frozen_rows(splits: Splits) -> int:
    """The most that the head is fitted on. Beyond these, updates use the time better."""
    return math.ceil(_FROZEN_TOKENS / mean_tokens(splits))


def fewest_rows(splits: Splits) -> int:
    """The fewest that are worth fitting a head or validating on."""
    return math.ceil(_FEWEST_TOKENS / mean_tokens(splits))
