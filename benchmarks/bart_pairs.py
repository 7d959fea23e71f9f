"""`finetune` beside `Seq2SeqTrainer`, and what pre-training is worth to it.

python benchmarks/bart_pairs.py peer DISFL_QA PYTHON
python benchmarks/bart_pairs.py chinese DATA

PYTHON is that of hf_trainer's environment, which has Accelerate. DATA holds the data sets in the
folders that docs/benchmarks.md lists.
"""

import csv
import json
import subprocess
import tempfile
import time
from pathlib import Path

from cyclopts import App

from fairseq_bart import finetune, train
from fairseq_bart.pairs import scores
from padless.runs.record import read_record

app = App(help=__doc__, result_action="return_value")


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@app.command
def peer(
    data: Path, python: Path, *, rows: int = 1600, tests: int = 200, precision: str = "fp32"
) -> None:
    """One epoch of bart-base on the first rows, with the same settings on both sides."""
    with tempfile.TemporaryDirectory() as name:
        folder, test = Path(name), records(data / "test.jsonl")
        test = test[:: len(test) // tests][:tests]
        files = write(folder / "train.jsonl", records(data / "train.jsonl")[:rows])
        files = files, write(folder / "test.jsonl", test)
        settings = {"epochs": 1, "valid": "none", "test": files[1], "precision": precision}
        ours = finetune(files[0], out=folder / "run", **settings)
        job = [python, Path(__file__).with_name("bart_seq2seq_trainer.py"), *files, ours.run]
        done = subprocess.run(job, stdout=subprocess.PIPE, check=True)
        theirs, seconds = (
            json.loads(done.stdout.splitlines()[-1]),
            read_record(ours.run).results.seconds,
        )
    found = scores.row_statistics(theirs["outputs"], [row["target"] for row in test], "13a")
    result = {
        "ours": {**ours.metrics["test"], "seconds": seconds},
        "Seq2SeqTrainer": {**scores.scores_of(found.sum(axis=0)), "seconds": theirs["seconds"]},
        "copying": ours.baseline["test"],
    }
    print(json.dumps(result | {"times_as_fast": round(theirs["seconds"] / seconds, 2)}))


@app.command
def chinese(data: Path, *, steps: int = 1500, precision: str = "auto") -> None:
    """A small model writes papers' titles, with and without pre-training on other Chinese text."""
    titles, others = (
        data / "csl_titles",
        [data / "csl_fields/train.tsv", data / "chnsenticorp/train.tsv"],
    )
    texts = [row["abstract"] for row in records(titles / "dev.jsonl")]
    held = {text for row in records(titles / "test.jsonl") for text in row.values()}
    for path in others:
        with path.open(encoding="utf-8") as file:
            lines = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            texts += [text for row in lines if (text := max(row, key=len)) not in held]
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.perf_counter()
        (corpus := folder / "corpus.txt").write_text("\n".join(texts), encoding="utf-8")
        settings = {
            "model": "small",
            "vocab_size": 6000,
            "max_steps": steps,
            "precision": precision,
        }
        first = train(corpus, out=folder / "first", valid_samples=200, **settings).run
        print(json.dumps({"pre-training minutes": round((time.perf_counter() - began) / 60, 1)}))
        starts = {"pre-trained": {"model": first}}
        starts["new"] = {"model": "small", "bpe": first / "best_model"}
        for label, start in starts.items():
            settings = {"test": titles / "test.jsonl", "precision": precision, "epochs": 5} | start
            result = finetune(titles / "dev.jsonl", out=folder / label, **settings)
            print(json.dumps({label: result.metrics["test"], "copying": result.baseline["test"]}))


if __name__ == "__main__":
    app()
