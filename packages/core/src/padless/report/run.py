"""A run as the report reads it, and the verdict on it: how good, and with what caveats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from padless.errors import UserError
from padless.report import wording
from padless.runs.commands import command_on_data
from padless.runs.metrics_log import read_metrics
from padless.runs.quotes import with_quotes
from padless.runs.record import SEQ2SEQ, Findings, Record, SplitMetrics, read_record
from padless.tasks import LOWER_IS_BETTER, TaskName, get_task
from padless.tasks.base import Task

_NOT_METRICS = ("split", "step", "epoch", "seconds")
_SPLITS = ("test_unseen", "test", "valid_unseen", "valid")
# These say where and how often a run is written down. Data and devices are shown as they were used.
_NOT_SHOWN = {"out", "overwrite", "save_every", "save_minutes", "log_every", "name", "project"}
_NOT_SHOWN |= {"tracker", "tracker_mode", "valid", "test"}
_NAMED, _NOTABLE_GAP = 5, 0.02
_FEWEST_JUDGED = 10

Tone = Literal["good", "unsure", "bad", "plain"]


@dataclass(frozen=True)
class Score:
    value: float | None
    interval: Sequence[float] | None = None
    baseline: float | None = None
    """The constant answer's score."""

    @classmethod
    def of(cls, metrics: SplitMetrics, details: dict[str, Any], split: str, name: str) -> "Score":
        own = details.get(split, {})
        constant = own.get("baseline", {}).get("metrics", {}).get(name)
        return cls(metrics.get(split, {}).get(name), own.get("intervals", {}).get(name), constant)


