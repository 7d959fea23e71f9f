"""The flags --recall and --precision-at, which `train`, `evaluate`, `predict` and `serve` share."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, field_validator

from padless.errors import UserError
from padless.settings import flag

if TYPE_CHECKING:
    from padless.tasks.base import Goal, Task

_Repeated = Annotated[list[str] | None, Parameter(group="Targets", json_list=False)]
_METRICS = {"recall": "recall", "precision_at": "precision"}


class GoalFlags(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    recall: _Repeated = None
    """Catch at least this share of a label's rows, as in spam=0.95. Repeat it for more labels.
    `none` drops a model's targets."""
    precision_at: _Repeated = None
    """Have at least this share of a label's answers be right, as in spam=0.9."""

    @field_validator("recall", "precision_at", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        """Python and config files may give one string, or a mapping from labels to shares."""
        if isinstance(given, Mapping):
            return [f"{label}={share}" for label, share in given.items()]
        return [str(given)] if isinstance(given, str | float) else given

    @classmethod
    def of(cls, goals: Sequence["Goal"]) -> Self:
        return cls(
            **{
                name: [f"{one.label}={one.wanted}" for one in goals if one.metric == metric] or None
                for name, metric in _METRICS.items()
            }
        )

    @property
    def sets_goals(self) -> bool:
        """Whether these replace the targets that a model has."""
        return (self.recall, self.precision_at) != (None, None)

    @property
    def has_goals(self) -> bool:
        return bool({*(self.recall or ()), *(self.precision_at or ())} - {"none"})

    def goals(self, task: "Task") -> list["Goal"]:
        """The targets, without thresholds. Of two for one label and metric, the last counts."""
        from padless.tasks.base import Goal

        found = {}
        for name, metric in _METRICS.items():
            for given in getattr(self, name) or ():
                if given != "none":
                    label, share = _parse(given, flag(name), task)
                    found[label, metric] = Goal(label, metric, share)
        return [*found.values()]


def _parse(given: str, spelled: str, task: "Task") -> tuple[str, float]:
    from padless.data.labels.parsing import label_finder
    from padless.data.table import listed

    if not task.takes_goals:
        raise UserError(f"{spelled} needs a model that gives a text labels. Leave it out.")
    label, _, number = (part.strip() for part in given.replace("＝", "=").rpartition("="))
    try:
        share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not label or not 0 < share < 1:
        example = label if label in task.labels else task.positive_label or task.labels[0]
        raise UserError(
            f"{spelled} {given}: give a label and a share above 0 and below 1, such as "
            f"{example}=0.95. No number of rows can promise 100%."
        )
    if (found := label_finder(task.labels)(label)) is None:
        raise UserError(f"{spelled} {given}: give one of the labels {listed(task.labels)}.")
    return task.labels[found], share
