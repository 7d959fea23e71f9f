"""The Python API."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ms_lstm.settings import Settings
from padless.classify.api import BaseClassifier

if TYPE_CHECKING:
    from padless.classify.exports import Export
    from padless.classify.scoring import Scorer
    from padless.data.splits import Splits
    from padless.runs.experiment import Experiment
    from padless.runs.record import TrainResult


class Classifier(BaseClassifier):
    """An LSTM that gives one label to one text: `train`, `evaluate`, `predict` and `export`.

    Settings are the flags of `ms-lstm train` with underscores, as in
    `Classifier(embeddings="glove.6B.zip", hidden_size=128)`. `Classifier.load(run)` opens a run.
    """

    PACKAGE = "ms_lstm"
    SETTINGS = Settings
    DEMO: ClassVar[dict[str, Any]] = {"epochs": 8}

    def export(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        onnx: bool = False,
        overwrite: bool = False,
    ) -> Export:
        """Write MindIR or ONNX to a folder, by default `mindir/` or `onnx/` in the run."""
        source, default = self.predictor, self._trained_run() / ("onnx" if onnx else "mindir")

        from ms_lstm.export import export_model

        return export_model(
            source, default if out is None else Path(out).expanduser(), onnx, overwrite
        )

    def _fit(self, settings: Settings, splits: Splits) -> TrainResult | None:
        from ms_lstm.training import train

        return train(settings, splits)

    def _asked(self, settings: Settings, splits: Splits) -> Experiment:
        from ms_lstm.training import asked_experiment

        return asked_experiment(settings, splits)

    def _open(self, folder: Path) -> Scorer:
        from ms_lstm.placement import place, start_alone

        start_alone(place(self.settings.device, None, self.settings.precision))

        from ms_lstm.scorer import load_scorer

        return load_scorer(folder)
