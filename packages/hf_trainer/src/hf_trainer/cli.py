"""The `hf-trainer` and `train` commands."""

import sys
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter

from hf_trainer.api import Classifier
from hf_trainer.examples import VERBS
from hf_trainer.settings import Settings
from padless.cli.classifier import (
    Data,
    DataFlags,
    DeviceFlag,
    PrecisionFlag,
    RunPath,
    add_verbs,
    as_source,
    train_verb,
)
from padless.cli.command import JsonFlag, OverwriteFlag, new_app, print_json, run_app
from padless.cli.result import VerboseFlag
from padless.config import ConfigFlag, load_settings
from padless.errors import UserError
from padless.settings import DATA

Flags = Annotated[Settings | None, Parameter(name="*", group="Data")]

app = new_app(
    "hf-trainer", "Fine-tune BERT-style classifiers with no compute spent on padding.", VERBS
)
add_verbs(app, Classifier)


@app.command
def train(
    *data: Data,
    flags: Flags = None,
    config: ConfigFlag = None,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Fine-tune an encoder on labelled text with hf_trainer. With no data, run a demo."""
    train_verb(Classifier, data, flags, config, as_json, verbose)


@app.command
def plan(
    *data: Data,
    examples: Annotated[int | None, DATA] = None,
    flags: Flags = None,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Say how many updates `train` would make and, given data, with what model and in what time.

    Parameters
    ----------
    examples
        The number of training rows, in place of DATA.
    """
    from hf_trainer.plan import make_plan, print_plan

    settings, configured = load_settings(Settings, flags, config)
    result = make_plan(
        settings, as_source(data) or (configured if examples is None else None), examples
    )
    if as_json:
        print_json(result)
    else:
        print_plan(result)


@app.command
def audit(
    data: Annotated[str, Parameter(help="A labelled file, folder or hub data set.")],
    /,
    *,
    out: Path | None = None,
    overwrite: OverwriteFlag = False,
    model: str | None = None,
    max_length: int | None = None,
    seed: int = 42,
    reading: DataFlags = None,
    device: DeviceFlag = "auto",
    precision: PrecisionFlag = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Rank the rows whose label is probably wrong. DATA is never changed.

    Parameters
    ----------
    out
        A sheet of all rows, the suspects first, to correct and train on: .xlsx or .csv, say.
    model
        The encoder. By default it is chosen by the language and the labels.
    max_length
        Tokens beyond this are cut.
    seed
        Fixes the folds.
    """
    from padless.cli.audit import print_audit

    given = reading.model_dump(exclude_unset=True) if reading else {}
    given |= {"max_length": max_length} if max_length is not None else {}
    classifier = Classifier(model, device=device, precision=precision, seed=seed, **given)
    print_audit(classifier.audit(data, out=out, overwrite=overwrite), as_json)


@app.command
def label(
    data: Annotated[str, Parameter(help="A file of texts, or a sheet that `label` wrote.")],
    /,
    *,
    labels: str | None = None,
    count: Annotated[int | None, Parameter(name="--next")] = None,
    out: Path | None = None,
    port: int | None = None,
    overwrite: OverwriteFlag = False,
    model: str | None = None,
    max_length: int | None = None,
    seed: int = 42,
    reading: DataFlags = None,
    device: DeviceFlag = "auto",
    precision: PrecisionFlag = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Label the texts most worth it, on a page or in a sheet. DATA is never changed.

    Parameters
    ----------
    labels
        The labels: a,b,c, or a file with one on each line, and perhaps a description after it.
    count
        How many rows to label in a sheet. Without it, a page on this machine asks for them.
    out
        The whole sheet, for `label` or `train`: with the rows to fill in, or the page's answers.
    port
        The page's. By default 8077, or any free one if that is in use.
    model
        The encoder. By default it is chosen by the language and the labels.
    max_length
        Tokens beyond this are cut.
    seed
        Fixes the random rows.
    """
    from padless.cli.label import print_round, serve_page

    given = reading.model_dump(exclude_unset=True) if reading else {}
    given |= {"max_length": max_length} if max_length is not None else {}
    given |= {"labels": labels} if labels is not None else {}
    classifier = Classifier(model, device=device, precision=precision, seed=seed, **given)
    if count is None:
        from hf_trainer.labelling import open_labelling

        out = out and out.expanduser()
        project = open_labelling(cast(Settings, classifier.settings), data, out, overwrite)
        serve_page(project, port, out, overwrite, seed, as_json)
    elif port is not None:
        raise UserError("--port is the page's, and --next shows no page. Leave one of them out.")
    else:
        found = classifier.label(data, count, out=out, overwrite=overwrite)
        print_round(found, as_json)


@app.command
def tokenize(
    text: str,
    /,
    *,
    text_pair: str | None = None,
    model: str | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a text at each stage of a model's tokenizer.

    Parameters
    ----------
    text
        The text. Put `--` before one that starts with a hyphen.
    text_pair
        A second text.
    model
        A hub name, a model folder or a run. By default it is chosen by the text's language.
    """
    from hf_trainer.choices import choose_model
    from hf_trainer.pretrained import load_tokenizer
    from hf_trainer.tokenizing import find_stages, print_stages

    stages = find_stages(load_tokenizer(choose_model(model, [text])), text, text_pair)
    if as_json:
        print_json(vars(stages))
    else:
        print_stages(stages)


@app.command
def export(
    run: RunPath,
    /,
    *,
    out: Path | None = None,
    int8: Annotated[bool, Parameter(name="--int8")] = False,
    data: str | None = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a model as ONNX, and check that it agrees with the source.

    Parameters
    ----------
    out
        The folder to write. By default `onnx` or `onnx-int8` in the run.
    int8
        Quantise the encoder's products: smaller and faster, with slightly different scores.
    data
        Texts to compare the two on. By default the run's validation data.
    """
    from hf_trainer.export import export_onnx

    result = export_onnx(run, out, int8, data, overwrite)
    if as_json:
        print_json(vars(result))
    else:
        print(f"Wrote {result.out}. It {result.describe()}")


def main() -> None:
    run_app(app)


def train_main() -> None:
    run_app(app, ["train", *sys.argv[1:]])
