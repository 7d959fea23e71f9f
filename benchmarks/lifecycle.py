"""What comes after a first model: an update, abstaining, long texts, a small server, a student.

    uv run --package hf_trainer python benchmarks/lifecycle.py DATA --core PADLESS --lstm MS_LSTM

DATA holds the data sets in the folders that docs/benchmarks.md lists. PADLESS and MS_LSTM are those
two commands in their own environments, as `scripts/test` makes them under `.venvs/`.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import psutil
from accuracy import ENGLISH, draw, timed

HF = Path(sys.executable).with_name("hf-trainer")


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def train(out, *arguments, program=HF):
    """A run that is there already is only read."""
    result, seconds, _ = timed(program, "train", *arguments, "--out", out, "--json")
    return result | {"seconds": seconds, "test": result["metrics"].get("test", {}).get("accuracy")}


def banking(options, seed):
    """10 rows a class, the test set, the labels in random order, and a model of them all."""
    (folder := options.keep / f"banking-{seed}").mkdir(exist_ok=True)
    rows, test = draw(options.data / "banking77", 10, seed, folder)
    labels = np.random.default_rng(seed).permutation(sorted({label for _, label in read(rows)}))
    return folder, rows, test, labels.tolist(), train(folder / "all", rows, "--test", test)


def only(path, labels, name):
    return write(path.with_name(name), [row for row in read(path) if row[1] in labels])


def update(options):
    for seed in range(options.draws):
        folder, rows, test, labels, at_once = banking(options, seed)
        old, new = only(rows, labels[:70], "old.csv"), only(rows, labels[70:], "new.csv")
        train(folder / "70", old)
        print(f"draw {seed}: 77 at once {at_once['test']:.1%}")
        for name, files in {"both": [old, new], "new": [new]}.items():
            found = train(folder / name, *files, "--model", folder / "70", "--test", test)
            print(f"  {name} rows: {found['test']:.1%}. {found['update']['sentence']}", flush=True)


def abstain(options):
    def predict(run, *files):
        found = [timed(HF, "predict", run, file, "--json")[0]["predictions"] for file in files]
        rows = [row for part in found for row in part]
        return np.array([[row["familiarity"], row["confidence"]] for row in rows]).T

    def report(name, ordinary, others):
        kept, passed = ((rows[0] >= 0.05).mean() for rows in (ordinary, others))
        confident = (others[1] >= np.quantile(ordinary[1], 1 - kept)).mean()
        print(f"{name}: kept {kept:.1%}, let through {passed:.1%}; by confidence {confident:.1%}")

    folder, rows, test, labels, _ = banking(options, 0)
    unrelated = [*options.data.glob("sib200/eng_Latn/*.tsv"), *options.data.glob("uci*/*_*.txt")]
    train(whole := options.keep / "whole", options.data / "banking77/train.csv", "--time", "3m")
    for name, run in {"10 rows a class": folder / "all", "all rows": whole}.items():
        report(name, predict(run, test), predict(run, *unrelated))
    train(folder / "67", only(rows, labels[:67], "67.csv"))
    known, left_out = only(test, labels[:67], "known.csv"), only(test, labels[67:], "left.csv")
    report("ten intents left out", predict(folder / "67", known), predict(folder / "67", left_out))


def windows(options):
    (folder := options.keep / "imdb").mkdir(exist_ok=True)
    rows, test = draw(options.data / "imdb", 250, 0, folder)
    tests = read(test)
    write(test, [tests[at] for at in np.random.default_rng(0).permutation(len(tests))[:1000]])
    for way in ("cut", "windows"):
        flags = ["--model", ENGLISH, "--max-length", 128, "--long-texts", way, "--test", test]
        found = train(folder / way, rows, *flags)
        print(f"{way}: {found['test']:.1%} in {found['seconds']:.0f} s", flush=True)


def exported(run, *flags, program=HF):
    if not (out := run / "".join(["export", *flags])).exists():
        timed(program, "export", run, *flags, "--out", out, "--json")
    return out


def serve(program, model, texts):
    """Seconds to the first answer, and the peak of memory after 32 texts at a time."""
    began, client = (
        time.perf_counter(),
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
    )
    command = [program, "serve", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        url, ticks, memory, answers = server.stdout.readline().decode().strip(), [], [], []
        for part in [texts[:1], *(texts[at : at + 32] for at in range(0, len(texts), 32))]:
            reply = json.load(client.open(f"{url}/predict", json.dumps({"texts": part}).encode()))
            ticks.append(time.perf_counter())
            memory.append(psutil.Process(server.pid).memory_info().rss)
            answers += [found["prediction"] for found in reply["predictions"]]
        server.terminate()
    speed = len(texts) / (ticks[-1] - ticks[0])
    summary = (
        f"first answer {ticks[0] - began:.1f} s, {max(memory) / 1e6:.0f} MB, {speed:.0f} rows/s"
    )
    return summary, np.array(answers[1:])


def weights(folder):
    files = [*folder.glob("model.onnx*"), *folder.glob("*.safetensors")]
    return f"{sum(file.stat().st_size for file in files) / 1e6:.1f} MB of weights"


def ship(options):
    folder, _, test, *_ = banking(options, 0)
    texts, labels = zip(*read(test), strict=True)
    models = {"run": (HF, folder / "all/best_model")}
    models["ONNX"] = options.core, exported(folder / "all")
    models["int8"] = options.core, exported(folder / "all", "--int8")
    expected = None
    for name, (program, model) in models.items():
        summary, answers = serve(program, model, texts)
        expected = answers if expected is None else expected
        same, right = (answers == expected).mean(), (answers == labels).mean()
        print(f"{name}: {summary}, {weights(model)}, {same:.1%} the same, accuracy {right:.1%}")


def distil(options):
    for seed in range(options.draws):
        folder, rows, test, _, teacher = banking(options, seed)
        pool = options.data / "banking77/train.csv"  # its labels are not read
        flags = ["--teacher", exported(folder / "all"), "--unlabelled", pool]
        alone = train(folder / "lstm", rows, "--test", test, program=options.lstm)
        student = train(folder / "student", rows, "--test", test, *flags, program=options.lstm)
        closed = (student["test"] - alone["test"]) / (teacher["test"] - alone["test"])
        print(
            f"draw {seed}: teacher {teacher['test']:.1%}, LSTM alone {alone['test']:.1%}, student "
            f"{student['test']:.1%} in {student['seconds']:.0f} s, {closed:.0%} of the gap",
            flush=True,
        )
    student = exported(folder / "student", "--onnx", program=options.lstm)
    for name, model in {"teacher": exported(folder / "all"), "student": student}.items():
        summary, _ = serve(options.core, model, [text for text, _ in read(test)])
        print(f"{name}: {summary}, {weights(model)}")


def main():
    rows = {row.__name__: row for row in (update, abstain, windows, ship, distil)}
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--row", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--core", default=".venvs/core/bin/padless")
    parser.add_argument("--lstm", default=".venvs/ms_lstm/bin/ms-lstm")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        options.keep = options.keep or Path(temporary)
        options.keep.mkdir(parents=True, exist_ok=True)
        for name in options.row:
            rows[name](options)


if __name__ == "__main__":
    main()
