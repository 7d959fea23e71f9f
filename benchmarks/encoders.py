"""hf_trainer beside transformers at its best. Each runs in a process of its own.

    uv run --package hf_trainer python benchmarks/encoders.py [--row ROW ...] [--device cuda]

A whole epoch is drawn from each one's sampler and cut, by cost, into `--batches` equal parts. The
most typical batch of each part is timed, after the epoch's lightest as a warm-up. The first round
ends with the heaviest batch, untimed, for the peak memory. Contenders take turns, round by round.
The row `wnut17` is `unpad` in a stock `Trainer` for named entities, beside the same without it.
"""

import argparse
import json
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from hf_trainer.encoding import encode
from hf_trainer.pretrained import load_config, training_tokenizer
from padless.batching import BatchPlan, padded_lengths
from padless.classify.inputs import Inputs
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.devices.placement import choose_placement
from padless.schedule import Schedule

MODELS = {
    "chnsenticorp": "google-bert/bert-base-chinese",
    "mrpc": "google-bert/bert-base-cased",
    "banking77": "google-bert/bert-base-uncased",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "csl_fields": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "wnut17": "google-bert/bert-base-cased",
}
# A row's peer: the data, the padding and the batch size.
ROWS = {
    "max": ("chnsenticorp", "max", 16),
    "longest": ("chnsenticorp", "longest", 16),
    "grouped": ("chnsenticorp", "grouped", 16),
    "mrpc": ("mrpc", "longest", 16),
    "banking77": ("banking77", "longest", 16),
    "minilm": ("minilm", "longest", 16),
    "csl_fields": ("csl_fields", "longest", 16),
    "wnut17": ("wnut17", "longest", 16),
    "memory": ("chnsenticorp", "none", 32),
}


