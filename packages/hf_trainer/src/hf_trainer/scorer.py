"""Score texts with a transformers classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hf_trainer.encoding import encode
from padless.batching import Indexes, split_by_tokens
from padless.classify.head import Scores
from padless.devices.placement import Placement

# On a CPU, larger passes only fall out of the cache.
CPU_TOKENS, ACCELERATOR_TOKENS = 2048, 16384


@dataclass(frozen=True)
class EncoderScorer:
    forward: Callable[[dict[str, Indexes]], Scores]
    """From a padded batch to logits: torch or ONNX Runtime."""
    tokenizer: Any
    tokens_per_pass: int
    pads: bool
    """Whether `forward` computes on padding."""
    equal_lengths: bool = False
    """Whether only rows of one length may share a padded pass."""

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        encoded = encode(self.tokenizer, texts, text_pairs)
        order = np.argsort(-encoded.lengths, kind="stable")
        if self.pads:
            shortest = 1 if self.equal_lengths else 0.9
            passes = _of_like_length(order, encoded.lengths, self.tokens_per_pass, shortest)
        else:
            passes = list(split_by_tokens(order, encoded.lengths[order], self.tokens_per_pass))
        scores = np.concatenate([self.forward(encoded.batch(rows)) for rows in passes])
        return np.asarray(scores[order.argsort()])


def _of_like_length(
    order: Indexes, lengths: Indexes, budget: int, shortest: float
) -> list[Indexes]:
    """Passes over rows sorted longest first, in which each row fills the share `shortest`."""
    passes = []
    while len(order):
        width = lengths[order[0]]
        rows = order[: max(1, budget // width)]
        passes.append(rows[lengths[rows] >= shortest * width])
        order = order[len(passes[-1]) :]
    return passes


def torch_scorer(
    network: Any, tokenizer: Any, precision: str, tokens_per_pass: int | None = None
) -> EncoderScorer:
    import torch

    from hf_trainer.unpadding import device_inputs, is_unpadded
    from hf_trainer.world import DTYPES

    device = network.device

    def forward(batch: dict[str, Indexes]) -> Scores:
        inputs = device_inputs(network, batch, device, DTYPES[precision])
        network.eval()
        mixed = precision != "fp32"
        with (
            torch.no_grad(),
            torch.autocast(device.type, DTYPES[precision] if mixed else None, mixed),
        ):
            logits: Scores = network(**inputs).logits.float().cpu().numpy()
        return logits

    usual = CPU_TOKENS if device.type == "cpu" else ACCELERATOR_TOKENS
    budget = min(usual, tokens_per_pass or usual)
    return EncoderScorer(forward, tokenizer, budget, pads=not is_unpadded(network))


def load_network(folder: Path) -> Any:
    from hf_trainer.pretrained import load_classifier

    return load_classifier(str(folder), use_safetensors=True)


def load_scorer(folder: Path, placement: Placement) -> EncoderScorer:
    from hf_trainer.pretrained import load_tokenizer
    from hf_trainer.unpadding import can_unpad, unpad
    from hf_trainer.world import open_device

    network = load_network(folder).to(open_device(placement))
    if can_unpad(network):
        unpad(network)
    # A regressor's last layer works in the user's units, which half precision may not hold.
    precision = "fp32" if network.config.problem_type == "regression" else placement.precision
    return torch_scorer(network, load_tokenizer(str(folder)), precision)
