"""The TF-IDF baseline as a run of its own, which evaluates, predicts and serves like any other."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from padless.api.classifier import BaseClassifier
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.fitting.settings import FEW_ROWS, ClassifierSettings

if TYPE_CHECKING:
    from padless.data.splits import Splits
    from padless.fitting.trainer import Recipes

_SECONDS = 300
USED = {"valid", "valid_fraction", "test", "folds", "seed", "best_metric", "out", "overwrite"}
USED |= {"recall", "precision_at"}


class BaselineSettings(ClassifierSettings):
    @property
    def why_no_columns(self) -> None:
        return None

    def held_out_share(self, rows: int, schema: Schema) -> float:
        return self.valid_fraction if rows >= FEW_ROWS or self.gives("valid_fraction") else 0

    def recorded(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=USED | set(ReadOptions.model_fields))


class Baseline(BaseClassifier):
    """A linear model on TF-IDF. Its settings are the flags of `padless baseline`."""

    PACKAGE = "padless"
    SETTINGS = BaselineSettings

    def _recipes(self) -> Recipes:
        from padless.devices.placement import CPU
        from padless.fitting.experiments import (
            NO_UPDATES,
            classifier_experiment,
            planned_experiment,
        )
        from padless.fitting.trainer import Recipes, TfidfTrainer

        def choose_trainer(
            settings: BaselineSettings, splits: Splits, began: float
        ) -> TfidfTrainer:
            asked = classifier_experiment(self.PACKAGE, settings, splits, CPU)
            return TfidfTrainer(planned_experiment(asked, NO_UPDATES), splits, _SECONDS)

        return Recipes(self.PACKAGE, choose_trainer)
