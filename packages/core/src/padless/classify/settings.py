"""The settings that both classifiers have."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from padless.data.options import ReadOptions
from padless.settings import TRAINING, TrainSettings

FEW_ROWS = 2000
"""Below this, a tenth of the rows is too few to score on, and too many to lose for training."""


class ClassifierSettings(TrainSettings, ReadOptions):
    # How a file is read shows in the data's fingerprint, so these need not be compared.
    FREE: ClassVar[frozenset[str]] = TrainSettings.FREE | (
        ReadOptions.model_fields.keys() - {"positive_label"}
    )

    ADDED: ClassVar[dict[str, Any]] = {"eval_every": None, "eval_rows": None, "folds": None}

    eval_every: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Validate every so many updates, and at the end. By default after each epoch."""
    eval_rows: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Validate on this many rows during training. The final scores are on all of them."""
    folds: Annotated[int | None, TRAINING] = Field(default=None, ge=2, le=100)
    """Score every row by cross-validation with this many folds, and then train on all rows."""

    def resolved(self) -> Self:
        """With the defaults that follow from other settings."""
        return self

    def held_out_share(self, rows: int, pairs: bool) -> float:
        """Of data that comes without validation rows."""
        return self.valid_fraction

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
