"""The settings of `hf-trainer train`."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal

from cyclopts import Parameter
from pydantic import Field, field_validator

from padless.data.schema import Schema
from padless.errors import UserError
from padless.fitting.settings import FEW_ROWS, ClassifierSettings
from padless.settings import DATA, HARDWARE, MODEL, TRAINING, Padding, flag

LORA_LR = 5e-4
LONG_SECONDS = 1200
"""A forecast beyond this points to --time."""
_UNITS = {"s": 1, "m": 60, "h": 3600}
_MOST_HELD_OUT, _PAIRS_HELD_OUT = 2000, 200


class Settings(ClassifierSettings):
    FREE: ClassVar[frozenset[str]] = ClassifierSettings.FREE | {
        "tokens_per_pass",
        "cuda_graphs",
        "labels",
    }
    MEMORY_ADVICE: ClassVar[str] = (
        "Lower --tokens-per-pass: the updates stay the same, and the run resumes. If that is not "
        "enough, lower --max-length, add --lora-rank 8, or choose a smaller --model."
    )

    labels: Annotated[str | None, DATA] = None
    """The labels, as a,b,c or a file with one on each line and perhaps a description after it.
    With these, no row needs a label."""
    label_names: Annotated[bool, DATA, Parameter(negative="--no-label-names")] = True
    """With few rows, also learn from what the labels' names mean."""
    unlabelled_rows: Annotated[int | None, DATA] = Field(default=None, ge=0)
    """The unlabelled texts that `auto` fits the head with. By default up to 10,000."""

    model: Annotated[str | None, MODEL] = None
    """A hub name or a folder. By default it is chosen by the data and the device."""
    layers: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """Keep only this many of the encoder's layers, from the first. A short --time may choose it."""
    blend: Annotated[bool, MODEL, Parameter(negative="--no-blend")] = True
    """Let `auto` save the best mix of the encoder and simpler models, such as TF-IDF."""
    second_model: Annotated[str | None, MODEL] = None
    """A frozen sentence encoder for the blend, or `none`. `auto` may choose one if it chose the
    first."""
    lora_rank: Annotated[int | None, MODEL] = Field(default=None, ge=1)
    """Train LoRA adapters of this rank, and merge them into the saved model."""
    lora_alpha: Annotated[float | None, MODEL] = Field(default=None, gt=0)
    """LoRA's scale. By default twice the rank."""

    recipe: Annotated[Literal["auto", "plain"], TRAINING] = "auto"
    """`auto` fits a head on the frozen encoder, and fine-tunes from there. `plain` fine-tunes from
    a random head."""
    time: Annotated[str | None, TRAINING] = None
    """How long the whole run may take, such as 90s, 10m or 2h."""
    frozen_rows: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """The rows that `auto` fits the head on."""
    epochs: Annotated[int | None, TRAINING] = Field(default=None, ge=0)
    """Passes over the training data. `auto` chooses them, and `plain` makes 3. With 0, only the
    head is fitted, on the frozen encoder."""
    max_steps: Annotated[int | None, TRAINING] = Field(default=None, ge=0)
    """Make this many updates. With --epochs too, the run ends at whichever comes first."""
    lr: Annotated[float, TRAINING] = Field(default=5e-5, gt=0)
    """The peak learning rate. `auto` chooses it. With LoRA the default is ten times as high."""
    padding: Annotated[Padding, TRAINING] = "none"
    """`none` computes on real tokens only. `longest` and `max` pad the same batches, and
    `grouped` batches rows of like length."""
    class_weights: Annotated[str, TRAINING] = "none"
    """`none`, `balanced`, or weights by label such as `spam=5,ham=1`."""

    tokens_per_pass: Annotated[int | None, HARDWARE] = Field(default=None, ge=1)
    """Split a batch into passes of at most this many tokens. The update stays the same."""
    cuda_graphs: Annotated[Literal["on", "off"], HARDWARE] = "off"
    """Replay each update as a CUDA graph, where the GPU and the model allow it."""

    @field_validator("labels", mode="before")
    @classmethod
    def _labels_as_text(cls, given: Any) -> Any:
        """Python and config files may give a path, a list, or a mapping to descriptions."""
        if given is None or isinstance(given, str | os.PathLike):
            return given and os.fspath(given)
        described = given if isinstance(given, Mapping) else dict.fromkeys(given, "")
        return json.dumps({str(k): str(v or "") for k, v in described.items()}, ensure_ascii=False)

    def listed_labels(self) -> dict[str, str] | None:
        from padless.data.label_names import read_label_names

        if self.labels is None:
            return None
        with suppress(json.JSONDecodeError):
            if isinstance(described := json.loads(self.labels), dict | list):
                return read_label_names(described)
        return read_label_names(self.labels)

    @property
    def takes_hints(self) -> bool:
        return self.recipe == "auto" and self.teacher is None

    @property
    def chooses_long_texts(self) -> bool:
        return self.recipe == "auto"

    @property
    def uses_names(self) -> bool:
        return self.label_names

    @property
    def uses_unlabelled(self) -> bool:
        return self.takes_hints and self.unlabelled_rows != 0

    @field_validator("time")
    @classmethod
    def _check_time(cls, text: str | None) -> str | None:
        if text is not None and not _seconds(text):
            raise ValueError("must be a time with its unit, such as 90s, 10m, 2h or 1h30m")
        return text

    @property
    def seconds(self) -> float | None:
        """Of --time, for one model: the folds and the final model share it evenly."""
        return None if self.time is None else _seconds(self.time) / ((self.folds or 0) + 1)

    @property
    def sets_length(self) -> bool:
        return self.gives("epochs") or self.gives("max_steps")

    @property
    def stays_frozen(self) -> bool:
        return 0 in (self.epochs, self.max_steps)

    @property
    def can_be_lengthened(self) -> bool:
        """Not if the automatic recipe chose the length: a checkpoint is twice the model's size."""
        has_length = self.recipe == "plain" or bool({"epochs", "max_steps"} & self.given.keys())
        return has_length and super().can_be_lengthened

    @property
    def why_no_columns(self) -> str | None:
        if self.recipe == "auto" and self.blend:
            return None
        return f"Leave out that or {'--no-blend' if self.recipe == 'auto' else '--recipe plain'}."

    def check(self) -> None:
        super().check()
        auto_only = [
            name
            for name in ("time", "frozen_rows", "unlabelled_rows", "second_model")
            if self.gives(name)
        ]
        if self.recipe == "plain" and auto_only:
            raise UserError(f"{flag(auto_only[0])} is for --recipe auto. Leave out one of the two.")
        if self.recipe == "plain" and self.stays_frozen:
            zero = "--epochs" if self.epochs == 0 else "--max-steps"
            raise UserError(f"{zero} 0: must be 1 or more, or 0 with --recipe auto.")
        if self.time and self.sets_length:
            raise UserError("--time sets the run's length. Leave out --epochs and --max-steps.")
        if self.second_model not in (None, "none") and not self.blend:
            raise UserError("--second-model is for a blend. Leave out it or --no-blend.")
        if self.lora_alpha and not self.lora_rank:
            raise UserError("--lora-alpha needs --lora-rank, such as --lora-rank 8.")

    def held_out_share(self, rows: int, schema: Schema) -> float:
        if self.recipe == "plain" or self.gives("valid_fraction") or self.teacher:
            return self.valid_fraction
        # On pairs and entities, the frozen encoder's score says little about the fine-tuned one's.
        if rows < FEW_ROWS and not (schema.pairs or schema.task_type.tags_words or self.patience):
            return 0
        if schema.pairs:  # whose blend is weighed on these rows alone
            return min(
                max(self.valid_fraction, min(_PAIRS_HELD_OUT / rows, 0.2)), _MOST_HELD_OUT / rows
            )
        return min(self.valid_fraction, _MOST_HELD_OUT / rows)

    def defining(self) -> dict[str, Any]:
        values = super().defining()
        if self.recipe == "auto":  # where a default means "choose"
            values |= {
                name: None for name in ("epochs", "lr", "batch_size") if not self.gives(name)
            }
        return values | {"time": self.seconds and f"{self.seconds:g}s"}


def _seconds(text: str) -> float:
    """0 for anything that is not a time."""
    part = r"\s*(\d+(?:\.\d+)?)\s*(s(?:ec)?|m(?:in)?|h)"
    if not re.fullmatch(f"(?:{part})+", text := text.lower().strip()):
        return 0
    return sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(part, text))
