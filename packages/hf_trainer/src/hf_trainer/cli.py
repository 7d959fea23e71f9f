"""The `hf-trainer` and `train` commands."""

import sys
from typing import Annotated

from cyclopts import Parameter

from hf_trainer.api import Classifier
from hf_trainer.settings import Settings
from padless.classify.verbs import Data, add_verbs, train_verb
from padless.command import JsonFlag, new_app, run_app
from padless.config import ConfigFlag

app = new_app("hf-trainer", "Fine-tune BERT-style classifiers with no compute spent on padding.")
add_verbs(app, Classifier)


@app.command
def train(
    data: Data = None,
    /,
    *,
    flags: Annotated[Settings | None, Parameter(name="*", group="Data")] = None,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Fine-tune an encoder on labelled text with hf_trainer. With no data, run a demo."""
    train_verb(Classifier, data, flags, config, as_json)


def main() -> None:
    run_app(app)


def train_main() -> None:
    run_app(app, ["train", *sys.argv[1:]])
