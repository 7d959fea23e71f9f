"""The verdict on a run: how good it is, with what caveats, and what to do if it is poor."""

from dataclasses import dataclass
from typing import Literal

from padless.report import wording
from padless.report.run import ReportedRun, Score
from padless.tasks import LOWER_IS_BETTER

_NAMED, _NOTABLE_GAP = 5, 0.02
_FEWEST_JUDGED = 10

Tone = Literal["good", "unsure", "bad", "plain"]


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
    """Judge the run, on test data if there is some, and on unseen rows. None if it has no score."""
    split, name = next(iter(run.metrics), None), run.main_metric
    if split is None:
        return None
    score, whole = run.score(split, name), split.removesuffix("_unseen")
    bars = [Bar("This model", score)]
    if whole != split:
        bars.append(Bar("With the seen rows", run.score(whole, name)))
    if score.value is None or score.baseline is None:
        return Verdict(split, name, score, _first_validation(run, name), "plain", [], 1)
    if (linear := run.tfidf(split, name)) is not None:
        bars.append(Bar(run.baseline_name, Score(linear), is_baseline=True))
    trivial = "Copying" if run.generates else "Constant answer"
    bars += [Bar(trivial, Score(score.baseline), is_baseline=True)] * run.has_constant
    ends = [end or 0 for bar in bars for end in (bar.score.value, *(bar.score.interval or ()))]
    scale = (max(ends) or 1) if name in LOWER_IS_BETTER else 1

    baseline = "copying the source"
    if not run.has_constant:
        baseline = "finding nothing"
    elif not run.generates:
        answer = wording.answer(run.details[split]["baseline"]["answer"])
        constant = f"“{answer}”" if run.record.labels else f"the mean, {answer}"
        baseline = f"always answering {constant}"
    tone = against_baseline(score, name, run.rows(split))
    opening = {"good": "Clearly better than", "unsure": "Too few rows to tell it from"}
    sentence = f"{opening.get(tone, 'Not clearly better than')} {baseline}."
    if tone == "good" and run.task and run.findings.beats_baseline is False:
        is_worse = run.details.get("against_baseline") == "worse"
        tone, how = ("bad", "Worse") if is_worse else ("unsure", "Not clearly better")
        sentence = f"{how} than the {run.baseline_name} baseline, a much simpler model."
    elif tone == "good" and run.task and run.findings.beats_baseline:
        sentence = f"Clearly better than the {run.baseline_name} baseline."
    elif tone == "good" and not run.has_constant:
        tone, sentence = "plain", f"Better than {baseline}."
    return Verdict(split, name, score, sentence, tone, bars, scale)


def cure(run: ReportedRun, found: Verdict) -> tuple[str, str] | None:
    """After a poor verdict: what to do, and the command for it."""
    aim, verb = "To train the baseline alone, which takes seconds", "baseline"
    if against_baseline(found.score, found.metric, run.rows(found.split)) == "bad":
        aim, verb = "To see how the data was read", "inspect"
    elif run.details.get("against_baseline") not in ("worse", "same"):
        return None
    command = run.command_on_data(verb)
    return (aim, command) if command else None


def remarks(run: ReportedRun) -> list[str]:
    """The caveats to the verdict, besides the warnings about the data."""
    results, found = run.record.results, []
    split = next(iter(run.metrics), "").removesuffix("_unseen")
    if results is None or not split:
        return []
    details, rows = run.details.get(split, {}), f"{wording.split(split)} rows"
    if update := results.update:
        found.append(update["sentence"])
    if run.cross_validated:
        found.append(f"The validation score is that of {results.scored['valid']}.")
    if results.comparison and (results.baseline_rows or run.rows("train")) < run.rows("train"):
        found.append(f"To bound its time, TF-IDF trained on {results.baseline_rows:,} of the rows.")
    if split == "valid" and len(run.validations) > 1 and not run.cross_validated:
        found.append("The same data picked the model, so the score is a little optimistic.")
    if seen := details.get("seen"):
        share = "All" if seen == run.rows(split) else f"{seen:,} of the"
        verb = "is" if seen == 1 and share != "All" else "are"
        effect = "which flatters the score" if share == "All" else "and left out of the main score"
        found.append(f"{share} {rows} {verb} also in the training data, or nearly, {effect}.")
    elif seen == 0 and split in run.record.data:
        found.append(f"None of the {rows} is in the training data.")
    classes = details.get("per_class", {}).items()
    if lost := [f"“{label}”" for label, one in classes if one["rows"] and not one["recall"]]:
        more = f" and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else ""
        found.append(f"It never finds {', '.join(lost[:_NAMED])}{more}.")
    if results.steps < run.record.planned_steps:
        cause = "--patience" if run.record.settings.get("patience") else "--time"
        cause = "where the folds' models were best" if results.folds else cause
        found.append(f"Training stopped early, at step {results.steps:,} ({cause}).")
    return found + _curve_remarks(run, results.best_step)


def _curve_remarks(run: ReportedRun, kept: int) -> list[str]:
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
    elif len(losses) > 1 and losses[-1] < 0.98 * min(losses[:-1]) and not run.record.plan:
        found.append("The validation loss was still falling at the end: more --epochs may help.")
    return found


def against_baseline(score: Score, name: str, rows: int) -> Tone:
    """Rate a score: `good` if clearly above the baseline, `bad` if it cannot be much better."""
    if score.value is None or score.baseline is None:
        return "plain"
    perfect = 0 if name in LOWER_IS_BETTER else 1
    if score.baseline == perfect:  # all rows have one answer
        return "unsure"
    # How far each end of the interval lies on the way from the baseline to a perfect score.
    ends = score.interval or [score.value]
    gains = [(end - score.baseline) / (perfect - score.baseline) for end in ends]
    if min(gains) > 1e-9 and (score.interval or rows >= _FEWEST_JUDGED):
        return "good"
    return "bad" if max(gains) < 0.5 and rows >= _FEWEST_JUDGED else "unsure"


def _first_validation(run: ReportedRun, name: str) -> str:
    """A sentence that gives a score without a baseline some scale: the first validation's."""
    sentence = "Lower is better." if name in LOWER_IS_BETTER else ""
    if len(run.validations) > 1:
        first = run.validations[0]
        value = wording.score(first.get(name), name)
        sentence += f" The first validation, at step {first['step']:,}, gave {value}."
    return sentence.strip()
