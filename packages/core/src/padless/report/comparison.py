"""Several runs side by side: what differs between them, and which scored best."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from padless.report import paired, wording
from padless.report.run import ReportedRun
from padless.tasks import LOWER_IS_BETTER

# BART's noise settings. Under other noise, the same text is an easier or a harder task.
_NOISE = ["mask", "mask_length", "poisson_lambda", "replace_length", "mask_random"]
_NOISE += ["permute_sentences", "insert", "rotate", "valid_samples", "max_length"]


@dataclass(frozen=True)
class ScoreTable:
    """The runs that were scored on the same rows. Other scores never stand beside theirs."""

    split: str
    runs: list[int]
    """Their places among all runs."""
    metrics: list[str]
    best: dict[str, float]
    """The best value of each metric, among the runs and their baselines."""
    baselines: dict[str, dict[str, float | None]]
    """The scores of the runs' baselines and of the constant answer, by a title."""


def named_apart(runs: Sequence[ReportedRun]) -> list[ReportedRun]:
    """Name the runs. Folders of one name get as many parents' names as tell them apart."""
    paths, named = [run.path.resolve().parts for run in runs], []
    for run, path in zip(runs, paths, strict=True):
        others, depth = [other for other in paths if other != path], 1
        while any(other[-depth:] == path[-depth:] for other in others):
            depth += 1
        named.append(replace(run, name="/".join(path[-depth:])))
    return named


def differences(runs: Sequence[ReportedRun]) -> dict[str, Sequence[object]]:
    """Each run's value of whatever is not the same in all. Data is compared by content."""
    found: dict[str, Sequence[object]] = {}
    for name in ("package", "task"):
        if len(set(values := [getattr(run.record, name) for run in runs])) > 1:
            found[name] = values
    for split in ("train", "valid", "test"):
        parts = [run.record.data.get(split) for run in runs]
        if len({part.fingerprint if part else None for part in parts}) > 1:
            found[f"{split}_data"] = [
                part and f"{part.source}, {part.rows:,} rows, {part.fingerprint[:8]}"
                for part in parts
            ]
    if len({run.used.get("name") for run in runs}) > 1:
        found["hardware"] = [run.used.get("name") for run in runs]
    settings = [run.settings for run in runs]
    for name in dict.fromkeys(name for one in settings for name in one):
        values = [one.get(name) for one in settings]
        if any(value != values[0] for value in values):
            found.setdefault(name, values)
    return found


def score_tables(runs: Sequence[ReportedRun]) -> list[ScoreTable]:
    groups = defaultdict(list)
    # Validation comes first: choosing a run by its test score would bias that score.
    for split in ("valid", "valid_unseen", "test", "test_unseen"):
        for at, run in enumerate(runs):
            if split in run.metrics:
                groups[split, _scored_rows(run, split)].append(at)
    return [_score_table(runs, split, places) for (split, _), places in groups.items()]


def _score_table(runs: Sequence[ReportedRun], split: str, places: list[int]) -> ScoreTable:
    scored = [runs[at] for at in places]
    ranked = names = list(dict.fromkeys(name for run in scored for name in run.metric_names))
    if len({run.details.get("schema", {}).get("positive_label") for run in scored}) > 1:
        # Each F1 is about another class, so it comes last and has no best.
        names.sort(key=lambda name: name == "f1")
        ranked = [name for name in names if name != "f1"]
    baselines = paired.titled({run: run.tfidf_scores(split) for run in scored})
    best, rows = {}, [*(run.metrics[split] for run in scored), *baselines.values()]
    for name in ranked:
        if len(values := {value for row in rows if (value := row.get(name)) is not None}) > 1:
            best[name] = (min if name in LOWER_IS_BETTER else max)(values)
    first, *rest = (run.details.get(split, {}).get("baseline") for run in scored)
    if first and scored[0].has_constant and all(other == first for other in rest):
        baselines["copying" if scored[0].generates else "constant answer"] = first["metrics"]
    return ScoreTable(split, places, names, best, baselines)


def conclusion(runs: Sequence[ReportedRun], found: paired.Paired | None = None) -> str:
    if found := found or paired.compare(runs):
        return found.sentence()
    if paired.have_row_results(runs) and len({run.record.task for run in runs}) == 1:
        return paired.NO_SHARED_ROWS
    lacking = [
        run.name
        for run in runs
        if run.task and run.record.results and not paired.have_row_results([run])
    ]
    caveat = (
        f" There are no results by row in {' or '.join(lacking)}, so the scores are only set side "
        "by side. Train again with --overwrite for a paired comparison."
    )
    return _by_whole_scores(runs) + caveat * bool(lacking)


def _by_whole_scores(runs: Sequence[ReportedRun]) -> str:
    table = next((table for table in score_tables(runs) if len(table.runs) == len(runs)), None)
    if table is None:
        return "These runs were not all scored on the same rows, so they are not ranked."
    name = table.metrics[0]
    what = f"{wording.metric(name)} on the {wording.split(table.split)} rows"
    sign = 1 if name in LOWER_IS_BETTER else -1
    scores = [(run.name, run.score(table.split, name)) for run in runs]
    ranked = sorted((sign * s.value, at) for at, (_, s) in enumerate(scores) if s.value is not None)
    if len(ranked) < 2:
        return f"Too few of these runs have a {what} to rank them."
    (leader, first), (runner_up, second) = (scores[at] for _, at in ranked[:2])
    value = wording.score(first.value, name)
    if first.value == second.value:
        return f"{leader} and {runner_up} tie for the best {what}: {value}."
    sentence = f"{leader} has the best {what}: {value}, against "
    sentence += f"{wording.score(second.value, name)} for {runner_up}."
    if first.interval and second.interval:
        (low, high), (other_low, other_high) = first.interval, second.interval
        if low <= other_high and other_low <= high:
            return f"{sentence} Their intervals overlap, so the gap may be chance."
        return f"{sentence} Their intervals do not overlap."
    return sentence


def _scored_rows(run: ReportedRun, split: str) -> tuple[str, ...]:
    """What must be equal for two scores to measure the same thing."""
    record, whole = run.record, split.removesuffix("_unseen")
    # Which rows are unseen depends on the training data too.
    sources = [whole] if split == whole else [whole, "train"]
    if whole == "valid" and run.cross_validated:
        sources = ["train"]
    rows = [record.data[name].fingerprint for name in sources if name in record.data]
    rows.append(str(run.rows(split)))  # cross-validation may leave some out
    noise = [] if run.task or run.generates else _NOISE
    return (record.task, *rows, *(str(record.settings.get(name) or 0) for name in noise))
