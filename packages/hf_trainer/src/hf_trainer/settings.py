"""The settings of `hf-trainer train`."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from padless.classify.settings import ClassifierSettings
from padless.settings import HARDWARE, MODEL, TRAINING, Padding


class Settings(ClassifierSettings):
    FREE: ClassVar[frozenset[str]] = ClassifierSettings.FREE | {"tokens_per_pass", "cuda_graphs"}
    MEMORY_ADVICE: ClassVar[str] = (
        "Lower --tokens-per-pass: the updates stay the same, and the run resumes. If that is not "
        "enough, lower --max-length, add --lora-rank 8, or choose a smaller --model."
    )

    model: Annotated[str | None, MODEL] = None
    """A hub name or a folder. By default it is chosen by the data's language."""
    lora_rank: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """Train LoRA adapters of this rank, and merge them into the saved model."""
    lora_alpha: Annotated[float | None, MODEL] = Field(default=None, gt=0)
    """LoRA's scale. By default twice the rank."""

    epochs: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Passes over the training data. By default 3."""
    lr: Annotated[float, TRAINING] = Field(default=5e-5, gt=0)
    """The peak learning rate. With LoRA the default is ten times as high."""
    padding: Annotated[Padding, TRAINING] = "none"
    """`none` computes on real tokens only. `longest` and `max` pad the same batches, and
    `grouped` batches rows of like length."""
    class_weights: Annotated[str, TRAINING] = "none"
    """`none`, `balanced`, or weights by label such as `spam=5,ham=1`."""

    tokens_per_pass: Annotated[int | None, HARDWARE] = Field(default=None, ge=1)
    """Split a batch into passes of at most this many tokens. The update stays the same."""
    cuda_graphs: Annotated[Literal["on", "off"], HARDWARE] = "off"
    """Replay each update as a CUDA graph, where the GPU and the model allow it."""
