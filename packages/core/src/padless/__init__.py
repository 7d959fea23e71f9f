"""The framework-free core of Padless: data, batching, metrics, devices and runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from padless.errors import UserError

if TYPE_CHECKING:
    from padless.api.trained import load
    from padless.studies.estimators import TfidfClassifier

__version__ = "0.3.0"
__all__ = ["TfidfClassifier", "UserError", "__version__", "load"]

# They load on first use, so that `--help` is quick.
_HOMES = {"load": "padless.api.trained", "TfidfClassifier": "padless.studies.estimators"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
