"""Score a model on noised samples."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch

from fairseq_bart.corpus.dataset import grouped
from fairseq_bart.engine.bart import Bart
from fairseq_bart.engine.unpadded import collate, features
from fairseq_bart.model.kernels import token_losses
from fairseq_bart.noise import Noised, Split
from padless.notices import progress
from padless.tasks.base import Floats

_TOKENS_AT_ONCE = 4096


def evaluate(bart: Bart, samples: Split, title: str) -> dict[str, float]:
    with progress(f"Scoring: {title}", len(samples)) as advance:
        return metrics_of(sum_losses(bart, map(samples.get, range(len(samples))), advance))


@torch.no_grad()
def sum_losses(
    bart: Bart, samples: Iterable[Noised], advance: Callable[[int], None] = lambda _: None
) -> Floats:
    """The summed loss and the number of tokens, and then both for the masked tokens alone."""
    model, sums, done = bart.model.eval(), np.zeros(4), 0
    for group in grouped(samples, lambda sample: len(sample.target), _TOKENS_AT_ONCE):
        batch = bart.to_device(collate(group))
        weight, flat = model.decoder.output_projection.weight, batch["flat"]
        losses = token_losses(features(model, batch), weight, flat["target"]).double()
        masked = losses[flat["masked"]]
        sums += [float(losses.sum()), len(losses), float(masked.sum()), len(masked)]
        advance(done := done + len(group))
    return sums


def metrics_of(sums: Floats) -> dict[str, float]:
    """The metrics from `sum_losses`, in nats a token. `masked_loss` is NaN with no masks."""
    total, tokens, masked_total, masked_tokens = sums.tolist()
    loss = total / tokens
    return {
        "loss": loss,
        "perplexity": math.inf if loss > 700 else math.exp(loss),
        "masked_loss": masked_total / masked_tokens if masked_tokens else math.nan,
    }
