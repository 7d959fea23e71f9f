"""A run's classes as the report and the terminal show them: the weak ones, and the confused."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
"""A quoted row, with its `true` and its `predicted` label."""

OTHERS = "(all others)"
# A label is rare if another has this many times its rows.
_RARE, _POOR_RECALL = 3, 0.8
_COUNTS = ("rows", "trained")


def weakest(details: dict[str, Any]) -> list[str]:
    """The labels that have rows in a split, from the lowest F1 up."""
    scores = details.get("per_class", {})
    return sorted((one for one in scores if scores[one]["rows"]), key=lambda one: scores[one]["f1"])


def often_missed(details: dict[str, Any]) -> list[str]:
    """The labels with a poor recall that are rare, here or in training; the worst first."""
    scores = details.get("per_class", {})
    counts = [{label: one.get(name, 0) for label, one in scores.items()} for name in _COUNTS]
    largest = [max(rows.values(), default=0) for rows in counts]
    missed = [
        label
        for label, one in scores.items()
        if one["rows"] and one["recall"] < _POOR_RECALL
        if any(0 < _RARE * rows[label] <= most for rows, most in zip(counts, largest, strict=True))
    ]
    return sorted(missed, key=lambda label: (scores[label]["recall"], -scores[label]["rows"]))


@dataclass(frozen=True)
class Cell:
    true: str
    predicted: str
    count: int
    rows: list[Row]
    """Those that the run has quoted."""
    is_right: bool = False


@dataclass(frozen=True)
class Confusions:
    labels: list[str]
    matrix: list[list[Cell]]
    """[true, predicted]."""
    pairs: list[list[Cell]]
    """The most confused pairs, each with one direction or both."""
    is_partial: bool
    """Whether the last row and column stand for all other labels."""


def confusions(details: dict[str, Any]) -> Confusions:
    stored = details["confusion"]
    named, counts = stored["labels"], stored["counts"]
    labels = [*named, OTHERS][: len(counts)]
    place = {label: at for at, label in enumerate(named)}
    by_cell, by_labels = defaultdict(list), defaultdict(list)
    for row in details.get("grouped") or details.get("mistakes", []):
        true, given = (place.get(row[side], len(named)) for side in ("true", "predicted"))
        by_labels[row["true"], row["predicted"]].append(row)
        if true < len(named) or row["true"] != row["predicted"]:
            by_cell[true, given].append(row)
    matrix = [
        [
            Cell(labels[true], labels[at], count, by_cell[true, at], true == at < len(named))
            for at, count in enumerate(row_counts)
        ]
        for true, row_counts in enumerate(counts)
    ]
    pairs = defaultdict(list)
    for way in stored["commonest"]:
        both = way["true"], way["predicted"]
        pairs[frozenset(both)].append(Cell(*both, way["rows"], by_labels[both]))
    ranked = sorted(pairs.values(), key=lambda ways: -sum(way.count for way in ways))
    return Confusions(labels, matrix, ranked, len(labels) > len(named))
