"""The verbs that both classifiers' commands share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from padless.api.classifier import BaseClassifier
from padless.api.trained import TrainedClassifier
from padless.cli.command import ExactFlag, JsonFlag, OverwriteFlag, print_json, printed_json
from padless.cli.result import print_classifier
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import check_output
from padless.data.table import counted
from padless.errors import UserError
from padless.fitting.settings import ClassifierSettings
from padless.models.goals import GoalFlags
from padless.models.policy import Policy
from padless.notices import format_metrics, note, printable
from padless.runs.record import BEST_MODEL, TrainResult, find_model, read_record

if TYPE_CHECKING:
    from padless.classify.head import Prediction
    from padless.classify.inputs import Inputs
    from padless.classify.metrics import Evaluation
    from padless.data.examples import Source
    from padless.models.predictor import Predictor

Data = Annotated[str, Parameter(help="A file, a folder or a hub data set. Several are joined.")]
AnswerFlags = Annotated[Policy | None, Parameter(name="*", group="Answers")]
TargetFlags = Annotated[GoalFlags | None, Parameter(name="*")]
RunPath = Annotated[Path, Parameter(help="A run folder, or a model folder from one.")]
DataFlags = Annotated[ReadOptions | None, Parameter(name="*", group="Data")]
DeviceFlag = Annotated[str, Parameter(help="auto, cpu, cuda, npu or mps, with an index if wanted.")]
PrecisionFlag = Annotated[
    Literal["auto", "fp32", "bf16", "fp16"],
    Parameter(help="`auto` is mixed where the chip has it."),
]
FastFlag = Annotated[bool, Parameter(help="In a blend, let TF-IDF answer alone where it is sure.")]
Texts = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]
_QUOTED, _ANY_TEXT = 100, "Your text here"


def train_verb(
    kind: type[BaseClassifier],
    data: Sequence[str],
    flags: ClassifierSettings | None,
    config: Path | None,
    as_json: bool,
    verbose: bool,
) -> None:
    given = flags.model_dump(exclude_unset=True) if flags else {}
    text = _ANY_TEXT if data else "Quick to set up, and it works beautifully"
    print_trained(kind(config=config, **given).train(as_source(data)), as_json, verbose, text)


def as_source(data: Sequence[str]) -> "Source | None":
    return [*map(Path, data)] if data[1:] else next(iter(data), None)


def print_trained(
    result: TrainResult | None, as_json: bool, verbose: bool, text: str = _ANY_TEXT
) -> None:
    from padless.models.head import Head
    from padless.runs.commands import as_flags

    if result is not None:
        schema = Head.load(find_model(result.run, None)).schema
        inputs = ["--text", text, *["--text-pair", "And its pair"] * schema.pairs]
        if schema.extra_columns:  # which only a table has
            given = read_record(result.run).given
            inputs = [given.get("data", ["-"])[0], "--out", f"{result.run.name}-predictions.csv"]
            inputs += as_flags(given, ("sheet", "encoding", "delimiter"))
        print_classifier(result, as_json, verbose, inputs)


def add_verbs(app: App, kind: type[TrainedClassifier]) -> None:
    def load(
        run: Path, device: str, precision: str, fast: bool, targets: GoalFlags | None
    ) -> TrainedClassifier:
        return kind.load(run, device=device, precision=precision, fast=fast, **dict(targets or {}))

    @app.command
    def evaluate(
        run: RunPath,
        data: Annotated[str, Parameter(help="A labelled file, folder or hub data set.")],
        /,
        *,
        out: Path | None = None,
        overwrite: OverwriteFlag = False,
        exact: ExactFlag = False,
        targets: TargetFlags = None,
        fast: FastFlag = False,
        reading: DataFlags = None,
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
        check_output(out, data, overwrite=overwrite)
        options = reading.model_dump(exclude_unset=True) if reading else {}
        classifier = load(run, device, precision, fast, targets)
        result = classifier.evaluate(data, out=out, exact=exact, overwrite=overwrite, **options)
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
        overwrite: OverwriteFlag = False,
        exact: ExactFlag = False,
        policy: AnswerFlags = None,
        targets: TargetFlags = None,
        fast: FastFlag = False,
        reading: DataFlags = None,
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
            Write every row with its prediction to a .csv, .tsv, .jsonl, .xlsx or .parquet file.
        """
        from padless.classify.inputs import Inputs

        if text is not None and data is not None:
            raise UserError(f"Give either {data} or --text, not both. Quote a text with spaces.")
        if text is None and data is None and sys.stdin.isatty():
            raise UserError("Nothing to predict. Give a file or --text, or pipe lines in.")
        check_output(out, None if text else data or "-", overwrite=overwrite)
        classifier = load(run, device, precision, fast, targets)
        options = reading.model_dump(exclude_unset=True) if reading else {}
        options |= {"out": out, "exact": exact, "overwrite": overwrite, "probabilities": as_json}
        rows, policy = data or "-" if text is None else Inputs(text, text_pair), policy or Policy()
        with closing(classifier.predict_chunks(rows, policy, **options)) as chunks:
            _print_predictions(chunks, classifier.predictor, policy, out, as_json)

    @app.command
    def serve(
        run: RunPath,
        /,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        policy: AnswerFlags = None,
        targets: TargetFlags = None,
        fast: FastFlag = False,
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
            classifier = load(run, device, precision, fast, targets)
            predictor = classifier.predictor_for(policy)
            if predictor.training_rows:
                note("With --explain, anyone who can reach the server sees training rows.")
            service = Service(predictor, name, policy)
            with stopped_by_signals(service):
                url = listen(listener)
                note(f"Serving {run}: POST {url}/predict, and see {url}/docs. Ctrl-C stops it.")
                print(printed_json({"url": url}) if as_json else url, flush=True)
                service.run(listener)


def _print_predictions(
    chunks: Iterable[tuple["Inputs", list["Prediction"]]],
    predictor: "Predictor",
    policy: Policy,
    out: Path | None,
    as_json: bool,
) -> None:
    """Print predictions as they come, so that a long file takes no more memory."""
    from padless.cli.entities import prediction_lines

    schema, rows, abstained = predictor.head.schema, 0, 0
    brief = policy.model_copy(update={"explain": None})  # reasons get lines of their own
    added = brief.columns(schema)
    for inputs, found in chunks:
        for text, prediction in zip(inputs.texts, found, strict=True):
            if as_json:
                opening = ", " if rows else '{"predictions": ['
                print(opening + printed_json(prediction.as_json()), end="")
            elif not out and prediction.entities is not None:
                print(printable("\n".join(prediction_lines(text, prediction.entities))))
            elif not out:
                print(_line(text, added, brief.cells(prediction, schema)))
                for line in _reasons(prediction):
                    print(printable("  " + " ".join(line.split())))
            rows, abstained = rows + 1, abstained + prediction.abstained
    if as_json:
        ending = printed_json({"rows": rows, "out": out, "cut": predictor.tally["cut"]})
        print(("" if rows else '{"predictions": [') + "], " + ending[1:])
    if "abstained" in added:
        note(f"Abstained on {abstained:,} of {rows:,} rows.")


def _line(text: str, columns: list[str], values: list[object]) -> str:
    """Format one prediction: the columns that `--out` would add, and then the text."""
    cells: list[str] = []
    for column, value in zip(columns, values, strict=True):
        if column == "abstained":
            cells[0] = "(abstained)" if value else cells[0]
        elif isinstance(value, float):
            cells.append(f"{value:.6g}" if column == "prediction" else f"{value:.4f}")
        else:
            cells.append(",".join(value) if isinstance(value, list) else str(value or ""))
    return printable("\t".join(" ".join(cell.split()) for cell in [*cells, text]))


def _reasons(found: "Prediction") -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for word in found.evidence or ():
        side = f"{'for' if word['weight'] > 0 else 'against'} {word.get('label', '')}".strip()
        groups.setdefault(side, []).append(f"{word['text']} {word['weight']:+.2g}")
    yield from (f"{side}: {', '.join(words)}" for side, words in groups.items())
    for row in found.similar or ():
        label = ",".join(row["label"]) if isinstance(row["label"], list) else row["label"]
        text = " | ".join(row[name] for name in ("text", "text_pair") if name in row)
        yield f"like line {row['line']} ({label}): {text[:_QUOTED]}{'…' * (len(text) > _QUOTED)}"


def _print_evaluation(result: "Evaluation") -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    whole, result = result, result.unseen or result
    seen = "" if whole.seen_rows is None else " unseen"
    if whole.seen_rows == whole.rows:
        seen = " training"
    print(f"{counted(result.rows, f'{seen} row'.strip())}: {format_metrics(result.metrics)}")
    if whole.unseen:
        print(f"With the {whole.seen_rows:,} that it trained on: {format_metrics(whole.metrics)}")
    elif whole.seen_rows is None:
        print("This folder cannot tell whether the model trained on these rows.")
    elif whole.seen_rows:
        print("There is no unseen row, so this is not the score to expect on new texts.")
    if novel := dict(whole.unseen_entities or {}):
        count = novel.pop("entities")
        print(f"Entities that training never marked, {count:,} in all: {format_metrics(novel)}")
    if result.unknown_rows:
        print(f"Of these, {result.unknown_rows:,} have a label that the model lacks: all wrong.")
    if result.per_class:
        names = ("precision", "recall", "f1")
        numbers = (Column(name, justify="right") for name in (*names, "rows"))
        table = Table("label", *numbers, box=None, pad_edge=False)
        for label, scores in result.per_class.items():
            cells = [f"{scores[name]:.4f}" for name in names]
            table.add_row(Text(printable(label)), *cells, f"{scores['rows']:,}")
        Console().print(table)
