"""The verdicts on a finished classifier: against its baselines, and whether it trained enough."""

from collections.abc import Iterator

import numpy as np

from padless.fitting.judging import Scored
from padless.report import wording
from padless.report.run import Score
from padless.report.verdict import against_baseline
from padless.runs.experiment import Experiment
from padless.runs.metrics_log import read_metrics
from padless.runs.record import Findings
from padless.tasks.comparing import Comparison


def against_tfidf(split: str, found: Comparison, name: str) -> str:
    """Word a comparison of the model, which is first in `found`, with the baseline."""
    ours, theirs = (wording.score(value, found.metric) for value in found.scores)
    rows = wording.scored_rows(found.rows, split)
    scores = f"{wording.metric(found.metric)} {ours} against {theirs} on {rows}"
    verdicts = {
        "better": f"The model is better than the {name} baseline: {scores}.",
        "worse": f"The model is worse than the {name} baseline: {scores}.",
        "same": f"The model and the {name} baseline are {wording.outcome(found)}: {scores}.",
        "undecided": f"There are too few rows to tell whether the model is better than the {name} "
        f"baseline: {scores}.",
    }
    return verdicts[found.outcome]


def score_advice(split: str, metric: str, part: Scored, findings: Findings) -> Iterator[str]:
    """Warn if the main score rests on rows seen in training, or is near chance."""
    if part.seen.all():
        yield (
            f"The model trained on all the {wording.split(split)} rows, or on near-duplicates, so "
            "its score holds only for texts that are as close to those."
        )
    found, rows = Score.of(findings.metrics, findings.details, split, metric), len(part.rows)
    if against_baseline(found, metric, rows) == "bad":
        yield (
            f"The model is near chance: its {wording.metric(metric)} of "
            f"{wording.score(found.value, metric)} on {wording.scored_rows(rows, split)} is not "
            f"clearly better than a constant answer's {wording.score(found.baseline, metric)}. "
            "Check that the right columns and labels were read, and that the model knows the "
            "language. Then give it more rows or more time."
        )


def still_improving(experiment: Experiment) -> Iterator[str]:
    """Advice to train longer, judged by the last two validations or by a high training loss."""
    lines = read_metrics(experiment.folder)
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
        elif "recipe" in type(experiment.settings).model_fields:
            cure += ", or use --recipe auto, which does far better on few rows"
        yield f"The run ended while the model was still improving fast. {cure}."
