"""The commands `ms-lstm` and `train`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ms_lstm.api import Classifier
from ms_lstm.examples import VERBS
from ms_lstm.settings import Settings
from padless.cli.classifier import Data, DeviceFlag, RunPath, add_verbs, train_verb
from padless.cli.command import JsonFlag, OverwriteFlag, new_app, print_json, run_app
from padless.cli.result import VerboseFlag
from padless.config import ConfigFlag
from padless.notices import printable

app = new_app("ms-lstm", "Train an LSTM text classifier on MindSpore, and use it.", VERBS)
add_verbs(app, Classifier)


@app.command
def train(
    *data: Data,
    flags: Annotated[Settings | None, Parameter(name="*", group="Data")] = None,
    config: ConfigFlag = None,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train an LSTM on labelled text with ms_lstm. With no data, run a small demo."""
    train_verb(Classifier, data, flags, config, as_json, verbose)


@app.command
def export(
    run: RunPath,
    /,
    *,
    out: Path | None = None,
    onnx: bool = False,
    overwrite: OverwriteFlag = False,
    device: DeviceFlag = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Write a model as MindIR or ONNX, then run it and compare it with the original.

    Parameters
    ----------
    out
        The folder to write. By default `mindir/` or `onnx/` in the run.
    onnx
        Write ONNX, which `padless predict` and `serve` run without MindSpore.
    device
        The kind of device that the export will run on: auto, cpu or npu.
    """
    result = Classifier.load(run, device=device).export(out, onnx=onnx, overwrite=overwrite)
    if as_json:
        print_json(vars(result))
    else:
        print(printable(f"Wrote {result.out}. It {result.describe()}"))


def main() -> None:
    run_app(app)


def train_main() -> None:
    run_app(app, ["train", *sys.argv[1:]])


if __name__ == "__main__":
    main()
