"""How many updates a run makes, and the learning rate at each. Steps count from 1."""

import math
from dataclasses import dataclass

from padless.settings import TrainSettings


@dataclass(frozen=True)
class Schedule:
    examples: int
    batch_size: int
    grad_accum: int = 1
    devices: int = 1
    epochs: int | None = None
    max_steps: int | None = None
    eval_every: int | None = None
    """Updates between validations. By default an epoch's."""
    starts_fitted: bool = False
    """Whether the model is already worth keeping before the first update."""
    stop_share: float = 1.0
    """The share of the steps after which training stops, where cross-validation found one."""

    @classmethod
    def of(cls, settings: TrainSettings, examples: int, devices: int) -> "Schedule":
        return cls(
            examples,
            settings.batch_size,
            settings.grad_accum,
            devices,
            settings.epoch_limit,
            settings.max_steps,
        )

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * self.grad_accum * self.devices

    @property
    def steps_per_epoch(self) -> int:
        """An epoch's last update takes the rows that are left: none is dropped or repeated."""
        return -(-self.examples // self.rows_per_step)

    @property
    def steps(self) -> int:
        by_epochs = None if self.epochs is None else self.epochs * self.steps_per_epoch
        return min(limit for limit in (by_epochs, self.max_steps) if limit is not None)

    @property
    def last_step(self) -> int:
        return max(round(self.stop_share * self.steps), int(not self.starts_fitted))

    def epoch(self, step: int) -> int:
        """The epoch, from 1, that a step belongs to."""
        return (step - 1) // self.steps_per_epoch + 1

    def pauses(self, step: int) -> bool:
        """Whether the model is validated and saved after this step."""
        if not step:
            return self.starts_fitted
        return step % (self.eval_every or self.steps_per_epoch) == 0 or step == self.last_step

    def explain(self) -> list[str]:
        lines = [
            f"rows per update    {self.batch_size:,} per batch x {self.grad_accum:,} accumulated "
            f"x {self.devices:,} device(s) = {self.rows_per_step:,}",
            f"updates per epoch  {self.examples:,} examples / {self.rows_per_step:,}, "
            f"rounded up = {self.steps_per_epoch:,}",
        ]
        if self.epochs is not None:
            lines.append(
                f"updates            {self.steps_per_epoch:,} x {self.epochs:,} epoch(s) "
                f"= {self.steps_per_epoch * self.epochs:,}"
            )
        if self.steps == self.max_steps:
            lines.append(
                f"updates            --max-steps makes it {self.steps:,}, "
                f"which is {self.steps / self.steps_per_epoch:.2f} epochs"
            )
        return lines


def learning_rate(settings: TrainSettings, step: int, steps: int) -> float:
    """Rises to the peak over the warm-up, then falls. No update has a rate of zero."""
    warmup = math.ceil(settings.warmup * steps)
    if step <= warmup:
        return settings.lr * step / warmup
    done = (step - warmup - 1) / (steps - warmup)
    shape = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return settings.lr * shape[settings.lr_schedule]
