"""The verdicts on a finished classifier: against its baselines, and whether it trained enough."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from padless.report import wording
from padless.report.run import Score, against_baseline
from padless.runs.experiment import Experiment
from padless.runs.metrics_log import read_metrics
from padless.tasks.base import Task
from padless.tasks.comparing import Comparison


def main_metric(experiment: Experiment, task: Task) -> str:
    """As the report chooses it."""
    chosen = experiment.settings.best_metric
    return chosen if chosen in ("f1", "micro_f1", "macro_f1") else task.metric_names[0]


def against_tfidf(split: str, found: Comparison) -> dict[str, Any]:
    """`found` has the model first, and the baseline second."""
    ours, theirs = (wording.score(value, found.metric) for value in found.scores)
    rows = wording.scored_rows(found.rows, split)
    scores = f"{wording.metric(found.metric)} {ours} against {theirs} on {rows}"
    quicker = "`padless baseline DATA` trains it in seconds."
    verdicts = {
        "better": f"The model is better than the TF-IDF baseline: {scores}.",
        "worse": f"The model is worse than the TF-IDF baseline: {scores}. {quicker}",
        "same": f"The model and the TF-IDF baseline are {wording.outcome(found)}: {scores}. "
        + quicker,
        "undecided": "There are too few rows to tell whether the model is better than the TF-IDF "
        f"baseline: {scores}.",
    }
    beaten = found.outcome == "better"
    return {"verdict": verdicts[found.outcome], "outcome": found.outcome, "beaten": beaten}


def near_chance(
    split: str, metric: str, metrics: dict[str, float], details: dict[str, Any]
) -> Iterator[str]:
    constant = details["baseline"]["metrics"].get(metric)
    found = Score(metrics[metric], details["intervals"].get(metric), constant)
    if against_baseline(found, metric, details["rows"]) == "bad":
        yield (
            f"The model is near chance: its {wording.metric(metric)} of "
            f"{wording.score(found.value, metric)} on {wording.scored_rows(details['rows'], split)}"
            f" is not clearly better than a constant answer's {wording.score(constant, metric)}. "
            "Check the columns and labels with `padless inspect`, and that the model knows the "
            "language. Then give it more rows or more time."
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
