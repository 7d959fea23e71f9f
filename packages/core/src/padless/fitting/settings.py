"""The settings that both classifiers have."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from cyclopts import Parameter
from pydantic import Field

from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.errors import UserError
from padless.models.goals import GoalFlags
from padless.settings import DATA, MODEL, TRAINING, TrainSettings

FEW_ROWS = 2000
"""Below this, a tenth of the rows is too few to score on, and too many to lose for training."""


class ClassifierSettings(TrainSettings, GoalFlags, ReadOptions):
    # How a file is read shows in the data's fingerprint, so that need not be compared. A teacher
    # and its texts are compared by content too, and dropped labels show in the run's own.
    FREE: ClassVar[frozenset[str]] = (
        TrainSettings.FREE
        | frozenset(GoalFlags.model_fields)
        | (ReadOptions.model_fields.keys() - {"positive_label"})
        | {"teacher", "unlabelled", "drop_labels", "familiarity_rows"}
    )
    USUAL_METRIC: ClassVar[str | None] = None
    """What picks the best model on balanced data, if not the task's main metric."""

    unlabelled: Annotated[str | None, DATA] = None
    """A file of texts without labels. They help where few rows have one, or a --teacher labels
    them."""
    teacher: Annotated[Path | None, MODEL] = None
    """A run or an ONNX export, whose probabilities are learned too."""
    drop_labels: Annotated[bool | None, MODEL, Parameter(negative="--keep-labels")] = None
    """When --model is a run: start a new head with the data's labels alone. By default the run's
    labels are kept, unless the data has as many of its own and shares none."""
    long_texts: Annotated[Literal["cut", "windows"] | None, MODEL] = None
    """`windows` reads all of a text that is longer than --max-length, also when predicting. The
    automatic recipe does so unless cutting is as good. Otherwise the default is `cut`."""
    familiarity_rows: Annotated[int | None, MODEL] = Field(default=None, ge=0, le=20_000)
    """Training rows whose vectors are kept, for --min-familiarity. By default up to 2,000."""

    eval_every: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Validate every so many updates, and at the end. By default after each epoch."""
    eval_rows: Annotated[int | None, TRAINING] = Field(default=None, ge=1)
    """Validate on this many rows during training. The final scores are on all of them."""
    folds: Annotated[int | None, TRAINING] = Field(default=None, ge=2, le=100)
    """Score every row by cross-validation with this many folds, and then train on all rows."""

    @property
    def can_be_lengthened(self) -> bool:
        return not self.folds  # whose scores are those of one length

    @property
    def takes_hints(self) -> bool:
        """Whether the recipe can learn from the labels' names and from unlabelled texts."""
        return False

    @property
    def chooses_long_texts(self) -> bool:
        """Whether the recipe decides by itself how to read long texts."""
        return False

    @property
    def tunes_after_scoring(self) -> bool:
        """Whether, with no rows held out, it is told to fine-tune a model that it has scored."""
        lengths = self.epochs, self.max_steps
        return self.takes_hints and any(lengths) and 0 not in lengths

    @property
    def uses_names(self) -> bool:
        return False

    @property
    def uses_unlabelled(self) -> bool:
        return False

    @property
    def why_no_columns(self) -> str | None:
        """The cure, if the recipe cannot read --extra-columns."""
        return "Leave it out, or train with `hf-trainer train` or `padless baseline`."

    def require_columns(self) -> None:
        if cure := self.why_no_columns:
            raise UserError(f"--extra-columns needs a blend, and this model is none. {cure}")

    def listed_labels(self) -> dict[str, str] | None:
        """The labels that the user listed, each with its description."""
        return None

    def check(self) -> None:
        """Refuse settings that clash."""
        if self.extra_columns not in (None, "none"):
            self.require_columns()
        if self.teacher and self.unlabelled is None:
            raise UserError("--teacher needs --unlabelled: a file of texts for it to label.")
        if self.teacher and self.folds:
            raise UserError(
                "--folds cannot give a fair score with --teacher, which may have trained on every "
                "fold. Leave it out, and give --test."
            )

    def held_out_share(self, rows: int, schema: Schema) -> float:
        """The share of the rows to hold out, for data that comes without validation rows."""
        return self.valid_fraction

    def vector_rows(self, rows: int, trained: int) -> tuple[int, int]:
        """The training and validation rows for familiarity, if updates read `trained` rows."""
        count = self.familiarity_rows
        if count is None:  # a scored row costs a third of a trained one, so this adds a ninth
            count = min(max(trained // 3, 50), 2000)
        return min(count, rows), min(count, 500)

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
