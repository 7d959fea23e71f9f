"""The settings of BART's noise. The defaults are those of the paper's final model."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter
from pydantic import BaseModel, Field

from padless.settings import TrainSettings

NOISE = Parameter(group=Group("Noise", sort_key=1.5))


class NoiseOptions(BaseModel):
    model_config = TrainSettings.model_config

    mask: Annotated[float, NOISE] = Field(default=0.3, ge=0, le=1)
    """The share of words to mask."""
    mask_length: Annotated[Literal["span-poisson", "word", "subword"], NOISE] = "span-poisson"
    """What is masked at a time: a span of words, one word or one token."""
    poisson_lambda: Annotated[float, NOISE] = Field(default=3.0, ge=0.1, le=100)
    """The mean length of a span, in words. A span of none inserts a `<mask>`."""
    replace_length: Annotated[int, NOISE] = Field(default=1, ge=-1, le=1)
    """What is left of a masked span: 1 a single `<mask>`, 0 nothing, -1 one for each token."""
    mask_random: Annotated[float, NOISE] = Field(default=0.1, ge=0, le=1)
    """How often a random token takes the place of a `<mask>`."""
    permute_sentences: Annotated[float, NOISE] = Field(default=1.0, ge=0, le=1)
    """The share of a sample's sentences to shuffle."""
    insert: Annotated[float, NOISE] = Field(default=0.0, ge=0, le=1)
    """Extra `<mask>` tokens to insert, as a share of the tokens."""
    rotate: Annotated[float, NOISE] = Field(default=0.0, ge=0, le=1)
    """The share of samples that are rotated to start at a random token."""
