"""A learner that begins with its head fitted to the frozen encoder's vectors."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_trainer.learner import EncoderLearner
from hf_trainer.model import output_layer
from hf_trainer.pooling import pooler, pools_mean, set_pooler
from hf_trainer.world import AccelerateWorld
from padless.batching import Indexes
from padless.classify.baselines import cross_validates
from padless.classify.head import Scores
from padless.classify.linear import (
    Estimate,
    Mask,
    assign_folds,
    fit_linear,
    out_of_fold,
    sample_rows,
)
from padless.classify.scoring import score
from padless.classify.training import class_weights
from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.runs.experiment import Experiment
from padless.tasks.base import Floats
from padless.training.progress import row_progress

_CHECKPOINT = "frozen.pt"
_MODEL = "the head on the frozen encoder, before fine-tuning"


class FrozenHeadLearner(EncoderLearner):
    def __init__(self, experiment: Experiment, splits: Splits, world: AccelerateWorld) -> None:
        super().__init__(experiment, splits, world)
        self.splits = splits
        self.estimate: Estimate | None = None

    def fit_head(self, count: int) -> None:
        """On `count` of the training rows. Every rank calls it."""
        splits, network, seed = self.splits, self.model.network, self.settings.seed
        task, last = splits.schema.task_type, output_layer(self.model.network)
        rows = sample_rows(splits.train, task, count, seed)
        vectors = self.vectors(splits.train.take(rows))
        centre = vectors.mean(axis=0) * (last.bias is not None)
        length = float(np.linalg.norm(vectors - centre, axis=1).mean())
        # Large weights on vectors that hardly differ would make fine-tuning unstable.
        length = max(length, 1.0)
        vectors = (vectors - centre) / length
        if pools_mean(network):
            set_pooler(network, torch.tensor(centre), length)
            vectors, centre, length = np.tanh(vectors), 0 * centre, 1.0

        targets = self.targets.numpy()[rows]
        weights = class_weights(self.settings.class_weights, splits)

        def fit(chosen: Mask | slice) -> tuple[Floats, Floats]:
            return fit_linear(
                vectors[chosen], targets[chosen], task, weights, last.bias is not None
            )

        def held_out_logits(held: Mask) -> Scores:
            weight, bias = fit(~held)
            logits = vectors[held] @ weight.T + bias
            return np.asarray(logits * self.model.scale + self.model.shift)

        # The first rank's head goes to all: another machine's could differ by rounding.
        weight, bias = (self.world.total(part * (not self.world.rank)) for part in fit(slice(None)))
        with torch.no_grad():
            last.weight.copy_(torch.tensor(weight / length))
            if last.bias is not None:
                last.bias.copy_(torch.tensor(bias - weight @ centre / length))
        if cross_validates(splits) and not self.world.rank:
            folds = assign_folds(splits.train, task, seed)[rows]
            self.estimate = Estimate(rows, out_of_fold(folds, held_out_logits), _MODEL)

    def vectors(self, rows: Examples) -> Scores:
        """What the head reads for each row: [rows, size]. The ranks share the work."""
        network, seen = self.model.network, list[Tensor]()
        reader = pooler(network) if pools_mean(network) else output_layer(network)

        def forward(batch: dict[str, Indexes]) -> Scores:
            self.scorer.forward(batch)
            states: Scores = seen.pop().float().cpu().numpy()
            if states.ndim == 2:
                return states
            last = batch["attention_mask"].sum(axis=1) - 1  # a decoder scores every token
            return np.asarray(states[np.arange(len(states)), last])

        vectors = np.zeros((len(rows), reader.in_features))
        mine = np.arange(self.world.rank, len(rows), self.world.size)
        with (
            reader.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])),
            row_progress("frozen encoder", len(mine)) as advance,
        ):
            if len(mine):
                scorer = replace(self.scorer, forward=forward)
                vectors[mine] = score(scorer, rows.take(mine), advance)
        return self.world.total(vectors)

    def save_checkpoint(self, folder: Path) -> None:
        super().save_checkpoint(folder)
        network, state = self.model.network, dict[str, Any]()
        if pools_mean(network):
            state["pooler"] = pooler(network).state_dict()
        if self.estimate:
            state["estimate"] = [*map(torch.tensor, (self.estimate.rows, self.estimate.logits))]
        torch.save(state, folder / _CHECKPOINT)

    def load_checkpoint(self, folder: Path) -> None:
        super().load_checkpoint(folder)
        state = torch.load(folder / _CHECKPOINT, map_location="cpu", weights_only=True)
        if "pooler" in state:
            pooler(self.model.network).load_state_dict(state["pooler"])
        if "estimate" in state:
            rows, logits = state["estimate"]
            self.estimate = Estimate(rows.numpy(), logits.numpy(), _MODEL)
