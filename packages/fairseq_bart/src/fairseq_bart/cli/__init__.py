"""The `fairseq-bart` and `train` commands. A verb's module is imported only when it is used."""

import sys

from fairseq_bart.cli.examples import VERBS
from padless.cli.command import new_app, run_app

app = new_app(
    "fairseq-bart", "Pre-train BART from raw text, fine-tune it on pairs, and generate.", VERBS
)
for module, verbs in {
    "pairs": ["finetune", "generate"],
    "corpus": ["train", "prepare", "noise", "cache"],
    "inference": ["evaluate", "fill", "export"],
}.items():
    for verb in verbs:
        app.command(f"fairseq_bart.cli.{module}:{verb}", name=verb)


def main() -> None:
    run_app(app)


def train_main() -> None:
    run_app(app, ["train", *sys.argv[1:]])
