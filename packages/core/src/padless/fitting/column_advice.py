"""Which other columns would help beyond the text, and which nearly decide the label.

To take about a second, it judges each column alone, by the mean target of its values or ranges.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from padless.data.examples import Examples
from padless.data.holdout import assign_folds, out_of_fold, sample_rows
from padless.data.splits import Splits
from padless.data.table import listed
from padless.fitting.blend_weights import fit_weights
from padless.models.column_features import ColumnReader, mean_targets
from padless.models.tfidf import cross_validate
from padless.notices import note, waiting, warn
from padless.runs.commands import command_on_data
from padless.tasks.base import Floats, Integers, Mask, Scores, Task

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 20, 5000, 400_000
_TEXT_ROWS, _TEXT_CELLS, _CHARACTERS = 2000, 30_000, 800_000
_STANDARD_ERRORS, _LEAST_GAIN = 2.5, 0.03
"""A gain counts from this many standard errors, and from this share of the loss."""
_DECIDES = 0.4
"""Of a constant answer's loss, a column leaves less than this."""


@dataclass(frozen=True)
class ColumnVerdict:
    name: str
    used: bool
    helps: bool | None
    """Beyond the text. None for a used column, which training judges."""
    nearly_decides: bool


@waiting("Looking at the other columns")
def judge_columns(splits: Splits) -> list[ColumnVerdict]:
    """A verdict on each column of --extra-columns, and on each unused one that could be."""
    task, used = splits.schema.task_type, splits.schema.extra_columns
    if task.tags_words:
        return []
    found = _judged(used, splits.train, task, used=True)
    return found + _judged(splits.spare_columns, splits.spare, task, used=False)


def with_column_advice(splits: Splits, verb: str, given: Mapping[str, Any]) -> Splits:
    """Print the suggestions, and add the warnings to those that the run records."""
    verdicts = judge_columns(splits)
    for sentence in suggestions(verdicts, verb, given):
        note(sentence)
    return replace(splits, warnings=(*splits.warnings, *warn_of_leaks(verdicts)))


def warn_of_leaks(verdicts: Sequence[ColumnVerdict]) -> list[str]:
    warnings = [
        f"The column {one.name!r} nearly decides the label. If it is filled in only once the label "
        "is known, the scores are too good to be true: take it out of --extra-columns."
        for one in verdicts
        if one.used and one.nearly_decides
    ]
    for warning in warnings:
        warn(warning)
    return warnings


def suggestions(
    verdicts: Sequence[ColumnVerdict], verb: str, given: Mapping[str, Any]
) -> Iterator[str]:
    """Sentences on the unused columns, with commands of `verb` on the data that `given` names."""
    chosen = [one.name for one in verdicts if one.used]

    def how(names: list[str]) -> str:
        columns = ",".join(chosen + names)
        command = command_on_data(verb, {**given, "extra_columns": columns})
        return f":\n  {command}" if command else f", give --extra-columns {shlex.quote(columns)}."

    if helpful := [one.name for one in verdicts if one.helps and not one.nearly_decides]:
        them, s = ("them", "s") if helpful[1:] else ("it", "")
        named = f"The unused column{s} {listed(helpful)} would help beyond the text."
        yield f"{named} To use {them}{how(helpful)}"
    for one in verdicts:
        if one.nearly_decides and not one.used:
            named = f"The unused column {one.name!r} nearly decides the label, and may leak it."
            use = f" To use it, if it is known before the label is{how([*helpful, one.name])}"
            yield named + use * bool(one.helps)


def _judged(
    names: Sequence[str], rows: Examples | None, task: Task, used: bool
) -> list[ColumnVerdict]:
    if not names or rows is None or len(rows) < _FEWEST_ROWS:
        return []
    count = int(np.clip(_MOST_CELLS // task.outputs, 10 * _FEWEST_ROWS, _MOST_ROWS))
    rows = rows.take(sample_rows(rows, task, count, seed=0))
    if not (folds := assign_folds(rows, task, seed=0)).any():
        return []
    wanted, targets = task.as_outputs(rows.targets), rows.targets

    def logits_by(codes: Integers) -> Floats:
        def held_out(held: Mask) -> Floats:
            means = mean_targets(codes[~held], wanted[~held], codes.max() + 1, wanted.mean(axis=0))
            return np.asarray(means[codes[held]])

        return _as_logits(out_of_fold(folds, held_out), task)

    prior = _as_logits(np.broadcast_to(wanted.mean(axis=0), wanted.shape), task)
    constant, informative, deciding = task.losses(prior, targets), {}, set()
    for name, cells in zip(names, zip(*rows.inputs.extras or (), strict=True), strict=True):
        tried = [prior, *map(logits_by, _groupings(cells))]
        logits = min(tried, key=lambda one: task.losses(one, targets).mean())
        if _is_better(losses := task.losses(logits, targets), constant):
            informative[name] = logits
            if losses.mean() < _DECIDES ** (1 + (task.loss == "squared_error")) * constant.mean():
                deciding.add(name)
    helpful = _beyond_text(informative, rows, task, prior[0]) if informative and not used else ()
    return [ColumnVerdict(n, used, None if used else n in helpful, n in deciding) for n in names]


def _groupings(cells: Sequence[str]) -> Iterator[Integers]:
    """Ways to put like cells together: by value, and by range of each number that they hold."""
    reader = ColumnReader.fit(cells)
    if len(reader.categories):
        yield reader.codes(cells)
    for numbers in reader.numbers(cells).T:
        known = numbers[~np.isnan(numbers)]
        for ranges in {4, int(np.clip(len(known) // 25, 4, 32))}:
            edges = np.quantile(known, np.arange(1, ranges) / ranges)
            yield np.where(np.isnan(numbers), ranges, edges.searchsorted(numbers))


def _beyond_text(columns: dict[str, Floats], rows: Examples, task: Task, prior: Floats) -> set[str]:
    """The columns whose logits improve on those of TF-IDF."""
    count = int(np.clip(_TEXT_CELLS // task.outputs, 10 * _FEWEST_ROWS, _TEXT_ROWS))
    some = rows.take(at := sample_rows(rows, task, count, seed=0))
    longest = _CHARACTERS // len(some)
    some = replace(some, inputs=some.inputs.map(lambda text: text[:longest]))
    if not assign_folds(some, task, seed=0).any():
        return set()
    text = cross_validate(some, task, seed=0, seconds=0.1)

    def losses(*logits: Scores) -> Scores:
        weights = fit_weights([*logits], some.targets, task, prior=prior)
        return task.losses(weights.applied(logits), some.targets)

    alone = losses(text)
    return {name for name, own in columns.items() if _is_better(losses(text, own[at]), alone)}


def _is_better(losses: Scores, others: Scores) -> bool:
    gains = others - losses
    noise = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return bool(gains.mean() > max(noise, _LEAST_GAIN * others.mean()))


def _as_logits(means: Scores, task: Task) -> Floats:
    if task.loss == "squared_error":
        return means.astype(np.float64)
    means = means.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(means if task.loss == "cross_entropy" else means / (1 - means)))
