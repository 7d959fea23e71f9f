"""The report's charts. Geometry is in percent of the plot, to fit any width with no script."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from padless.report import wording
from padless.report.run import ReportedRun

Point = tuple[float, float]
COLOURS = 8
_LARGEST = 1e100
_FINE, _SMOOTH, _MARKED = 300, 50, 40
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Series:
    name: str
    """An empty name stays out of the legend."""
    points: Sequence[Point]
    colour: int = 0
    style: Literal["line", "faint", "marked", "dots", "guide"] = "line"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float
    unit: Literal["", "%"] = ""

    @classmethod
    def around(cls, values: Iterable[float], whole: bool = False) -> "Axis":
        """An axis with round ticks that holds the values. A `whole` one ends on the last count."""
        values = list(values)
        low, high = min(values), max(values)
        if high - low <= 1e-9 * abs(high):
            margin = abs(high) / 10 or 1
            low, high = low - margin * (low != 0), high + margin
        rough = (high - low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough * 0.999)
        if whole:
            return cls(low, high, max(step, 1))
        return cls(math.floor(low / step + 1e-6) * step, math.ceil(high / step - 1e-6) * step, step)

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        first, last = math.ceil(self.low / self.step - 1e-6), int(self.high / self.step + 1e-6)
        values = (index * self.step for index in range(first, last + 1))
        return [(self.place(value), self._label(value)) for value in values if self._holds(value)]

    def _holds(self, value: float) -> bool:
        return 0 <= self.place(value) <= 100

    def _label(self, value: float) -> str:
        size = max(abs(self.low), abs(self.high))
        if self.unit:
            return f"{100 * value:.4g}%"
        if value == 0:
            return "0"
        if size < 1e-3 or size >= 1e9:
            mantissa, exponent = f"{value:.3e}".split("e")
            return f"{float(mantissa):g}e{int(exponent)}"
        if size >= 1e4:
            return f"{value / 1e6:g}M" if size > 1e6 else f"{value / 1e3:g}k"
        return f"{value:.{max(0, -math.floor(math.log10(self.step)))}f}"


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    kept: float | None = None
    """The step of the model that was kept."""

    def placed(self, series: Series) -> list[Point]:
        """The series' points in percent of the plot, with y growing downwards as in SVG."""
        return [(self.x.place(x), round(100 - self.y.place(y), 2)) for x, y in series.points]


def _drawable(points: Iterable[tuple[float, float | None]]) -> list[Point]:
    return [(x, y) for x, y in points if isinstance(y, int | float) and abs(y) < _LARGEST]


def _thinned(points: Sequence[Point], most: int) -> list[Point]:
    """The means of at most `most` stretches of neighbouring points."""
    if len(points) <= most:
        return list(points)
    stretches = (
        points[len(points) * at // most : len(points) * (at + 1) // most] for at in range(most)
    )
    return [
        (sum(x for x, _ in part) / len(part), sum(y for _, y in part) / len(part))
        for part in stretches
    ]


def run_charts(run: ReportedRun) -> list[Chart]:
    kept = run.record.results.best_step if run.record.results and run.validations else None
    losses = _column(run.updates, "loss")
    loss = [
        Series("", _thinned(losses, _FINE), 0, "faint"),
        Series("training", _smooth(losses)),
        _validation("validation", run, "loss", 1),
        _validation("validation, masked tokens", run, "masked_loss", 2),
    ]
    # Scores share a chart only where they share a scale.
    names = [name for name in run.metric_names if name not in ("loss", "mse", "masked_loss")]
    scores = [_validation(wording.metric(name), run, name, at) for at, name in enumerate(names)]
    rate = Series("", _thinned(_column(run.updates, "lr"), _FINE))
    charts = [
        _by_step("Loss", loss, run.steps, kept),
        _by_step("Validation scores", scores if len(run.validations) > 1 else [], run.steps, kept),
        _by_step("Tokens per second", [Series("", _speed(run))], run.steps, from_zero=True),
        _by_step("Learning rate", [rate], run.steps, from_zero=True),
    ]
    return [chart for chart in charts if chart]


def overlaid_charts(runs: Sequence[ReportedRun], alike: Sequence[int]) -> list[Chart]:
    """Charts with a line for each run, in the colour of its place in `runs`.

    Only the runs at the places `alike`, which share their validation rows, have those curves.
    """
    numbered, steps = list(enumerate(runs)), max(run.steps for run in runs)
    losses = [Series(run.name, _smooth(_column(run.updates, "loss")), at) for at, run in numbered]
    charts = [_by_step("Training loss", losses, steps)]
    for name in dict.fromkeys(["loss", *(run.main_metric for run in runs)]):
        scores = [_validation(runs[at].name, runs[at], name, at) for at in alike]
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


def coverage_chart(curve: list[list[float]]) -> Chart:
    points = [(answered, right) for answered, right in curve]
    lowest = Axis.around([0.9, 1, *(right for _, right in points)])
    series = [Series("", points, 0, "line" if len(points) > 1 else "marked")]
    x, y = Axis(0, 1, 0.25, "%"), Axis(lowest.low, 1, lowest.step, "%")
    return Chart("Share of answers that are right", "share answered", x, y, series)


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
    """The bins' points. A bin of a few rows joins its neighbour, or it would swing the curve."""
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
    return _drawable((line["step"], line.get(name)) for line in lines)


def _smooth(points: list[Point]) -> list[Point]:
    return _thinned(points, min(_SMOOTH, max(len(points) // 4, 12)))


def _validation(title: str, run: ReportedRun, name: str, colour: int) -> Series:
    points = _thinned(_column(run.validations, name), _FINE)
    return Series(title, points, colour, "marked" if len(points) <= _MARKED else "line")


def _speed(run: ReportedRun) -> list[Point]:
    """Tokens per second, as each stretch's tokens over its time. A mean would hide slow steps."""
    timed = [line for line in run.updates if line.get("seconds") and line.get("tokens")]
    tokens, seconds = (_smooth(_column(timed, name)) for name in ("tokens", "seconds"))
    return [(step, done / took) for (step, done), (_, took) in zip(tokens, seconds, strict=True)]
