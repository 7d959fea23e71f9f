"""The `fairseq-bart` and `train` commands. A verb's module is imported only when it is used."""

from padless.cli.command import new_app, run_app

app = new_app("fairseq-bart", "Pre-train BART from raw text, and save it for transformers.")
for verb in ("train", "prepare", "noise", "evaluate", "fill", "export"):
    module = {"train": "train", "prepare": "corpus", "noise": "corpus"}.get(verb, "inference")
    app.command(f"fairseq_bart.cli.{module}:{verb}", name=verb)


def main() -> None:
    run_app(app)


def train_main() -> None:
    from fairseq_bart.cli.train import train

    alone = new_app("train", "Pre-train BART from raw text, and save it for transformers.")
    alone.default(train)
    run_app(alone)
