"""`padless inspect`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from padless.cli.command import JsonFlag, print_json
from padless.data.options import ReadOptions
from padless.errors import UserError

if TYPE_CHECKING:
    from padless.data.splits import Splits


def inspect(
    data: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    valid: str | None = None,
    test: str | None = None,
    tfidf: bool = False,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group="Data")] = None,
    json: JsonFlag = False,
) -> None:
    """Show how labelled data is read, and what is wrong with it, before you train on it.

    Parameters
    ----------
    data
        A file, a folder, an archive, a hub data set, or - for standard input.
    valid
        Validation data, to check against the training data; or "none".
    test
        Test data, likewise.
    tfidf
        Also train and score a linear model on TF-IDF, to see what a network has to beat.
    """
    from padless.cli.summary import show, summarise
    from padless.data.splits import load_splits
    from padless.fitting.column_advice import judge_columns, suggestions, warn_of_leaks

    splits = load_splits(data, reading or ReadOptions(), valid=valid, valid_fraction=0, test=test)
    summary: dict[str, Any] = summarise(splits) | {"baselines": _baselines(splits, tfidf)}
    given = {"valid": valid, "test": test, **dict(reading or {}), "data": [data] * (data != "-")}
    verdicts = judge_columns(splits)
    summary["warnings"] += warn_of_leaks(verdicts)
    summary["other_columns"] = [*map(asdict, verdicts)]
    summary["advice"] = [*suggestions(verdicts, "baseline", given)]
    if json:
        print_json(summary)
    else:
        show(summary)


def _baselines(splits: "Splits", tfidf: bool) -> dict[str, Any]:
    from padless.data.holdout import hold_out

    train, task = splits.train, splits.schema.task_type
    fits = tfidf or task.tags_words  # a dictionary of entities takes no time
    if splits.valid is not None:
        scored, name = splits.valid, "the validation rows"
    elif fits and (mask := hold_out(train, task, fraction=0.1, seed=42)).any():
        train, scored, name = train.take(~mask), train.take(mask), "a held-out tenth of the rows"
    elif tfidf:
        raise UserError(f"{train.source} has too few rows to score --tfidf. Give --valid.")
    else:
        scored, name, fits = train, "all rows", False
    answer, metrics = task.constant_answer(train.compact_targets, scored.compact_targets)
    found = {"scored_on": name, "commonest": {"answer": answer, "metrics": metrics}}
    if fits:
        from padless.models.base import score_rows
        from padless.models.dictionary import Dictionary
        from padless.models.tfidf import Tfidf

        model = (Dictionary if task.tags_words else Tfidf).fit(train, task, seed=42)
        unseen = ~scored.seen_in(train)
        answers = task.decide(score_rows(model, scored.inputs).logits)
        found[model.kind] = {"metrics": task.metrics(answers, scored.targets)}
        if unseen.any() and not unseen.all():
            metrics = task.metrics(answers[unseen], scored.targets[unseen])
            found[f"{model.kind}_unseen"] = {"rows": int(unseen.sum()), "metrics": metrics}
    return found
