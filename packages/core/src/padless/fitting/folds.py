"""--folds: a run for each fold inside the run's folder, and then a model of all the rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from padless.data.holdout import assign_folds, hold_out, out_of_fold
from padless.data.splits import Splits
from padless.data.table import listed
from padless.errors import UserError
from padless.fitting.distilling import labelled_only
from padless.fitting.linear import Estimate
from padless.fitting.settings import ClassifierSettings
from padless.fitting.updating import origin_to_score_with
from padless.notices import chose, format_metrics, note, warn
from padless.runs.atomic import remove_folder
from padless.runs.experiment import Experiment
from padless.runs.folder import claim
from padless.runs.formats import RECORD
from padless.runs.record import BEST_MODEL, CHECKPOINTS, FOLD_RUNS, TrainResult, read_record
from padless.runs.row_results import read_row_results
from padless.tasks.base import Scores
from padless.training.learner import launched_size

Fit = Callable[[ClassifierSettings, Splits], TrainResult | None]


@dataclass(frozen=True)
class Pooled:
    """Each training row's logits, from the fold that did not train on it."""

    estimate: Estimate
    baseline: Scores
    seen: NDArray[np.bool_]
    folds: list[dict[str, Any]]
    stop_share: float
    """The median, over the folds, of how far into training the model was best."""
    model: str | None
    blends: list[tuple[list[dict[str, Any]], list[float]]]
    """Each fold's `Findings.parts` and bias."""

    @property
    def usual_parts(self) -> frozenset[str]:
        """The commonest set of parts in the folds' blends."""
        sets = [frozenset(p["name"] for p in parts if p["weight"]) for parts, _ in self.blends]
        return Counter(sets).most_common(1)[0][0] if sets else frozenset()

    def metrics_of(self, name: str) -> dict[str, dict[str, float]]:
        """A part's mean scores as `valid`, if every fold scored it."""
        own = [
            p["metrics"].get("test") for parts, _ in self.blends for p in parts if p["name"] == name
        ]
        if len(own) < len(self.folds) or not all(own):
            return {}
        return {
            "valid": {
                key: float(np.array([one[key] for one in own], float).mean()) for key in own[0]
            }
        }


@dataclass(frozen=True, kw_only=True)
class FoldedSplits(Splits):
    """The data of the final model, which has no rows to spare and relies on the folds."""

    pooled: Pooled


def pooled_of(splits: Splits) -> Pooled | None:
    return splits.pooled if isinstance(splits, FoldedSplits) else None


def folds_blended(splits: Splits, part: str) -> bool:
    """Whether the folds' scores rest on this part, so that the final model needs it too."""
    return (pooled := pooled_of(splits)) is not None and part in pooled.usual_parts


def is_fold(settings: ClassifierSettings, splits: Splits) -> bool:
    """Whether this is the run of one fold, and not of the final model."""
    return bool(settings.folds) and not pooled_of(splits)


