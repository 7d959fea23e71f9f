"""The folds of a cross-validation, read back and put together."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Scores
from padless.classify.linear import Estimate, out_of_fold
from padless.data.splits import Splits
from padless.errors import UserError
from padless.runs.record import read_record
from padless.runs.row_results import read_row_results


@dataclass(frozen=True)
class Pooled:
    """Each training row's logits, from the fold that did not train on it."""

    estimate: Estimate
    baseline: Scores
    seen: NDArray[np.bool_]
    folds: list[dict[str, Any]]
    stop_share: float
    """The median, over the folds, of how far into training the model was best."""
    model: str | None


@dataclass(frozen=True, kw_only=True)
class FoldedSplits(Splits):
    """The data of the final model, which has no rows to spare and relies on the folds."""

    pooled: Pooled


def pooled_of(splits: Splits) -> Pooled | None:
    return splits.pooled if isinstance(splits, FoldedSplits) else None


def pool(runs: list[Path], folds: NDArray[np.int64]) -> Pooled:
    parts, summaries, shares = [], [], []
    for run in runs:
        record, rows = read_record(run), (read_row_results(run) or {}).get("test")
        if record.results is None or rows is None or rows.logits is None:
            raise UserError(f"{run} has lost its scores. Delete that folder, and it is run again.")
        results, details = record.results, record.results.details
        parts.append((rows.logits, rows.baseline_logits, rows.seen))
        baseline = details["tfidf"]["metrics"]["test"]
        summaries.append(
            {"rows": len(rows.keys), "metrics": results.metrics["test"], "baseline": baseline}
        )
        chosen = "valid" in record.data and record.planned_steps
        shares.append(results.best_step / record.planned_steps if chosen else 1.0)
    logits, linear, seen = (
        out_of_fold(folds, lambda held, at=at: parts[folds[held][0]][at])  # type: ignore[misc]
        for at in range(3)
    )
    model = read_record(runs[0]).settings.get("model")
    estimate = Estimate(np.arange(len(folds)), logits, "models trained like the saved one")
    return Pooled(estimate, linear, seen.astype(bool), summaries, float(np.median(shares)), model)
