"""The test accuracy that `train` reaches with no flags, and how long its user waits for it.

    uv run --package hf_trainer python benchmarks/accuracy.py DATA [--plain] [--setfit PYTHON]

DATA holds the data sets in the folders that docs/benchmarks.md lists. Every time is that of a whole
process, from its start to its test score. Models are downloaded before the clock starts.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.notices import silenced

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The data, its rows for each class (None for all), the flags, and SetFit's encoder.
ROWS = {
    "banking-10": ("banking77", 10, [], ENGLISH),
    "banking-10m": ("banking77", None, ["--time", "10m"], None),
    "banking-3m": ("banking77", None, ["--time", "3m"], None),
    "yelp-200": ("uci_sentences/yelp_labelled.txt", 100, [], ENGLISH),
    "csl-20": ("csl_fields", 20, [], MULTILINGUAL),
    "csl-50": ("csl_fields", 50, [], None),
    "csl-10m": ("csl_fields", None, ["--time", "10m"], None),
    "sib-en": ("sib200/eng_Latn", None, [], None),
    "sib-zh": ("sib200/zho_Hans", None, [], None),
    "chnsenticorp-15m": ("chnsenticorp", None, ["--time", "15m"], None),
    "mrpc-500": ("mrpc/train.tsv", 500, [], None),
    "imdb-250": ("imdb", 250, [], None),
}
MOST_LONG_TESTS = 1000


def write(path, rows, labels):
    pairs = [rows.text_pairs] if rows.text_pairs else []
    with path.open("w", newline="", encoding="utf-8") as file:
        header = ["text", *["text_pair"] * len(pairs), "label"]
        cells = zip(rows.texts, *pairs, (labels[at] for at in rows.targets), strict=True)
        csv.writer(file).writerows([header, *cells])
    return path


def draw(data, count, seed, folder):
    """A random sample's files. Data without a test split is tested on its other rows."""
    with silenced():
        splits = load_splits(data, ReadOptions(), valid="none")
    train, random = splits.train, np.random.default_rng(seed)
    chosen = np.zeros(len(train), dtype=bool)
    for label in np.unique(train.targets):
        chosen[random.permutation(np.flatnonzero(train.targets == label))[:count]] = True
    parts = {"train": train.take(chosen), "test": splits.test or train.take(~chosen)}
    if data.name == "imdb":
        parts["test"] = splits.test.take(random.permutation(len(splits.test))[:MOST_LONG_TESTS])
    return [write(folder / f"{n}.csv", rows, splits.schema.labels) for n, rows in parts.items()]


def timed(*command):
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    seconds = time.perf_counter() - began
    return json.loads(done.stdout.splitlines()[-1]), seconds, done.stderr


def train(arguments, out):
    program = Path(sys.executable).with_name("hf-trainer")
    result, seconds, messages = timed(program, "train", *arguments, "--out", out, "--json")
    (out / "messages.txt").write_text(messages, encoding="utf-8")
    return {
        "accuracy": result["metrics"]["test"]["accuracy"],
        "tfidf": result["baseline"]["test"]["accuracy"],
        "parts": {
            part["name"]: [part["weight"], part["metrics"].get("test", {}).get("accuracy")]
            for part in result["parts"]
        },
        "valid": result["metrics"]["valid"]["accuracy"],
        "model": json.loads((out / "run.json").read_text(encoding="utf-8"))["settings"]["model"],
        "seconds": seconds,
    }


def measure(name, options, scratch):
    """Yield a result for each draw and contender. Peers get the first `--peer-draws`."""
    data, count, flags, setfit_model = ROWS[name]
    for seed in range(options.draws):
        folder = scratch / f"{name}-{seed}"
        folder.mkdir(parents=True)
        files = count and draw(options.data / data, count, seed, folder)
        arguments = [files[0], "--test", files[1]] if files else [options.data / data]
        arguments += [] if files else ["--seed", 42 + seed]
        place, peers = {"row": name, "draw": seed}, seed < options.peer_draws
        yield place | {"recipe": "auto"} | train([*arguments, *flags], folder / "auto")
        if options.plain and peers and count:
            plain = [*arguments, *flags, "--recipe", "plain"]
            yield place | {"recipe": "plain"} | train(plain, folder / "plain")
        if options.setfit and peers and setfit_model:
            job = Path(__file__).with_name("accuracy_setfit.py")
            found, seconds, _ = timed(options.setfit, job, *files, setfit_model, folder / "setfit")
            yield place | {"recipe": "setfit", "model": setfit_model, "seconds": seconds} | found


def print_table(results):
    def cell(runs, key="accuracy"):
        if not runs:
            return ""
        mean = f"{statistics.mean(100 * run[key] for run in runs):.1f}"
        seconds = statistics.mean(run["seconds"] for run in runs)
        return mean if key == "tfidf" else f"{mean} in {seconds:,.0f} s"

    print("| Data | Padless | Its draws | TF-IDF | `--recipe plain` | SetFit |")
    print("| --- " * 6 + "|")
    for name in dict.fromkeys(result["row"] for result in results):
        ours, plain, setfit = (
            [one for one in results if (one["row"], one["recipe"]) == (name, recipe)]
            for recipe in ("auto", "plain", "setfit")
        )
        draws = ", ".join(f"{100 * run['accuracy']:.1f}" for run in ours) if ours[1:] else ""
        cells = [name, cell(ours), draws, cell(ours, "tfidf"), cell(plain), cell(setfit)]
        print(f"| {' | '.join(cells)} |")


def download_models():
    from hf_trainer.choices import BY_LANGUAGE
    from hf_trainer.pretrained import load_classifier, load_tokenizer

    small = [ENGLISH, ENGLISH.replace("L6", "L12"), MULTILINGUAL, "intfloat/e5-small-v2"]
    small.append("cross-encoder/nli-MiniLM2-L6-H768")
    for name in (*small, BY_LANGUAGE["english"][0], BY_LANGUAGE["chinese"][0]):
        load_classifier(name), load_tokenizer(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--row", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--peer-draws", type=int, default=3)
    parser.add_argument("--plain", action="store_true", help="also run --recipe plain on samples")
    parser.add_argument("--setfit", metavar="PYTHON", help="of an environment that has SetFit")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    options, results = parser.parse_args(), []
    download_models()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.row:
            for result in measure(name, options, options.keep or Path(scratch)):
                print(json.dumps(result), file=sys.stderr, flush=True)
                results.append(result)
    print_table(results)


if __name__ == "__main__":
    main()
