"""How long hf_trainer takes to answer, and to begin its first update.

    uv run --package hf_trainer python benchmarks/startup.py [DATA] [--model MODEL]

The peer of the first update is a process that only imports transformers and loads the same model.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from padless.runs.metrics_log import read_metrics

PROGRAM = Path(sys.executable).with_name("hf-trainer")
LOAD = """
import os, sys, transformers
transformers.AutoTokenizer.from_pretrained(sys.argv[1])
transformers.AutoModelForSequenceClassification.from_pretrained(sys.argv[1])
os._exit(0)
"""


def whole(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def until_first_update(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [PROGRAM, "train", *arguments, "--out", folder]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
            while not (lines := read_metrics(Path(folder))):
                if job.poll() is not None:
                    sys.exit(job.stderr.read())
                time.sleep(0.02)
            seconds = time.perf_counter() - began
            job.kill()
    return seconds - lines[0]["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", nargs="?", default="nyu-mll/glue:mrpc")
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    jobs = {
        "train --help": lambda: whole(PROGRAM, "train", "--help"),
        "plan": lambda: whole(PROGRAM, "plan", "--examples", "1000"),
        "train, to its first update": lambda: until_first_update(
            options.data, "--model", options.model
        ),
        "only loading the model": lambda: whole(sys.executable, "-c", LOAD, options.model),
    }
    rounds = [[job() for job in jobs.values()] for _ in range(options.rounds)]
    for name, seconds in zip(jobs, zip(*rounds, strict=True), strict=True):
        low, high = min(seconds), max(seconds)
        print(f"{name}: {statistics.median(seconds):.2f} s ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
