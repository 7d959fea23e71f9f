"""The settings of `fairseq-bart train` and `finetune`."""

import shlex
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from cyclopts import Parameter
from pydantic import Field, field_validator

from fairseq_bart.corpus.options import CorpusOptions, NoiseOptions, SplitOptions, VocabularyOptions
from fairseq_bart.pairs.columns import PairOptions
from padless.settings import DATA, HARDWARE, MODEL, TRAINING, TrainSettings

CHECKPOINT_DEFAULTS = {"max_length": 512, "batch_size": 8, "lr": 5e-5}
SIZE_DEFAULTS = {
    "tiny": {"max_length": 128, "batch_size": 16, "lr": 2e-3},
    "small": {"max_length": 128, "batch_size": 16, "lr": 1e-3},
    "base": {"max_length": 512, "batch_size": 8, "lr": 2e-4},
    "large": {"max_length": 512, "batch_size": 4, "lr": 1e-4},
}
BEAMS = 4


class BartSettings(VocabularyOptions, TrainSettings):
    """The settings that `train` and `finetune` share."""

    BUILT_IN_MODELS: ClassVar[tuple[str, ...]] = tuple(SIZE_DEFAULTS)

    valid_samples: Annotated[int, DATA] = Field(default=1000, ge=1)
    """Validate on at most this many samples, evenly spaced."""
    init: Annotated[Literal["aligned", "fairseq"], MODEL] = "aligned"
    """A new model's first weights. To fairseq's, `aligned` adds word frequencies and a path for
    copying, without which a short run ignores its encoder, and it lines up positions."""
    fairseq: Annotated[str, MODEL, Parameter(allow_leading_hyphen=True)] = ""
    """More options for fairseq's model, optimizer or criterion, in quotes:
    `--fairseq "--encoder-layers 4 --adam-eps 1e-8"`."""
    device: Annotated[str, HARDWARE] = "auto"
    """auto, cpu or cuda, with indexes if wanted: `cuda:0,1`."""

    @field_validator("fairseq")
    @classmethod
    def _has_balanced_quotes(cls, value: str) -> str:
        shlex.split(value)
        return value

    def with_defaults(self, defaults: Mapping[str, object]) -> Self:
        """Apply `defaults` to the settings that the user did not give."""
        return self.model_copy(update={k: v for k, v in defaults.items() if not self.gives(k)})


class Settings(NoiseOptions, SplitOptions, CorpusOptions, BartSettings):
    FREE: ClassVar[frozenset[str]] = TrainSettings.FREE | {"workers", "bpe", "encoding"}

    model: Annotated[str | None, MODEL] = None
    """tiny, small, base or large; or a model to continue from: a hub name such as
    facebook/bart-base, a run, a transformers folder or a fairseq checkpoint.
    Default: small on a CPU, base on a GPU."""
    max_length: Annotated[int | None, MODEL] = Field(default=None, ge=4)
    """The most tokens in a sample. Default: 128 for tiny and small, or else 512."""
    batch_size: Annotated[int, TRAINING, Parameter(show_default=False)] = Field(default=16, ge=1)
    """Samples in a batch, on each device. Default: 16 for tiny and small, 4 for large, or 8."""
    lr: Annotated[float, TRAINING, Parameter(show_default=False)] = Field(default=1e-3, gt=0)
    """The peak learning rate. Default: from 2e-3 for tiny to 1e-4 for large; 5e-5 to continue."""
    best_metric: Annotated[Literal["loss", "perplexity", "masked_loss"] | None, TRAINING] = None
    """The validation metric that picks the best model. Default: loss."""


class FinetuneSettings(PairOptions, BartSettings):
    FREE: ClassVar[frozenset[str]] = TrainSettings.FREE | {"bpe", *PairOptions.model_fields}

    valid_fraction: Annotated[float, DATA] = Field(default=0.05, gt=0, lt=1)
    """The share of the pairs that is held out when there is no --valid, up to --valid-samples."""
    test_fraction: Annotated[float, DATA] = Field(default=0.0, ge=0, lt=1)
    """The share of the pairs that is held out for testing, when there is no --test."""
    model: Annotated[str | None, MODEL] = None
    """A run, a hub name, a transformers folder or a fairseq checkpoint; or tiny, small, base or
    large for a new model. Default: facebook/bart-base, or fnlp/bart-base-chinese for Chinese."""
    max_length: Annotated[int | None, MODEL] = Field(default=None, ge=4)
    """The most tokens of a source, and of a target. Default: 512, or the model's limit."""
    beams: Annotated[int, MODEL] = Field(default=BEAMS, ge=1, le=100)
    """The beams of the search that is scored, and saved with the model."""
    batch_size: Annotated[int, TRAINING, Parameter(show_default=False)] = Field(default=16, ge=1)
    """Pairs in a batch, on each device. Default: 16, or 8 for long ones."""
    lr: Annotated[float, TRAINING, Parameter(show_default=False)] = Field(default=5e-5, gt=0)
    """The peak learning rate. Default: by the model's width, 1e-4 for base."""
    label_smoothing: Annotated[float, TRAINING] = Field(default=0.1, ge=0, lt=1)
    """The share of each target token's probability that is spread over the vocabulary."""
    best_metric: Annotated[
        Literal["loss", "perplexity", "bleu", "rouge_l", "exact"] | None, TRAINING
    ] = None
    """The validation metric that picks the best model. Default: loss, which needs no search."""
