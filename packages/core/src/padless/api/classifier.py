"""The Python API for training, which each package's `Classifier` shares."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from padless.api.trained import TrainedClassifier
from padless.config import load_settings
from padless.data.options import ReadOptions
from padless.errors import UserError
from padless.notices import note

if TYPE_CHECKING:  # NumPy and the rest load on first use, so that `--help` is quick
    from padless.data.examples import Source
    from padless.data.splits import Splits
    from padless.fitting.trainer import Recipes
    from padless.runs.record import TrainResult

_READING = {"valid_fraction", *ReadOptions.model_fields}


class BaseClassifier(TrainedClassifier, ABC):
    """Train, evaluate and predict.

    Settings are the flags of `train` with underscores: `Classifier(epochs=2, lr=1e-4)`. Data is a
    path, a hub name, a list of tuples or dicts, a pandas DataFrame or a `datasets.Dataset`.
    Anything wrong with either raises `padless.UserError`.
    """

    PACKAGE: ClassVar[str]

    def read(
        self,
        data: Source,
        *,
        valid: Source | None = None,
        test: Source | None = None,
        **options: Any,
    ) -> Splits:
        """Read, check and split data once, for any number of calls of `train`."""
        from padless.fitting.reading import read_splits
        from padless.fitting.updating import with_inherited

        return read_splits(with_inherited(self._settings_with(options)), data, valid, test)

    def train(
        self,
        data: Source | Splits | None = None,
        *,
        valid: Source | None = None,
        test: Source | None = None,
        **settings: Any,
    ) -> TrainResult | None:
        """Train, resume, or find the run finished. With no data, run the demo.

        A list of paths trains on all those files.
        Under a launcher such as torchrun, ranks other than the first return None.
        """
        from padless.data.splits import Splits
        from padless.demo import demo_path
        from padless.fitting.train import train
        from padless.runs.folder import refuse_occupied
        from padless.runs.resuming import stored_data, with_stored_settings

        if self._loaded_with is not None:
            raise UserError(
                "A loaded classifier only evaluates and predicts. To train its run on, repeat the "
                "call that made it with `out` and more `epochs`. For a new run, use Classifier()."
            )
        chosen = self._settings_with(settings)
        refuse_occupied(chosen.out, self.PACKAGE)
        chosen = with_stored_settings(chosen)
        if data is None:
            data = self._configured_data or stored_data(chosen)
        if data is None:
            note("No data given: this is a demo on model-written, model-labelled reviews.")
            data, chosen = demo_path(), chosen.with_defaults(self._demo_defaults(chosen))
        elif isinstance(data, Splits):
            if valid is not None or test is not None or settings.keys() & _READING:
                raise UserError(
                    "These splits are already read. Give `valid`, `test`, `valid_fraction` and the "
                    "reading options to read(), not to train()."
                )
            # The rows' fingerprint does not show it, and the scores depend on it.
            chosen = chosen.model_copy(update={"positive_label": data.schema.positive_label})
        if names := _names_of(data):  # for the commands that the run suggests
            chosen = chosen.asked_as(chosen.given | {"data": names})
        result = train(self._recipes(), chosen, data, valid, test)
        if result is not None:
            self.run, self._predictor = result.run, None
            place = {"device": chosen.device, "precision": chosen.precision}  # to predict there
            self.settings = self.settings.model_copy(update=place)
        return result

    def _settings_with(self, more: dict[str, Any]) -> Any:
        return load_settings(self.SETTINGS, self.settings.model_dump(exclude_unset=True) | more)[0]

    def _demo_defaults(self, settings: Any) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _recipes(self) -> Recipes: ...


def _names_of(data: Any) -> list[str]:
    """The paths or hub names of the data. Standard input and rows in memory have none."""
    from padless.data.joining import sources_of

    sources = sources_of(data)
    names = [os.fspath(one) for one in sources if isinstance(one, str | os.PathLike)]
    return [] if "-" in names else names