def train_folds(
    asked: Experiment, settings: ClassifierSettings, splits: Splits, holds_out: bool, fit: Fit
) -> FoldedSplits | TrainResult:
    """Train each fold. Return the final model's data, or the result if that is done too.

    With `holds_out`, a fold sets validation rows aside from its own training rows.
    """
    if launched_size():
        raise UserError("--folds starts several runs, so use --devices in place of a launcher.")
    count = cast(int, settings.folds)
    folds = checked_folds(splits, count, settings.seed)
    with claim(replace(asked, request=asked.request or asked.settings), quiet=True) as run:
        if run.record.status == "finished":
            note(f"{run.path} is already finished (--overwrite trains it again).")
            return TrainResult.of(run.path, run.record)
        if settings.out is None:
            chose("run folder", run.path, "--out")
        if run.replaces is not None or not (run.path / RECORD).exists():
            run.record = run.record.model_copy(update={"in_folds": True})
            run.begin()
        runs = [run.path / FOLD_RUNS / str(number + 1) for number in range(count)]
        own = settings.model_copy(update={"overwrite": False, "tracker": "none"})
        own = own.model_copy(update={"best_metric": asked.settings.best_metric})
        start = splits
        if origin := origin_to_score_with(settings, splits):
            note(f"The folds start from {origin.model}, as --model has trained on their rows.")
            own, start = (
                own.model_copy(update={"model": origin.model}),
                replace(splits, kept_labels=0),
            )
        for number, folder in enumerate(runs):
            if not _is_finished(folder):
                part = fold_splits(start, folds == number, settings, holds_out)
                note(f"Fold {number + 1} of {count}: training on {len(part.train):,} rows.")
                result = fit(own.model_copy(update={"out": folder}), part)
                assert result is not None
                note(f"Fold {number + 1} of {count}: {format_metrics(result.metrics['test'])}")
            remove_folder(folder / BEST_MODEL)
            remove_folder(folder / CHECKPOINTS)
            # A recipe might choose another model for another fold.
            own = own.model_copy(update={"model": read_record(runs[0]).settings.get("model")})
        final = FoldedSplits(**vars(splits), pooled=_pool(runs, folds))
    note(f"Training the model to keep, on all {len(splits.train):,} rows.")
    return final


def checked_folds(splits: Splits, count: int, seed: int) -> NDArray[np.int64]:
    train, task = labelled_only(splits).train, splits.schema.task_type
    if (units := len(train) and len(np.unique(train.units()))) < count:
        what = "different texts" if train.groups is None else "groups"
        raise UserError(
            f"--folds {count}: {train.source} has only {units:,} {what}, and each fold needs one. "
            "Give fewer folds, or more data."
        )
    if rare := np.flatnonzero(task.label_counts(train.compact_targets) < count).tolist():
        warn(
            f"{listed(task.labels[at] for at in rare)}: fewer rows than the {count} folds, so "
            "some folds cannot score such a class, and one with a single row is not scored at all."
        )
    return assign_folds(train, task, seed, count)


def fold_splits(
    splits: Splits, held: NDArray[np.bool_], settings: ClassifierSettings, holds_out: bool
) -> Splits:
    """One fold's splits. The fold itself is the test data, so nothing is chosen on it."""
    train, valid = splits.train.take(~held), splits.valid
    share = settings.held_out_share(len(train), splits.schema)
    if valid is None and holds_out and share:
        mask = hold_out(train, splits.schema.task_type, share, settings.seed)
        train, valid = train.take(~mask), train.take(mask) if mask.any() else None
    return replace(splits, train=train, valid=valid, test=splits.train.take(held), warnings=())


def _is_finished(run: Path) -> bool:
    return (run / RECORD).is_file() and read_record(run).status == "finished"


def _pool(runs: list[Path], folds: NDArray[np.int64]) -> Pooled:
    parts, summaries, shares, blends = [], [], [], []
    for run in runs:
        record, rows = read_record(run), (read_row_results(run) or {}).get("test")
        if record.results is None or rows is None or rows.logits is None:
            raise UserError(f"{run} has lost its scores. Delete that folder, and it is run again.")
        results = record.results
        parts.append((rows.logits, rows.baseline_logits, rows.seen))
        baseline = results.baseline["test"]
        summaries.append(
            {"rows": len(rows.keys), "metrics": results.metrics["test"], "baseline": baseline}
        )
        blends += [(results.parts, results.details["blend_bias"])] if results.parts else []
        chosen = "valid" in record.data and record.planned_steps
        shares.append(results.best_step / record.planned_steps if chosen else 1.0)
    logits, linear, seen = (
        out_of_fold(folds, lambda held, at=at: parts[folds[held][0]][at])  # type: ignore[misc]
        for at in range(3)
    )
    model = read_record(runs[0]).settings.get("model")
    estimate = Estimate(np.arange(len(folds)), logits, "models trained like the saved one")
    return Pooled(
        estimate, linear, seen.astype(bool), summaries, float(np.median(shares)), model, blends
    )
