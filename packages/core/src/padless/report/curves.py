"""Which charts a report draws."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from padless.report import wording
from padless.report.charts import Axis, Chart, Point, Series, drawable, thinned
from padless.report.run import ReportedRun

_FINE, _SMOOTH, _MARKED = 300, 50, 40
_FEWEST_ROWS = 5


def run_charts(run: ReportedRun) -> list[Chart]:
    kept = run.record.results.best_step if run.record.results and run.validations else None
    losses = _column(run.updates, "loss")
    loss = [
        Series("", thinned(losses, _FINE), 0, "faint"),
        Series("training", _smooth(losses)),
        _validation("validation", run, "loss", 1),
        _validation("validation, masked tokens", run, "masked_loss", 2),
    ]
    # Scores share a chart only where they share a scale.
    names = [name for name in run.metric_names if name not in ("loss", "mse", "masked_loss")]
    scores = [_validation(wording.metric(name), run, name, at) for at, name in enumerate(names)]
    rate = Series("", thinned(_column(run.updates, "lr"), _FINE))
    charts = [
        _by_step("Loss", loss, run.steps, kept),
        _by_step("Validation scores", scores if len(run.validations) > 1 else [], run.steps, kept),
        _by_step("Tokens per second", [Series("", _speed(run))], run.steps, from_zero=True),
        _by_step("Learning rate", [rate], run.steps, from_zero=True),
    ]
    return [chart for chart in charts if chart]


def overlaid_charts(runs: Sequence[ReportedRun]) -> list[Chart]:
    """A run has one colour throughout: that of its place in `runs`."""
    numbered, steps = list(enumerate(runs)), max(run.steps for run in runs)
    losses = [Series(run.name, _smooth(_column(run.updates, "loss")), at) for at, run in numbered]
    charts = [_by_step("Training loss", losses, steps)]
    for name in dict.fromkeys(["loss", *(run.main_metric for run in runs)]):
        scores = [_validation(run.name, run, name, at) for at, run in numbered]
        charts.append(_by_step(f"Validation {wording.metric(name)}", scores, steps))
    speeds = [Series(run.name, _speed(run), at) for at, run in numbered]
    charts.append(_by_step("Tokens per second", speeds, steps, from_zero=True))
    return [chart for chart in charts if chart]


def reliability_chart(bins: dict[str, list[dict[str, float]]]) -> Chart:
    series = [Series("", [(0, 0), (1, 1)], style="guide")]
    for name, key, colour in (("as trained", "before", 1), ("calibrated", "after", 0)):
        series.append(Series(name, _pooled(bins[key]), colour, "marked"))
    axis = Axis(0, 1, 0.25, "%")
    return Chart("Share of answers that are right", "confidence", axis, axis, series)


def regression_chart(pairs: list[list[float]]) -> Chart:
    points = [(true, predicted) for true, predicted in pairs]
    axis = Axis.around(value for point in points for value in point)
    diagonal = Series("", [(axis.low, axis.low), (axis.high, axis.high)], style="guide")
    return Chart("Predicted", "true", axis, axis, [diagonal, Series("", points, 0, "dots")])


def _by_step(
    title: str, series: list[Series], steps: int, kept: int | None = None, from_zero: bool = False
) -> Chart | None:
    series = [one for one in series if one.points]
    if not series:
        return None
    values = [y for one in series for _, y in one.points] + [0.0] * from_zero
    return Chart(title, "step", Axis.around([0, steps], True), Axis.around(values), series, kept)


def _pooled(bins: list[dict[str, float]]) -> list[Point]:
    """A bin of a few rows would swing the curve from end to end, so it joins its neighbour."""
    groups: list[list[dict[str, float]]] = []
    for part in bins:
        if groups and min(part["rows"], sum(one["rows"] for one in groups[-1])) < _FEWEST_ROWS:
            groups[-1].append(part)
        else:
            groups.append([part])

    def mean(group: list[dict[str, float]], name: str) -> float:
        return fmean([part[name] for part in group], [part["rows"] for part in group])

    return [(mean(group, "confidence"), mean(group, "accuracy")) for group in groups]


def _column(lines: list[dict[str, Any]], name: str) -> list[Point]:
    return drawable((line["step"], line.get(name)) for line in lines)


def _smooth(points: list[Point]) -> list[Point]:
    return thinned(points, min(_SMOOTH, max(len(points) // 4, 12)))


def _validation(title: str, run: ReportedRun, name: str, colour: int) -> Series:
    points = thinned(_column(run.validations, name), _FINE)
    return Series(title, points, colour, "marked" if len(points) <= _MARKED else "line")


def _speed(run: ReportedRun) -> list[Point]:
    """A stretch's tokens over its seconds. A mean of rates would hide the slow steps."""
    timed = [line for line in run.updates if line.get("seconds") and line.get("tokens")]
    tokens, seconds = (_smooth(_column(timed, name)) for name in ("tokens", "seconds"))
    return [(step, done / took) for (step, done), (_, took) in zip(tokens, seconds, strict=True)]
