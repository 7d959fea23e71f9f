"""The Python API."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_trainer.settings import Settings
from padless.api.classifier import BaseClassifier
from padless.errors import UserError

if TYPE_CHECKING:
    from padless.classify.exports import Export
    from padless.data.examples import Examples, Source
    from padless.data.schema import Schema
    from padless.fitting.trainer import Recipes
    from padless.studies.audit import Audit
    from padless.studies.labelling.rounds import Round
    from padless.tasks.base import Scores

_PLAIN_DEMO = {"model": "sentence-transformers/all-MiniLM-L6-v2", "lr": 1e-4, "valid_fraction": 0.2}


class Classifier(BaseClassifier):
    """A BERT-style classifier or regressor, for single texts or pairs.

    Settings are the flags of `hf-trainer train` with underscores.
    """

    PACKAGE = "hf_trainer"
    SETTINGS = Settings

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

        chosen = self._settings_with(settings)

        def embed(rows: Examples, schema: Schema) -> Scores:
            with diagnosed(self.PACKAGE):
                from hf_trainer.entities.tagger import word_vectors
                from hf_trainer.vectors import frozen_vectors

                if schema.task_type.tags_words:
                    return word_vectors(chosen, rows, schema)
                return frozen_vectors(chosen, rows, schema)

        return audit(data, chosen.read_options(), embed, out, chosen.seed, overwrite)

    def label(
        self,
        data: Source,
        next: int = 50,
        *,
        out: str | Path | None = None,
        overwrite: bool = False,
        **settings: Any,
    ) -> Round:
        """Choose the `next` rows to label, and estimate the score so far.

        `out` is the whole sheet with those rows on top, to fill in and give to `label` or `train`.
        The setting `labels` lists the labels, unless the data has them.
        """
        from hf_trainer.labelling import open_labelling
        from padless.studies.labelling.rounds import next_round

        if next < 1:
            raise UserError(f"--next is the number of rows to label, so it cannot be {next}.")
        sheet = None if out is None else Path(out).expanduser()
        chosen = self._settings_with(settings)
        project = open_labelling(chosen, data, sheet, overwrite)
        return next_round(project, next, sheet, chosen.seed, overwrite)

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

    def _demo_defaults(self, settings: Settings) -> dict[str, Any]:
        return _PLAIN_DEMO if settings.recipe == "plain" else {}

    def _recipes(self) -> Recipes:
        from hf_trainer.training import RECIPES

        return RECIPES
