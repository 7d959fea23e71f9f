"""What `train` returns and prints."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from padless.command import print_json
from padless.notices import note, printable
from padless.runs.record import BEST_MODEL, REPORT, Record
from padless.training.progress import format_metrics


@dataclass(frozen=True)
class TrainResult:
    run: Path
    steps: int
    best_step: int
    tokens_per_second: float
    metrics: Mapping[str, Mapping[str, float | None]]
    """The best model's, by split."""

    @classmethod
    def of(cls, run: Path, record: Record) -> "TrainResult":
        results = record.results
        assert results is not None
        speed = results.tokens / max(results.seconds, 1e-9)
        return cls(run, results.steps, results.best_step, speed, results.metrics)


def print_result(result: TrainResult, as_json: bool, package: str, *next_command: str) -> None:
    """`next_command` is a verb of the package's command, and its arguments, to suggest."""
    words = [package.replace("_", "-"), *next_command]
    if "UV_RUN_RECURSION_DEPTH" in os.environ:
        words = ["uv", "run", "--package", package, *words]
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    if as_json:
        print_json(vars(result))
        note(f"Try: {quote(words)}")
        return
    lines = [
        f"Trained {result.steps:,} steps at {result.tokens_per_second:,.0f} tokens/s, "
        f"and kept the model of step {result.best_step:,}."
    ]
    lines += [f"{name}: {format_metrics(values)}" for name, values in result.metrics.items()]
    if any(name.endswith("_unseen") for name in result.metrics):
        lines.append("(`_unseen` leaves out the rows whose text is also in the training data.)")
    lines += [f"model:  {result.run / BEST_MODEL}", f"report: {result.run / REPORT}"]
    print(printable("\n".join([*lines, f"Try: {quote(words)}"])))
