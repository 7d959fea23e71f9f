"""A learner that begins with its head fitted to the frozen encoder's vectors."""

from pathlib import Path
from typing import Any

import torch

from hf_trainer.learner import EncoderLearner
from hf_trainer.pooling import has_fixed_pooler, pooler
from hf_trainer.recipe.head import ESTIMATED, FrozenHead
from hf_trainer.world import AccelerateWorld
from padless.data.splits import Splits
from padless.fitting.linear import Estimate, Frozen
from padless.runs.experiment import Experiment

_CHECKPOINT = "frozen.pt"


class FrozenHeadLearner(EncoderLearner):
    def __init__(self, experiment: Experiment, splits: Splits, world: AccelerateWorld) -> None:
        super().__init__(experiment, splits, world)
        self.splits = splits
        self.estimate: Estimate | None = None
        self.frozen: Frozen | None = None
        self.own_vectors: Frozen | None = None
        """The training rows', until the first update. No checkpoint has them."""

    def fit_head(self, count: int) -> None:
        """Fit the head on `count` of the training rows. Every rank calls it."""
        head = FrozenHead(self.model, self.settings, self.splits, self.world, self.precision)
        head.fit(count)
        self.estimate, self.frozen, self.own_vectors = head.estimate, head.frozen, head.own

    def save_checkpoint(self, folder: Path) -> None:
        super().save_checkpoint(folder)
        network, state = self.model.network, dict[str, Any]()
        if has_fixed_pooler(network):
            state["pooler"] = pooler(network).state_dict()
        if self.estimate:
            state["estimate"] = [*map(torch.tensor, (self.estimate.rows, self.estimate.logits))]
            state["estimated"] = self.estimate.model
        if self.frozen:
            state["frozen"] = [*map(torch.tensor, (self.frozen.rows, self.frozen.vectors))]
        torch.save(state, folder / _CHECKPOINT)

    def load_checkpoint(self, folder: Path) -> None:
        super().load_checkpoint(folder)
        state = torch.load(folder / _CHECKPOINT, map_location="cpu", weights_only=True)
        if "pooler" in state:
            pooler(self.model.network).load_state_dict(state["pooler"])
        if "estimate" in state:
            rows, logits = state["estimate"]
            self.estimate = Estimate(
                rows.numpy(), logits.numpy(), state.get("estimated", ESTIMATED)
            )
        if "frozen" in state:
            self.frozen = Frozen(*(part.numpy() for part in state["frozen"]))
