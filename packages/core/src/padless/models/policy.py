"""When a model abstains, and how much it tells: the same in `predict`, Python and HTTP."""

from collections.abc import Callable
from dataclasses import replace
from heapq import nlargest
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field

from padless.data.schema import Schema
from padless.errors import UserError
from padless.settings import flag

if TYPE_CHECKING:
    from padless.classify.head import Prediction
    from padless.models.predictor import Predictor


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    top_k: int | None = Field(default=None, ge=1)
    """Give only this many labels' probabilities, the likeliest first."""
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    """Abstain, or leave an entity out, below this confidence. The run's report suggests values."""
    min_familiarity: float | None = Field(default=None, ge=0, le=1)
    """Abstain on texts unlike the training data. 0.05 keeps about 95% of ordinary ones."""
    explain: bool | None = None
    """Add the words for and against each answer, and the nearest training rows."""

    def check(self, predictor: "Predictor", spell: Callable[[str], str] = flag) -> None:
        for name in ("top_k", "min_confidence"):
            if getattr(self, name) is not None and not predictor.head.schema.labels:
                raise UserError(f"{spell(name)} needs labels, and this model predicts a number.")
        for name in ("top_k", "min_familiarity"):
            if getattr(self, name) is not None:
                predictor.head.schema.task_type.require_one_answer(spell(name))
        if self.explain and not predictor.head.schema.task_type.explains:
            raise UserError(f"{spell('explain')} needs one answer for a whole text. Leave it out.")
        if self.min_familiarity is not None and predictor.is_fast:
            raise UserError(
                f"{spell('min_familiarity')} needs the encoder to read every text, and with --fast "
                "it does not. Leave out one of the two."
            )
        if self.min_familiarity is not None and predictor.familiarity is None:
            raise UserError(
                f"{spell('min_familiarity')} needs vectors of the training rows, which this model "
                "lacks. "
                "Train it again with --overwrite, and export it again if this is an export."
            )

    def apply(self, found: "Prediction") -> "Prediction":
        if self.top_k and found.probabilities:
            likeliest = nlargest(self.top_k, found.probabilities.items(), key=lambda one: one[1])
            found = replace(found, probabilities=dict(likeliest))
        if found.entities:
            sure = [e for e in found.entities if not _is_below(e.confidence, self.min_confidence)]
            found = replace(found, entities=sure)
        if _is_below(found.familiarity, self.min_familiarity):
            return replace(found, prediction=None, abstained=True, abstained_for="familiarity")
        if not _is_below(found.confidence, self.min_confidence):
            return found
        for level in reversed(found.levels or ()):
            if not _is_below(level["confidence"], self.min_confidence):
                return replace(found, **level)
        return replace(found, prediction=None, abstained=True, abstained_for="confidence")

    def columns(self, schema: Schema) -> list[str]:
        """The names of the columns that are added to a table."""
        ranks = range(1, min(self.top_k or 0, schema.outputs) + 1)
        top = (f"top_{rank}{part}" for rank in ranks for part in ("", "_probability"))
        return [*self._attributes(schema), *top]

    def cells(self, found: "Prediction", schema: Schema) -> list[Any]:
        """One row's cells under `columns`, for a prediction that has been through `apply`."""
        top = (found.probabilities or {}).items() if self.top_k else ()
        cells = [*map(found.as_json().get, self._attributes(schema))]
        cells += [cell for pair in top for cell in pair]
        return cells + [None] * (len(self.columns(schema)) - len(cells))

    def _attributes(self, schema: Schema) -> list[str]:
        if schema.task_type.cell == "spans":
            return ["entities"]
        shown = {
            "prediction": True,
            "confidence": bool(schema.labels),
            "familiarity": self.min_familiarity is not None,
            "abstained": (self.min_confidence, self.min_familiarity) != (None, None),
            "evidence": self.explain,
            "similar": self.explain,
        }
        return [name for name in shown if shown[name]]


def _is_below(value: float | None, least: float | None) -> bool:
    return value is not None and value < (least or 0)
