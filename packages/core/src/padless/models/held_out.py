"""A model's scores on rows that it did not train on, without any text. They set thresholds."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from padless.errors import UserError
from padless.models.goals import GoalFlags
from padless.models.head import Head
from padless.notices import note, warn
from padless.runs.atomic import write_bytes
from padless.runs.model_files import HELD_OUT, check_readable, renew_checksum
from padless.tasks.base import Scores, Targets
from padless.tasks.goals import fit_goals, outcome

_MOST_LOGITS = 2_000_000


@dataclass(frozen=True)
class HeldOut:
    logits: Scores
    targets: Targets
    stands_in: bool
    """Whether the scores are those of an earlier stage, which was then fine-tuned on these rows."""
    tfidf: Scores | None = None
    """The logits of the blend's TF-IDF part, if it has one beside other parts."""

    @classmethod
    def of(
        cls, logits: Scores, targets: Targets, stands_in: bool = False, tfidf: Scores | None = None
    ) -> Self:
        """Keep the rows, or a random sample of many, in an order that tells nothing of the file."""
        rows = np.random.default_rng(0).permutation(len(logits))[: _MOST_LOGITS // logits.shape[1]]
        tfidf = None if tfidf is None else tfidf[rows].astype(np.float32)
        return cls(logits[rows].astype(np.float32), targets[rows], stands_in, tfidf)

    def save(self, folder: Path) -> None:
        arrays = {name: values for name, values in vars(self).items() if values is not None}
        np.savez_compressed(file := io.BytesIO(), **arrays)
        write_bytes(folder / HELD_OUT, file.getvalue())
        renew_checksum(folder / HELD_OUT)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (path := folder / HELD_OUT).is_file():
            return None
        check_readable(path)
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                stands_in = bool(arrays["stands_in"])
                return cls(arrays["logits"], arrays["targets"], stands_in, arrays.get("tfidf"))
        except (BadZipFile, EOFError, ValueError, KeyError) as error:
            raise UserError(f"{path} is damaged. Restore it, or delete it.") from error


def with_goals(
    head: Head, held: HeldOut | None, flags: GoalFlags
) -> tuple[Head, list[dict[str, Any]]]:
    """The head with these targets in place of its own, and what each promises and costs."""
    task = head.schema.task_type
    if not (goals := flags.goals(task)):
        return replace(head, calibration=replace(head.calibration, goals=())), []
    if held is None:
        raise UserError(
            "A target needs the model's scores on held-out rows, which a model from before release "
            "0.3 or from an unfinished run lacks. Repeat its `train` command with the target, "
            "adding --overwrite if it has finished, and export it again if this is an export."
        )
    calibration = fit_goals(task, head.calibration, goals, held.logits, held.targets)
    rows = held.logits, held.targets, held.stands_in
    outcomes = [outcome(task, calibration, goal, *rows) for goal in calibration.goals]
    return replace(head, calibration=calibration), outcomes


def announce(outcomes: list[dict[str, Any]]) -> None:
    for one in outcomes:
        (note if one["promised"] else warn)(one["sentence"])
