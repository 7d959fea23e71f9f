"""One round of labelling in a sheet: which rows to label next, and how far the model has come."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from padless.classify.head import Value
from padless.studies.labelling.journal import Journal, journal_path
from padless.studies.labelling.picking import pick
from padless.studies.labelling.project import Project
from padless.studies.labelling.review import Point, predict, review, suggest


@dataclass(frozen=True)
class NextRow:
    line: int
    """In the data that was read."""
    text: str
    suggested: Value | None
    """None while no row is labelled and the labels' names are codes."""
    random: bool
    """Whether it was drawn at random, to estimate the score, and not chosen for being hard."""


@dataclass(frozen=True)
class DoubtedRow:
    line: int
    text: str
    suggested: Value
    label: Value


@dataclass(frozen=True)
class Round:
    next: list[NextRow]
    labelled: int
    labels: dict[str, int]
    """The number of labelled texts for each label."""
    metric: str
    scored_rows: int
    """How many random rows the estimate rests on."""
    estimate: Point | None
    curve: list[Point]
    advice: str
    """`too_few` random rows to tell, more labelling `pays`, or the curve is `flat`."""
    needy: list[str]
    """The labels that need rows, the neediest first."""
    doubted: list[DoubtedRow]
    out: Path | None
    label_column: str
    multi_label: bool
    commands: dict[str, str]
    """What to run on the sheet once it is filled in: `label` or `train`."""


def next_round(
    project: Project, count: int, out: Path | None = None, seed: int = 0, overwrite: bool = False
) -> Round:
    if project.source:  # the answers given on the page count here too
        Journal(journal_path(project.source), project)
    labelled, task = project.labelled(), project.task
    probabilities = predict(labelled)
    picks = pick(labelled, probabilities, count, seed=seed)
    suggestions = suggest(labelled, probabilities, [row for row, _ in picks])
    commands = {}
    if out is not None:
        project.write(out, picks, suggestions, overwrite)
        again = project.command("label", out, "--next", str(count), "--out", _following(out))
        commands = {"label": again, "train": project.train_command(out)}
    found = review(labelled)
    rows = Counter(label for answer in project.answers.values() for label in answer.labels)
    given = dict(zip(labelled.rows.tolist(), labelled.targets, strict=True))
    return Round(
        next=[
            NextRow(project.line(row), project.text(row), value, bool(is_random))
            for (row, is_random), value in zip(picks, suggestions, strict=True)
        ],
        labelled=len(labelled.rows),
        labels={label: rows[label] for label in task.labels},
        metric=found.metric,
        scored_rows=found.scored_rows,
        estimate=found.curve[-1] if found.curve else None,
        curve=found.curve,
        advice=found.advice,
        needy=[task.labels[at] for at in found.needy],
        doubted=[
            DoubtedRow(project.line(row), project.text(row), value, task.value(given[row]))
            for row, value in found.doubted
        ],
        out=out,
        label_column=project.label_column,
        multi_label=task.cell == "labels",
        commands=commands,
    )


def _following(out: Path) -> Path:
    """`round2.xlsx` after `round.xlsx` or `round1.xlsx`, and `第2轮.csv` after `第1轮.csv`."""
    stem, found = re.subn(r"[0-9]+(?=轮?$)", lambda number: str(int(number[0]) + 1), out.stem)
    return out.with_stem(stem if found else f"{stem}2")
