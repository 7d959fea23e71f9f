"""What `train` prints at its end."""

import os
import shlex
import subprocess

from padless.cli.command import print_json
from padless.notices import format_metrics, note, printable
from padless.runs.record import BEST_MODEL, REPORT, TrainResult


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
