"""What a finished classifier scores, beside its baseline, and what to warn its user of."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from padless.classify.analysis import analyse
from padless.classify.baselines import TfidfScores
from padless.classify.calibration import calibrate, calibration_error, reliability
from padless.classify.head import Head, Scores
from padless.classify.linear import FOLDS, Estimate
from padless.classify.metrics import TRAIN_KEYS, answer_metrics, compute_metrics, evaluate
from padless.classify.pooled import Pooled, pooled_of
from padless.classify.scoring import Scorer, score
from padless.classify.suspects import find_suspects, suspects_in_brief
from padless.classify.tfidf import holds_tfidf
from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.notices import warn
from padless.report import wording
from padless.report.run import Score, against_baseline
from padless.runs.atomic import write_bytes
from padless.runs.experiment import Experiment
from padless.runs.metrics_log import read_metrics
from padless.runs.row_results import RowResults, write_row_results
from padless.tasks import LOWER_IS_BETTER
from padless.tasks.base import Targets, Task
from padless.tasks.bootstrap import paired_interval
from padless.training.fit import Conclusion
from padless.training.progress import row_progress


def conclude(
    experiment: Experiment,
    splits: Splits,
    folder: Path,
    load: Callable[[], Scorer],
    valid_logits: Scores | None,
    estimate: Estimate | None,
    tfidf: TfidfScores,
) -> Conclusion:
    """Score and calibrate the model in `folder`. An `estimate` stands in for validation data."""
    head = linear_head = Head(experiment.package, splits.schema)
    train, task, load = splits.train, splits.schema.task_type, cache(load)
    parts, known, linear = {"valid": splits.valid, "test": splits.test}, {}, dict(tfidf.logits)
    pooled = pooled_of(splits)
    is_fold = bool(getattr(experiment.settings, "folds", None)) and not pooled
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
    seconds, advice, by_row = 0.0, list(_still_improving(experiment, folder.parent)), {}
    for name, rows in parts.items():
        if rows is None:
            continue
        began = time.perf_counter()
        if (logits := known.get(name)) is None:
            with row_progress(name, len(rows)) as advance:
                logits = score(load(), rows, advance)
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
            metric = _main_metric(experiment, task)
            advice += _near_chance(name, metric, metrics[name], details[name])
            if not holds_tfidf(folder):
                scores = metrics[name][metric], baseline["metrics"][name][metric]
                both = answers, linear_answers
                baseline |= _compare(name, metric, scores, both, rows.targets, task)
    for line in () if is_fold else advice:
        warn(line)
    head.save(folder)
    keys = io.BytesIO()
    np.save(keys, np.unique(train.keys()))
    write_bytes(folder.parent / TRAIN_KEYS, keys.getvalue())
    write_row_results(folder.parent, by_row)
    details |= {"temperature": head.temperature, "thresholds": head.thresholds, "advice": advice}
    return Conclusion(metrics, details, seconds)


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


def _main_metric(experiment: Experiment, task: Task) -> str:
    """As the report chooses it."""
    chosen = experiment.settings.best_metric
    return chosen if chosen in ("f1", "micro_f1", "macro_f1") else task.metric_names[0]


def _compare(
    split: str,
    metric: str,
    scores: tuple[float, float],
    answers: tuple[Targets, Targets],
    targets: Targets,
    task: Task,
) -> dict[str, Any]:
    """Both arguments have the model first, and then the baseline."""
    sign = -1 if metric in LOWER_IS_BETTER else 1
    wins = min(sign * end for end in paired_interval(*answers, targets, task, metric)) > 0
    ours, theirs = (wording.score(value, metric) for value in scores)
    what = f"{wording.split(split)} {wording.metric(metric)}"
    if wins:
        verdict = f"The model beats the TF-IDF baseline: {what} {ours} against {theirs}."
    else:
        how = "better than" if sign * (scores[1] - scores[0]) > 0 else "as good as"
        noise = ", which is within the noise" if sign * (scores[0] - scores[1]) > 0 else ""
        verdict = (
            f"The TF-IDF baseline is {how} this model: {what} {theirs} against {ours}{noise}. "
            "`padless baseline DATA` trains it in seconds."
        )
    return {"verdict": verdict, "beaten": bool(wins)}


def _near_chance(
    split: str, metric: str, metrics: dict[str, float], details: dict[str, Any]
) -> Iterator[str]:
    constant = details["baseline"]["metrics"].get(metric)
    found = Score(metrics[metric], details["intervals"].get(metric), constant)
    if against_baseline(found, metric) in ("bad", "unsure"):
        yield (
            f"The model is near chance: its {wording.split(split)} {wording.metric(metric)} of "
            f"{wording.score(found.value, metric)} is not clearly better than a constant answer's "
            f"{wording.score(constant, metric)}. Check the columns and labels with `padless "
            "inspect`, and that the model knows the language. Then give it more rows or more time."
        )


def _still_improving(experiment: Experiment, run: Path) -> Iterator[str]:
    """By the last two validations or, from a random head, by a training loss that is still high."""
    lines = read_metrics(run)
    train, valid = ([x["loss"] for x in lines if x["split"] == s] for s in ("train", "valid"))
    if experiment.schedule.starts_fitted:
        valid = valid[1:]  # the frozen head's loss is high because it is cautious
    falling = len(valid) > 1 and 0.2 * max(valid) < valid[-1] < 0.9 * min(valid[:-1])
    if len(train) >= 20 and not experiment.schedule.starts_fitted:
        first, _, middle, _, last = (part.mean() for part in np.array_split(train, 5))
        falling |= 0.6 * first < last < 0.96 * middle
    if falling:
        cure = "Give it more --epochs"
        if experiment.plan is not None:
            cure = "Give it a longer --time"
        elif hasattr(experiment.settings, "recipe"):
            cure += ", or use --recipe auto, which does far better on few rows"
        yield f"The run ended while the model was still improving fast. {cure}."
