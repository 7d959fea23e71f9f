"""`run.json`: what a run is, and how it ended."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from padless.errors import UserError
from padless.notices import note
from padless.runs.atomic import current, write_text
from padless.runs.formats import FORMAT_VERSION, RECORD, damaged, read_stored
from padless.runs.model_files import check_readable

METRICS, BEST_MODEL = "metrics.jsonl", "best_model"
CHECKPOINTS, REPORT = "checkpoints", "report.html"
FOLD_RUNS, ROW_RESULTS, QUOTES = "folds", "row_results.npz", "quoted_rows.json"
TRAIN_KEYS = "train_keys.npy"
"""Hashes of the texts that a classifier has trained on."""
REPLACING = ".replacing"
"""Marks a run whose `best_model/` is still that of the run which --overwrite replaces."""
CONFIG = "config.json"
"""In a run whose recipe made a plan: the settings that repeat it."""
SEQ2SEQ = "seq2seq"
"""The task of a model that writes a target text for each source text."""


class Origin(NamedTuple):
    """The pretrained model that a line of updates began with."""

    model: str
    revision: str | None
    is_local: bool


class DataRecord(BaseModel):
    source: str
    rows: int
    fingerprint: str


SplitMetrics = dict[str, dict[str, float | None]]
"""By split: `valid`, `test`, and `valid_unseen` or `test_unseen` where training overlaps."""


class Findings(BaseModel):
    """What a package found when it examined the best model. It holds no text of the user's."""

    metrics: SplitMetrics = {}
    scored: dict[str, str] = {}
    """By split: which model was scored, and on what."""
    baseline: SplitMetrics = {}
    """The metrics of the TF-IDF baseline or, where the model writes text, of copying."""
    baseline_rows: int | None = None
    """How many rows the baseline trained on."""
    comparison: str = ""
    beats_baseline: bool | None = None
    parts: list[dict[str, Any]] = []
    """Each model that was weighed for the blend: `name`, `weight` (0 if left out) and `metrics`."""
    folds: list[dict[str, Any]] = []
    update: dict[str, Any] = {}
    targets: list[dict[str, Any]] = []
    """What each --recall and --precision-at promises and costs."""
    origin: Origin | None = None
    advice: list[str] = []
    details: dict[str, Any] = {}
    """What only the report reads."""


class Results(Findings):
    steps: int
    best_step: int
    seconds: float
    """Spent in updates: without validation and saving."""
    tokens: int


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    package: str
    status: Literal["running", "interrupted", "failed", "finished"] = "running"
    created: str
    settings: dict[str, Any]
    given: dict[str, Any] = {}
    """The settings that the user gave. The others were defaults, or the program's choice."""
    request: dict[str, Any] | None = None
    """Where a recipe chose some of the settings: the defining ones as the user gave them."""
    plan: dict[str, Any] | None = None
    """What that recipe chose."""
    model_fingerprint: str | None = None
    """Of the weights that it began with, where `--model` was a path."""
    model_revision: str | None = None
    """The commit that it began with, where `--model` was a hub name."""
    data_revisions: dict[str, str] = {}
    """The commit of each hub data set, by its name."""
    devices: int
    planned_steps: int
    task: str
    labels: list[str] = []
    data: dict[str, DataRecord]
    warnings: list[str] = []
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
    in_folds: bool = False
    """Whether the run is still at its folds, and has not begun its own model."""
    results: Results | None = None


def write_record(folder: Path, record: Record) -> None:
    write_text(folder / RECORD, to_json(record.model_dump(), indent=2) + "\n")


def read_record(folder: Path, package: str | None = None) -> Record:
    """A run's record. With `package`, a run of another package is refused."""
    if not (folder / RECORD).is_file():
        raise UserError(f"{folder} is not a run: it has no {RECORD}. Give a folder from `train`.")
    values = read_stored(folder / RECORD, package)
    check_readable(folder / RECORD)
    try:
        return Record(**values)
    except ValidationError as error:
        raise damaged(folder / RECORD) from error


def find_model(path: Path, package: str | None) -> Path:
    """The model folder for what a user calls RUN: a run folder, or a model folder itself."""
    if not path.is_dir():
        raise UserError(f"{path} is not a folder. Give the run folder that `train` printed.")
    if not (path / RECORD).exists():
        return path
    record = read_record(path, package)
    model = current(path / BEST_MODEL)
    if not model.is_dir():
        raise UserError(
            f"{path} has no {BEST_MODEL}/ (the run is {record.status}). "
            "Run its `train` command again."
        )
    if (path / REPLACING).exists():
        note(f"{path} still holds the model from before --overwrite, as no new one is saved yet.")
    return model


def to_json(value: object, indent: int | None = None, ascii_only: bool = False) -> str:
    """Strict JSON, which has no NaN or infinity: they become null."""
    dump = partial(json.dumps, ensure_ascii=ascii_only, indent=indent, default=str)
    try:
        return dump(value, allow_nan=False)
    except ValueError:
        return dump(_finite(value))


def _finite(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value


@dataclass(frozen=True)
class TrainResult:
    run: Path
    steps: int
    best_step: int
    tokens_per_second: float
    metrics: Mapping[str, Mapping[str, float | None]]
    """By split. They are the saved model's, unless `scored` says otherwise."""
    baseline: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    """The same for a linear model on TF-IDF or, where the model writes text, for copying."""
    scored: Mapping[str, str] = field(default_factory=dict)
    """By split: which model was scored, and on what."""
    comparison: str = ""
    """The model against that baseline, in a sentence."""
    folds: Sequence[Mapping[str, Any]] = ()
    """With --folds: each one's `rows`, `metrics` and `baseline`. `metrics["valid"]` pools them."""
    update: Mapping[str, Any] = field(default_factory=dict)
    """With a run as --model: the `old` and the `new` score on the classes that they share."""
    parts: Sequence[Mapping[str, Any]] = ()
    """Each model that was weighed for the blend: its `name`, `weight` and `metrics`."""
    targets: Sequence[Mapping[str, Any]] = ()
    """For each --recall and --precision-at: whether it is `promised`, and its `sentence`."""

    @classmethod
    def of(cls, run: Path, record: Record) -> "TrainResult":
        results = record.results
        assert results is not None
        speed = results.tokens / max(results.seconds, 1e-9)
        names = ("metrics", "baseline", "scored", "comparison", "folds", "update", "parts")
        found = {name: getattr(results, name) for name in (*names, "targets")}
        return cls(run, results.steps, results.best_step, speed, **found)
