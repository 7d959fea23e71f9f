"""Fine-tune BERT-style classifiers with no compute spent on padding."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_trainer.api import Classifier

if TYPE_CHECKING:
    from hf_trainer.estimators import TextClassifier, TextRegressor
    from hf_trainer.unpadding import unpad

__all__ = ["Classifier", "TextClassifier", "TextRegressor", "unpad"]

# They import torch or scikit-learn, which `--help` must not wait for.
_MODULES = {"TextClassifier": "estimators", "TextRegressor": "estimators", "unpad": "unpadding"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
