"""Something wrong with the set-up, and how to fix it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from padless.devices.device import Kind


@dataclass(frozen=True)
class Problem:
    code: str
    """A stable name for the cause."""
    message: str
    fix: str
    severity: Literal["error", "warning"] = "error"
    """An error stops training."""
    device: Kind | None = None
    """The kind of device that it concerns, or None for all of them."""
    library: str | None = None
    """The framework or the sibling that it concerns, or None for all of them."""

    def __str__(self) -> str:
        return f"{self.message}\n  fix: {self.fix}"


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]
