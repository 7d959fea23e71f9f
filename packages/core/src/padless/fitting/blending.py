"""Make the saved model the best mix of all that a run has trained."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from padless.data.examples import Examples
from padless.data.holdout import assign_folds, out_of_fold
from padless.data.splits import Splits
from padless.data.table import listed
from padless.fitting.blend_files import remove_parts, save_parts
from padless.fitting.blend_weights import Weights, choose_weights
from padless.fitting.distilling import labelled_only
from padless.fitting.folds import Pooled, is_fold, pooled_of
from padless.fitting.linear import Estimate
from padless.fitting.parts import SIMILARITY, TFIDF, Candidate
from padless.fitting.settings import ClassifierSettings
from padless.fitting.trainer import Fitted, FittedPart, Trainer
from padless.fitting.updating import absent_labels, new_to, old_folder, trained_keys
from padless.models.base import score_rows
from padless.models.blend import Blend, widened
from padless.models.head import Head
from padless.models.mix import KIND, Mix
from padless.models.neighbours import Neighbours
from padless.models.tfidf import Tfidf
from padless.notices import chose, waiting, warn
from padless.runs.experiment import Experiment
from padless.runs.record import BEST_MODEL
from padless.tasks.base import Floats, Mask, Scores, Task

_FEWEST_ROWS, _MANY_ROWS, _TRACE = 20, 500, 1e-3
_LEAST_WEIGHT = 0.5
"""Of an updated model that nothing can weigh, beside 1 for the old blend. Only it is new."""


def blend(experiment: Experiment, trainer: Trainer, fitted: Fitted) -> Fitted:
    """Weigh the trainer's model against the other parts, and add those that help to its folder."""
    fitted, reads_columns = _blended(experiment, trainer, fitted)
    if reads_columns or not (columns := fitted.head.schema.extra_columns):
        return fitted
    why = "added nothing to the text" if trainer.columns else "need rows of every label"
    if not is_fold(cast(ClassifierSettings, experiment.settings), trainer.splits):
        warn(f"The other columns {why}, so the model does without {listed(columns)}.")
    return replace(fitted, head=replace(fitted.head, schema=fitted.head.schema.without_extras()))


def _blended(experiment: Experiment, trainer: Trainer, fitted: Fitted) -> tuple[Fitted, bool]:
    """The blend, and whether any part of it reads the other columns."""
    folder, splits = experiment.folder / BEST_MODEL, trainer.splits
    remove_parts(folder, fitted)
    if not (others := trainer.other_parts(experiment, fitted)):
        return fitted, False
    name = TFIDF if fitted.head.kind == Tfidf.kind else fitted.head.kind
    parts = _with_logits(Candidate(name, fitted.model), others, fitted, splits)
    held, task = _HeldOut.of(parts, experiment, splits, fitted.estimate), splits.schema.task_type
    if held and not np.isfinite(held.logits[0]).all():  # training diverged, and the run says so
        return fitted, False

    logits: Scores | None
    if held and held.fair.sum() >= _FEWEST_ROWS and not absent_labels(splits):
        # The frozen encoder's logits understate those of the fine-tuned one.
        favoured = [0] * bool(fitted.estimate and experiment.schedule.steps)
        favoured += [at for at, part in enumerate(parts) if part.is_proven or part.is_earlier]
        prior = next((part.prior for part in parts if part.prior is not None), None)
        weights, logits = held.weigh(task, trainer.label_weights, favoured, prior)
        reason = "as held-out rows show"
    else:
        weights, reason = _unmeasured(parts, splits, experiment)
        logits = weights.applied(held.logits) if held else None
    if is_alone := not weights.parts[1:].any():
        weights = Weights(np.eye(len(parts))[0], np.zeros(task.outputs))
    elif any(_reads_vectors(p) and w for p, w in zip(parts, weights.parts, strict=True)):
        weights.parts[0] = max(weights.parts[0], _TRACE)  # the first part has to run anyway
    flag = "--extra-columns" if splits.schema.extra_columns else "--no-blend"
    _announce(parts, weights, reason, flag)

    scored = []
    has_seen = any(p.is_earlier and w for p, w in zip(parts, weights.parts, strict=True))
    for at, (part, weight) in enumerate(zip(parts, weights.parts.tolist(), strict=True)):
        own = Fitted(part.model, fitted.head) if at else fitted
        own = held.given_to(own, held.logits[at], has_seen or part.is_earlier) if held else own
        if splits.test is not None and (weight or not at or "test" in part.logits):
            own = replace(own, test_logits=_logits_of(part, splits.test, "test", task))
        scored.append(FittedPart(part.name, weight, own))
    found = replace(scored[0].fitted, parts=tuple(scored), bias=weights.bias)
    if is_alone:
        return found, False

    save_parts(folder, parts, weights, fitted.head.kind)
    used = [part for part in scored if part.weight]
    model = Blend([p.fitted.model for p in used], [p.weight for p in used], weights.bias, task)
    found = replace(found, model=model, head=replace(fitted.head, kind=KIND))
    if splits.test is not None:
        tested = [cast(Scores, part.fitted.test_logits) for part in scored]
        found = replace(found, test_logits=weights.applied(tested))
    if held and logits is not None:
        found = held.given_to(found, logits, only_fair=has_seen)
    reads_columns = any(p.reads_columns and w for p, w in zip(parts, weights.parts, strict=True))
    return found if weights.parts[0] else replace(found, frozen=None), reads_columns


