"""Something wrong with the set-up, and how to mend it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from padless.devices.device import Kind, Package

PACKAGES: tuple[Package, ...] = ("hf_trainer", "ms_lstm", "fairseq_bart")
KINDS: dict[Package, tuple[Kind, ...]] = {
    "hf_trainer": ("cuda", "npu", "mps", "cpu"),
    "ms_lstm": ("npu", "cpu"),
    "fairseq_bart": ("cuda", "cpu"),
}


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
    packages: tuple[Package, ...] = PACKAGES

    def __str__(self) -> str:
        return f"{self.message}\n  fix: {self.fix}"

    def concerns(self, package: Package, kind: Kind) -> bool:
        return package in self.packages and kind in KINDS[package] and self.device in (None, kind)


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]
