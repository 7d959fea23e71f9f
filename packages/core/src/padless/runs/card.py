"""The model card in `best_model/`: the data, the settings and the scores."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import get_args

from padless.devices.siblings import find_sibling
from padless.notices import format_score, printable
from padless.runs.atomic import write_text
from padless.runs.record import SEQ2SEQ, Record, Results
from padless.settings import TrainSettings
from padless.tasks import TaskName, get_task

_MOST_LABELS = 50


def write_card(folder: Path, record: Record) -> None:
    """Write the model card. It gets published, so it has no local path and no data row."""
    results = record.results
    assert results is not None
    # The hub has no tag for a model that may summarise, rewrite or translate.
    tags_words = record.task in get_args(TaskName) and get_task(record.task).tags_words
    tag = "token-classification" if tags_words else find_sibling(record.package).pipeline_tag
    pipeline = "" if record.task == SEQ2SEQ else f"pipeline_tag: {tag}\n"
    labels = ", ".join(_escape(label) for label in record.labels[:_MOST_LABELS])
    more = ", and more" if len(record.labels) > _MOST_LABELS else ""
    settings = {
        name: value
        for name, value in record.settings.items()
        if name not in TrainSettings.FREE and value is not None
    }
    names = list(dict.fromkeys(name for scores in results.metrics.values() for name in scores))
    scores = (
        [split, *(format_score(values.get(name)) for name in names)]
        for split, values in results.metrics.items()
    )
    data = (
        [split, _short(part.source), f"{part.rows:,}", part.fingerprint[:12]]
        for split, part in record.data.items()
    )
    sections = [
        f"---\n{pipeline}tags:\n- padless\n---",
        "# A model that finds entities" if tags_words else f"# A {record.task} model",
        f"Trained with Padless ({_escape(record.package)}) for {results.steps:,} steps. "
        f"These are the weights of step {results.best_step:,}.",
        f"Labels: {labels}{more}." if labels else "",
        "## Scores",
        _table(["split", *names], scores) if names else "It was trained without validation data.",
        "The validation data picked this model, so its scores there run a little high."
        if "valid" in record.data
        else f"`valid` scores {results.scored['valid']}."
        if "valid" in results.metrics
        else "",
        *(_escape(target["sentence"]) for target in results.targets),
        *_parts(results, names),
        "## Data",
        _table(["split", "source", "rows", "fingerprint"], data),
        "## Settings",
        _table(["setting", "value"], ([name, _short(value)] for name, value in settings.items())),
        "## Versions",
        ", ".join(f"{_escape(name)} {version}" for name, version in record.versions.items()),
    ]
    write_text(folder / "README.md", "\n\n".join(filter(None, sections)) + "\n")


def _parts(results: Results, names: Sequence[str]) -> list[str]:
    """The section on a blend's parts, each with its own scores."""
    rows = [
        [part["name"], f"{part['weight']:.2f}", split, *map(format_score, map(scores.get, names))]
        for part in results.parts
        for split, scores in (part["metrics"] or {"": {}}).items()
    ]
    about = "Padless runs the whole blend. Any other program reads only the first part."
    return ["## Parts", about, _table(["part", "weight", "split", *names], rows)] if rows else []


def _short(value: object) -> str:
    path = PurePath(str(value))
    # Two parts may also be a name on the hub.
    is_local = len(path.parts) > 2 or (len(path.parts) == 2 and os.path.lexists(path))
    return path.name if path.is_absolute() or is_local else str(value)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[_escape(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~]|\b_|_\b", r"\\\g<0>", printable(" ".join(text.split())))