@dataclass(frozen=True)
class _HeldOut:
    """The validation rows, or else the cross-validated training rows, with each part's logits."""

    rows: Examples
    logits: list[Scores]
    fair: Mask
    """Whether no part has trained on the row."""
    estimate: Estimate | None

    @classmethod
    def of(
        cls,
        parts: list[Candidate],
        experiment: Experiment,
        splits: Splits,
        estimate: Estimate | None,
    ) -> "_HeldOut | None":
        settings, task = cast(ClassifierSettings, experiment.settings), splits.schema.task_type
        train = labelled_only(splits).train
        if (valid := splits.valid) is not None:
            seen = valid.seen_among(trained_keys(settings, train))
            logits = [_logits_of(part, valid, "valid", task) for part in parts]
            return cls(valid, logits, seen if seen.all() else ~seen, None)
        if estimate is None or not all(p.is_earlier or "valid" in p.logits for p in parts[1:]):
            return None
        rows, old = train.take(estimate.rows), old_folder(settings)
        logits = [
            _logits_of(p, rows, "estimated", task)
            if p.is_earlier
            else p.logits["valid"][estimate.rows]
            for p in parts[1:]
        ]
        knows_some = old is not None and any(part.is_earlier for part in parts)
        fair = new_to(old, rows) if old and knows_some else np.ones(len(rows), dtype=bool)
        return cls(rows, [estimate.logits, *logits], fair, estimate)

    @waiting("Weighing the blend")
    def weigh(
        self, task: Task, label_weights: Floats | None, favoured: list[int], prior: Floats | None
    ) -> tuple[Weights, Scores]:
        """The weights, and each row's logits by weights that were chosen on the other rows."""
        rows, logits = self.rows.take(self.fair), [one[self.fair] for one in self.logits]

        def chosen_on(some: Mask | slice) -> Weights:
            own = [one[some] for one in logits]
            return choose_weights(own, rows.targets[some], task, label_weights, favoured, prior)

        weights, folds = chosen_on(slice(None)), assign_folds(rows, task, seed=0)
        if np.count_nonzero(weights.parts) == 1 and label_weights is None:  # that part as it is
            weights = Weights(np.sign(weights.parts), 0 * weights.bias)
            return weights, weights.applied(self.logits)
        blended = weights.applied(self.logits)
        if folds.any() and weights.parts[1:].any():
            blended[self.fair] = out_of_fold(
                folds, lambda held: chosen_on(~held).applied([one[held] for one in logits])
            )
        return weights, blended

    def given_to(self, fitted: Fitted, logits: Scores, only_fair: bool) -> Fitted:
        if self.estimate is None:
            return replace(fitted, valid_logits=logits)
        kept = self.fair if only_fair else slice(None)
        whose = self.estimate.model
        if fitted.parts and (fitted.parts[0].name == TFIDF or not fitted.uses_own_model):
            whose = "the model"
        estimate = Estimate(self.estimate.rows[kept], logits[kept], whose)
        return replace(fitted, estimate=estimate if len(estimate.rows) else None)


