"""`padless baseline`, and the verbs that use its model or an ONNX export."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from padless.cli.classifier import Data, DataFlags, TargetFlags, add_verbs, as_source, print_trained
from padless.cli.command import JsonFlag
from padless.cli.result import VerboseFlag
from padless.studies.baseline import Baseline

_verbs = App()
add_verbs(_verbs, Baseline)
evaluate, predict, serve = (
    _verbs[name].default_command for name in ("evaluate", "predict", "serve")
)


def baseline(
    data: Data,
    /,
    *more: Annotated[str, Parameter(show=False)],
    valid: str | None = None,
    valid_fraction: float | None = None,
    test: str | None = None,
    folds: int | None = None,
    best_metric: str | None = None,
    goals: TargetFlags = None,
    reading: DataFlags = None,
    seed: int | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a linear model on TF-IDF: seconds of work, and what a network has to beat.

    Parameters
    ----------
    valid
        Validation data. `none` trains on everything.
    valid_fraction
        The share held out when there is no --valid. By default a tenth, and few rows are
        cross-validated.
    test
        Test data. `none` skips a data set's own.
    folds
        Score every row by cross-validation with this many folds, and then train on all rows.
    best_metric
        The main metric. `macro_f1`, the default for imbalanced data, favours rare classes.
    seed
        Fixes the split.
    out
        The run folder. By default `runs/` and a name made from the data and the settings.
    overwrite
        Start afresh in a folder that holds a run.
    """
    flags: dict[str, object] = {"valid": valid, "valid_fraction": valid_fraction, "test": test}
    flags |= {"folds": folds, "seed": seed, "best_metric": best_metric}
    given = reading.model_dump(exclude_unset=True) if reading else {}
    given |= goals.model_dump(exclude_unset=True) if goals else {}
    given |= {name: value for name, value in flags.items() if value is not None}
    result = Baseline(out=out, overwrite=overwrite, **given).train(as_source([data, *more]))
    print_trained(result, as_json, verbose)
