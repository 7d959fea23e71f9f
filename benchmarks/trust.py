"""How well `audit` finds changed labels, and how near `--folds` comes to the test score.

    uv run --package hf_trainer --with cleanlab python benchmarks/trust.py DATA [--row audit folds]

DATA holds the data sets in the folders that docs/benchmarks.md lists.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import ENGLISH, draw, timed

from hf_trainer.settings import Settings
from hf_trainer.vectors import frozen_vectors
from padless.data.options import ReadOptions
from padless.data.splits import read_whole
from padless.studies.audit import examine

PROGRAM = Path(sys.executable).with_name("hf-trainer")


def cleanlab_order(vectors, labels):
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    model, folds = LogisticRegression(C=10, max_iter=300), StratifiedKFold(5, shuffle=True)
    found = cross_val_predict(model, vectors, labels, cv=folds, method="predict_proba")
    methods = ("self_confidence", "normalized_margin")
    return {
        f"cleanlab, {m}": get_label_quality_scores(labels, found, method=m).argsort()
        for m in methods
    }


def find_changed_labels(options):
    reading = read_whole(options.data / "banking77" / options.file, ReadOptions())
    rows, task = reading.examples, reading.schema.task_type
    vectors = frozen_vectors(Settings(), rows, reading.schema)
    unit = vectors - vectors.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=1).mean()
    centres = np.stack([unit[rows.targets == label].mean(axis=0) for label in range(task.outputs)])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    most_similar = (centres @ centres.T - 2 * np.eye(task.outputs)).argmax(axis=1)
    for kind in ("at random", "to the most similar class"):
        shares, estimates = {}, []
        for seed in range(options.draws):
            np.random.seed(seed)  # for scikit-learn's folds
            random, labels = np.random.default_rng(seed), rows.targets.copy()
            changed = random.permutation(len(rows))[: round(0.05 * len(rows))]
            other = (labels + random.integers(1, task.outputs, len(rows))) % task.outputs
            labels[changed] = (other if kind == "at random" else most_similar[labels])[changed]
            found = examine(vectors, replace(rows, targets=labels), task, seed)[1]
            estimates.append(round(found.scores.sum()))
            for name, order in ({"Padless": found.order} | cleanlab_order(unit, labels)).items():
                shares.setdefault(name, []).append(np.isin(order[: len(changed)], changed).mean())
        print(f"{len(changed)} labels changed {kind}; estimated {estimates}", flush=True)
        for name, values in shares.items():
            print(f"  {name}: {np.mean(values):.1%} ({', '.join(f'{v:.1%}' for v in values)})")


def time_audit(options, scratch):
    file, run = options.data / "banking77" / options.file, scratch / "frozen"
    small = draw(options.data / "banking77", 2, 0, scratch)[0]
    frozen = ["--model", ENGLISH, "--max-steps", 0]
    timed(PROGRAM, "train", small, *frozen, "--out", run, "--json")
    predict = timed(PROGRAM, "predict", run, file, "--json")[1]
    audit = timed(PROGRAM, "audit", file, "--json")[1]
    print(f"audit {audit:.0f} s, predict {predict:.0f} s: {audit / predict:.2f} times", flush=True)


def compare_folds(options, scratch):
    for seed in range(options.draws):
        train, test = draw(options.data / "banking77", 10, seed, scratch)
        arguments = [train, "--test", test, "--folds", 5, "--out", scratch / f"folds-{seed}"]
        result, seconds, _ = timed(PROGRAM, "train", *arguments, "--json")
        folds, real = (result["metrics"][split]["accuracy"] for split in ("valid", "test"))
        print(f"draw {seed}: folds {folds:.1%}, test {real:.1%}, {seconds:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--row", nargs="+", choices=["audit", "time", "folds"])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--file", default="train.csv", help="the file of Banking77 to audit")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := options.keep or Path(temporary)).mkdir(parents=True, exist_ok=True)
        for row in options.row or ["audit", "time", "folds"]:
            if row == "audit":
                find_changed_labels(options)
            else:
                (time_audit if row == "time" else compare_folds)(options, scratch)


if __name__ == "__main__":
    main()
