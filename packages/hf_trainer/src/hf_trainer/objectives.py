"""The loss that an update lowers."""

from typing import Any

import torch
from torch import Tensor, nn

from hf_trainer.model import Model


class Objective(nn.Module):
    """The sum of the rows' losses, so that passes of any size add up to the same update."""

    def __init__(self, model: Model, task: str, weights: Any) -> None:
        super().__init__()
        self.network, self.task = model.network, task
        self.weights = None if weights is None else torch.tensor(weights, dtype=torch.float32)

    def forward(self, inputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        logits = self.network(**inputs).logits.float()
        if self.weights is not None:
            self.weights = self.weights.to(logits.device)
        if self.task == "regression":
            return nn.functional.mse_loss(logits[:, 0], targets, reduction="sum")
        if self.task == "multi-label":
            total = nn.functional.binary_cross_entropy_with_logits(
                logits, targets, pos_weight=self.weights, reduction="sum"
            )
            return total / int(logits.shape[1])
        return nn.functional.cross_entropy(logits, targets, self.weights, reduction="sum")
