"""What makes two runs the same experiment: the settings, the data and the number of devices."""

import hashlib
import json
import platform
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from padless.devices.hardware import describe_hardware
from padless.devices.placement import Placement
from padless.devices.siblings import find_sibling
from padless.runs.formats import RECORD
from padless.runs.record import BEST_MODEL, DataRecord, Record, read_record
from padless.schedule import Schedule
from padless.settings import TrainSettings, flag

# These concern one machine or one job.
_LOCAL = ("time", "out", "overwrite", "device", "devices")
_WEIGHTS = (".safetensors", ".bin", ".pt")


@dataclass(frozen=True)
class Experiment:
    package: str
    settings: TrainSettings
    """With the program's own choices, such as the model, filled in."""
    placement: Placement
    schedule: Schedule
    data: dict[str, DataRecord]
    """By split; `train` at least. Without `valid`, the last model is kept."""
    task: str
    labels: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    request: TrainSettings | None = None
    """The settings before `plan`. They name the run, as a plan may depend on the machine."""
    plan: dict[str, Any] | None = None
    """The settings that a recipe chose."""
    deadline: float | None = None
    """The `time.time()` after which no update may begin."""
    model_revision: str | None = None
    data_revisions: dict[str, str] = field(default_factory=dict)
    """Commits on the hub. They are recorded, and no part of the run's name."""

    @cached_property
    def model_fingerprint(self) -> str | None:
        """A hash of a local model's weights, which may change or move to another path."""
        if (path := self.settings.local_model) is None:
            return None
        path = path / BEST_MODEL if (path / RECORD).is_file() else path
        files = [path] if path.is_file() else [f for f in path.glob("*") if f.suffix in _WEIGHTS]
        digest = hashlib.sha256()
        for file in sorted(files):
            with suppress(OSError), file.open("rb") as content:  # loading it will say why
                digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest() if files else None

    @property
    def digest(self) -> str:
        data = [{split: data.fingerprint for split, data in self.data.items()}, self.labels]
        settings = (self.request or self.settings).defining()
        if self.model_fingerprint:
            settings["model"] = self.model_fingerprint
        identity = [self.package, settings, data, self.schedule.devices]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]

    @property
    def folder(self) -> Path:
        if self.settings.out is not None:
            return self.settings.out.expanduser()
        # Found by its hash, so that the same data under another name still resumes.
        runs, digest = Path("runs"), self.digest
        return min(runs.glob(f"*-{digest}"), default=runs / f"{self._data_name()}-{digest}")

    def stored_record(self) -> Record | None:
        """The record in `folder`, if any. With --out it may be another experiment's."""
        folder = self.folder
        return read_record(folder, self.package) if (folder / RECORD).is_file() else None

    def with_model_revision(self, newest: Callable[[], str | None]) -> "Experiment":
        """Pin the hub model to the commit that the run began with, or to the newest."""
        record = None if self.settings.overwrite else self.stored_record()
        return replace(self, model_revision=record.model_revision if record else newest())

    def record(self) -> Record:
        chosen = {"device": self.placement.kind, "precision": self.placement.precision}
        return Record(
            package=self.package,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            settings=self.settings.recorded(),
            request=self.request.defining() if self.request else None,
            plan=self.plan,
            given=self.settings.given,
            model_fingerprint=self.model_fingerprint,
            model_revision=self.model_revision,
            data_revisions=self.data_revisions,
            devices=self.schedule.devices,
            planned_steps=self.schedule.steps,
            task=self.task,
            labels=list(self.labels),
            data=self.data,
            warnings=list(self.warnings),
            versions=_versions(self.package),
            hardware=describe_hardware() | {"used": chosen | {"name": self.placement.name}},
        )

    def config(self) -> dict[str, Any] | None:
        """The settings that repeat a planned run on any machine, given the same data."""
        if self.plan is None or not self.settings.model:
            return None
        given = self.settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        devices = {"devices": self.schedule.devices} if self.schedule.devices > 1 else {}
        return {name: value for name, value in given.items() if name not in _LOCAL} | devices

    def differences(self, record: Record, reached: int = 0) -> list[str]:
        """Why this cannot continue the recorded run, which has made `reached` steps."""
        found, settled = [], set()
        # The folds' scores are those of one length.
        may_grow = not record.settings.get("folds")
        if may_grow and self.schedule.steps >= min(record.planned_steps, reached + 1):
            settled |= {"epochs", "max_steps"}
        if self.model_fingerprint and record.model_fingerprint:
            settled.add("model")
            if self.model_fingerprint != record.model_fingerprint:
                found.append(f"--model {self.settings.model} has other weights than it began with")
        for name, value in (self.request or self.settings).defining().items():
            # A setting that is newer than the run had its default there.
            default = type(self.settings).model_fields[name].default
            before = (record.request or record.settings).get(name, default)
            if name in settled:
                continue
            if json.dumps(before, sort_keys=True) != json.dumps(value, sort_keys=True):
                found.append(f"{flag(name)} was {_spell(before)} and is now {_spell(value)}")
        if record.devices != self.schedule.devices:
            found.append(f"--devices was {record.devices} and is now {self.schedule.devices}")
        if record.labels != list(self.labels):
            found.append("the training data has other labels")
        for split in sorted(self.data.keys() | record.data.keys()):
            old, new = record.data.get(split), self.data.get(split)
            if old is None or new is None or old.fingerprint != new.fingerprint:
                what = "the training data" if split == "train" else f"the {flag(split)} data"
                found.append(f"{what} differs (was {_describe(old)}, now {_describe(new)})")
        return found

    def _data_name(self) -> str:
        path = Path(self.data["train"].source.split(" (")[0])
        name = path.name.split(".")[0]
        if name.lower() in ("train", "data") and path.resolve().parent.name:
            name = path.resolve().parent.name
        return re.sub(r"\W+", "-", name).strip("-")[:40] or "run"


def _spell(value: object) -> str:
    return "not set" if value is None else str(value)


def _describe(data: DataRecord | None) -> str:
    return "none" if data is None else f"{data.source} with {data.rows:,} rows"


def _versions(package: str) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in ("padless", "numpy", *find_sibling(package).libraries):
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
