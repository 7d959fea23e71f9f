"""How text is read, split, encoded and noised."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter
from pydantic import BaseModel, Field

from padless.settings import DATA, TrainSettings

NOISE = Parameter(group=Group("Noise", sort_key=1.5))


class CorpusOptions(BaseModel):
    model_config = TrainSettings.model_config

    documents: Annotated[Literal["auto", "lines", "blank-lines"], DATA] = "auto"
    """What ends a document. auto: blank lines if the text has any, or else every line."""
    split: Annotated[Literal["sentences", "lines"], DATA] = "sentences"
    """Store sentences, or whole lines as fairseq-preprocess does."""
    min_sentence_length: Annotated[int, DATA] = Field(default=0, ge=0)
    """Leave out sentences of fewer characters than this."""
    text_column: Annotated[str | None, DATA] = None
    """The field of a JSON Lines record that holds its text."""
    encoding: Annotated[str | None, DATA] = None
    """The text's encoding, where it is not UTF-8."""
    workers: Annotated[int | None, DATA] = Field(default=None, ge=1)
    """Processes that encode the text. Default: one a core."""


class VocabularyOptions(BaseModel):
    model_config = TrainSettings.model_config

    bpe: Annotated[str | None, DATA] = None
    """A folder with encoder.json, vocab.bpe and dict.txt, or a BART model's folder or hub name.
    Default: GPT-2's BPE with BART's dictionary, from facebook/bart-base."""
    vocab_size: Annotated[int | None, DATA] = Field(default=None, ge=261, le=250_000)
    """Train a byte-level BPE of this size on the corpus: best for Chinese and for small models."""


class SplitOptions(BaseModel):
    model_config = TrainSettings.model_config

    valid: Annotated[str | None, DATA] = None
    """Validation text, in place of a share of the corpus. `none` holds nothing out."""
    valid_fraction: Annotated[float, DATA] = Field(default=0.05, gt=0, lt=1)
    """The share of the corpus that is held out for validation."""
    test: Annotated[str | None, DATA] = None
    """Test text, scored once with the best model."""
    test_fraction: Annotated[float, DATA] = Field(default=0.0, ge=0, lt=1)
    """The share of the corpus that is held out for testing, when there is no --test."""

    @property
    def held_shares(self) -> dict[str, float]:
        shares = {"valid": self.valid_fraction, "test": self.test_fraction}
        return {name: x for name, x in shares.items() if x and getattr(self, name) is None}

    @property
    def held_paths(self) -> dict[str, str]:
        paths = {"valid": self.valid, "test": self.test}
        return {name: path for name, path in paths.items() if path not in (None, "none") and path}


class NoiseOptions(BaseModel):
    # The defaults are those of the paper's final model.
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
