"""The TF-IDF baseline as a run of its own, which evaluates, predicts and serves like any other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from padless.classify.api import BaseClassifier
from padless.classify.settings import FEW_ROWS, ClassifierSettings
from padless.data.options import ReadOptions
from padless.errors import UserError
from padless.notices import note

if TYPE_CHECKING:
    from padless.classify.baselines import TfidfScores
    from padless.classify.head import Scores
    from padless.classify.scoring import Predictor, Scorer
    from padless.data.splits import Splits
    from padless.runs.experiment import Experiment
    from padless.runs.record import TrainResult
    from padless.training.learner import Update

_SECONDS = 300
_USED = {"valid", "valid_fraction", "test", "folds", "seed", "best_metric", "out", "overwrite"}


class BaselineSettings(ClassifierSettings):
    def held_out_share(self, rows: int, pairs: bool) -> float:
        return self.valid_fraction if rows >= FEW_ROWS or self.gives("valid_fraction") else 0

    def recorded(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=_USED | set(ReadOptions.model_fields))


class Baseline(BaseClassifier):
    """A linear model on TF-IDF. Its settings are the flags of `padless baseline`."""

    PACKAGE = "padless"
    SETTINGS = BaselineSettings

    def _fit(self, settings: BaselineSettings, splits: Splits) -> TrainResult | None:
        from padless.classify.baselines import score_tfidf

        asked = self._asked(settings, splits)
        return train_baseline(asked, splits, lambda: score_tfidf(splits, settings.seed, _SECONDS))

    def _asked(self, settings: BaselineSettings, splits: Splits) -> Experiment:
        from padless.classify.training import classifier_experiment
        from padless.devices.placement import Placement

        placement = Placement("cpu", (0,), "fp32", "CPU")
        return classifier_experiment(self.PACKAGE, settings, splits, placement)

    def _open_predictor(self, run: Path) -> Predictor:
        from padless.classify.head import Head
        from padless.classify.onnx_model import holds_onnx
        from padless.classify.tfidf import holds_tfidf
        from padless.runs.record import find_model

        if not holds_tfidf(run) and not holds_onnx(run):
            command = Head.load(find_model(run, None)).package.replace("_", "-")
            raise UserError(
                f"{run} is not a TF-IDF baseline or an ONNX export. Use the `{command}` command "
                f"with it, or write one with `{command} export`."
            )
        return super()._open_predictor(run)

    def _open(self, folder: Path) -> Scorer:
        from padless.classify.tfidf import Tfidf

        return Tfidf.load(folder)


def train_baseline(
    asked: Experiment, splits: Splits, fit: Callable[[], TfidfScores]
) -> TrainResult | None:
    """A run of no updates: the model is complete before the first."""
    from padless.classify.tfidf import Tfidf
    from padless.classify.training import fit_classifier, planned_experiment
    from padless.training.learner import Alone

    experiment, fit = planned_experiment(asked, {"model": None, "max_steps": 0}), cache(fit)
    return fit_classifier(
        experiment, splits, Alone(), lambda: _Fitted(fit(), splits), Tfidf.load, baseline=fit
    )


class _Fitted:
    def __init__(self, scores: TfidfScores, splits: Splits) -> None:
        import numpy as np

        from padless.classify.linear import Estimate

        self.model, rows = scores.model, len(splits.train)
        self.parameters, self.trainable = self.model.weights.size, 0
        if self.model.rows < rows:
            note(f"To bound its time, it trained on {self.model.rows:,} of the {rows:,} rows.")
        if splits.valid is None and "valid" in scores.logits:
            self.estimate = Estimate(np.arange(rows), scores.logits["valid"], "the TF-IDF model")

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        return self.model.logits(texts, text_pairs)

    def save_model(self, folder: Path) -> None:
        self.model.save(folder)

    def update(self, step: int, lr: float) -> Update:
        raise AssertionError("a run of no steps makes no update")

    def save_checkpoint(self, folder: Path) -> None:
        raise AssertionError("a run of no steps has no checkpoint")

    load_checkpoint = save_checkpoint