@dataclass(frozen=True, eq=False)
class ReportedRun:
    path: Path
    name: str
    record: Record
    updates: list[dict[str, Any]]
    validations: list[dict[str, Any]]

    @classmethod
    def read(cls, path: Path, record: Record | None = None) -> "ReportedRun":
        if not path.is_dir():
            raise UserError(f"{path} is not a folder. Give the run folder that `train` printed.")
        record = record or read_record(path)
        lines = [line for line in read_metrics(path) if isinstance(line, dict) and "step" in line]
        updates = [line for line in lines if line.get("split") == "train"]
        validations = [line for line in lines if line.get("split") == "valid"]
        return cls(path, path.resolve().name, record, updates, validations)

    @property
    def task(self) -> Task | None:
        """The run's task, or None for BART, which has no labels."""
        return get_task(self.record.task) if self.record.task in get_args(TaskName) else None

    @property
    def generates(self) -> bool:
        return self.record.task == SEQ2SEQ

    @property
    def findings(self) -> Findings:
        """The run's results, which are empty while it is unfinished."""
        return self.record.results or Findings()

    @cached_property
    def details(self) -> dict[str, Any]:
        return with_quotes(self.path, self.record.results.details) if self.record.results else {}

    @property
    def quotes_rows(self) -> bool:
        """Whether the report shows any of the user's text."""
        mistakes = (self.details.get(split, {}).get("mistakes") for split in _SPLITS)
        return any(mistakes) or any(map(self.details.get, ("suspects", "samples", "outputs")))

    @property
    def steps(self) -> int:
        if self.record.results:
            return self.record.results.steps
        return max((int(line["step"]) for line in self.updates + self.validations), default=0)

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """The scores by split, the most telling first. While unfinished, the last validation."""
        if results := self.record.results:
            return {split: results.metrics[split] for split in _SPLITS if split in results.metrics}
        if not self.validations:
            return {}
        latest = self.validations[-1]
        return {"valid": {name: latest[name] for name in latest if name not in _NOT_METRICS}}

    @property
    def main_metric(self) -> str:
        """The metric to lead with: the one that picked the model, if it has a baseline."""
        chosen = self.record.settings.get("best_metric")
        if chosen in ("f1", "micro_f1", "macro_f1", "masked_loss", "rouge_l", "exact"):
            return str(chosen)
        if self.generates:  # validation between epochs may have measured the loss alone
            return "bleu" if any("bleu" in scores for scores in self.metrics.values()) else "loss"
        return self.task.metric_names[0] if self.task else "perplexity"

    @property
    def metric_names(self) -> list[str]:
        names = dict.fromkeys(name for scores in self.metrics.values() for name in scores)
        return sorted(names, key=lambda name: (name != self.main_metric, name == "loss"))

    @property
    def tokens_per_second(self) -> float | None:
        if results := self.record.results:
            return results.tokens / results.seconds if results.seconds else None
        seconds = sum(line.get("seconds", 0) for line in self.updates)
        return sum(line.get("tokens", 0) for line in self.updates) / seconds if seconds else None

    @property
    def used(self) -> dict[str, Any]:
        """The `device`, its `name` and the `precision` that the run really used."""
        return dict(self.record.hardware.get("used", {}))

    @property
    def settings(self) -> dict[str, Any]:
        used = {name: self.used[name] for name in ("device", "precision") if name in self.used}
        settings = self.record.settings | used | {"devices": self.record.devices}
        return {name: value for name, value in settings.items() if name not in _NOT_SHOWN}

    def score(self, split: str, name: str) -> Score:
        return Score.of(self.metrics, self.details, split, name)

    def intervals(self, split: str) -> dict[str, Sequence[float]]:
        return dict(self.details.get(split, {}).get("intervals", {}))

    @property
    def baseline_name(self) -> str:
        return self.task.baseline_name if self.task else "copying"

    @property
    def has_constant(self) -> bool:
        """Whether a constant answer is worth showing. One of "nothing" always scores 0."""
        answers = (self.details.get(split, {}).get("baseline", {}) for split in _SPLITS)
        return all(one.get("answer") != [] for one in answers)

    def tfidf_scores(self, split: str) -> dict[str, float | None]:
        """The baseline's scores, in the run of another classifier."""
        is_compared = self.task and self.findings.comparison
        return self.findings.baseline.get(split, {}) if is_compared else {}

    def tfidf(self, split: str, name: str) -> float | None:
        return self.tfidf_scores(split).get(name)

    def blend(self, split: str, name: str) -> str:
        """The model's parts in a sentence, with their own scores on the same rows."""
        parts = [
            f"{part['name']} {_alone(part, split, name)}"
            for part in sorted(self.findings.parts, key=lambda part: -part["weight"])
        ]
        return f"Parts: {', '.join(parts)}." if parts else ""

    def source(self, split: str) -> str:
        """The file, or other source, of a split's rows."""
        data = self.record.data
        return data.get(split.removesuffix("_unseen"), data["train"]).source

    def scored_rows(self, split: str) -> str:
        """Describe a split's rows, such as "60 unseen test rows"."""
        described = wording.scored_rows(self.rows(split), split)
        if split.startswith("valid") and self.cross_validated:
            described = described.replace("validation", "cross-validated")
        return described.replace(" row", f" {self.row_name}")

    @property
    def row_name(self) -> str:
        return "row" if self.task else "pair" if self.generates else "sample"

    def command_on_data(self, verb: str, *rest: str) -> str | None:
        return command_on_data(verb, self.record.given, *rest)

    @property
    def cross_validated(self) -> bool:
        has_rows = "valid" in self.record.data and not self.findings.folds
        return "valid" in self.metrics and not has_rows

    def rows(self, split: str) -> int:
        if split in self.record.data and not (split == "valid" and self.cross_validated):
            return self.record.data[split].rows
        return int(self.details.get(split, {}).get("rows", 0))


def _alone(part: dict[str, Any], split: str, name: str) -> str:
    weight = f"weight {part['weight']:.2f}" if part["weight"] else "left out"
    value = part["metrics"].get(split, {}).get(name)
    return f"({weight})" if value is None else f"{wording.score(value, name)} ({weight})"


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