def run_job(options, script="encoder_jobs.py", python=sys.executable, **job):
    job = {"device": options.device, "precision": options.precision} | job
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "job.json"
        file.write_text(json.dumps(job))
        worker = [python, Path(__file__).with_name(script), file]
        done = subprocess.run(worker, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{job['kind']} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
        return json.loads(file.read_text())


def draw_epoch(lengths, padding, size):
    """The full batches of one epoch, as [batches, size] row indexes."""
    if padding == "grouped":
        import torch
        from transformers.trainer_pt_utils import LengthGroupedSampler

        random = torch.Generator().manual_seed(42)
        order = list(LengthGroupedSampler(size, lengths=lengths.tolist(), generator=random))
    else:
        schedule = Schedule(len(lengths), size, epochs=1)
        plan = BatchPlan(lengths, schedule, 42)
        order = np.concatenate([plan.rows(step + 1) for step in range(schedule.steps)])
    return np.array(order[: len(order) // size * size]).reshape(-1, size)


def typical(epoch, lengths, count):
    """One batch from each of `count` parts, nearest its part's mean in real and padded tokens."""
    sizes = np.stack([lengths[epoch].sum(axis=1), lengths[epoch].max(axis=1)], axis=1)
    parts = np.array_split(sizes[:, 1].argsort(kind="stable"), count)
    return [
        epoch[part[np.abs(sizes[part] / sizes[part].mean(axis=0) - 1).sum(axis=1).argmin()]]
        for part in parts
    ]


def read_texts(path, tokenizer):
    """The rows as [text, pair, label], their lengths, and the number of labels."""
    splits = load_splits(path, ReadOptions(), valid="none", test="none")
    texts, pairs = splits.train.texts, splits.train.text_pairs
    rows = zip(texts, pairs or [None] * len(texts), splits.train.targets.tolist(), strict=True)
    return list(rows), encode(tokenizer, Inputs(texts, pairs)).lengths, len(splits.schema.labels)


def read_entities(path, tokenizer):
    """As `read_texts`, but each row is a model's inputs."""
    example = runpy.run_path(Path(__file__).parents[1] / "examples" / "unpad_entities.py")
    sentences = example["read_sentences"](Path(path))
    tags = sorted({tag for _, row in sentences for tag in row})
    rows = [
        example["encode"](tokenizer, words, [tags.index(tag) for tag in row])
        for words, row in sentences
    ]
    return rows, np.array([len(row["input_ids"]) for row in rows]), len(tags)


def prepare(options, name, padding, size):
    """A contender's batches, and the real tokens and useful operations in the timed ones."""
    config = load_config(MODELS[name])
    tokenizer = training_tokenizer(MODELS[name], config, 512)
    read = read_entities if name == "wnut17" else read_texts
    train, lengths, labels = read(getattr(options, name), tokenizer)
    epoch = draw_epoch(lengths, padding, size)
    costs = np.array([padded_lengths(lengths[rows], padding, 512).sum() for rows in epoch])
    # At a fixed width every batch costs the same, so one is enough.
    count = 1 if padding == "max" and options.device == "cpu" else options.batches
    timed = typical(epoch, lengths, count) if size == 16 else [epoch[costs.argmax()]]
    real = lengths[np.concatenate(timed)]
    computed = sum(padded_lengths(lengths[rows], padding, 512).sum() for rows in timed)
    hidden, wide = config.hidden_size, config.intermediate_size
    per_layer = 6 * real * (4 * hidden**2 + 2 * hidden * wide) + 12 * real**2 * hidden

    def cells(rows):
        return [train[row] for row in rows]

    return {
        "batches": [cells(rows) for rows in (epoch[costs.argmin()], *timed)],
        "heaviest": [cells(epoch[costs.argmax()])] if padding != "max" and size == 16 else [],
        "train": train,
        "labels": labels,
        "tokens": int(real.sum()),
        "flop": float(per_layer.sum() * config.num_hidden_layers),
        "padded_over_real": float(computed / real.sum()),
        "epoch_padded_over_real": float(costs.sum() / lengths[epoch].sum()),
    }


def time_training(options, rows, best_rate):
    peers = [ROWS[row] for row in rows]
    keys = sorted({*peers, *((name, "none", size) for name, _, size in peers)})
    work = {key: prepare(options, *key) for key in keys}
    runs = {key: [] for key in keys}
    for turn in range(options.rounds):
        for key, part in work.items():
            name, padding, size = key
            if turn and size != 16:
                continue
            result = run_job(
                options,
                kind="padless" if padding == "none" and name != "wnut17" else "trainer",
                model=MODELS[name],
                padding=padding,
                labels=part["labels"],
                train=part["train"],
                batches=part["batches"] + ([] if turn else part["heaviest"]),
            )
            seconds = sum(result["seconds"][1 : len(part["batches"])])
            runs[key].append((part["tokens"] / seconds, result["peak_gb"]))
            print(f"round {turn + 1} {key}: {runs[key][-1]}", file=sys.stderr, flush=True)
    results = []
    for (name, padding, size), part in work.items():
        speeds, peaks = zip(*runs[name, padding, size], strict=True)
        ours = [speed for speed, _ in runs[name, "none", size]]
        results.append(
            {
                "data": name,
                "padding": padding,
                "batch_size": size,
                "tokens_per_second": list(speeds),
                "padless_is": [mine / theirs for mine, theirs in zip(ours, speeds, strict=True)],
                "peak_gb": max(peaks),
                "useful_share": statistics.median(speeds)
                * part["flop"]
                / part["tokens"]
                / best_rate,
                **{key: value for key, value in part.items() if "padded" in key},
            }
        )
    return results


def spread(values, digits):
    middle, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def print_tables(report):
    print(f"{report['hardware']}: best matrix product {report['gflops']:,.0f} GFLOP/s\n")
    print("| Data | Padding | Batch | Real tokens/s | Padless is | Peak GB | Useful FLOP/s |")
    print("| --- " * 7 + "|")
    for row in report["training"]:
        ratio = "" if row["padding"] == "none" else spread(row["padless_is"], 2)
        cells = [
            row["data"],
            row["padding"],
            row["batch_size"],
            spread(row["tokens_per_second"], 0),
        ]
        cells += [ratio, f"{row['peak_gb']:.1f}", f"{row['useful_share']:.0%}"]
        print("| " + " | ".join(map(str, cells)) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--chnsenticorp", default="lansinuote/ChnSentiCorp", help="or a folder")
    parser.add_argument("--mrpc", default="nyu-mll/glue:mrpc", help="or a file or folder")
    parser.add_argument("--banking77", help="a file or folder, for the row of that name")
    parser.add_argument("--csl-fields", help="likewise")
    parser.add_argument("--minilm", help="likewise: short English texts")
    parser.add_argument("--wnut17", help="its train.conll")
    parser.add_argument("--row", nargs="+", choices=ROWS)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "npu", "mps"])
    parser.add_argument("--precision", default="fp32", choices=["fp32", "bf16", "fp16"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, help="timed in a round: 4 on a CPU, else 50")
    parser.add_argument("--out", type=Path, help="write the results as JSON, for `chart.py`")
    options = parser.parse_args()
    options.batches = options.batches or (4 if options.device == "cpu" else 50)
    given = [row for row, (name, _, _) in ROWS.items() if getattr(options, name)]
    rows = options.row or given
    if lacking := [row for row in rows if row not in given]:
        parser.error(f"the `{lacking[0]}` row needs --{lacking[0].replace('_', '-')}")

    placement = choose_placement(options.device, None, options.precision, "hf_trainer")
    rate = 2 * 2048**3 / min(run_job(options, kind="matmul")["seconds"])
    report = {
        "hardware": f"{placement.name}, {placement.precision}",
        "gflops": rate / 1e9,
        "training": time_training(options, rows, rate),
    }
    if options.out:
        options.out.write_text(json.dumps(report, indent=1) + "\n")
    print_tables(report)


if __name__ == "__main__":
    main()
