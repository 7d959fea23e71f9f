"""The tasks by name. Their classes load NumPy, so `--help` imports this module alone."""

from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from padless.tasks.base import Task

TaskName = Literal["single-label", "multi-label", "regression", "entities"]
"""`single-label` is the class `SingleLabel` in `single_label.py`, and so on."""

LOWER_IS_BETTER = frozenset({"loss", "mse", "perplexity", "masked_loss"})
"""For every other metric, of any package, higher is better."""


@lru_cache(maxsize=16)  # a task keeps what it has worked out from its labels
def get_task(name: str, labels: tuple[str, ...] = (), positive_label: str | None = None) -> "Task":
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    task: Task = getattr(module, name.title().replace("-", ""))(labels, positive_label)
    return task
