"""`evaluate`: score a trained model on a labelled file."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from padless.classify.metrics import Evaluation, evaluate, read_train_keys
from padless.classify.policy import Policy
from padless.classify.scoring import CHUNK_ROWS, Predictor, outputs_of, warn_of_cuts
from padless.data.examples import Source
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import open_output
from padless.data.relabelling import among_first_labels
from padless.data.splits import read_for_evaluation
from padless.data.table import Request, counted, listed
from padless.errors import UserError
from padless.notices import note, warn
from padless.training.progress import row_progress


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
    known, scored = among_first_labels(rows, reading.schema, len(schema.labels))
    counts = reading.schema.task_type.label_counts(rows.compact_targets).tolist()
    unknown = dict(list(zip(reading.schema.labels, counts, strict=True))[len(schema.labels) :])
    lacking = f"{rows.source} has labels that the training data lacks: {listed(unknown)}."
    if not known.any():
        raise UserError(
            f"{lacking} Training has {listed(schema.labels)}, so no row can be scored. Correct "
            "those labels, or choose another column with --label-column."
        )
    if unknown:
        warn(
            f"{lacking} The scores leave out their {counted(len(rows) - len(scored))}. To teach "
            "the model such labels, train on those rows and the old ones with --model RUN."
        )
    with ExitStack() as stack:
        added, sheet = policy.columns(schema), request.sheets.get(rows.source)
        writing = out and open_output(
            out, reading.columns, added, exact=exact, overwrite=overwrite, sheet=sheet
        )
        output = stack.enter_context(writing) if writing else None
        with row_progress("evaluate", len(rows)) as advance:
            outputs = outputs_of(predictor.scorer, rows, advance)
        for start in range(0, len(rows), CHUNK_ROWS):
            if output:
                part = slice(start, start + CHUNK_ROWS)
                found = head.predictions(outputs.logits[part])
                cells = [policy.cells(one, schema) for one in found]
                output.write(reading.cells[part], cells, rows.lines[part].tolist())
    warn_of_cuts(outputs.cut, len(rows), head)
    if out:
        note(f"Wrote {len(rows):,} rows to {out}")
    result = evaluate(head, outputs.logits[known], scored, read_train_keys(run))
    apart = len(rows) - len(scored)
    return replace(result, cut=outputs.cut, unknown_rows=apart, unknown_labels=unknown)
