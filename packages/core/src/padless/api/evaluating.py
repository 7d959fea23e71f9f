"""`evaluate`: score a trained model on a labelled file."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.api.writing import open_predictions
from padless.classify.inputs import hashed
from padless.classify.metrics import Evaluation
from padless.data.examples import Source
from padless.data.joining import among_first_labels
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import RowChunk
from padless.data.schema import Schema
from padless.data.splits import read_for_evaluation
from padless.data.table import Request, counted, listed
from padless.errors import UserError
from padless.fitting.judging import Scored
from padless.models.base import CHUNK_ROWS, score_rows
from padless.models.head import Head
from padless.models.loading import read_train_keys
from padless.models.policy import Policy
from padless.models.predictor import Predictor, warn_of_cuts
from padless.notices import note, warn
from padless.tasks.base import Answered, dense


def evaluate_source(
    predictor: Predictor,
    run: Path,
    data: Source,
    options: ReadOptions,
    out: str | Path | None,
    *,
    exact: bool = False,
    overwrite: bool = False,
) -> Evaluation:
    schema, policy = predictor.head.schema, Policy()
    request = Request(options, schema, keeps_cells=out is not None, adds_labels=True)
    reading = read_for_evaluation(data, request)
    head, rows = predictor.head.with_positive_label(options.positive_label), reading.examples
    known = among_first_labels(rows, reading.schema, len(schema.labels))[0]
    unknown = reading.schema.labels[len(schema.labels) :]
    lacking = f"{rows.source} has labels that the training data lacks: {listed(unknown)}."
    counts = reading.schema.task_type.label_counts(rows.compact_targets)
    if not (known.any() or counts[: len(schema.labels)].any()):
        raise UserError(
            f"{lacking} Training has {listed(schema.labels)}, so no row can be scored. Correct "
            "those labels, or choose another column with --label-column."
        )
    if unknown:
        wrong = f"their {counted(int((~known).sum()))} as wrong"
        if schema.task_type.tags_words:
            wrong = f"their {counted(int(counts[len(schema.labels) :].sum()), 'span')} as missed"
        warn(
            f"{lacking} The scores count {wrong}. To teach the model such labels, train on those "
            "rows and the old ones with this run as --model."
        )
    with ExitStack() as stack:
        table = reading.columns, reading.schema.text_column, request.sheets.get(rows.source)
        writing = out and open_predictions(
            out, schema, policy, *table, exact=exact, overwrite=overwrite
        )
        write = stack.enter_context(writing) if writing else None
        outputs = score_rows(predictor.model, rows.inputs, "evaluate")
        written = reading.example_rows() if write else []
        for start in range(0, len(written), CHUNK_ROWS):
            if write:
                part = written[start : start + CHUNK_ROWS]
                own = [row.example or 0 for row in part]
                bare = head.predictions(outputs.logits[own])
                cells, lines = [row.cells for row in part], [row.line for row in part]
                chunk = RowChunk(cells, rows.inputs[own], lines)
                write(chunk, [*map(schema.task_type.with_text, bare, chunk.inputs.texts)])
    warn_of_cuts(cut := int(np.sum(outputs.cut)), len(rows), head)
    if out:
        note(f"Wrote {len(written):,} rows to {out}")
    keys = read_train_keys(run)
    seen = np.zeros(len(rows), dtype=bool) if keys is None else rows.seen_among(keys)
    whole = Scored(rows, outputs.logits, head.decide(outputs.logits), seen)
    if keys is None:
        note(
            f"{run} is not a finished run, nor inside one, so it has no record of its training "
            "rows. Evaluate the run folder to leave those out of the score."
        )
    elif seen.all():
        warn(
            "The model trained on every one of these rows, or on near-duplicates, so the score "
            "says nothing about new texts. Evaluate on rows that it has not seen."
        )
    elif seen.any():
        warn(f"The model trained on {seen.sum():,} of the {counted(len(rows))}: judge by the rest.")
    novel = None
    if keys is not None:
        stored = partial(_is_among, keys)
        novel = reading.schema.task_type.novel_scores(rows.texts, whole.answered, stored)
    return replace(
        _evaluation(head, whole, reading.schema),
        unseen=None if whole.unseen is whole else _evaluation(head, whole.unseen, reading.schema),
        cut=cut,
        seen_rows=None if keys is None else int(seen.sum()),
        unseen_entities=novel,
    )


def _is_among(sorted_keys: NDArray[np.uint64], string: str) -> bool:
    key = hashed([string])
    return bool(sorted_keys.take(sorted_keys.searchsorted(key), mode="clip") == key)


def _evaluation(head: Head, scored: Scored, schema: Schema) -> Evaluation:
    """Gather the metrics. `schema` has the model's labels, then any that it lacks."""
    rows, answers, own = scored.rows, scored.answers, len(head.schema.labels)
    known, in_loss = among_first_labels(rows, schema, own)
    schema = replace(schema, positive_label=head.schema.positive_label)
    task, own_task, metrics = schema.task_type, head.schema.task_type, {"loss": float("nan")}
    if known.any():
        metrics = own_task.all_metrics(
            Answered(scored.logits[known], answers[known], in_loss.targets)
        )
    answers = dense(task.converted(answers, own_task)).astype(answers.dtype)
    classes = task.per_class(answers, rows.targets)
    if not known.all():
        metrics |= (of_all := task.metrics(answers, rows.targets))
        if "f1" in metrics.keys() - of_all.keys():  # that of a binary model's positive label
            metrics["f1"] = classes[schema.positive_label or schema.labels[1]]["f1"]
    unknown = {n: int(classes[n]["rows"]) for n in schema.labels[own:] if classes[n]["rows"]}
    return Evaluation(
        len(rows), metrics, classes, unknown_rows=int((~known).sum()), unknown_labels=unknown
    )
