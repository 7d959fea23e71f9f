"""What a model must remember about the data that it was trained on."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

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

    def __post_init__(self) -> None:
        # JSON gives a list back.
        object.__setattr__(self, "labels", tuple(self.labels))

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

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "labels": list(self.labels)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`. Keys that a later release added are ignored."""
        return cls(**{key: stored[key] for key in cls.__dataclass_fields__ if key in stored})
