"""A run as the report reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from padless.errors import UserError
from padless.report import wording
from padless.runs.commands import command_on_data
from padless.runs.metrics_log import read_metrics
from padless.runs.quotes import with_quotes
from padless.runs.record import SEQ2SEQ, Findings, Record, SplitMetrics, read_record
from padless.tasks import TaskName, get_task
from padless.tasks.base import Task

_NOT_METRICS = ("split", "step", "epoch", "seconds")
_SPLITS = ("test_unseen", "test", "valid_unseen", "valid")
# These say where and how often a run is written down. Data and devices are shown as they were used.
_NOT_SHOWN = {"out", "overwrite", "save_every", "save_minutes", "log_every", "name", "project"}
_NOT_SHOWN |= {"tracker", "tracker_mode", "valid", "test"}


@dataclass(frozen=True)
class Score:
    value: float | None
    interval: Sequence[float] | None = None
    baseline: float | None = None
    """The constant answer's score."""

    @classmethod
    def of(cls, metrics: SplitMetrics, details: dict[str, Any], split: str, name: str) -> "Score":
        own = details.get(split, {})
        constant = own.get("baseline", {}).get("metrics", {}).get(name)
        return cls(metrics.get(split, {}).get(name), own.get("intervals", {}).get(name), constant)


@dataclass(frozen=True, eq=False)
class ReportedRun:
    path: Path
    name: str
    record: Record
    updates: list[dict[str, Any]]
    validations: list[dict[str, Any]]

    @classmethod
    def read(cls, path: Path, record: Record | None = None) -> "ReportedRun":
        if not path.is_dir():
            raise UserError(f"{path} is not a folder. Give the run folder that `train` printed.")
        record = record or read_record(path)
        lines = [line for line in read_metrics(path) if isinstance(line, dict) and "step" in line]
        updates = [line for line in lines if line.get("split") == "train"]
        validations = [line for line in lines if line.get("split") == "valid"]
        return cls(path, path.resolve().name, record, updates, validations)

    @property
    def task(self) -> Task | None:
        """The run's task, or None for BART, which has no labels."""
        return get_task(self.record.task) if self.record.task in get_args(TaskName) else None

    @property
    def generates(self) -> bool:
        return self.record.task == SEQ2SEQ

    @property
    def findings(self) -> Findings:
        """The run's results, which are empty while it is unfinished."""
        return self.record.results or Findings()

    @cached_property
    def details(self) -> dict[str, Any]:
        return with_quotes(self.path, self.record.results.details) if self.record.results else {}

    @property
    def quotes_rows(self) -> bool:
        """Whether the report shows any of the user's text."""
        mistakes = (self.details.get(split, {}).get("mistakes") for split in _SPLITS)
        return any(mistakes) or any(map(self.details.get, ("suspects", "samples", "outputs")))

    @property
    def steps(self) -> int:
        if self.record.results:
            return self.record.results.steps
        return max((int(line["step"]) for line in self.updates + self.validations), default=0)

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """The scores by split, the most telling first. While unfinished, the last validation."""
        if results := self.record.results:
            return {split: results.metrics[split] for split in _SPLITS if split in results.metrics}
        if not self.validations:
            return {}
        latest = self.validations[-1]
        return {"valid": {name: latest[name] for name in latest if name not in _NOT_METRICS}}

    @property
    def main_metric(self) -> str:
        """The metric to lead with: the one that picked the model, if it has a baseline."""
        chosen = self.record.settings.get("best_metric")
        if chosen in ("f1", "micro_f1", "macro_f1", "masked_loss", "rouge_l", "exact"):
            return str(chosen)
        if self.generates:  # validation between epochs may have measured the loss alone
            return "bleu" if any("bleu" in scores for scores in self.metrics.values()) else "loss"
        return self.task.metric_names[0] if self.task else "perplexity"

    @property
    def metric_names(self) -> list[str]:
        names = dict.fromkeys(name for scores in self.metrics.values() for name in scores)
        return sorted(names, key=lambda name: (name != self.main_metric, name == "loss"))

    @property
    def tokens_per_second(self) -> float | None:
        if results := self.record.results:
            return results.tokens / results.seconds if results.seconds else None
        seconds = sum(line.get("seconds", 0) for line in self.updates)
        return sum(line.get("tokens", 0) for line in self.updates) / seconds if seconds else None

    @property
    def used(self) -> dict[str, Any]:
        """The `device`, its `name` and the `precision` that the run really used."""
        return dict(self.record.hardware.get("used", {}))

    @property
    def settings(self) -> dict[str, Any]:
        used = {name: self.used[name] for name in ("device", "precision") if name in self.used}
        settings = self.record.settings | used | {"devices": self.record.devices}
        return {name: value for name, value in settings.items() if name not in _NOT_SHOWN}

    def score(self, split: str, name: str) -> Score:
        return Score.of(self.metrics, self.details, split, name)

    def intervals(self, split: str) -> dict[str, Sequence[float]]:
        return dict(self.details.get(split, {}).get("intervals", {}))

    @property
    def baseline_name(self) -> str:
        return self.task.baseline_name if self.task else "copying"

    @property
    def has_constant(self) -> bool:
        """Whether a constant answer is worth showing. One of "nothing" always scores 0."""
        answers = (self.details.get(split, {}).get("baseline", {}) for split in _SPLITS)
        return all(one.get("answer") != [] for one in answers)

    def tfidf_scores(self, split: str) -> dict[str, float | None]:
        """The baseline's scores, in the run of another classifier."""
        is_compared = self.task and self.findings.comparison
        return self.findings.baseline.get(split, {}) if is_compared else {}

    def tfidf(self, split: str, name: str) -> float | None:
        return self.tfidf_scores(split).get(name)

    def blend(self, split: str, name: str) -> str:
        """The model's parts in a sentence, with their own scores on the same rows."""
        parts = [
            f"{part['name']} {_alone(part, split, name)}"
            for part in sorted(self.findings.parts, key=lambda part: -part["weight"])
        ]
        return f"Each part of the blend, scored alone: {', '.join(parts)}." if parts else ""

    def source(self, split: str) -> str:
        """The file, or other source, of a split's rows."""
        data = self.record.data
        return data.get(split.removesuffix("_unseen"), data["train"]).source

    def scored_rows(self, split: str) -> str:
        """Describe a split's rows, such as "60 unseen test rows"."""
        described = wording.scored_rows(self.rows(split), split)
        if split.startswith("valid") and self.cross_validated:
            described = described.replace("validation", "cross-validated")
        return described.replace(" row", f" {self.row_name}")

    @property
    def row_name(self) -> str:
        return "row" if self.task else "pair" if self.generates else "sample"

    def command_on_data(self, verb: str, *rest: str) -> str | None:
        return command_on_data(verb, self.record.given, *rest)

    @property
    def cross_validated(self) -> bool:
        has_rows = "valid" in self.record.data and not self.findings.folds
        return "valid" in self.metrics and not has_rows

    def rows(self, split: str) -> int:
        if split in self.record.data and not (split == "valid" and self.cross_validated):
            return self.record.data[split].rows
        return int(self.details.get(split, {}).get("rows", 0))


def _alone(part: dict[str, Any], split: str, name: str) -> str:
    weight = f"weight {part['weight']:.2g}" if part["weight"] else "left out"
    value = part["metrics"].get(split, {}).get(name)
    return f"({weight})" if value is None else f"{wording.score(value, name)} ({weight})"
