"""How fast a run and its exports predict and serve, beside transformers and Optimum.

    uv run --package hf_trainer python benchmarks/prediction.py RUN DATA [--optimum PYTHON]

DATA has a test split. PYTHON has `optimum-onnx[onnxruntime]`, `fastapi` and `uvicorn[standard]`.
The peers run only a blend's encoder, so compare with them on a run made with --no-blend. Each
contender has a process of its own, and they take turns, round by round. A server's client shares
the machine with it. Ratios are to the pipeline or, without it, to torch.
"""

import argparse
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from encoders import run_job, spread

import padless
from hf_trainer.export import export_onnx
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.devices.placement import choose_placement
from padless.notices import silenced

OPTIMUM = "prediction_optimum.py"
REQUEST_TEXTS, SINGLE_REQUESTS = 32, 300


def at_best(options, texts, job, sizes):
    """The job with its fastest batch size. Up and down again, so that a drift favours no size."""
    found = run_job(options, texts=texts[::4], batch_sizes=sizes + sizes[::-1], **job)["seconds"]
    up, down = np.reshape(found, (2, -1))
    seconds = up + down[::-1]
    return seconds.min(), job | {"batch_sizes": [sizes[seconds.argmin()]]}


def contenders(options, texts, folder):
    jobs, model = {}, str(options.run / "best_model")
    for name, fast in (("torch", False), ("onnx", False), ("int8", False), ("torch", True)):
        path = options.run if name == "torch" else folder / name
        if not path.exists():
            export_onnx(options.run, path, name == "int8")
        place = {} if name == "torch" else {"device": "cpu"}
        jobs[name + " --fast" * fast] = {
            "kind": "predict",
            "model": str(path),
            "fast": fast,
        } | place
    jobs["int8 --fast"] = jobs["int8"] | {"fast": True}
    jobs = {name: job for name, job in jobs.items() if name in (options.only or jobs)}
    sizes = [1, 4, 16, 64] if np.mean([*map(len, texts)]) < 80 else [1, 2, 4]
    sizes = sizes if options.device == "cpu" else [16, 64, 256]
    if "pipeline" in (options.only or ["pipeline"]):
        jobs["pipeline"] = at_best(options, texts, {"kind": "pipeline", "model": model}, sizes)[1]
    if options.optimum:
        peer = {"script": OPTIMUM, "python": options.optimum, "kind": "predict"}
        files = run_job(options, **peer | {"kind": "export"}, model=model, out=str(folder / "peer"))
        tried = [at_best(options, texts, peer | {"model": one}, sizes) for one in files["models"]]
        jobs["optimum"] = min(tried, key=lambda one: one[0])[1]
    return jobs


@contextmanager
def served(options, job):
    """Yield a function that posts texts to the contender's server, and returns the seconds."""
    command = [Path(sys.executable).with_name("hf-trainer"), "serve", job["model"], "--port", "0"]
    command += ["--fast"] * job.get("fast", 0)
    if "python" in job:
        command = [job["python"], Path(__file__).with_name(OPTIMUM), "--serve", job["model"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = urlsplit(server.stdout.readline().decode().strip()).netloc
            with closing(http.client.HTTPConnection(address)) as connection:

                def post(texts):
                    body, began = json.dumps({"texts": texts}).encode(), time.perf_counter()
                    connection.request(
                        "POST", "/predict", body, {"Content-Type": "application/json"}
                    )
                    answers = json.load(connection.getresponse())["predictions"]
                    assert len(answers) == len(texts)
                    return time.perf_counter() - began

                yield post
        finally:
            server.terminate()


def time_server(options, job, texts):
    with served(options, job) as post:
        post(texts[:REQUEST_TEXTS])
        starts = range(0, len(texts), REQUEST_TEXTS)
        seconds = sum(post(texts[start : start + REQUEST_TEXTS]) for start in starts)
        delays = [1000 * post([text]) for text in texts[:SINGLE_REQUESTS]]
    median, slow = np.quantile(delays, [0.5, 0.99])
    return {"served": len(texts) / seconds, "median": median, "p99": slow}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--optimum", metavar="PYTHON")
    parser.add_argument("--only", nargs="+", help="such as pipeline torch onnx int8 'int8 --fast'")
    parser.add_argument("--serve", action="store_true", help="also time the servers")
    parser.add_argument("--texts", type=int, default=1000, help="timed in a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "npu", "mps"])
    parser.add_argument("--precision", default="fp32", choices=["fp32", "bf16", "fp16"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, silenced():
        splits = load_splits(options.data, ReadOptions())
        test, labels = splits.test, np.array(splits.schema.labels)[splits.test.targets]
        texts = list(
            test.take(np.random.default_rng(0).permutation(len(test))[: options.texts]).texts
        )
        jobs = contenders(options, texts, Path(folder))
        found = {name: [] for name in jobs}
        for _ in range(options.rounds):
            for name, job in jobs.items():
                one = {"speed": len(texts) / run_job(options, texts=texts, **job)["seconds"][0]}
                if options.serve and name != "pipeline":
                    one |= time_server(options, job, texts)
                found[name].append(one)
                print(name, job.get("batch_sizes", ""), one, file=sys.stderr, flush=True)
        print(choose_placement(options.device, None, options.precision, "hf_trainer").name)
        print("\n| | Rows/s | Times as fast | Served rows/s | Median, p99 ms | Accuracy |")
        print("| --- " * 6 + "|")
        peer = [one["speed"] for one in found.get("pipeline") or found["torch"]]
        for name, job in jobs.items():
            columns = {key: [one[key] for one in found[name]] for key in found[name][0]}
            cells = [
                name,
                spread(columns["speed"], 1),
                spread(np.divide(columns["speed"], peer), 2),
            ]
            cells += [spread(columns["served"], 1) if "served" in columns else ""]
            delays = (
                statistics.median(columns[key]) for key in ("median", "p99") if key in columns
            )
            cells += [", ".join(f"{delay:.1f}" for delay in delays), ""]
            if "fast" in job and name != "onnx":
                answers = padless.load(job["model"], fast=job["fast"]).predict(list(test.texts))
                cells[-1] = f"{np.mean(labels == [one.prediction for one in answers]):.2%}"
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
