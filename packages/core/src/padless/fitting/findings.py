"""What a run records of its model: scores, verdicts, advice and the details for the report."""

from pathlib import Path
from typing import Any, cast

from padless.classify.ragged import all_finite
from padless.data.joining import among_first_labels
from padless.data.splits import Splits
from padless.data.table import listed
from padless.devices.placement import for_scoring
from padless.fitting.advice import against_tfidf, score_advice, still_improving
from padless.fitting.analysis import analyse, grouped_rows, mistakes
from padless.fitting.baseline import TfidfScores
from padless.fitting.distilling import labelled_only
from padless.fitting.experiments import main_metric
from padless.fitting.folds import is_fold, pooled_of
from padless.fitting.hints import FEWEST_SCORED
from padless.fitting.judging import Judged, score_parts
from padless.fitting.settings import ClassifierSettings
from padless.fitting.suspects import find_suspects, suspects_in_brief
from padless.fitting.trainer import Fitted
from padless.fitting.updating import absent_labels, old_folder, origin_of
from padless.models.base import score_rows
from padless.models.head import Head
from padless.models.loading import load_model
from padless.notices import note, warn
from padless.report import wording
from padless.runs.commands import command_on_data
from padless.runs.experiment import Experiment
from padless.runs.record import Findings
from padless.tasks.base import dense
from padless.tasks.comparing import compare_answers
from padless.training.job import Conclusion


def conclude(
    experiment: Experiment,
    splits: Splits,
    fitted: Fitted,
    tfidf: TfidfScores | None,
    model: Judged,
    baseline: Judged,
) -> Conclusion:
    settings, task = cast(ClassifierSettings, experiment.settings), model.task
    train, parts, pooled = labelled_only(splits).train, model.parts(), pooled_of(splits)
    found = Findings(
        metrics=model.metrics(),
        scored=model.described,
        baseline=baseline.metrics(),
        baseline_rows=tfidf.model.rows if tfidf else None,
        folds=pooled.folds if pooled else [],
        advice=[*still_improving(experiment)],
        details={"schema": splits.schema.to_dict(), **vars(model.calibration)},
    )
    if not all(all_finite(part.logits) for part in parts.values()):
        return Conclusion(found, model.seconds)
    if fitted.bias is not None:
        found.parts = score_parts(experiment, splits, fitted)
        found.details["blend_bias"] = fitted.bias.tolist()
    found.details |= {name: analyse(model, name, train) for name in parts}
    quotes: dict[str, Any] = {
        name: {"mistakes": mistakes(model, name), "grouped": grouped_rows(model, name)}
        for name in model.splits
    }

    is_cross_validated = bool(pooled or fitted.estimate)
    if is_cross_validated and (valid := model.splits.get("valid")):
        quotes["suspects"] = suspects_in_brief(
            find_suspects(valid.logits, valid.rows, task), valid.rows
        )
    metric = main_metric(experiment, task)
    if parts:
        name = list(parts)[-1]  # test before validation rows, and unseen ones before all
        found.advice += score_advice(name, metric, parts[name], found)
        used = [part.fitted.model for part in fitted.parts if part.weight] or [fitted.model]
        scored = task.label_counts(parts[name].rows.compact_targets)
        if unscored := [one for one in absent_labels(splits) if not scored[task.labels.index(one)]]:
            found.comparison = (
                f"That says nothing of {listed(unscored)}, which those rows lack. To score the "
                "model and a baseline, give --test rows of every label."
            )
        elif tfidf and not fitted.uses_own_model and len(used) == 1 and used[0] is tfidf.model:
            found.comparison = (
                f"The model is the TF-IDF baseline, as the {fitted.parts[0].name} added nothing."
            )
        elif tfidf and fitted.model is not tfidf.model:
            both = parts[name].answers, baseline.parts()[name].answers
            compared = compare_answers(*both, parts[name].rows.targets, task, metric)
            found.comparison = against_tfidf(name, compared, task.baseline_name)
            found.beats_baseline = compared.outcome == "better"
            found.details["against_baseline"] = compared.outcome
    elif splits.descriptions or len(splits.chosen) or splits.unlabelled is not None:
        command = command_on_data("label", settings.given, "--next", "50", "--out", "round.xlsx")
        cure = f"For rows to label, run `{command}`" if command else "Label more rows"
        found.advice.append(
            f"The model has no score: that takes at least {FEWEST_SCORED} labelled rows that were "
            f"drawn at random. {cure}, or give a labelled file as --test."
        )
    elif is_cross_validated:
        found.advice.append(
            "The model has no score: most classes have one row, and cross-validation needs two. "
            "Label more rows of each class, or give --test."
        )
    if not is_fold(settings, splits):
        if tfidf and fitted.model is not tfidf.model and (old := old_folder(settings)):
            found.origin = origin_of(old)
            if splits.kept_labels:
                found.update = _old_against_new(old, experiment, splits, model, is_cross_validated)
        for line in found.advice:
            warn(line)
    return Conclusion(found, model.seconds, quotes)


def _old_against_new(
    old: Path, experiment: Experiment, splits: Splits, model: Judged, is_cross_validated: bool
) -> dict[str, Any]:
    """Compare an updated model with the old one, on shared classes and unseen rows."""
    split = "test" if splits.test or is_cross_validated else "valid"
    part, head, task = model.splits.get(split), Head.load(old), model.task
    if part:
        known = among_first_labels(part.rows, splits.schema, splits.kept_labels)[0] & ~part.seen
    if not part or not known.any():
        note("To compare the old model with the new, give --test rows that neither trained on.")
        return {}
    shared = part.rows.take(known)
    old_model = load_model(old, for_scoring(experiment.placement, experiment.settings.precision))
    inputs = head.schema.adapted(shared.inputs, splits.schema)
    before = head.decide(score_rows(old_model, inputs, "old model").logits)
    # Both in terms of the new model's labels, and the new answers without the added labels.
    old_task = head.schema.task_type
    before, after = (
        dense(task.converted(some, old_task)).astype(part.answers.dtype)
        for some in (before, old_task.converted(part.answers[known], task))
    )
    metric = main_metric(experiment, task)
    compared = compare_answers(after, before, shared.targets, task, metric)
    second, first = (wording.score(value, metric) for value in compared.scores)
    sentence = (
        f"On {wording.scored_rows(len(shared), split)} of the classes that both models have, "
        f"{wording.metric(metric)} went from {first} to {second}: {wording.outcome(compared)}."
    )
    about = {"split": split, "rows": len(shared), "metric": metric, "sentence": sentence}
    return about | {"old": compared.scores[1], "new": compared.scores[0]}
