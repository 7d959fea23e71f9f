"""ms_lstm on IMDB beside the usual tutorial recipe, on a CPU. Each runs in a process of its own.

    uv run --package ms_lstm python benchmarks/lstm.py IMDB GLOVE [--only PART ...]

IMDB is anything that `train` reads and that has a test split. The parts:

recipe    a few steps of the tutorial as it is written, after one step of warm-up
tutorial  our version of the tutorial's 2 x 256 model: an epoch over a random sample of reviews
default   a whole run with default settings, scored on all the test reviews
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parents[1] / "examples" / "ms_lstm" / "tutorial.json"
PARTS = ("recipe", "tutorial", "default")


def time_recipe(steps):
    """Reviews padded to 500, a 400,002 x 100 embedding, the state after the padding, Adam.

    Its cost does not depend on the words, so ids and vectors are random.
    """
    os.environ.setdefault("GLOG_v", "3")
    import mindspore as ms
    import numpy as np
    from mindspore import Tensor, nn

    ms.set_device("CPU")
    random = np.random.default_rng(0)
    words, rows = 400_002, 64

    class Recipe(nn.Cell):
        def __init__(self):
            super().__init__()
            table = Tensor(random.standard_normal((words, 100), np.float32))
            self.embedding = nn.Embedding(words, 100, embedding_table=table, padding_idx=words - 1)
            self.lstm = nn.LSTM(100, 256, num_layers=2, batch_first=True)
            self.head = nn.Dense(256, 1)

        def construct(self, ids):
            _, (hidden, _) = self.lstm(self.embedding(ids))
            return self.head(hidden[-1])

    model, criterion = Recipe(), nn.BCEWithLogitsLoss()
    optimizer = nn.Adam(model.trainable_params(), learning_rate=0.001)
    with_gradients = ms.value_and_grad(
        lambda ids, labels: criterion(model(ids), labels), None, optimizer.parameters
    )

    def step():
        ids = Tensor(random.integers(0, words, (rows, 500), np.int32))
        labels = Tensor(random.integers(0, 2, (rows, 1)).astype(np.float32))
        loss, gradients = with_gradients(ids, labels)
        optimizer(gradients)
        return float(loss)

    def wait():
        """Operators are queued, and reading a weight waits for them."""
        model.head.bias.asnumpy()

    step()
    wait()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    wait()
    return {"reviews_per_second": steps * rows / (time.perf_counter() - began)}


def measured(arguments):
    """The JSON that a Python process prints, with its wall time and peak memory."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return json.loads(output), {"wall_seconds": time.perf_counter() - began, "peak_gb": peak / 1e9}


def time_ours(run, *arguments):
    """Every update counts, the slow first one of each shape too."""
    command = ["-m", "ms_lstm.cli", "train", *arguments, "--device", "cpu", "--log-every", 1]
    result, cost = measured([*command, "--out", run, "--json"])
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    updates = [line for line in lines if line["split"] == "train"]
    seconds = sum(line["seconds"] for line in updates)
    figures = {"reviews_per_second": sum(line["rows"] for line in updates) / seconds}
    figures |= {"update_seconds": seconds, **cost}
    for split, metrics in result["metrics"].items():
        figures[f"{split}_accuracy"] = metrics["accuracy"]
    return figures


def write_sample(imdb, rows, path):
    import numpy as np

    from padless.data.options import ReadOptions
    from padless.data.splits import load_splits

    train = load_splits(imdb, ReadOptions(), valid="none").train
    sample = train.take(np.random.default_rng(0).permutation(len(train))[:rows])
    with path.open("w") as file:
        for text, target in zip(sample.texts, sample.targets, strict=True):
            print(json.dumps({"text": text, "label": int(target)}), file=file)


def measure(part, options, scratch):
    if part == "recipe":
        command = [__file__, options.imdb, options.glove, "--steps", options.steps, "--as-recipe"]
        speed, cost = measured(command)
        return speed | cost
    if part == "default":
        return time_ours(scratch / part, options.imdb, "--embeddings", options.glove)
    sample = scratch / "sample.jsonl"
    write_sample(options.imdb, options.sample, sample)
    # With --min-count 1 the sample fills the vocabulary, as all of IMDB does.
    flags = ["--embedding-size", 100, "--min-count", 1, "--epochs", 1, "--valid", "none"]
    return time_ours(scratch / part, sample, "--config", TUTORIAL, *flags)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("imdb")
    parser.add_argument("glove")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--steps", type=int, default=5, help="timed steps of the recipe")
    parser.add_argument("--sample", type=int, default=3200, help="reviews for the 2 x 256 model")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the runs")
    parser.add_argument("--as-recipe", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_recipe:
        print(json.dumps(time_recipe(options.steps)))
        return
    if options.keep:
        options.keep.mkdir(parents=True)

    recipe = None
    with tempfile.TemporaryDirectory() as scratch:
        for part in (part for part in PARTS if part in options.only):
            figures = measure(part, options, options.keep or Path(scratch))
            if part == "recipe":
                recipe = figures["reviews_per_second"]
            elif recipe:
                figures["times_the_recipe"] = figures["reviews_per_second"] / recipe
            rounded = {name: round(value, 4) for name, value in figures.items()}
            print(json.dumps({"part": part, **rounded}), flush=True)


if __name__ == "__main__":
    main()
