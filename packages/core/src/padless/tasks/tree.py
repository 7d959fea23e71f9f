"""Labels such as `Tops##Knits` are paths in a tree. A model learns the paths as plain labels."""

from collections.abc import Sequence

import numpy as np

from padless.tasks.base import Integers

SEPARATOR = "##"


def levels_of(labels: Sequence[str]) -> list[tuple[tuple[str, ...], Integers]]:
    """From the top down: each level's labels, and which of them each of `labels` lies under.

    A path that ends above a level stands for itself there. Without a tree there are no levels.
    """
    paths = [_path(label) for label in labels]
    depth, levels = max(map(len, paths), default=0), []
    for level in range(depth if depth > 1 else 0):
        index: dict[str, int] = {}
        names = (SEPARATOR.join(path[: level + 1]) for path in paths)
        places = [index.setdefault(name, len(index)) for name in names]
        levels.append((tuple(index), np.array(places)))
    return levels


def ancestor_pairs(labels: Sequence[str]) -> list[tuple[int, int]]:
    """Each label's index with that of each ancestor which is a label too."""
    index = {label: at for at, label in enumerate(labels)}
    return [
        (at, index[ancestor])
        for at, path in enumerate(map(_path, labels))
        for depth in range(1, len(path))
        if (ancestor := SEPARATOR.join(path[:depth])) in index
    ]


def _path(label: str) -> list[str]:
    parts = label.split(SEPARATOR)
    return parts if all(parts) else [label]
