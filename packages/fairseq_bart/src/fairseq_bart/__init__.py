"""Pre-train BART from raw text on fairseq."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairseq_bart.training import train

__all__ = ["train"]


def __getattr__(name: str) -> object:
    # On first use, so that `--help` and `prepare` do not wait for the training code.
    if name == "train":
        from fairseq_bart.training import train

        return train
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
