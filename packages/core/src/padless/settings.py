"""The settings of every `train`. One typed class gives the flags, their help and config keys."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from cyclopts import Group, Parameter
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationInfo, field_validator

DATA, MODEL, TRAINING, HARDWARE, OUTPUT = (
    Parameter(group=Group(name, sort_key=place))
    for place, name in enumerate(["Data", "Model", "Training", "Hardware", "Output"])
)


class TrainSettings(BaseModel):
    """The settings that all packages share. Each adds its own in a subclass."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    DEFAULT_EPOCHS: ClassVar[int] = 3
    BUILT_IN_MODELS: ClassVar[tuple[str, ...]] = ()
    """Values of `model` that name no path, even beside a folder of that name."""
    MEMORY_ADVICE: ClassVar[str] = (
        "Lower --batch-size and raise --grad-accum by as much (the updates stay the same), "
        "lower --max-length, or choose a smaller --model."
    )
    # These do not define the experiment, so they may change on resume. Data is compared by
    # content and devices by count.
    FREE: ClassVar[frozenset[str]] = frozenset(
        {"valid", "test", "device", "devices", "out", "overwrite", "save_every", "save_minutes"}
        | {"keep_checkpoints", "log_every", "tracker", "tracker_mode", "project", "name"}
    )
    _given: dict[str, Any] = PrivateAttr(default_factory=dict)
    _is_temporary: bool = PrivateAttr(default=False)

    valid: Annotated[str | None, DATA] = None
    """Validation data. `none` trains on everything and keeps the last model."""
    valid_fraction: Annotated[float, DATA] = Field(default=0.1, gt=0, lt=1)
    """The share of the data held out for validation when there is no --valid."""
    test: Annotated[str | None, DATA] = None
    """Test data, scored once with the best model. `none` skips a data set's own."""

    model: Annotated[str | None, MODEL] = None
    """The model to start from."""
    max_length: Annotated[int | None, MODEL] = Field(default=None, ge=4)
    """The most tokens that the model reads of one text."""
    dropout: Annotated[float | None, MODEL] = Field(default=None, ge=0, lt=1)
    """The rate of every dropout in the model."""

    epochs: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Passes over the training data."""
    max_steps: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Make this many updates. With --epochs too, the run ends at whichever comes first."""
    batch_size: Annotated[int, TRAINING] = Field(default=16, ge=1)
    """Rows in a batch, on each device."""
    grad_accum: Annotated[int, TRAINING] = Field(default=1, ge=1)
    """Batches in one update."""
    lr: Annotated[float, TRAINING] = Field(default=5e-5, gt=0)
    """The peak learning rate."""
    lr_schedule: Annotated[Literal["linear", "cosine", "constant"], TRAINING] = "linear"
    """How the learning rate falls after warm-up."""
    warmup: Annotated[float, TRAINING] = Field(default=0.1, ge=0, le=1)
    """The share of the updates over which the learning rate rises."""
    weight_decay: Annotated[float, TRAINING] = Field(default=0.01, ge=0)
    """Decoupled weight decay."""
    clip: Annotated[float, TRAINING] = Field(default=1.0, ge=0)
    """The largest norm of the gradient; 0 turns clipping off."""
    best_metric: Annotated[str | None, TRAINING] = None
    """The validation metric that picks the best model."""
    patience: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Stop early after this many validations without a better model."""
    seed: Annotated[int, TRAINING] = Field(default=42, ge=0, lt=2**32)
    """Fixes the split, the batch order, the first weights and dropout."""

    device: Annotated[str, HARDWARE] = "auto"
    """auto, cpu, cuda, npu or mps, with indexes if wanted: `npu:3`, `cuda:0,1`."""
    devices: Annotated[int | None, HARDWARE] = Field(default=None, ge=1)
    """Train data-parallel on this many devices."""
    precision: Annotated[Literal["auto", "fp32", "bf16", "fp16"], HARDWARE] = "auto"
    """`auto` is mixed precision where the chip has it."""

    out: Annotated[Path | None, OUTPUT] = None
    """The run folder. By default `runs/` and a name made from the data and the settings."""
    overwrite: Annotated[bool, OUTPUT] = False
    """Start afresh in a folder that holds a run."""
    save_every: Annotated[int | None, OUTPUT] = Field(default=None, ge=1)
    """Also save a checkpoint every so many updates."""
    save_minutes: Annotated[float, OUTPUT] = Field(default=5, gt=0)
    """Save a checkpoint at least this often."""
    keep_checkpoints: Annotated[bool, OUTPUT] = False
    """Keep every checkpoint of a finished run, so that it can always be lengthened."""
    log_every: Annotated[int, OUTPUT] = Field(default=1, ge=1)
    """Log every so many updates to metrics.jsonl and the tracker."""
    tracker: Annotated[Literal["none", "swanlab"], OUTPUT] = "none"
    """Also send the metrics to a tracker."""
    tracker_mode: Annotated[Literal["offline", "local", "online"], OUTPUT] = "offline"
    """Only `online` uses the network. `local` is for `swanlab watch`."""
    project: Annotated[str, OUTPUT] = "padless"
    """The tracker's project: ASCII letters, digits and `_-+.`."""
    name: Annotated[str | None, OUTPUT] = None
    """The run's name in the tracker. By default the folder's name."""

    @field_validator("project", "name")
    @classmethod
    def _suits_swanlab(cls, value: str | None, info: ValidationInfo) -> str | None:
        """Refuse a name that SwanLab would reject only after training has begun."""
        if info.data.get("tracker") != "swanlab" or not value:
            return value
        if info.field_name == "project" and not re.fullmatch(r"[\w+.-]{1,100}", value, re.ASCII):
            raise ValueError(
                "SwanLab takes only ASCII letters, digits and _-+. here, up to 100 of them. "
                "--name may be in any language"
            )
        if len(value) > 512:
            raise ValueError("SwanLab takes at most 512 characters here")
        return value

    @classmethod
    def translate_config(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Rename the keys of a foreign config file, for a package that accepts one."""
        return values

    @property
    def epoch_limit(self) -> int | None:
        """The most epochs to train, or None when --max-steps alone sets the length."""
        if self.epochs is None and self.max_steps is None:
            return self.DEFAULT_EPOCHS
        return self.epochs

    @property
    def local_model(self) -> Path | None:
        if not self.model or self.model in self.BUILT_IN_MODELS:
            return None
        path = Path(self.model).expanduser()
        return path if path.exists() else None

    @property
    def can_be_lengthened(self) -> bool:
        """Whether more --epochs may continue the finished run from its last checkpoint."""
        return True

    def defining(self) -> dict[str, Any]:
        """The settings that make this experiment what it is."""
        values = self.model_dump(mode="json", exclude=set(self.FREE))
        return values | {"epochs": self.epoch_limit}

    def recorded(self) -> dict[str, Any]:
        """What `run.json` and the report show."""
        return self.model_dump(mode="json") | self.defining()

    def gives(self, name: str) -> bool:
        """Whether this setting was chosen, and not left to its default."""
        return name in self.model_fields_set and getattr(self, name) is not None

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        return self.model_copy(
            update={k: defaults[k] for k in defaults.keys() - self.model_fields_set}
        )

    @property
    def given(self) -> dict[str, Any]:
        """What the user asked for, as JSON, without the choices that were filled in since."""
        return self._given

    def asked_as(self, given: dict[str, Any]) -> Self:
        asked = self.model_copy()
        asked._given = given
        return asked

    @property
    def is_temporary(self) -> bool:
        """Whether only the model outlives the run, which then needs no checkpoint or report."""
        return self._is_temporary

    def in_temporary_folder(self, folder: Path) -> Self:
        moved = self.model_copy(update={"out": folder})
        moved._is_temporary = True
        return moved

    def model_post_init(self, context: Any) -> None:
        self._given = self.model_dump(mode="json", exclude_unset=True)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


Padding = Literal["none", "longest", "grouped", "max"]
PADDINGS: tuple[Padding, ...] = get_args(Padding)
