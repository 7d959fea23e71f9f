"""The verbs that both classifiers' commands share."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from padless.classify.api import BaseClassifier
from padless.classify.settings import ClassifierSettings
from padless.cli.command import JsonFlag, print_json, printed_json
from padless.cli.result import print_result
from padless.data.options import ReadOptions
from padless.errors import UserError
from padless.notices import format_metrics, note, printable
from padless.runs.record import BEST_MODEL, TrainResult, find_model

if TYPE_CHECKING:
    from padless.classify.head import Prediction
    from padless.classify.metrics import Evaluation

Data = Annotated[str | None, Parameter(help="A file, a folder or a hub data set.")]
RunPath = Annotated[Path, Parameter(help="A run folder, or a model folder from one.")]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group="Data")]
DeviceFlag = Annotated[str, Parameter(help="auto, cpu, cuda, npu or mps, with an index if wanted.")]
PrecisionFlag = Annotated[
    Literal["auto", "fp32", "bf16", "fp16"],
    Parameter(help="`auto` is mixed where the chip has it."),
]
Texts = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]


def train_verb(
    kind: type[BaseClassifier],
    data: str | None,
    flags: ClassifierSettings | None,
    config: Path | None,
    as_json: bool,
) -> None:
    given = flags.model_dump(exclude_unset=True) if flags else {}
    text = "Quick to set up, and it works beautifully" if data is None else "TEXT"
    print_trained(kind, kind(config=config, **given).train(data), text, as_json)


def print_trained(
    kind: type[BaseClassifier], result: TrainResult | None, text: str, as_json: bool
) -> None:
    from padless.classify.head import Head

    if result is not None:
        pair = ["--text-pair", "OTHER"] * Head.load(find_model(result.run, None)).schema.pairs
        print_result(
            result, as_json, kind.PACKAGE, "predict", str(result.run), "--text", text, *pair
        )


def add_verbs(app: App, kind: type[BaseClassifier]) -> None:
    @app.command
    def evaluate(
        run: RunPath,
        data: Annotated[str, Parameter(help="A labelled file, folder or hub data set.")],
        /,
        *,
        out: Path | None = None,
        reading: Reading = None,
        device: DeviceFlag = "auto",
        precision: PrecisionFlag = "auto",
        as_json: JsonFlag = False,
    ) -> None:
        """Score a trained model on labelled data.

        Parameters
        ----------
        out
            Write every row with its prediction and confidence to a file, as `predict` does.
        """
        options = reading.model_dump(exclude_unset=True) if reading else {}
        classifier = kind.load(run, device=device, precision=precision)
        result = classifier.evaluate(data, out=out, **options)
        if as_json:
            print_json(asdict(result))
        else:
            _print_evaluation(result)

    @app.command
    def predict(
        run: RunPath,
        data: Annotated[str | None, Parameter(help="A file; `-` is standard input.")] = None,
        /,
        *,
        text: Texts = None,
        text_pair: Texts = None,
        out: Path | None = None,
        exact: bool = False,
        reading: Reading = None,
        device: DeviceFlag = "auto",
        precision: PrecisionFlag = "auto",
        as_json: JsonFlag = False,
    ) -> None:
        """Label new texts: from --text, a file, or standard input.

        Parameters
        ----------
        text
            A text to label. Repeat it for several.
        text_pair
            For a model of pairs: the second text of each.
        out
            Write every row with its prediction to a .csv, .tsv, .jsonl or .xlsx file.
        exact
            In CSV and TSV, put no apostrophe before cells that a spreadsheet would run as formulas.
        """
        if text is not None and data is not None:
            raise UserError(f"Give either {data} or --text, not both. Quote a text with spaces.")
        if text is None and data is None and sys.stdin.isatty():
            raise UserError("Nothing to predict. Give a file or --text, or pipe lines in.")
        classifier = kind.load(run, device=device, precision=precision)
        options = reading or ReadOptions()
        _predict(classifier, data or "-", text, text_pair, options, out, exact, as_json)

    @app.command
    def serve(
        run: RunPath,
        /,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        device: DeviceFlag = "auto",
        precision: PrecisionFlag = "auto",
        as_json: JsonFlag = False,
    ) -> None:
        """Answer POST /predict over HTTP, with a page to try a text.

        Parameters
        ----------
        host
            The address to listen on. 0.0.0.0 lets other machines in.
        port
            0 takes any free port.
        """
        from padless.serve.server import Service, claim_port, listen, stopped_by_signals

        folder = run.expanduser().resolve()
        name = folder.parent.name if folder.name == BEST_MODEL else folder.name
        with claim_port(host, port) as listener:
            service = Service(kind.load(run, device=device, precision=precision).predictor, name)
            with stopped_by_signals(service):
                url = listen(listener)
                note(f"Serving {run}: POST {url}/predict, and see {url}/docs. Ctrl-C stops it.")
                print(printed_json({"url": url}) if as_json else url, flush=True)
                service.run(listener)


def _predict(
    classifier: BaseClassifier,
    data: str,
    texts: list[str] | None,
    pairs: list[str] | None,
    reading: ReadOptions,
    out: Path | None,
    exact: bool,
    as_json: bool,
) -> None:
    from padless.classify.predicting import added_columns, predict_chunks
    from padless.data.predicting.inputs import Chunk, open_inputs
    from padless.data.predicting.outputs import open_output, refuse_to_replace

    refuse_to_replace(data, out)
    predictor = classifier.predictor
    added, rows = added_columns(predictor.head.schema), 0
    with ExitStack() as stack:
        parts: Iterable[tuple[Chunk, list[Prediction]]]
        if texts is None:
            inputs = stack.enter_context(open_inputs(data, reading, predictor.head.schema))
            columns, parts = inputs.columns, predict_chunks(predictor, inputs)
        else:
            found = predictor.predict(texts, pairs)
            given = {"text": texts} | ({"text_pair": pairs} if pairs else {})
            cells = [list(row) for row in zip(*given.values(), strict=True)]
            columns, parts = list(given), [(Chunk(cells, texts, pairs), found)]
        output = stack.enter_context(open_output(out, columns, added, exact=exact)) if out else None
        for chunk, found in parts:
            if output:
                output.write(chunk.rows, [[getattr(one, name) for name in added] for one in found])
            for source, prediction in zip(chunk.texts, found, strict=True):
                if as_json:
                    opening = ", " if rows else '{"predictions": ['
                    print(opening + printed_json(vars(prediction)), end="")
                elif not output:
                    print(_line(source, prediction))
                rows += 1
    if as_json:
        ending = printed_json({"rows": rows, "out": out})
        print(("" if rows else '{"predictions": [') + "], " + ending[1:])
    if out:
        note(f"Wrote {rows:,} rows to {out}")


def _line(text: str, found: "Prediction") -> str:
    answer = found.prediction
    if isinstance(answer, float):
        cells = [f"{answer:.6g}"]
    else:
        confidence = "" if found.confidence is None else f"{found.confidence:.4f}"
        cells = [",".join(answer) if isinstance(answer, list) else answer or "", confidence]
    return printable("\t".join(" ".join(cell.split()) for cell in [*cells, text]))


def _print_evaluation(result: "Evaluation") -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    print(f"{result.rows:,} rows: {format_metrics(result.metrics)}")
    if unseen := result.unseen:
        print(f"{unseen.rows:,} of them not in training: {format_metrics(unseen.metrics)}")
    if result.per_class:
        names = ("precision", "recall", "f1")
        numbers = (Column(name, justify="right") for name in (*names, "rows"))
        table = Table("label", *numbers, box=None, pad_edge=False)
        for label, scores in result.per_class.items():
            cells = [f"{scores[name]:.4f}" for name in names]
            table.add_row(Text(printable(label)), *cells, f"{scores['rows']:,}")
        Console().print(table)
