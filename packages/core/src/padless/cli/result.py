"""What `train` prints at its end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from padless.cli.command import print_json
from padless.notices import command_line, format_metrics, format_score, note, printable
from padless.runs.record import BEST_MODEL, REPORT, TrainResult
from padless.settings import OUTPUT

VerboseFlag = Annotated[
    bool, OUTPUT, Parameter(help="End with every score. A finished run is not trained again.")
]


def print_result(result: TrainResult, as_json: bool, package: str, *next_command: str) -> None:
    """Print all of a run's scores. `next_command` is the verb and arguments to suggest next."""
    _print(result, as_json, _all_scores(result), command_line(package, *next_command))


def print_classifier(
    result: TrainResult, as_json: bool, verbose: bool, inputs: Sequence[str]
) -> None:
    """Print what to expect of a classifier. `inputs` are arguments to try `predict` with."""
    from padless.cli.ending import brief_lines, missed_lines, next_command
    from padless.report.run import ReportedRun

    run = ReportedRun.read(result.run)
    brief = [*brief_lines(run)]
    rest = [*_all_scores(result), *missed_lines(run), ""] if verbose else []
    lines = [line for line in rest if line not in brief]
    _print(result, as_json, lines + brief, next_command(run, inputs))


def _print(result: TrainResult, as_json: bool, lines: Sequence[str], command: str) -> None:
    if as_json:
        print_json({k: v for k, v in vars(result).items() if v or k not in ("folds", "update")})
        note(f"Try: {command}")
    else:
        places = [f"model:  {result.run / BEST_MODEL}", f"report: {result.run / REPORT}"]
        print(printable("\n".join([*lines, *places, f"Try: {command}"])))


def _all_scores(result: TrainResult) -> list[str]:
    trained = (
        f"Trained {result.steps:,} steps at {result.tokens_per_second:,.0f} tokens/s, and kept"
    )
    kept = f"of step {result.best_step:,}" if result.best_step else "from before the first"
    lines = [f"{trained} the model {kept}."] if result.steps else []
    for number, fold in enumerate(result.folds, 1):
        lines.append(f"fold {number}: {format_metrics(fold['metrics'])}")
    # Of each split, the unseen rows come first.
    for name in sorted(result.metrics, key=lambda n: (n.startswith("test"), "_unseen" not in n)):
        values = result.metrics[name]
        lines.append(f"{name}: {format_metrics(values)}")
        if name == "valid" and result.folds:
            lines.append(f"  95% interval: {_intervals(result.run)}")
        if result.comparison and name in result.baseline:
            peer = "copying the source" if "bleu" in values else "baseline"
            lines.append(f"  {peer}: {format_metrics(result.baseline[name])}")
    lines += [f"({name} scores {what}.)" for name, what in result.scored.items()]
    if any(name.endswith("_unseen") for name in result.metrics):
        lines.append("(`_unseen` leaves out training texts and their near-duplicates.)")
    return lines + [result.comparison] * bool(result.comparison)


def _intervals(run: Path) -> str:
    from padless.report.run import ReportedRun

    spans = ReportedRun.read(run).intervals("valid")
    return "  ".join(
        f"{name} {' to '.join(map(format_score, span))}" for name, span in spans.items()
    )
