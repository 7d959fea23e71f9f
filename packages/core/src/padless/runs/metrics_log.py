"""`metrics.jsonl`: one line for each logged update (`split` is `train`) or evaluation."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from padless.runs.atomic import explained, write_text
from padless.runs.model_files import check_readable
from padless.runs.record import METRICS, to_json


def append_metrics(run: Path, line: dict[str, Any]) -> None:
    with explained(run / METRICS), (run / METRICS).open("a", encoding="utf-8") as log:
        log.write(to_json(line) + "\n")


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """The whole lines: a kill can cut the last one short."""
    if not (run / METRICS).exists():
        return []
    check_readable(run / METRICS)
    lines = []
    for text in (run / METRICS).read_bytes().split(b"\n")[:-1]:
        with suppress(ValueError, KeyError, TypeError):
            line = json.loads(text)
            if isinstance(line["step"], int) and isinstance(line["split"], str):
                lines.append(line)
    return lines


def rewind_metrics(run: Path, step: int) -> None:
    """Drop the lines that a run resumed at `step` will write again."""
    kept = (line for line in read_metrics(run) if line["step"] <= step and line["split"] != "test")
    write_text(run / METRICS, "".join(to_json(line) + "\n" for line in kept))
