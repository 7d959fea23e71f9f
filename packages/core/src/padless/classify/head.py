"""From a model's raw scores to answers. Stored beside the weights as `padless.json`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.data.schema import Schema
from padless.errors import UserError
from padless.runs.atomic import write_text
from padless.runs.record import HEAD, read_versioned, to_json

FORMAT_VERSION = 1

Scores = NDArray[np.floating[Any]]
"""[rows, outputs]"""


@dataclass(frozen=True)
class Prediction:
    prediction: str | list[str] | float | None
    """A label, a list of labels or a number. None for an empty text."""
    confidence: float | None = None
    """The probability of the answer. With several labels, that of the least sure decision."""
    probabilities: dict[str, float] | None = None


@dataclass(frozen=True)
class Head:
    package: str
    schema: Schema
    temperature: float = 1.0
    thresholds: tuple[float, ...] | None = None
    """For multi-label: the probability from which each label applies; 0.5 if None."""

    def probabilities(self, logits: Scores) -> Scores:
        return np.exp(log_probabilities(logits / self.temperature, self.schema))

    def decide(self, logits: Scores) -> NDArray[Any]:
        """Answers, in the shape of `Examples.targets`."""
        if self.schema.task == "regression":
            return logits[:, 0].astype(np.float64)
        if self.schema.task == "multi-label":
            return self.probabilities(logits) >= np.asarray(self.thresholds or 0.5)
        return np.asarray(logits.argmax(axis=1))

    def predictions(self, logits: Scores) -> list[Prediction]:
        answers, labels = self.decide(logits), self.schema.labels
        if self.schema.task == "regression":
            return [Prediction(value) for value in answers.tolist()]
        chances = self.probabilities(logits)
        named: list[Any]
        if self.schema.task == "multi-label":
            named = [[labels[index] for index in np.flatnonzero(row)] for row in answers]
            confidences = np.where(answers, chances, 1 - chances).min(axis=1)
        else:
            named = [labels[index] for index in answers]
            confidences = chances.max(axis=1)
        return [
            Prediction(name, confidence, dict(zip(labels, row, strict=True)))
            for name, confidence, row in zip(
                named, confidences.tolist(), chances.tolist(), strict=True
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
        return cls(stored["package"], schema, stored["temperature"], thresholds)


def log_probabilities(logits: Scores, schema: Schema) -> Scores:
    """Log-sigmoid for multi-label, else log-softmax."""
    logits = logits.astype(np.float64)
    if schema.task == "multi-label":
        return np.asarray(-np.logaddexp(0, -logits))
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
