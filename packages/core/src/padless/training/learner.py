"""What a framework gives the training loop."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from padless.errors import UserError
from padless.tasks.base import Floats


@dataclass(frozen=True)
class Update:
    """One optimizer step, over all devices."""

    loss: float
    rows: int
    tokens: int
    """Real tokens, without padding."""


class Trainable(Protocol):
    """A model with its optimizer and training data.

    Every rank calls `update` and `load_checkpoint`. Only the first saves.
    """

    parameters: int
    trainable: int

    def update(self, step: int, lr: float) -> Update:
        """Make update number `step`. Its batch and randomness follow from seed, step and rank."""

    def save_checkpoint(self, folder: Path) -> None: ...

    def load_checkpoint(self, folder: Path) -> None: ...

    def save_model(self, folder: Path) -> None: ...


class Learner(Trainable, Protocol):
    def validate(self) -> Mapping[str, float]:
        """Metrics over all validation data, `loss` among them. Every rank calls it."""


class World(Protocol):
    """The processes of one job."""

    @property
    def rank(self) -> int: ...

    @property
    def size(self) -> int: ...

    def total(self, values: Floats) -> Floats:
        """The element-wise sum over all ranks, to float32 precision at least."""


@dataclass(frozen=True)
class Alone:
    rank: int = 0
    size: int = 1

    def total(self, values: Floats) -> Floats:
        return values


def launched_size() -> int | None:
    """The number of ranks, when torchrun, accelerate or msrun started this process."""
    size = os.environ.get("MS_WORKER_NUM")
    if size is None and "LOCAL_RANK" in os.environ:
        size = os.environ.get("WORLD_SIZE")
    elif size is None and os.environ.get("WORLD_SIZE", "1") not in ("", "1"):
        # Cluster schedulers set it for each machine, and expect a launcher to follow.
        raise UserError(
            "WORLD_SIZE is set and LOCAL_RANK is not. To train on several machines, start `train` "
            "under torchrun or msrun. To train on this one, unset WORLD_SIZE and RANK."
        )
    return int(size) if size else None
