"""The Python API."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ms_lstm.settings import Settings
from padless.api.classifier import BaseClassifier

if TYPE_CHECKING:
    from padless.classify.exports import Export
    from padless.fitting.trainer import Recipes


class Classifier(BaseClassifier):
    """An LSTM that gives one label to one text: `train`, `evaluate`, `predict` and `export`.

    Settings are the flags of `ms-lstm train` with underscores, as in
    `Classifier(embeddings="glove.6B.zip", hidden_size=128)`. `Classifier.load(run)` opens a run.
    """

    PACKAGE = "ms_lstm"
    SETTINGS = Settings

    def export(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        onnx: bool = False,
        overwrite: bool = False,
    ) -> Export:
        """Write MindIR or ONNX to a folder, by default `mindir/` or `onnx/` in the run."""
        from padless.models.loading import find_exportable

        find_exportable(self._trained_run(), "lstm")
        source, default = self.predictor, self._trained_run() / ("onnx" if onnx else "mindir")

        from ms_lstm.export import export_model

        return export_model(
            source, default if out is None else Path(out).expanduser(), onnx, overwrite
        )

    def _demo_defaults(self, settings: Settings) -> dict[str, Any]:
        return {"epochs": 8}

    def _recipes(self) -> Recipes:
        from ms_lstm.training import RECIPES

        return RECIPES
