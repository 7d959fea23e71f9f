"""A run folder, as the report reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from padless.errors import UserError
from padless.runs.metrics_log import read_metrics
from padless.runs.record import Record, read_record

LOWER_IS_BETTER = frozenset({"loss", "mse", "perplexity", "masked_loss"})
_USUAL = {"single-label": "accuracy", "multi-label": "micro_f1", "regression": "mse"}
_NOT_METRICS = ("split", "step", "epoch", "seconds")
_SPLITS = ("test", "test_unseen", "valid", "valid_unseen")
# These say where and how often a run is written down. Data and devices are shown as they were used.
_NOT_SHOWN = {"out", "overwrite", "save_every", "save_minutes", "log_every", "name", "project"}
_NOT_SHOWN |= {"tracker", "tracker_mode", "valid", "test"}


@dataclass(frozen=True)
class Score:
    value: float | None
    interval: Sequence[float] | None = None
    baseline: float | None = None


@dataclass(frozen=True)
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
    def details(self) -> dict[str, Any]:
        return self.record.results.details if self.record.results else {}

    @property
    def steps(self) -> int:
        if self.record.results:
            return self.record.results.steps
        return max((int(line["step"]) for line in self.updates + self.validations), default=0)

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """By split, the most telling first. An unfinished run has its latest validation."""
        if results := self.record.results:
            return {split: results.metrics[split] for split in _SPLITS if split in results.metrics}
        if not self.validations:
            return {}
        latest = self.validations[-1]
        return {"valid": {name: latest[name] for name in latest if name not in _NOT_METRICS}}

    @property
    def main_metric(self) -> str:
        """The one that picked the model, if it means something to a reader and has a baseline."""
        chosen = self.record.settings.get("best_metric")
        if chosen in ("f1", "micro_f1", "macro_f1", "masked_loss"):
            return str(chosen)
        return _USUAL.get(self.record.task, "perplexity")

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
        """The `device`, its `name` and the `precision` that `auto` came to."""
        return dict(self.record.hardware.get("used", {}))

    @property
    def settings(self) -> dict[str, Any]:
        used = {name: self.used[name] for name in ("device", "precision") if name in self.used}
        settings = self.record.settings | used | {"devices": self.record.devices}
        return {name: value for name, value in settings.items() if name not in _NOT_SHOWN}

    def score(self, split: str, name: str) -> Score:
        details = self.details.get(split, {})
        return Score(
            self.metrics.get(split, {}).get(name),
            details.get("intervals", {}).get(name),
            details.get("baseline", {}).get("metrics", {}).get(name),
        )

    def rows(self, split: str) -> int:
        if split in self.record.data:
            return self.record.data[split].rows
        return int(self.details.get(split, {}).get("rows", 0))
