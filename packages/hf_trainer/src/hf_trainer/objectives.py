"""The loss that an update lowers."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_trainer.model import Model
from padless.tasks import TaskName
from padless.tasks.base import Floats

AVERAGING = "averaging"
"""Among the inputs where texts are read in windows: each window's share in each text."""


def _single_label(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    return functional.cross_entropy(logits, targets, weights, reduction="sum")


def _multi_label(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    total = functional.binary_cross_entropy_with_logits(
        logits, targets, pos_weight=weights, reduction="sum"
    )
    return total / int(logits.shape[1])


def _regression(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    return functional.mse_loss(logits[:, 0], targets, reduction="sum")


LOSSES: dict[TaskName, Callable[[Tensor, Tensor, Tensor | None], Tensor]] = {
    "single-label": _single_label,
    "multi-label": _multi_label,
    "regression": _regression,
}


class Objective(nn.Module):
    """The sum of the rows' losses, so that passes of any size add up to the same update."""

    def __init__(self, model: Model, task: TaskName, weights: Floats | None) -> None:
        super().__init__()
        self.network, self.task = model.network, task
        self.weights = None if weights is None else torch.tensor(weights, dtype=torch.float32)

    def forward(self, inputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        logits = self.network(**{k: v for k, v in inputs.items() if k != AVERAGING}).logits.float()
        if AVERAGING in inputs:  # a sum, since autocast would make a product in half precision
            logits = (inputs[AVERAGING][..., None] * logits).sum(dim=1)
        if self.weights is not None:
            self.weights = self.weights.to(logits.device)
        return LOSSES[self.task](logits, targets, self.weights)
