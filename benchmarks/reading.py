"""Time and peak memory of reading for training, and of streaming a file through for predicting.

    python benchmarks/reading.py [--rows 1000000] [--formats csv jsonl parquet]

Rows are made up: an id, about 100 characters of text (a fifth with a comma and quotes) and one of
five labels. Each measurement has a process of its own. No model runs.
"""

import argparse
import csv
import json
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.predicting.outputs import open_output
from padless.data.schema import Schema
from padless.data.splits import load_splits


def write(path: Path, count: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(5000)]
    halves = [" ".join(rng.choices(words, k=8)) for _ in range(5000)]
    joints = (" ", " ", " ", " ", ', "so" ')
    rows = (
        {
            "id": f"{row:08}",
            "text": f"{halves[row % 5000]}{joints[row % 5]}{halves[row // 5000 % 5000]}",
            "label": f"class{row % 7 % 5}",
        }
        for row in range(count)
    )
    if path.suffix == ".parquet":
        import pyarrow
        from pyarrow import parquet

        parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, ["id", "text", "label"])
            writer.writeheader()
            writer.writerows(rows)


def train(path: Path) -> int:
    splits = load_splits(path, ReadOptions())
    return len(splits.train) + len(splits.valid or ())


def predict(path: Path) -> int:
    rows = 0
    with (
        open_inputs(path, ReadOptions(), Schema("regression", text_column="text")) as inputs,
        open_output(path.with_name("out.csv"), inputs.columns, ["prediction"]) as output,
    ):
        for chunk in inputs.chunks():
            output.write(chunk.rows, [[0.5]] * len(chunk.rows))
            rows += len(chunk.rows)
    return rows


def measure(job, path: Path) -> tuple[int, float, float]:
    start = time.perf_counter()
    rows = job(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return rows, time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    formats = ["csv", "jsonl", "parquet"]
    parser.add_argument("--formats", nargs="+", choices=formats, default=formats)
    arguments = parser.parse_args()
    print("| Format | Job | Rows | Seconds | Peak MB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.formats:
            path = Path(folder, f"rows.{name}")
            alone(write, path, arguments.rows)
            for job in (train, predict):
                rows, seconds, peak = alone(measure, job, path)
                print(f"| {name} | {job.__name__} | {rows:,} | {seconds:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
