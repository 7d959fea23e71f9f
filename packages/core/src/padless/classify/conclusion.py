"""What a finished classifier scores, beside its baseline, and what to warn its user of."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from padless.classify.advice import against_tfidf, main_metric, near_chance, still_improving
from padless.classify.analysis import analyse
from padless.classify.baselines import TfidfScores
from padless.classify.calibration import calibrate, calibration_error, reliability
from padless.classify.distilling import labelled_only
from padless.classify.familiarity import Familiarity
from padless.classify.head import Head, Scores
from padless.classify.linear import FOLDS, Estimate, sample_rows
from padless.classify.metrics import TRAIN_KEYS, answer_metrics, compute_metrics, evaluate
from padless.classify.pooled import Pooled, pooled_of
from padless.classify.scoring import Scorer, outputs_of, score
from padless.classify.settings import ClassifierSettings
from padless.classify.suspects import find_suspects, suspects_in_brief
from padless.classify.tfidf import holds_tfidf
from padless.classify.updating import new_to, old_against_new, old_folder
from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.notices import note, warn
from padless.report import wording
from padless.runs.atomic import write_bytes
from padless.runs.experiment import Experiment
from padless.runs.row_results import RowResults, write_row_results
from padless.tasks.base import Targets
from padless.training.fit import Conclusion
from padless.training.progress import row_progress

# Fewer would not tell where the furthest twentieth begins.
_FEWEST_HELD_OUT = 40


def conclude(
    experiment: Experiment,
    splits: Splits,
    folder: Path,
    load: Callable[[Path], Scorer],
    valid_logits: Scores | None,
    estimate: Estimate | None,
    tfidf: TfidfScores,
) -> Conclusion:
    """Score and calibrate the model in `folder`. An `estimate` stands in for validation data."""
    settings, task = cast(ClassifierSettings, experiment.settings), splits.schema.task_type
    head = linear_head = Head(experiment.package, splits.schema, long_texts=settings.long_texts)
    train, saved = labelled_only(splits).train, cache(lambda: load(folder))
    parts, known, linear = {"valid": splits.valid, "test": splits.test}, {}, dict(tfidf.logits)
    pooled = pooled_of(splits)
    is_fold = bool(settings.folds) and not pooled
    if pooled:
        parts["valid"], known["valid"], linear["valid"] = train, pooled.logits, pooled.baseline
    elif estimate is not None:
        parts["valid"], known["valid"] = train.take(estimate.rows), estimate.logits
        linear["valid"] = linear["valid"][estimate.rows]
    elif valid_logits is not None:
        known["valid"] = valid_logits
    metrics: dict[str, Any] = {}
    baseline: dict[str, Any] = {"rows": tfidf.model.rows, "metrics": {}}
    details: dict[str, Any] = {"schema": splits.schema.to_dict(), "tfidf": baseline, "scored": {}}
    seconds, advice, by_row = 0.0, list(still_improving(experiment, folder.parent)), {}
    for name, rows in parts.items():
        if rows is None:
            continue
        began = time.perf_counter()
        if (logits := known.get(name)) is None:
            with row_progress(name, len(rows)) as advance:
                logits = score(saved(), rows, advance)
        seconds = time.perf_counter() - began
        if name == "valid":
            head = calibrate(head, logits, rows.targets)
            linear_head = calibrate(linear_head, linear[name], rows.targets)
        folded = name == "valid" and bool(pooled or estimate)
        if folded and pooled:
            answers = _examine_pooled(head, pooled, rows, metrics, details)
            linear_answers = task.decide(linear[name])
        else:
            _examine(name, head, logits, rows, train, folded, metrics, details)
            details["scored"][name] = _describe(name, rows, estimate if folded else None)
            answers, linear_answers = head.decide(logits), linear_head.decide(linear[name])
        baseline["metrics"][name] = compute_metrics(linear_head, linear[name], rows.targets)
        baseline["metrics"][name] |= answer_metrics(linear_answers, rows.targets, splits.schema)
        if not np.isfinite(logits).all():
            continue
        if folded:
            details["suspects"] = suspects_in_brief(find_suspects(logits, rows, task), rows)
        # The frozen encoder's estimate only stands in for a model that was then fine-tuned.
        if not folded or pooled or not experiment.schedule.steps:
            kept = (logits, linear[name]) if is_fold and name == "test" else ()
            seen = rows.seen_in(train) & (not folded)
            by_row[name] = RowResults(rows.keys(), rows.targets, answers, seen, *kept)
        if name == "test" or splits.test is None:
            metric = main_metric(experiment, task)
            advice += near_chance(name, metric, metrics[name], details[name])
            if not holds_tfidf(folder):
                scores = metrics[name][metric], baseline["metrics"][name][metric]
                both = answers, linear_answers
                baseline |= against_tfidf(name, metric, scores, both, rows.targets, task)
    if not is_fold and not holds_tfidf(folder):
        advice += _about_update(settings, splits, load, by_row, details)
        trained = experiment.schedule.steps * experiment.schedule.rows_per_step
        trained += 3 * (experiment.plan or {}).get("frozen_rows", 0) * (not trained)
        _save_familiarity(settings, splits, saved(), trained, folder)
    for line in () if is_fold else advice:
        warn(line)
    head.save(folder)
    keys = io.BytesIO()
    np.save(keys, np.unique(train.keys()))
    write_bytes(folder.parent / TRAIN_KEYS, keys.getvalue())
    write_row_results(folder.parent, by_row)
    details |= {"temperature": head.temperature, "thresholds": head.thresholds, "advice": advice}
    return Conclusion(metrics, details, seconds)


def _save_familiarity(
    settings: ClassifierSettings, splits: Splits, scorer: Scorer, trained: int, folder: Path
) -> None:
    train = splits.train.take(np.sort(np.unique(splits.train.keys(), return_index=True)[1]))
    counts = settings.vector_rows(len(train), trained)
    if counts[0] < 2 or not hasattr(scorer, "outputs"):
        return
    parts = [train.take(sample_rows(train, splits.schema.task_type, counts[0], settings.seed))]
    if splits.valid and (unseen := ~splits.valid.seen_in(train)).sum() >= _FEWEST_HELD_OUT:
        order = np.random.default_rng(settings.seed).permutation(np.flatnonzero(unseen))
        parts.append(splits.valid.take(order[: counts[1]]))
    with row_progress("familiarity", sum(map(len, parts))) as advance:
        vectors = [outputs_of(scorer, rows, advance, with_vectors=True).vectors for rows in parts]
    if vectors[0] is not None:
        Familiarity.fit(vectors[0], vectors[-1] if vectors[1:] else None).save(folder)


def _about_update(
    settings: ClassifierSettings,
    splits: Splits,
    load: Callable[[Path], Scorer],
    by_row: dict[str, RowResults],
    details: dict[str, Any],
) -> Iterator[str]:
    """Put the old model against the new one into `details`, and yield what to warn of."""
    if not splits.kept_labels or (old := old_folder(settings)) is None:
        return
    scored = splits.train if pooled_of(splits) else splits.valid
    if scored and (seen := int((~new_to(old, scored)).sum())):
        yield (
            f"The old model trained on {seen:,} of the {len(scored):,} validation rows, which "
            "flatters their score. Judge by --test."
        )
    split = "test" if splits.test else "valid" if splits.valid and not pooled_of(splits) else ""
    if split in by_row and (
        found := old_against_new(old, load(old), splits, split, by_row[split].answers)
    ):
        details["update"] = found
    else:
        note("To compare the old model with the new, give --test rows that neither trained on.")


def _examine_pooled(
    head: Head, pooled: Pooled, rows: Examples, metrics: dict[str, Any], details: dict[str, Any]
) -> Targets:
    """Each row is judged by its own fold's temperature and thresholds. Returns the answers."""
    plain, targets = Head(head.package, head.schema), rows.targets
    _examine("valid", plain, pooled.deciding, rows, rows, True, metrics, details)
    metrics["valid"]["loss"] = compute_metrics(plain, pooled.logits, targets)["loss"]
    if "reliability" in details["valid"]:
        stages = {"before": pooled.logits, "after": pooled.tempered}
        details["valid"] |= {
            name: {stage: measure(plain, logits, targets) for stage, logits in stages.items()}
            for name, measure in (
                ("calibration_error", calibration_error),
                ("reliability", reliability),
            )
        }
    details["folds"] = pooled.folds
    details["scored"]["valid"] = (
        f"{len(pooled.folds)} models trained like the saved one, by cross-validation on all "
        f"{len(rows):,} training rows"
    )
    return plain.decide(pooled.deciding)


def _examine(
    name: str,
    head: Head,
    logits: Scores,
    rows: Examples,
    train: Examples,
    folded: bool,
    metrics: dict[str, Any],
    details: dict[str, Any],
) -> None:
    result = evaluate(head, logits, rows, None if folded else train.keys())
    metrics[name] = result.metrics
    whole, unseen = analyse(head, logits, rows, train, folded)
    details[name] = {"rows": result.rows, "per_class": result.per_class, **whole}
    if result.unseen is not None:
        metrics[f"{name}_unseen"] = result.unseen.metrics
        details[f"{name}_unseen"] = {"rows": result.unseen.rows, **unseen}
    if head.schema.task_type.has_labels:
        details[name]["calibration_error"] = {
            "before": calibration_error(replace(head, temperature=1), logits, rows.targets),
            "after": calibration_error(head, logits, rows.targets),
        }


def _describe(split: str, rows: Examples, estimate: Estimate | None) -> str:
    if estimate is None:
        return f"the saved model, on {wording.count(len(rows), wording.split(split) + ' row')}"
    return f"{estimate.model}, by {FOLDS}-fold cross-validation on {len(rows):,} training rows"
