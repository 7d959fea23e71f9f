"""The settings of `fairseq-bart train`."""

import shlex
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from cyclopts import Parameter
from pydantic import Field, field_validator

from fairseq_bart.corpus.options import CorpusOptions, SplitOptions, VocabularyOptions
from fairseq_bart.noise.options import NoiseOptions
from padless.settings import DATA, HARDWARE, MODEL, TRAINING, TrainSettings

CHECKPOINT_DEFAULTS = {"max_length": 512, "batch_size": 8, "lr": 5e-5}
SIZE_DEFAULTS = {
    "tiny": {"max_length": 128, "batch_size": 16, "lr": 2e-3},
    "small": {"max_length": 128, "batch_size": 16, "lr": 1e-3},
    "base": {"max_length": 512, "batch_size": 8, "lr": 2e-4},
    "large": {"max_length": 512, "batch_size": 4, "lr": 1e-4},
}


class Settings(NoiseOptions, SplitOptions, VocabularyOptions, CorpusOptions, TrainSettings):
    FREE: ClassVar[frozenset[str]] = TrainSettings.FREE | {"workers", "bpe", "encoding"}
    BUILT_IN_MODELS: ClassVar[tuple[str, ...]] = tuple(SIZE_DEFAULTS)

    valid_samples: Annotated[int, DATA] = Field(default=1000, ge=1)
    """Validate on at most this many samples, evenly spaced."""
    model: Annotated[str | None, MODEL] = None
    """tiny, small, base or large; or a model to continue from: a hub name such as
    facebook/bart-base, a run, a transformers folder or a fairseq checkpoint.
    Default: small on a CPU, base on a GPU."""
    max_length: Annotated[int | None, MODEL] = Field(default=None, ge=4)
    """The most tokens in a sample. Default: 128 for tiny and small, or else 512."""
    init: Annotated[Literal["head-start", "fairseq"], MODEL] = "head-start"
    """A new model's first weights. head-start adds word frequencies and a path for copying to
    fairseq's, without which a short run ignores its encoder."""
    fairseq: Annotated[str, MODEL, Parameter(allow_leading_hyphen=True)] = ""
    """More options for fairseq's model, optimizer or criterion, in quotes:
    `--fairseq "--encoder-layers 4 --adam-eps 1e-8"`."""
    batch_size: Annotated[int, TRAINING, Parameter(show_default=False)] = Field(default=16, ge=1)
    """Samples in a batch, on each device. Default: 16 for tiny and small, 4 for large, or 8."""
    lr: Annotated[float, TRAINING, Parameter(show_default=False)] = Field(default=1e-3, gt=0)
    """The peak learning rate. Default: from 2e-3 for tiny to 1e-4 for large; 5e-5 to continue."""
    device: Annotated[str, HARDWARE] = "auto"
    """auto, cpu or cuda, with indexes if wanted: `cuda:0,1`."""
    best_metric: Annotated[Literal["loss", "perplexity", "masked_loss"] | None, TRAINING] = None
    """The validation metric that picks the best model. Default: loss."""

    @field_validator("fairseq")
    @classmethod
    def _has_balanced_quotes(cls, value: str) -> str:
        shlex.split(value)
        return value

    def with_defaults(self, defaults: Mapping[str, object]) -> "Settings":
        """For the settings that the user left alone."""
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        return self.model_copy(update={k: v for k, v in defaults.items() if k not in given})
