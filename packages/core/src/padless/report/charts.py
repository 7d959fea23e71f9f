"""The geometry of a chart, in percent of its plot, so that it fits any width with no script."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float]
COLOURS = 8
_LARGEST = 1e100


@dataclass(frozen=True)
class Series:
    name: str
    """Empty to stay out of the legend."""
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
        """With round ticks. A `whole` axis counts: it ends on its last value."""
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
        """SVG's y grows downwards."""
        return [(self.x.place(x), round(100 - self.y.place(y), 2)) for x, y in series.points]


def drawable(points: Iterable[tuple[float, float | None]]) -> list[Point]:
    return [(x, y) for x, y in points if isinstance(y, int | float) and abs(y) < _LARGEST]


def thinned(points: Sequence[Point], most: int) -> list[Point]:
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
