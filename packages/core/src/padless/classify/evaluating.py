"""`evaluate`: score a trained model on a labelled file."""

from contextlib import ExitStack
from pathlib import Path

from padless.classify.metrics import Evaluation, evaluate, read_train_keys
from padless.classify.predicting import added_columns
from padless.classify.scoring import CHUNK_ROWS, Predictor, score
from padless.data.examples import Source
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import open_output, refuse_to_replace
from padless.data.splits import read_for_evaluation
from padless.data.table import Request
from padless.notices import note
from padless.training.progress import row_progress


def evaluate_source(
    predictor: Predictor, run: Path, data: Source, options: ReadOptions, out: str | Path | None
) -> Evaluation:
    refuse_to_replace(data, out)
    schema = predictor.head.schema
    reading = read_for_evaluation(data, Request(options, schema, keeps_cells=out is not None))
    head, rows = predictor.head.with_positive_label(options.positive_label), reading.examples
    added = added_columns(schema)
    with ExitStack() as stack:
        output = out and stack.enter_context(open_output(out, reading.columns, added))
        with row_progress("evaluate", len(rows)) as advance:
            logits = score(predictor.scorer, rows, advance)
        for start in range(0, len(rows) if output else 0, CHUNK_ROWS):
            part = slice(start, start + CHUNK_ROWS)
            found = [
                [getattr(one, name) for name in added] for one in head.predictions(logits[part])
            ]
            assert output
            output.write(reading.cells[part], found)
    if out:
        note(f"Wrote {len(rows):,} rows to {out}")
    return evaluate(head, logits, rows, read_train_keys(run))
