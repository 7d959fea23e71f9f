"""fairseq_bart's speed beside stock fairseq's. Each side runs as whole processes.

    python benchmarks/bart.py prepare CORPUS BPE_FOLDER
    python benchmarks/bart.py train CORPUS BPE_FOLDER --size small

BPE_FOLDER holds GPT-2's encoder.json and vocab.bpe, and BART's dict.txt.
"""

import filecmp
import gzip
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal

from cyclopts import App

from fairseq_bart.model.architecture import SIZES, to_fairseq

STOCK = [sys.executable, str(Path(__file__).with_name("bart_stock.py"))]
OURS = [sys.executable, "-m", "fairseq_bart"]
WARM_UP = 2

app = App(help=__doc__, result_action="return_value")


def seconds(*command: object) -> float:
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began


@app.command
def prepare(corpus: Path, bpe: Path, *, repeats: int = 3, workers: int = 2) -> None:
    """Raw text to train.bin: like for like, and with our defaults (sentences, a valid split)."""
    times: dict[str, list[float]] = {"stock": [], "same_output": [], "defaults": []}
    with tempfile.TemporaryDirectory() as name:
        text = Path(name, "text.txt")
        raw = corpus.read_bytes()
        text.write_bytes(gzip.decompress(raw) if corpus.suffix == ".gz" else raw)
        for repeat in range(repeats):
            stock, same, defaults = (Path(name, f"{side}-{repeat}") for side in times)
            encoded = Path(name, "text.bpe")
            encoding = seconds(
                *(*STOCK, "bpe", "--inputs", text, "--outputs", encoded, "--workers", workers),
                *("--encoder-json", bpe / "encoder.json", "--vocab-bpe", bpe / "vocab.bpe"),
            )
            binarizing = seconds(
                *(*STOCK, "preprocess", "--only-source", "--trainpref", encoded),
                *("--srcdict", bpe / "dict.txt", "--destdir", stock, "--workers", workers),
            )
            times["stock"].append(encoding + binarizing)
            ours = [*OURS, "prepare", text, "--bpe", bpe, "--workers", workers]
            whole_lines = ["--split", "lines", "--valid", "none", "--max-length", 10**9]
            times["same_output"].append(seconds(*ours, *whole_lines, "--out", same))
            times["defaults"].append(seconds(*ours, "--out", defaults))
            files = ["train.bin", "train.idx", "dict.txt"]
            if filecmp.cmpfiles(stock, same, files, shallow=False)[0] != files:
                sys.exit("The files differ from stock fairseq's.")
    medians = {side: statistics.median(values) for side, values in times.items()}
    ratios = {side: round(medians["stock"] / value, 2) for side, value in medians.items()}
    rounded = {side: [round(value, 2) for value in values] for side, values in times.items()}
    print(json.dumps({"seconds": rounded, "times_as_fast": ratios, "byte_identical": True}))


@app.command
def train(
    corpus: Path,
    bpe: Path,
    *,
    size: Literal["small", "base"] = "small",
    steps: int = 12,
    batch_size: int = 16,
    max_length: int = 128,
    lr: float = 2e-4,
    precision: Literal["fp32", "bf16"] = "fp32",
) -> None:
    """Target tokens a second after two warm-up steps, on the CPU. There fairseq has only fp32.

    Both sides get the same prepared folder, vocabulary, architecture, noise settings, dropout,
    initialisation, optimizer settings and loss.
    """
    with tempfile.TemporaryDirectory() as name:
        data, run = Path(name, "data"), Path(name, "run")
        limit = ["--max-length", max_length]
        seconds(*OURS, "prepare", corpus, "--bpe", bpe, *limit, "--out", data)
        shared = ["--batch-size", batch_size, "--lr", lr, "--weight-decay", 0.01, "--seed", 42]
        stock = _stock_steps(data, size, [*shared, "--tokens-per-sample", max_length], steps)
        seconds(
            *(*OURS, "train", data, "--model", size, *limit, *shared, "--max-steps", steps),
            *("--lr-schedule", "constant", "--warmup", 0, "--device", "cpu", "--valid", "none"),
            *("--init", "fairseq", "--precision", precision, "--out", run),
        )
        ours = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    result = {"stock": _summary(stock), "ours": _summary(ours)}
    ratio = result["ours"]["tokens_per_second"] / result["stock"]["tokens_per_second"]
    print(json.dumps({"size": size, **result, "times_as_fast": round(ratio, 2)}))


def _stock_steps(data: Path, size: str, shared: list[object], steps: int) -> list[dict[str, float]]:
    noise = "--mask 0.3 --mask-length span-poisson --replace-length 1 --mask-random 0.1 --rotate 0"
    command = [
        *(*STOCK, "train", data, "--task", "denoising", *to_fairseq(SIZES[size]), *shared),
        *(*noise.split(), "--permute-sentences", 1, "--sample-break-mode", "complete"),
        *("--bpe", "gpt2", "--gpt2-encoder-json", data / "encoder.json"),
        *("--gpt2-vocab-bpe", data / "vocab.bpe", "--required-batch-size-multiple", 1),
        *("--optimizer", "adam", "--adam-betas", "(0.9, 0.98)", "--adam-eps", 1e-6),
        *("--clip-norm", 1, "--max-update", steps, "--cpu", "--no-save", "--disable-validation"),
        *("--log-format", "json", "--log-interval", 1, "--save-dir", data.with_name("stock")),
    ]
    logged, output, before = [], [], time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout is not None
        for line in process.stdout:
            output.append(line)
            if line.startswith('{"epoch"') and "wpb" in (values := json.loads(line)):
                now, nats = time.perf_counter(), float(values["loss"]) * math.log(2)
                logged.append(
                    {"tokens": float(values["wpb"]), "seconds": now - before, "loss": nats}
                )
                before = now
    if process.returncode or len(logged) != steps:
        sys.exit("".join(output[-30:]))
    return logged


def _summary(steps: list[dict[str, float]]) -> dict[str, float]:
    tokens, spent = (sum(step[key] for step in steps[WARM_UP:]) for key in ("tokens", "seconds"))
    return {
        "tokens_per_second": round(tokens / spent, 1),
        "tokens_per_step": round(tokens / len(steps[WARM_UP:])),
        "first_loss": round(steps[0]["loss"], 3),
        "last_loss": round(steps[-1]["loss"], 3),
    }


if __name__ == "__main__":
    app()