def _with_logits(
    first: Candidate, others: list[Candidate], fitted: Fitted, splits: Splits
) -> list[Candidate]:
    """Score the first part once, both for itself and for the parts that read its vectors."""
    if not any(map(_reads_vectors, others)):
        known = {} if fitted.valid_logits is None else {"valid": fitted.valid_logits}
        return [replace(first, logits=known), *others]
    scored = {"valid": splits.valid, "test": splits.test}
    if splits.valid is None and fitted.estimate and any(part.is_earlier for part in others):
        scored["estimated"] = labelled_only(splits).train.take(fitted.estimate.rows)
    found = {n: score_rows(first.model, rows.inputs, n, True) for n, rows in scored.items() if rows}
    parts = [replace(first, logits={name: one.logits for name, one in found.items()})]
    for part in others:
        if isinstance(voter := part.model, Neighbours):
            votes = {name: voter.of_vectors(cast(Scores, o.vectors)) for name, o in found.items()}
            parts.append(replace(part, logits={**part.logits, **votes}))
        else:
            parts.append(part)
    return parts


def _reads_vectors(part: Candidate) -> bool:
    return isinstance(part.model, Neighbours)


def _logits_of(part: Candidate, rows: Examples, split: str, task: Task) -> Scores:
    known = part.logits.get(split)
    logits = score_rows(part.model, rows.inputs, split).logits if known is None else known
    return widened(logits, task)


def _unmeasured(
    parts: list[Candidate], splits: Splits, experiment: Experiment
) -> tuple[Weights, str]:
    """The weights where no rows can choose them, with the reason."""
    bias, names = np.zeros(splits.schema.outputs), [part.name for part in parts]
    if (pooled := pooled_of(splits)) and (weights := _as_in_folds(pooled, names)):
        return weights, "as in the folds"
    kept = np.array([part.earlier_weight or 0.0 for part in parts])
    # With many rows, an even mix with the simple model is seldom worse than either alone.
    simple = (SIMILARITY if splits.schema.pairs else TFIDF) * (len(splits.train) >= _MANY_ROWS)
    proven = [at for at, part in enumerate(parts) if at and (part.is_proven or part.name == simple)]
    if not kept.any() and proven:
        halves = np.eye(len(parts))[[0, *proven]].mean(axis=0)
        return Weights(halves, bias), "as too few rows are held out to weigh them"
    if not kept.any():
        return Weights(np.eye(len(parts))[0], bias), "as too few rows are held out to weigh others"
    kept[0] = max(1 - kept.sum(), _LEAST_WEIGHT)
    kept /= kept.sum()
    old = old_folder(cast(ClassifierSettings, experiment.settings))
    if old and not splits.schema.labels:  # no calibration restores the scale of a number
        mix = Mix.of(old, Head.load(old))
        kept, bias = kept * sum(part.weight for part in mix.parts), np.array(mix.bias)
    return Weights(kept, bias), "as in the earlier model"


def _as_in_folds(pooled: Pooled, names: list[str]) -> Weights | None:
    """The mean weights of the folds that kept the commonest set of parts.

    If the last model had no time for one of those, the others share its weight.
    """
    if not pooled.usual_parts & {*names}:
        return None
    blends = [
        ({part["name"]: part["weight"] for part in parts if part["weight"]}, bias)
        for parts, bias in pooled.blends
    ]
    alike = [(weights, bias) for weights, bias in blends if weights.keys() == pooled.usual_parts]
    means = np.array([np.mean([weights.get(name, 0) for weights, _ in alike]) for name in names])
    whole = np.mean([sum(weights.values()) for weights, _ in alike])
    return Weights(means * whole / means.sum(), np.mean([bias for _, bias in alike], axis=0))


def _announce(parts: list[Candidate], weights: Weights, reason: str, flag: str) -> None:
    used = [(p.name, weight) for p, weight in zip(parts, weights.parts, strict=True) if weight]
    mix = " + ".join(f"{weight:.2g} x {name}" for name, weight in used)
    chose("Blend", mix if used[1:] else f"{used[0][0]} alone", flag, reason)
