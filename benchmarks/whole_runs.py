"""A whole `train`, from the start of its process to its end, beside a whole run of a peer.

    uv run --package hf_trainer python benchmarks/whole_runs.py DATA [--release PROGRAM]

`bert` is an epoch of BERT-base on 192 rows of ChnSentiCorp, beside a `Trainer` script with fused
AdamW that saves only the model. `few` is Banking77 at 10 rows a class with no flags, beside the
`hf-trainer` PROGRAM of another release.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from accuracy import draw, timed

BERT = "google-bert/bert-base-chinese"
OURS = Path(sys.executable).with_name("hf-trainer")


def bert(options, folder):
    rows = draw(options.data / "chnsenticorp", 96, 0, folder)[0]
    flags = ["--recipe", "plain", "--model", BERT, "--epochs", 1, "--valid", "none", "--overwrite"]
    script = [sys.executable, Path(__file__).with_name("whole_runs_stock.py"), rows, BERT, folder]
    ours = [OURS, "train", rows, *flags, "--out", folder / "run", "--json"]
    for order in options.orders:
        own, peer = timed(*ours)[1], timed(*script, order)[1]
        yield f"BERT-base, against {order} batches", f"{own:.0f} s", f"{peer:.0f} s", peer / own


def few(options, folder):
    found = {OURS: [], options.release: []}
    for seed in range(3):
        rows, test = draw(options.data / "banking77", 10, seed, folder)
        for number, (program, runs) in enumerate(found.items()):
            out = ["--out", folder / f"run-{number}-{seed}", "--json"]
            result, seconds, _ = timed(program, "train", rows, "--test", test, *out)
            runs.append((seconds, 100 * result["metrics"]["test"]["accuracy"]))
            print(program, seed, runs[-1], file=sys.stderr, flush=True)
    own, peer = ([*map(statistics.mean, zip(*runs, strict=True))] for runs in found.values())
    yield "Banking77", *("{:.0f} s, {:.1f}%".format(*one) for one in (own, peer)), peer[0] / own[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--release", metavar="PROGRAM", help="for the row `few`")
    parser.add_argument("--orders", nargs="*", default=["random", "sorted"], help="of `bert`")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    options = parser.parse_args()
    print("| Run | Padless | Peer | Times as fast |\n| --- | --- | --- | --- |")
    for measure in (bert, *[few] * bool(options.release)):
        with tempfile.TemporaryDirectory() as folder:
            for *cells, ratio in measure(options, options.keep or Path(folder)):
                print(f"| {' | '.join(cells)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
