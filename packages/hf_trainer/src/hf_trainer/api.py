"""The Python API."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hf_trainer.settings import Settings
from padless.classify.api import BaseClassifier, Splitter
from padless.config import load_settings

if TYPE_CHECKING:
    from padless.classify.exports import Export
    from padless.classify.head import Scores
    from padless.classify.scoring import Scorer
    from padless.data.examples import Examples, Source
    from padless.data.schema import Schema
    from padless.data.splits import Splits
    from padless.runs.experiment import Experiment
    from padless.runs.record import TrainResult
    from padless.studies.audit import Audit


class Classifier(BaseClassifier):
    """A BERT-style classifier or regressor, for single texts or pairs.

    Settings are the flags of `hf-trainer train` with underscores.
    """

    PACKAGE = "hf_trainer"
    SETTINGS = Settings
    DEMO: ClassVar[dict[str, Any]] = {
        "model": "sentence-transformers/all-MiniLM-L6-v2",
        "lr": 1e-4,
        "valid_fraction": 0.2,
    }
    """For the plain recipe alone."""

    def audit(
        self,
        data: Source,
        *,
        out: str | Path | None = None,
        overwrite: bool = False,
        **settings: Any,
    ) -> Audit:
        """Rank the rows whose label is probably wrong. `out` is a sheet to correct them in.

        `overwrite` lets it replace a file of yours, such as a sheet with corrections.
        """
        from padless.devices.diagnosis import diagnosed
        from padless.studies.audit import audit

        given = self.settings.model_dump(exclude_unset=True) | settings
        chosen = load_settings(Settings, given)[0]

        def embed(rows: Examples, schema: Schema) -> Scores:
            with diagnosed(self.PACKAGE):
                from hf_trainer.vectors import frozen_vectors

                return frozen_vectors(chosen, rows, schema)

        return audit(data, chosen.read_options(), embed, out, chosen.seed, overwrite)

    def export(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        int8: bool = False,
        data: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> Export:
        """Write ONNX to a folder, by default `onnx/` or `onnx-int8/` in the run, and check it.

        `data` has the texts to compare on; by default they are the run's validation data.
        """
        from hf_trainer.export import export_onnx

        folder = None if out is None else Path(out).expanduser()
        texts = None if data is None else os.fspath(data)
        return export_onnx(self._trained_run(), folder, int8, texts, overwrite)

    def _settle(self, settings: Settings, defaults: dict[str, Any], split: Splitter) -> Settings:
        from hf_trainer.training import settle

        return settle(settings, defaults, split)

    def _fit(self, settings: Settings, splits: Splits) -> TrainResult | None:
        from hf_trainer.training import train

        return train(settings, splits, self._began)

    def _asked(self, settings: Settings, splits: Splits) -> Experiment:
        from hf_trainer.training import asked_experiment

        return asked_experiment(settings, splits)

    def _open(self, folder: Path) -> Scorer:
        from hf_trainer.onnx_model import open_export
        from hf_trainer.scorer import load_scorer
        from padless.classify.onnx_model import GRAPH
        from padless.devices.placement import choose_placement

        if (folder / GRAPH).exists():
            return open_export(folder)
        device, precision = self.settings.device, self.settings.precision
        return load_scorer(folder, choose_placement(device, None, precision, "hf_trainer"))
