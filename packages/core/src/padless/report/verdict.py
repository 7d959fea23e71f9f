"""The top of a report: how good the model is, and what to know before believing that."""

from dataclasses import dataclass
from typing import Literal

from padless.report import wording
from padless.report.run import LOWER_IS_BETTER, ReportedRun, Score

Tone = Literal["good", "unsure", "bad", "plain"]
_NAMED = 5
_NOTABLE_GAP = 0.02


@dataclass(frozen=True)
class Bar:
    title: str
    score: Score
    is_baseline: bool = False


@dataclass(frozen=True)
class Verdict:
    split: str
    metric: str
    score: Score
    sentence: str
    tone: Tone
    bars: list[Bar]
    scale: float
    """The score of a full bar."""


def verdict(run: ReportedRun) -> Verdict | None:
    """On test data if there is some. None for a run that was never scored."""
    split, name = next(iter(run.metrics), None), run.main_metric
    if split is None:
        return None
    score, unseen = run.score(split, name), run.score(f"{split}_unseen", name)
    bars = [Bar("This model", score)]
    if unseen.value is not None:
        rows = wording.count(run.rows(f"{split}_unseen"), "unseen row")
        bars.append(Bar(f"On {rows}", unseen))
    if score.value is None or score.baseline is None:
        return Verdict(split, name, score, _progress(run, name), "plain", [], 1)
    bars.append(Bar("Baseline", Score(score.baseline), is_baseline=True))
    ends = [end or 0 for bar in bars for end in (bar.score.value, *(bar.score.interval or ()))]
    scale = (max(ends) or 1) if name in LOWER_IS_BETTER else 1

    answer = wording.answer(run.details[split]["baseline"]["answer"])
    regression = run.record.task == "regression"
    baseline = f"always answering {f'the mean, {answer}' if regression else f'“{answer}”'}"
    tone = _against_baseline(score, name)
    opening = {"good": "Clearly better than", "unsure": "Not clearly better than"}
    sentence = f"{opening.get(tone, 'No better than')} {baseline}."
    if tone == "good" and unseen.baseline is not None and _against_baseline(unseen, name) != "good":
        tone, sentence = "unsure", f"Better than {baseline}, but not clearly so on unseen rows."
    return Verdict(split, name, score, sentence, tone, bars, scale)


def remarks(run: ReportedRun) -> list[str]:
    """What qualifies the verdict, besides the warnings about the data."""
    results, found = run.record.results, []
    split = next(iter(run.metrics), None)
    if results is None or split is None:
        return []
    details, rows = run.details.get(split, {}), f"{wording.split(split)} rows"
    if split == "valid" and len(run.validations) > 1:
        found.append("The same data picked the model, so the score is a little optimistic.")
    if seen := details.get("seen"):
        share = "All" if seen == run.rows(split) else f"{seen:,} of the"
        found.append(f"{share} {rows} are also in the training data, which flatters the score.")
    elif seen == 0:
        found.append(f"None of the {rows} is in the training data.")
    classes = details.get("per_class", {}).items()
    if lost := [f"“{label}”" for label, one in classes if one["rows"] and not one["recall"]]:
        more = f" and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else ""
        found.append(f"It gets no row right of {', '.join(lost[:_NAMED])}{more}.")
    if results.steps < run.record.planned_steps:
        found.append(f"Training stopped early, at step {results.steps:,} (--patience).")
    return found + _from_the_curves(run, results.best_step)


def _from_the_curves(run: ReportedRun, kept: int) -> list[str]:
    name, found = run.main_metric, []
    picker = run.record.settings.get("best_metric")
    scores = {line["step"]: line[name] for line in run.validations if line.get(name) is not None}
    if name not in LOWER_IS_BETTER and kept in scores:
        step = max(scores, key=lambda step: scores[step])
        if scores[step] > scores[kept] + _NOTABLE_GAP:
            found.append(
                f"Step {step:,} had a higher validation {wording.metric(name)} "
                f"({wording.score(scores[step], name)}) than the model that --best-metric "
                f"{picker} kept ({wording.score(scores[kept], name)})."
            )
    losses = [line["loss"] for line in run.validations if line.get("loss") is not None]
    if len(losses) > 1 and losses[-1] > 1.1 * min(losses):
        found.append(
            f"The validation loss rose by the end, from {wording.score(min(losses))} to "
            f"{wording.score(losses[-1])}: a sign of overfitting."
        )
    elif len(losses) > 1 and losses[-1] < 0.98 * min(losses[:-1]):
        found.append("The validation loss was still falling at the end: more --epochs may help.")
    return found


def _against_baseline(score: Score, name: str) -> Tone:
    if score.value is None or score.baseline is None:
        return "plain"
    sign = -1 if name in LOWER_IS_BETTER else 1
    if sign * (score.value - score.baseline) <= 1e-12:
        return "bad"
    if score.interval is None:  # a perfect score, or a single row
        return "good" if score.value == 1 and sign == 1 else "unsure"
    return "good" if all(sign * (end - score.baseline) > 0 for end in score.interval) else "unsure"


def _progress(run: ReportedRun, name: str) -> str:
    """Where there is no baseline, the first validation gives a sense of scale."""
    sentence = "Lower is better." if name in LOWER_IS_BETTER else ""
    if len(run.validations) > 1:
        first = run.validations[0]
        value = wording.score(first.get(name), name)
        sentence += f" The first validation, at step {first['step']:,}, gave {value}."
    return sentence.strip()
