"""What a model must remember about the data that it was trained on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter

from padless.errors import UserError
from padless.tasks import TaskName, get_task

if TYPE_CHECKING:
    from padless.classify.inputs import Inputs
    from padless.tasks.base import Task


@dataclass(frozen=True)
class Schema:
    """The task, the labels in the order of the model's outputs, and the columns they came from.

    Where the data had no header, a column goes by its position, as "column 2".
    """

    task: TaskName
    labels: tuple[str, ...] = ()
    positive_label: str | None = None
    pairs: bool = False
    text_column: str | None = None
    pair_column: str | None = None
    label_column: str | None = None
    extra_columns: tuple[str, ...] = ()
    # Whether those had dates such as 31/01/2024, which tells how to read a later 01/02/2024.
    day_first: bool = False

    def __post_init__(self) -> None:
        # JSON gives a list back.
        object.__setattr__(self, "labels", tuple(self.labels))
        object.__setattr__(self, "extra_columns", tuple(self.extra_columns))

    @property
    def task_type(self) -> "Task":
        """The task as an object, which knows these labels."""
        return get_task(self.task, self.labels, self.positive_label)

    @property
    def outputs(self) -> int:
        """How many numbers the model gives for a row."""
        return self.task_type.outputs

    def check(self, inputs: "Inputs") -> None:
        """Refuse rows that lack a field which the model reads, or have one more."""
        first, *second = map(len, inputs.sides)
        if self.pairs and second != [first] and first + sum(second):
            raise UserError(
                f"This model reads pairs of texts, and got {first} first and {sum(second)} second "
                "ones. Give each text its pair (--text-pair, or `text_pairs`)."
            )
        if second and not self.pairs:
            raise UserError("This model reads single texts. Leave out --text-pair or `text_pairs`.")
        if self.extra_columns and inputs.extras is None and first:
            raise UserError(
                f"This model also reads the columns {', '.join(map(repr, self.extra_columns))}. "
                "Give it a file or a table that has them. Their cells may be empty."
            )

    def trial_inputs(self, texts: Sequence[str]) -> "Inputs":
        """Rows that the model accepts, made from texts alone, to warm it up or to compare on."""
        from padless.classify.inputs import Inputs

        extras = [("",) * len(self.extra_columns)] * len(texts) if self.extra_columns else None
        return Inputs(texts, texts[::-1] if self.pairs else None, extras)

    def without_extras(self) -> Self:
        return replace(self, extra_columns=(), day_first=False)

    def adapted(self, inputs: "Inputs", source: "Schema") -> "Inputs":
        """Rows that were read for `source`, with this model's columns. The others are empty."""
        named = (dict(zip(source.extra_columns, row, strict=True)) for row in inputs.extras or ())
        extras = [tuple(row.get(name, "") for name in self.extra_columns) for row in named]
        return replace(inputs, extras=extras or None)

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`. Keys that a later release added are ignored."""
        return TypeAdapter(cls).validate_python(stored)
