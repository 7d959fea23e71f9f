"""Pre-train BART from raw text on fairseq, fine-tune it on pairs, and generate."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairseq_bart.api import generate
    from fairseq_bart.finetuning import finetune
    from fairseq_bart.training import train

__all__ = ["finetune", "generate", "train"]
_MODULES = {"finetune": "finetuning", "generate": "api", "train": "training"}


def __getattr__(name: str) -> object:
    # On first use, so that `--help` and `prepare` do not wait for the training code.
    if name in _MODULES:
        return getattr(import_module(f"fairseq_bart.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
