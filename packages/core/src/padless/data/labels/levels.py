"""Labels in levels, as `Tops##Knits`, from a column for each level or from lists of paths."""

from collections.abc import Sequence
from itertools import takewhile

LEVEL = "##"


def path_of(levels: Sequence[str]) -> str | None:
    """The label for a row's cells, from the top level down to the first empty one."""
    return LEVEL.join(takewhile(bool, levels)) or None


def deepest(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels without those that are another's parent: of `a` and `a##b`, only `a##b`."""
    return tuple(a for a in labels if not any(b.startswith(a + LEVEL) for b in labels))
