"""The few lines that end a classifier's `train`, and the command that it suggests."""

from collections.abc import Iterator, Sequence

from padless.notices import command_line
from padless.report import wording
from padless.report.classes import often_missed, weakest
from padless.report.run import ReportedRun
from padless.report.verdict import Verdict, cure, verdict

_WEAKEST, _MISSED = 3, 5


def brief_lines(run: ReportedRun) -> Iterator[str]:
    """What to expect of the model, beside its baseline, and where it is weak."""
    if (found := verdict(run)) is None:
        yield "The model has no score, as there were no rows to score it on."
        yield from (target["sentence"] for target in run.findings.targets)
        return
    split, name, findings = found.split, found.metric, run.findings
    title, value = wording.metric(name), wording.score(found.score.value, name)
    if span := found.score.interval:
        value += f" (95% interval {' to '.join(wording.score(end, name) for end in span)})"
    yield f"{title[0].upper()}{title[1:]} to expect: {value}, from {run.scored_rows(split)}."
    is_tuned = run.steps and (not findings.parts or findings.parts[0]["weight"])
    if split.startswith("valid") and run.cross_validated and is_tuned and not findings.folds:
        yield "That is from before fine-tuning, which used every row. --folds 5 scores that too."
    others = [one for one in run.metric_names[1:] if one == "accuracy" or wording.level(one)]
    if others:
        scores = (f"{wording.metric(n)} {wording.score(run.metrics[split][n], n)}" for n in others)
        yield f"Also: {', '.join(scores)}."
    yield findings.comparison or _against_constant(run, found)
    yield from filter(None, [run.blend(split, name), findings.update.get("sentence")])
    yield from _weak_labels(run, split.removesuffix("_unseen"))
    yield from (target["sentence"] for target in findings.targets)


def _against_constant(run: ReportedRun, found: Verdict) -> str:
    constant = wording.score(found.score.baseline, found.metric)
    return f"{found.sentence.removesuffix('.')}{f', which gets {constant}' * run.has_constant}."


def _weak_labels(run: ReportedRun, split: str) -> Iterator[str]:
    details = run.details.get(split, {})
    scores, ranked = details.get("per_class", {}), weakest(details)
    if weak := [one for one in ranked[: min(_WEAKEST, len(ranked) - 1)] if scores[one]["f1"] < 1]:
        listed = ", ".join(f"{one} {wording.score(scores[one]['f1'])}" for one in weak)
        yield f"Weakest label{'s' * (len(weak) > 1)}, by F1: {listed}."
    if missed := often_missed(details):
        more = f", and {len(missed) - _MISSED:,} more (--verbose)" * (len(missed) > _MISSED)
        found = ", ".join(_found(run, split, label) for label in missed[:_MISSED])
        yield f"Rare and often missed: {found}{more}."


def missed_lines(run: ReportedRun) -> Iterator[str]:
    """A line for every rare label with a poor recall."""
    split = _main_split(run)
    for label in often_missed(run.details.get(split, {})):
        yield f"Rare and often missed: {_found(run, split, label)}"


def _found(run: ReportedRun, split: str, label: str) -> str:
    scores = run.details[split]["per_class"][label]
    return f"{label} (finds {round(scores['recall'] * scores['rows']):,} of {scores['rows']:,})"


def _main_split(run: ReportedRun) -> str:
    return next(iter(run.metrics), "").removesuffix("_unseen")


def next_command(run: ReportedRun, inputs: Sequence[str]) -> str:
    """The cure for a poor verdict. Failing one, `predict` on these `inputs`.

    If just one or two rare labels are often missed, that also says what it costs to catch more.
    """
    found = verdict(run)
    if first_aid := found and cure(run, found):
        return first_aid[1]
    missed = often_missed(run.details.get(_main_split(run), {}))
    can_aim = run.task and run.task.takes_goals and "valid" in run.metrics
    if can_aim and 0 < len(missed) <= 2 and not run.findings.targets:
        inputs = ["--recall", f"{missed[0]}=0.9", *inputs]
    return command_line(run.record.package, "predict", str(run.path), *inputs)
