"""The framework-free core of Padless: data, batching, metrics, devices and runs."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from padless.errors import UserError

if TYPE_CHECKING:
    from padless.api.trained import load
    from padless.studies.estimators import TfidfClassifier

# NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin on the cores that the other
# and the network need. It reads this when it loads: they rest after 2 ** 18 cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

__version__ = "0.3.0"
__all__ = ["TfidfClassifier", "UserError", "__version__", "load"]

# They load on first use, so that `--help` is quick.
_HOMES = {"load": "padless.api.trained", "TfidfClassifier": "padless.studies.estimators"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
