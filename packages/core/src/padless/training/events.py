"""What the training loop reports as it goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from padless.runs.checkpoints import State
from padless.training.learner import Update


@dataclass(frozen=True)
class Stepped:
    step: int
    epoch: int
    lr: float
    update: Update
    seconds: float

    def line(self) -> dict[str, Any]:
        return {
            "split": "train",
            "step": self.step,
            "epoch": self.epoch,
            "loss": self.update.loss,
            "lr": self.lr,
            "rows": self.update.rows,
            "tokens": self.update.tokens,
            "seconds": round(self.seconds, 4),
        }


@dataclass(frozen=True)
class Evaluated:
    split: str
    step: int
    epoch: int
    metrics: Mapping[str, float]
    seconds: float
    best: bool = False

    def line(self) -> dict[str, Any]:
        place = {"split": self.split, "step": self.step, "epoch": self.epoch}
        return {**place, **self.metrics, "seconds": round(self.seconds, 4)}


@dataclass(frozen=True)
class ModelDue:
    """The model as it stands is the one to keep."""


@dataclass(frozen=True)
class CheckpointDue:
    state: State


Event = Stepped | Evaluated | ModelDue | CheckpointDue
