"""Does fairseq_bart learn? Losses are in nats a token, on documents that were held out.

python benchmarks/bart_learning.py scratch CORPUS [--init INIT] [--pairs DISFL_QA]
python benchmarks/bart_learning.py continued CORPUS
"""

import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App

from fairseq_bart import finetune, train
from fairseq_bart.data import TrainingData, load_data
from fairseq_bart.engine.bart import load_bart
from fairseq_bart.evaluation import metrics_of, sum_losses
from fairseq_bart.model.sources import find_source
from fairseq_bart.noise import Noised
from fairseq_bart.settings import Settings

app = App(help=__doc__, result_action="return_value")


def score(model: str, samples: list[Noised]) -> dict[str, float]:
    metrics = metrics_of(sum_losses(load_bart(find_source(model)), samples))
    return {name: round(metrics[name], 4) for name in ("loss", "masked_loss")}


def held_out(data: TrainingData) -> list[Noised]:
    return [data.splits["valid"].get(index) for index in range(len(data.splits["valid"]))]


def timed_train(corpus: Path, out: str, settings: dict[str, Any]) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    train(corpus, out=out, **settings)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {"minutes": round(wall / 60, 1), "cpu_minutes": round(cpu / 60, 1)}


@app.command
def scratch(
    corpus: Path,
    *,
    steps: int = 800,
    vocab_size: int = 4000,
    init: str = "aligned",
    pairs: Path | None = None,
) -> None:
    """A new small model: against the unigram entropy, on the wrong sources, and fine-tuned."""
    settings: dict[str, Any] = {"model": "small", "vocab_size": vocab_size, "max_steps": steps}
    settings |= {"max_length": 64, "batch_size": 16, "valid_samples": 500, "init": init}
    data = load_data(corpus, corpus.name, Settings(**settings), None)
    vocabulary, samples = data.splits["train"].vocabulary, held_out(data)
    counts = np.bincount(data.splits["train"].samples.ids, minlength=len(vocabulary))
    shares = counts[vocabulary.ordinary] / counts[vocabulary.ordinary].sum()
    entropy = -np.sum(shares[shares > 0] * np.log(shares[shares > 0]))
    # The other source has the same length where one exists, so that length gives nothing away.
    by_length = sorted(samples, key=lambda sample: len(sample.target))
    others = [*by_length[1:], by_length[0]]
    swapped = [replace(a, source=b.source) for a, b in zip(by_length, others, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        spent = timed_train(corpus, run := f"{folder}/first", settings)
        scores = {"own_source": score(run, samples), "other_source": score(run, swapped)}
        if pairs:
            tuning = {"valid": pairs / "dev.jsonl", "valid_samples": 300, "epochs": 1}
            tuned = finetune(pairs / "train.jsonl", model=run, out=f"{folder}/tuned", **tuning)
            scores |= {"fine_tuned": tuned.metrics["valid"], "copying": tuned.baseline["valid"]}
    print(json.dumps({**settings, **spent, "unigram_entropy": round(entropy, 4), **scores}))


@app.command
def continued(corpus: Path, *, model: str = "facebook/bart-base", samples: int = 48) -> None:
    """30 updates of a released model, at 128 tokens a sample and mask 0.4."""
    settings: dict[str, Any] = {"model": model, "max_steps": 30, "max_length": 128, "mask": 0.4}
    settings |= {"batch_size": 4, "valid_samples": samples}
    valid = held_out(load_data(corpus, corpus.name, Settings(**settings), find_source(model)))
    before = score(model, valid)
    with tempfile.TemporaryDirectory() as run:
        spent = timed_train(corpus, run, settings)
        print(json.dumps({**settings, **spent, "before": before, "after": score(run, valid)}))


if __name__ == "__main__":
    app()
