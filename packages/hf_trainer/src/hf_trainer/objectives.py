"""The loss that an update lowers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from padless.tasks.base import Floats, Loss

AVERAGING = "averaging"
"""Among the inputs where texts are read in windows: each window's share in each text."""


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    return functional.cross_entropy(logits, targets, weights, reduction="sum")


def _binary_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    total = functional.binary_cross_entropy_with_logits(
        logits, targets, pos_weight=weights, reduction="sum"
    )
    return total / int(logits.shape[1])


def _squared_error(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    return functional.mse_loss(logits[:, 0], targets.flatten(), reduction="sum")


def _tag_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    """`targets` has a tag and a weight for each token: [rows, length, 2]."""
    tags, shares = targets.flatten(0, 1).T
    losses: Tensor = functional.cross_entropy(logits.flatten(0, 1), tags.long(), reduction="none")
    return losses.mul(shares).sum()


@dataclass(frozen=True)
class TorchLoss:
    summed: Callable[[Tensor, Tensor, Tensor | None], Tensor]
    problem_type: Literal["single_label_classification", "multi_label_classification", "regression"]
    """What transformers calls it."""
    standardises: bool = False
    """Whether the targets are numbers in any units, which training scales to a variance of 1."""
    per_token: bool = False
    """Whether the head answers for each token, and not for the whole text."""


LOSSES: dict[Loss, TorchLoss] = {
    "cross_entropy": TorchLoss(_cross_entropy, "single_label_classification"),
    "binary_cross_entropy": TorchLoss(_binary_cross_entropy, "multi_label_classification"),
    "squared_error": TorchLoss(_squared_error, "regression", standardises=True),
    "tag_cross_entropy": TorchLoss(
        _tag_cross_entropy, "single_label_classification", per_token=True
    ),
}


class Objective(nn.Module):
    """The sum of the rows' losses, so that passes of any size add up to the same update."""

    def __init__(self, network: nn.Module, loss: Loss, weights: Floats | None) -> None:
        super().__init__()
        self.network, self.summed = network, LOSSES[loss].summed
        self.weights = None if weights is None else torch.tensor(weights, dtype=torch.float32)

    def forward(self, inputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        logits = self.network(**{k: v for k, v in inputs.items() if k != AVERAGING}).logits.float()
        if AVERAGING in inputs:  # a sum, since autocast would make a product in half precision
            logits = (inputs[AVERAGING][..., None] * logits).sum(dim=1)
        if self.weights is not None:
            self.weights = self.weights.to(logits.device)
        return self.summed(logits, targets, self.weights)
