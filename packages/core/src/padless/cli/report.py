"""`padless report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from padless.cli.command import JsonFlag, OverwriteFlag, print_json
from padless.errors import UserError
from padless.notices import printable

if TYPE_CHECKING:
    from padless.report.paired import Paired
    from padless.report.run import ReportedRun

_COMPARISON = "comparison.html"


def report(
    *runs: Path, out: Path | None = None, overwrite: OverwriteFlag = False, json: JsonFlag = False
) -> None:
    """Write the report of a run, finished or not, or compare several runs.

    Parameters
    ----------
    runs
        Run folders, of any of the three packages.
    out
        The HTML file to write. By default the run's own report.html, or comparison.html here.
    """
    from padless.data.predicting.replacing import refuse_to_replace, replacing
    from padless.report import comparison, pages, paired
    from padless.report.run import ReportedRun
    from padless.runs.record import REPORT

    if not runs:
        raise UserError("Give a run folder, or several to compare: padless report runs/*")
    folders = {path.expanduser().resolve(): path.expanduser() for path in runs}.values()
    found = comparison.named_apart([ReportedRun.read(path) for path in folders])
    alone = len(found) == 1
    default = found[0].path / REPORT if alone else Path(_COMPARISON)
    path = out.expanduser() if out else default
    if path.is_dir():
        path /= default.name
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out {path}: a report is a web page. Give a name that ends in .html.")
    overwrite |= alone and path.parent.resolve() / path.name == found[0].path.resolve() / REPORT
    refuse_to_replace(path, overwrite=overwrite)
    with replacing(path, overwrite=overwrite) as draft:
        page = pages.run_page(found[0]) if alone else pages.comparison_page(found)
        draft.write_bytes(page.encode(errors="backslashreplace"))
    differences = comparison.differences(found)
    pair = paired.compare(found)
    if json:
        summary = {"report": path, "runs": [*map(_summary, found)], "differences": differences}
        if not alone:
            summary["paired"] = pair and vars(pair) | {"beyond_noise": pair.beyond_noise}
            summary["conclusion"] = comparison.conclusion(found, pair)
        print_json(summary)
        return
    _print_scores(found, pair)
    if not alone:
        print(printable(f"They differ in: {', '.join(differences) or 'no setting'}."))
        print(printable(comparison.conclusion(found, pair)))
    print(printable(f"report: {path}"))


def _summary(run: "ReportedRun") -> dict[str, Any]:
    return {
        "run": run.path,
        "package": run.record.package,
        "status": run.record.status,
        "steps": run.steps,
        "tokens_per_second": run.tokens_per_second,
        "metrics": run.metrics,
        "intervals": {name: run.intervals(name) for name in run.metrics},
    }


def _print_scores(runs: list["ReportedRun"], pair: "Paired | None") -> None:
    """The ranking on the shared rows. Failing that, each run's own score, with its rows."""
    from rich.cells import cell_len

    from padless.report.wording import metric, score

    if pair:
        lines = {
            n: f"{metric(pair.metric)} {score(v, pair.metric)}" for n, v in pair.ranking.items()
        }
    else:
        lines = {run.name: _own_score(run) for run in runs}
    width = max(map(cell_len, lines))
    for name, line in lines.items():
        print(printable(f"{name}{' ' * (width - cell_len(name))}  {line}"))


def _own_score(run: "ReportedRun") -> str:
    from padless.report.wording import metric, score, short_path

    line, name = "no scores", run.main_metric
    if split := next(iter(run.metrics), None):
        line = f"{metric(name)} {score(run.score(split, name).value, name)} on "
        line += f"{run.scored_rows(split)} of {short_path(run.source(split))}"
        if (peer := run.tfidf(split, name)) is not None:
            line += f"; {run.baseline_name} {score(peer, name)}"
    if run.record.status != "finished":
        line += f" ({run.record.status} at step {run.steps:,})"
    return line
