"""What is wrong with data that was read correctly: repeats, conflicts, imbalance and leaks."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from padless.data.cells import as_number
from padless.data.entities.checks import entity_warnings
from padless.data.examples import Examples
from padless.data.labels.literals import COMMA, HASH
from padless.data.schema import Schema
from padless.data.table import Places, counted, listed
from padless.errors import UserError

START_FROM_NAMES = (
    "To start with few labelled rows or none, name the labels to `hf-trainer train` or "
    "`hf-trainer label` with --labels a,b,c."
)

_IMBALANCE = 10
# A label on fewer rows is more likely a typing error than a rare class.
_FEWEST_OF_A_CLASS = 3


@dataclass(frozen=True)
class Repeats:
    # Rows whose text an earlier row has too.
    duplicates: int
    # Texts that occur with more than one label, and the lines of their rows, text by text.
    conflicts: int
    conflict_lines: list[int]


def class_counts(examples: Examples, schema: Schema) -> NDArray[np.int64]:
    """Rows for each of the schema's labels; empty for regression."""
    return schema.task_type.label_counts(examples.compact_targets)


def is_imbalanced(counts: NDArray[np.int64]) -> bool:
    """Whether one class has at least ten times the rows of another."""
    if np.count_nonzero(counts >= _FEWEST_OF_A_CLASS) > 1:
        counts = counts[counts >= _FEWEST_OF_A_CLASS]
    return bool(len(counts) and counts.max() >= _IMBALANCE * max(counts.min(), 2))


def find_repeats(examples: Examples, schema: Schema) -> Repeats:
    _, first, group = np.unique(examples.keys(), return_index=True, return_inverse=True)
    earlier = first[group]
    later = np.flatnonzero(earlier != np.arange(len(examples)))
    targets = examples.compact_targets
    differs = schema.task_type.differs(targets[later], targets[earlier[later]])
    conflicting = np.unique(earlier[later[differs]])
    rows = np.flatnonzero(np.isin(earlier, conflicting))
    rows = rows[np.argsort(earlier[rows], kind="stable")]
    return Repeats(len(later), len(conflicting), examples.lines[rows].tolist())


def require_something_to_learn(
    examples: Examples, schema: Schema, has_unlabelled: bool = False
) -> None:
    place = f"{examples.source}: the column {schema.label_column!r}"
    cure = "Add other rows, or choose another column with --label-column."
    cure += f" {START_FROM_NAMES}" * has_unlabelled
    task, targets = schema.task_type, examples.compact_targets
    if task.outputs == len(schema.labels) < 2:
        only = f"only one class, {listed(schema.labels)}" if schema.labels else "no labels"
        raise UserError(f"{place} has {only}, and training needs at least two. {cure}")
    # Entities are learned from the words of a text, so one text may do.
    if task.cell != "spans" and not task.differs(targets[1:], targets[:-1]).any():
        same = "has the same labels" if schema.labels else f"is {targets[0]:g}"
        raise UserError(f"{place} {same} in every row. {cure}")


def training_warnings(
    examples: Examples, schema: Schema, unit: str, is_listed: bool = False
) -> list[str]:
    """With a list of labels, a label with few rows is no slip, and gets no warning."""
    repeats = find_repeats(examples, schema)
    found = []
    if repeats.duplicates:
        share = _share(repeats.duplicates, len(examples))
        found.append(f"the text of an earlier row comes again in {share}.")
    if repeats.conflicts:
        where = Places(repeats.conflict_lines).shown(unit)
        found.append(f"the labels disagree for {counted(repeats.conflicts, 'text')} ({where}).")
        if schema.task_type.cell == "label" and 20 * repeats.conflicts > len(examples):
            found[-1] += " If a text has a row for each of its labels, give --task multi-label."
    if schema.task_type.cell == "spans":
        found += entity_warnings(examples, schema.labels, unit)
    elif schema.labels and not is_listed:
        found += _class_warnings(examples, schema, unit) + _rows_in_texts(examples, schema, unit)
    return [f"{examples.source}: {warning}" for warning in found]


def _class_warnings(examples: Examples, schema: Schema, unit: str) -> list[str]:
    counts, labels = class_counts(examples, schema), schema.labels
    found = []
    single = np.flatnonzero(counts == 1)
    if len(single):
        rows = schema.task_type.has_any(examples.compact_targets, single)
        where = Places(examples.lines[rows].tolist())
        found.append(
            f"only one row each has the label {listed((labels[at] for at in single), 'or')} "
            f"({where.shown(unit)}). Check for a slip, or add rows."
        )
    if is_imbalanced(counts):
        most, least = int(counts.argmax()), int(counts.argmin())
        found.append(
            f"the classes are imbalanced: {labels[most]!r} has {counted(counts[most])} and "
            f"{labels[least]!r} has {counts[least]:,}. Macro F1 is a fairer score than accuracy."
        )
    words = [at for at, label in enumerate(labels) if as_number(label) is None]
    if words and len(labels) - len(words) >= 2 and counts[words].sum() < 0.2 * counts.sum():
        found.append(
            f"most labels are numbers, but {listed(labels[at] for at in words)} will be learned as "
            "a class too. If it stands for no label, empty those cells."
        )
    lists = [label for label in labels if re.search(f"{COMMA}|{HASH}", label)]
    if lists and schema.task_type.cell == "label":
        found.append(
            f"labels such as {listed(lists[:1])} are read as one class each. If they list several "
            "labels, give --task multi-label."
        )
    return found


def _rows_in_texts(examples: Examples, schema: Schema, unit: str) -> list[str]:
    """Warn of texts that hold other rows, as a program may save them after a stray quote."""
    labels, where = set(schema.labels), Places()
    for row, text in enumerate(examples.texts):
        if "\n" in text and "\t" in text:
            cells = [line.split("\t") for line in text.split("\n") if "\t" in line]
            if sum(parts[0] in labels or parts[-1] in labels for parts in cells) > 1:
                where.add(int(examples.lines[row]))
    if not where.count:
        return []
    return [f"some texts hold what look like other rows, labels and all ({where.shown(unit)})."]


def evaluation_warnings(held: Examples, others: dict[str, Examples], schema: Schema) -> list[str]:
    """Warn of what a validation or test set shares with `others`, and of a constant label."""
    found = []
    for name, other in others.items():
        if seen := int(held.seen_in(other).sum()):
            found.append(
                f"the {name} data also has the text of {_share(seen, len(held))}, or a "
                "near-duplicate, which flatters the scores."
            )
        if held.groups is None or other.groups is None:
            continue
        if shared := int(np.isin(held.groups, other.groups).sum()):
            found.append(
                f"the {name} data also has the group of {_share(shared, len(held))}, which "
                "flatters the scores. Move each group's rows to one file."
            )
    counts = class_counts(held, schema)
    if schema.task_type.cell == "label" and len(held) > 1 and np.count_nonzero(counts) == 1:
        label = schema.labels[int(counts.argmax())]
        found.append(
            f"every row has the label {label!r}. If that is a filler, scores mean nothing."
        )
    return [f"{held.source}: {warning}" for warning in found]


def _share(count: int, total: int) -> str:
    share = count / total
    return f"{count:,} of {counted(total)} ({f'{share:.0%}' if share >= 0.01 else 'under 1%'})"


def are_worth_using(unlabelled: int, labelled: int) -> bool:
    """Whether rows with no label are texts yet to be labelled, and not a few gaps in a big file."""
    return labelled < 2000 and unlabelled >= max(20, labelled / 2)
