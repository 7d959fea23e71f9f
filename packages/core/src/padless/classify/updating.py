"""Go on from a trained classifier: keep its labels, and say how the new model compares with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head
from padless.classify.metrics import read_train_keys
from padless.classify.scoring import Scorer, score
from padless.classify.settings import ClassifierSettings
from padless.data.checks import class_counts
from padless.data.examples import Examples
from padless.data.relabelling import among_first_labels
from padless.data.splits import Splits
from padless.data.table import counted, listed
from padless.notices import chose, warn
from padless.report import wording
from padless.runs.record import HEAD, find_model
from padless.tasks.base import Targets
from padless.tasks.comparing import compare_answers
from padless.training.progress import row_progress

NO_ROWS = "The data has no row of"


def old_folder(settings: ClassifierSettings) -> Path | None:
    """The model folder of --model, if that is a classifier from Padless."""
    path = settings.local_model
    folder = find_model(path, None) if path and path.is_dir() else None
    return folder if folder and (folder / HEAD).is_file() else None


def absent_labels(splits: Splits) -> list[str]:
    """The old model's labels that have no training row."""
    counts = class_counts(splits.train, splits.schema)[: splits.kept_labels]
    return [splits.schema.labels[at] for at in np.flatnonzero(counts == 0)]


def announce_update(old: Head, splits: Splits) -> Splits:
    labels, kept = splits.schema.labels, splits.kept_labels
    if not kept:
        if old.schema.labels and old.schema.labels != labels:
            flag = " (change with --keep-labels)" * (old.schema.task == splits.schema.task)
            warn(f"The model's labels, {listed(old.schema.labels)}, are not kept{flag}.")
        return splits
    added = f", and {len(labels) - kept:,} new: {listed(labels[kept:])}" if labels[kept:] else ""
    chose("Labels", f"the model's {kept:,} with their weights{added}", "--drop-labels")
    if not (absent := absent_labels(splits)):
        return splits
    warning = (
        f"{NO_ROWS} {len(absent):,} of the model's labels ({listed(absent)}). The best model "
        "comes from the old rows and the new together, as in `train OLD NEW --model RUN`."
    )
    warn(warning)
    return replace(splits, warnings=(*splits.warnings, warning))


def new_to(folder: Path, rows: Examples) -> NDArray[np.bool_]:
    """For each row, whether the old model never trained on it, as far as its run tells."""
    keys = read_train_keys(folder)
    return np.ones(len(rows), dtype=bool) if keys is None else ~rows.seen_among(keys)


def old_against_new(
    folder: Path, old: Scorer, splits: Splits, split: str, answers: Targets, metric: str
) -> dict[str, Any] | None:
    """On the split's rows of the shared classes that neither trained on. `answers` are the new."""
    rows, head = getattr(splits, split), Head.load(folder)
    fair = np.flatnonzero(new_to(folder, rows) & ~rows.seen_in(splits.train))
    known, shared = among_first_labels(rows.take(fair), splits.schema, splits.kept_labels)
    if not len(shared):
        return None
    with row_progress("old model", len(shared)) as advance:
        before = head.decide(score(old, shared, advance))
    after, task = answers[fair[known]], splits.schema.task_type
    if task.many_labels:
        after, task = after[:, : splits.kept_labels], head.schema.task_type
    metric = metric if metric in task.metric_names else task.metric_names[0]
    found = compare_answers(after, before, shared.targets, task, metric)
    second, first = (wording.score(value, metric) for value in found.scores)
    sentence = (
        f"On {counted(len(shared), wording.split(split) + ' row')} of the classes that both models "
        f"have, {wording.metric(metric)} went from {first} to {second}: {wording.outcome(found)}."
    )
    about = {"split": split, "rows": len(shared), "metric": metric, "sentence": sentence}
    return about | {"old": found.scores[1], "new": found.scores[0]}
