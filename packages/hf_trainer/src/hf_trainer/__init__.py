"""Fine-tune BERT-style classifiers with no compute spent on padding."""

from typing import TYPE_CHECKING, Any

from hf_trainer.api import Classifier

if TYPE_CHECKING:
    from hf_trainer.unpadding import unpad

__all__ = ["Classifier", "unpad"]


def __getattr__(name: str) -> Any:
    if name == "unpad":  # imports torch, which `--help` must not wait for
        from hf_trainer.unpadding import unpad

        return unpad
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
