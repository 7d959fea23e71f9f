"""From a model's raw scores to answers. Stored beside the weights as `padless.json`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from padless.data.schema import Schema
from padless.errors import UserError
from padless.runs.atomic import write_text
from padless.runs.record import HEAD, read_versioned, to_json
from padless.tasks.base import Classification, Targets, Value
from padless.tasks.base import Scores as Scores

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Prediction:
    prediction: Value | None
    """A label, a list of labels or a number. None for an empty text."""
    confidence: float | None = None
    """The probability of the answer. With several labels, that of the least sure decision."""
    probabilities: dict[str, float] | None = None
    familiarity: float | None = None
    """The share of held-out rows that lie further from the training data than this text."""
    abstained: bool = False
    """Whether it fell below a threshold, so that `prediction` is None."""


@dataclass(frozen=True)
class Head:
    package: str
    schema: Schema
    temperature: float = 1.0
    thresholds: tuple[float, ...] | None = None
    """For multi-label: the probability from which each label applies; 0.5 if None."""
    long_texts: str = "cut"
    offsets: tuple[float, ...] | None = None
    """For single-label: added to each class's log probability before the likeliest is chosen."""

    def probabilities(self, logits: Scores) -> Scores:
        task = self.schema.task_type
        assert isinstance(task, Classification)
        return task.probabilities(logits / self.temperature)

    def decide(self, logits: Scores) -> Targets:
        if self.offsets:
            logits = logits + self.temperature * np.array(self.offsets)
        return self.schema.task_type.decide(logits, self.temperature, self.thresholds)

    def predictions(self, logits: Scores) -> list[Prediction]:
        task, answers = self.schema.task_type, self.decide(logits)
        if not isinstance(task, Classification):
            return [Prediction(task.value(answer)) for answer in answers]
        probabilities = self.probabilities(logits)
        confidences = task.confidence(probabilities, answers).tolist()
        return [
            Prediction(task.value(answer), confidence, dict(zip(task.labels, row, strict=True)))
            for answer, confidence, row in zip(
                answers, confidences, probabilities.tolist(), strict=True
            )
        ]

    def with_positive_label(self, label: str | None) -> "Head":
        if label is None:
            return self
        if label not in self.schema.labels or len(self.schema.labels) != 2:
            raise UserError(
                f"--positive-label {label} needs to be one of two labels. "
                f"This model has: {', '.join(self.schema.labels) or 'none'}."
            )
        return replace(self, schema=replace(self.schema, positive_label=label))

    def save(self, folder: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **vars(self), "schema": self.schema.to_dict()}
        write_text(folder / HEAD, to_json(stored, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path, package: str | None = None) -> "Head":
        if not (folder / HEAD).is_file():
            raise UserError(
                f"{folder} is neither a run nor a model from Padless: it has no run.json or "
                f"{HEAD}. Give the run folder that `train` printed."
            )
        stored = read_versioned(folder / HEAD, FORMAT_VERSION, package)
        thresholds = stored["thresholds"] and tuple(stored["thresholds"])
        schema = Schema.from_dict(stored["schema"])
        long_texts = stored.get("long_texts", "cut")
        offsets = tuple(stored.get("offsets") or ()) or None
        return cls(
            stored["package"], schema, stored["temperature"], thresholds, long_texts, offsets
        )


def reads_whole(folder: Path) -> bool:
    """Whether the model in this folder was trained with `--long-texts windows`."""
    return (folder / HEAD).is_file() and Head.load(folder).long_texts == "windows"
