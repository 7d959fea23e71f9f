"""`padless.json`: what a saved model is, and how its logits become answers."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from padless.classify.head import Prediction
from padless.data.schema import Schema
from padless.errors import UserError
from padless.runs.atomic import write_text
from padless.runs.formats import FORMAT_VERSION, HEAD, damaged, read_stored
from padless.runs.model_files import check_folder, renew_checksum
from padless.runs.record import to_json
from padless.tasks.base import UNCALIBRATED, Calibration, Goal, Scores, Targets


@dataclass(frozen=True)
class Head:
    package: str
    """The package that trained the model."""
    kind: str
    schema: Schema
    calibration: Calibration = UNCALIBRATED
    long_texts: str = "cut"

    @property
    def reads_whole(self) -> bool:
        return self.long_texts == "windows"

    def expected(self, logits: Scores) -> Scores:
        """Calibrated probabilities, or for regression the numbers."""
        return self.schema.task_type.expected(logits, self.calibration)

    def decide(self, logits: Scores) -> Targets:
        return self.schema.task_type.decide(logits, self.calibration)

    def predictions(self, logits: Scores) -> list[Prediction]:
        return self.schema.task_type.predictions(logits, self.calibration)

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
        stored |= asdict(stored.pop("calibration"))
        write_text(folder / HEAD, to_json(stored, indent=2) + "\n")
        renew_checksum(folder / HEAD)

    @classmethod
    def load(cls, folder: Path, package: str | None = None) -> "Head":
        if not (folder / HEAD).is_file():
            raise UserError(
                f"{folder} is neither a run nor a model from Padless: it has no run.json or "
                f"{HEAD}. Give the run folder that `train` printed."
            )
        stored = read_stored(folder / HEAD, package)
        check_folder(folder)
        try:
            calibration = Calibration(
                float(stored["temperature"]),
                thresholds=stored["thresholds"] and tuple(stored["thresholds"]),
                offsets=stored["offsets"] and tuple(stored["offsets"]),
                never_empty=stored.get("never_empty", False),
                with_parents=stored.get("with_parents", False),
                goals=tuple(Goal(**goal) for goal in stored.get("goals", ())),
            )
            schema = Schema.from_dict(stored["schema"])
            return cls(stored["package"], stored["kind"], schema, calibration, stored["long_texts"])
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(folder / HEAD) from error
