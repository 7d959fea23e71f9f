"""The settings of `ms-lstm train`."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from cyclopts import Parameter
from pydantic import Field

from padless import UserError
from padless.fitting.settings import ClassifierSettings
from padless.settings import MODEL, TRAINING

Pooling = Literal["max-mean", "max", "mean", "last"]

PRESETS: dict[str, dict[str, Any]] = {
    "bilstm": {"hidden_size": 64, "num_layers": 1, "bidirectional": True, "pooling": "max-mean"},
    "tutorial": {"hidden_size": 256, "num_layers": 2, "bidirectional": False, "pooling": "last"},
}

_TUTORIAL_KEYS = {"num_epochs": "epochs", "report_interval": "log_every"}


class Settings(ClassifierSettings):
    BUILT_IN_MODELS: ClassVar[tuple[str, ...]] = tuple(PRESETS)
    MEMORY_ADVICE: ClassVar[str] = (
        "Lower --batch-size and raise --grad-accum by as much (the updates stay the same), "
        "or lower --max-length or --hidden-size."
    )
    # The vectors are compared by content, as data is.
    FREE: ClassVar[frozenset[str]] = ClassifierSettings.FREE | {"embeddings"}

    model: Annotated[str | None, MODEL] = None
    """A preset, or a run to go on from. `bilstm`, the default, is one two-way layer of 64 with
    max-mean pooling. `tutorial` is two one-way layers of 256, read at the last token."""
    hidden_size: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """The size of the LSTM's state in each direction."""
    num_layers: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """LSTM layers."""
    bidirectional: Annotated[bool | None, MODEL, Parameter(negative="--no-bidirectional")] = None
    """Read each text backwards as well."""
    pooling: Annotated[Pooling | None, MODEL] = None
    """How the states of a text's tokens become one vector. Padding never counts."""
    output_size: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """Check that the data has this many classes. 1 means two, as in the tutorial's JSON."""
    embeddings: Annotated[Path | None, MODEL] = None
    """Word vectors to start from: a GloVe, word2vec or fastText text file, plain, .gz or .zip."""
    embedding_size: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """The file's size, or else 64. It also picks the file inside glove.6B.zip."""
    freeze_embeddings: Annotated[bool, MODEL] = False
    """Keep the word vectors as they are."""
    vocabulary_size: Annotated[int, MODEL] = Field(default=30_000, ge=3)
    """The most tokens that get a vector of their own. The rest share one. When --model is a
    run, the most that are added to its own."""
    min_count: Annotated[int, MODEL] = Field(default=2, ge=1)
    """How often a token must occur to get a vector, unless --embeddings has one for it."""
    max_length: Annotated[int | None, MODEL] = Field(default=None, ge=4)
    """The most tokens read of one text; 768 by default. A longer text loses its middle."""
    dropout: Annotated[float, MODEL] = Field(default=0.25, ge=0, lt=1)
    """The rate of every dropout: of words, of each layer's input, and of the pooled vector."""

    epochs: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Passes over the training data. By default 3, and more for small data."""
    batch_size: Annotated[int, TRAINING] = Field(default=32, ge=1)
    """Rows in a batch, on each device."""
    lr: Annotated[float, TRAINING] = Field(default=8e-3, gt=0)
    """The peak learning rate."""
    warmup: Annotated[float, TRAINING] = Field(default=0.05, ge=0, le=1)
    """The share of the updates over which the learning rate rises."""
    weight_decay: Annotated[float, TRAINING] = Field(default=0.0, ge=0)
    """Decoupled weight decay."""
    best_metric: Annotated[str | None, TRAINING] = None
    """The validation metric that picks the best model. By default the loss, or macro F1 if the
    classes are imbalanced."""
    USUAL_METRIC = "loss"

    @classmethod
    def translate_config(cls, values: dict[str, Any]) -> dict[str, Any]:
        for theirs, ours in _TUTORIAL_KEYS.items():
            if theirs in values and ours in values:
                raise UserError(f"The config file has both {theirs} and {ours}. Keep one.")
        return {_TUTORIAL_KEYS.get(key, key): value for key, value in values.items()}
