"""The padding strategies. They stand apart from `batching`, so that `--help` needs no NumPy."""

from typing import Literal, get_args

Padding = Literal["none", "longest", "grouped", "max"]
PADDINGS: tuple[Padding, ...] = get_args(Padding)
