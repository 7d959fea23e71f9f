"""What to tell the user of a finished classifier: against its baseline, near chance, unfinished."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from padless.report import wording
from padless.report.run import Score, against_baseline
from padless.runs.experiment import Experiment
from padless.runs.metrics_log import read_metrics
from padless.tasks import LOWER_IS_BETTER
from padless.tasks.base import Targets, Task
from padless.tasks.bootstrap import paired_interval


def main_metric(experiment: Experiment, task: Task) -> str:
    """As the report chooses it."""
    chosen = experiment.settings.best_metric
    return chosen if chosen in ("f1", "micro_f1", "macro_f1") else task.metric_names[0]


def against_tfidf(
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


def near_chance(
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


def still_improving(experiment: Experiment, run: Path) -> Iterator[str]:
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
