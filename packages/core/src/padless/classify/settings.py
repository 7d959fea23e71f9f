"""The settings that both classifiers have."""

from typing import ClassVar

from padless.data.options import ReadOptions
from padless.settings import TrainSettings


class ClassifierSettings(TrainSettings, ReadOptions):
    # How a file is read shows in the data's fingerprint, so these need not be compared.
    FREE: ClassVar[frozenset[str]] = TrainSettings.FREE | (
        ReadOptions.model_fields.keys() - {"positive_label"}
    )

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
