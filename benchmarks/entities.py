"""Test F1 on entities within a time limit: Padless, a stock `Trainer` script and spaCy.

    uv run --package hf_trainer python benchmarks/entities.py DATA --minutes 2 10 [--spacy PYTHON]

All three get the same training and validation rows, and are scored on exact spans by the same code.
A time runs from the start of the process until the model is ready, and leaves out downloads and the
test rows. Data without a test split gives up a fifth of its rows, with each article on one side.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from accuracy import timed

import padless
from padless.data.holdout import hold_out
from padless.data.language import detect_language
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.devices.placement import choose_placement
from padless.notices import silenced

CONTENDERS = ("padless", "stock", "spacy")
# For the stock script: the usual encoder, and a quicker one for a limit under five minutes.
STOCK = {
    "english": ("FacebookAI/roberta-base", "distilbert/distilroberta-base"),
    "chinese": ("google-bert/bert-base-chinese",) * 2,
    "other": ("FacebookAI/xlm-roberta-base",) * 2,
}


def write_splits(data, folder):
    """Write each split as JSON Lines. Return the data as it was read, and the test rows."""
    splits = load_splits(data, ReadOptions(), valid_fraction=0)
    task, parts = splits.schema.task_type, {"train": splits.train}
    for name, share in (("test", 0.2), ("valid", 0.1)):
        parts[name] = getattr(splits, name)
        if parts[name] is None:
            held = hold_out(parts["train"], task, share, seed=0)
            parts[name], parts["train"] = parts["train"].take(held), parts["train"].take(~held)
    for name, rows in parts.items():
        pairs = zip(rows.texts, map(task.value, rows.targets), strict=True)
        lines = (json.dumps({"text": text, "label": spans}) + "\n" for text, spans in pairs)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    return splits, parts["test"]


def run_padless(folder, seconds, flags, texts):
    out, program = folder / f"run-{seconds}", Path(sys.executable).with_name("hf-trainer")
    data = [folder / "train.jsonl", "--valid", folder / "valid.jsonl", "--test", "none"]
    limit = ["--time", f"{seconds}s", "--out", out, "--overwrite", "--json"]
    result, taken, _ = timed(program, "train", *data, *limit, *flags)
    settings = json.loads((out / "run.json").read_text(encoding="utf-8"))["settings"]
    found = padless.load(out).predict(list(texts))
    return {
        "spans": [[[one.start, one.end, one.label] for one in row.entities] for row in found],
        "seconds": taken,
        "model": f"{settings['model'] or 'dictionary'}"
        + (f", {settings['layers']} layers" if settings["layers"] else ""),
        "steps": result["steps"],
    }


def run_peer(python, name, folder, seconds, model):
    script = Path(__file__).with_name(f"entities_{name}.py")
    return timed(python, script, folder, time.time(), seconds, model)[0]


def download(splits, model):
    from hf_trainer.choices import candidates
    from hf_trainer.pretrained import load_classifier, load_tokenizer

    for name in [model] if model else {one.name for one in candidates(splits, "cpu", True)}:
        load_classifier(name), load_tokenizer(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", nargs="+", type=float, default=[2])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--spacy", metavar="PYTHON", default=sys.executable, help="that has spaCy")
    parser.add_argument("--model", help="the encoder of both Padless and the stock script")
    parser.add_argument("--seed", default="42", help="of Padless")
    parser.add_argument("--keep", type=Path, help="a folder for the splits and the runs")
    options, table = parser.parse_args(), []
    has_spacy = [options.spacy, "-c", "import spacy"]
    if "spacy" in options.only and subprocess.run(has_spacy, capture_output=True).returncode:
        print("spaCy is not installed, so it is skipped. Give --spacy PYTHON.", file=sys.stderr)
        options.only.remove("spacy")
    flags = ["--seed", options.seed, *(["--model", options.model] if options.model else [])]

    with tempfile.TemporaryDirectory() as scratch, silenced():
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        splits, test = write_splits(options.data, folder)
        task, language = splits.schema.task_type, detect_language(splits.texts)
        download(splits, options.model)
        for seconds in (round(60 * minutes) for minutes in options.minutes):
            for name in options.only:
                if name == "padless":
                    found = run_padless(folder, seconds, flags, test.texts)
                elif name == "stock":
                    model = options.model or STOCK[language][seconds < 300]
                    found = run_peer(sys.executable, name, folder, seconds, model)
                else:
                    found = run_peer(options.spacy, name, folder, seconds, language)
                rows = [[(a, b, task.labels.index(x)) for a, b, x in r] for r in found.pop("spans")]
                found |= task.metrics(task.targets(rows, np.arange(len(rows))), test.targets)
                print(json.dumps({"limit": seconds, "by": name} | found), file=sys.stderr)
                table.append(
                    f"| {seconds} s | {name} | {100 * found['f1']:.1f} | {found['seconds']:.0f} s "
                    f"| {found['model']} | {found['steps']:,} |"
                )
        device = choose_placement("auto", None, "auto", "hf_trainer").name
    print(f"{options.data.name}: {len(test):,} test rows, on {device}\n")
    print("| Limit | By | Test F1 | Took | Model | Updates |", "| --- " * 6 + "|", *table, sep="\n")


if __name__ == "__main__":
    main()
