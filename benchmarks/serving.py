"""Concurrent clients against a real server on loopback, each answer checked against `predict`.

    python benchmarks/serving.py RUN [--clients 32] [--seconds 60] [--command hf-trainer]

Run it in the environment of the model's package, on a single-label model of single texts. Each
client sends one demo review, waits for the answer and sends the next. The clients share the
machine with the server. The exit status is 1 if any request failed or any answer differed.
"""

import argparse
import http.client
import json
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from padless.demo import demo_path

# The rows of a batch change the order of sums, and so the last digits.
TOLERANCE = 1e-4

Reply = tuple[int, float, dict | None]


def client(address: str, texts: list[str], seed: int, until: float) -> list[Reply]:
    """For each request: which text, the seconds it took, and the answer or None."""
    rng, replies = random.Random(seed), []
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        while (began := time.perf_counter()) < until:
            row, answer = rng.randrange(len(texts)), None
            try:
                connection.request("POST", "/predict", json.dumps({"texts": [texts[row]]}).encode())
                response = connection.getresponse()
                body = response.read()
                if response.status == 200:
                    answer = json.loads(body)["predictions"][0]
            except (OSError, http.client.HTTPException):
                connection.close()
            replies.append((row, time.perf_counter() - began, answer))
    return replies


def health(address: str) -> dict:
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", "/health")
        return json.load(connection.getresponse())


def measure(address: str, texts: list[str], wanted: list[dict], clients: int, seconds: float):
    before, began = health(address), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        jobs = [pool.submit(client, address, texts, n, began + seconds) for n in range(clients)]
    elapsed, after = time.perf_counter() - began, health(address)
    replies = [reply for job in jobs for reply in job.result()]
    answers = [(found, wanted[row]) for row, _, found in replies if found]
    if len(answers) < 2:
        sys.exit(f"Only {len(answers)} of {len(replies)} requests were answered.")
    gaps = (
        abs(chance - expected["probabilities"][label])
        for found, expected in answers
        for label, chance in found["probabilities"].items()
    )
    delays = statistics.quantiles([delay for _, delay, _ in replies], n=100)
    return {
        "clients": clients,
        "seconds": round(elapsed, 1),
        "requests": len(replies),
        "errors": len(replies) - len(answers),
        "other_labels": sum(a["prediction"] != b["prediction"] for a, b in answers),
        "largest_probability_gap": max(gaps),
        "requests_per_second": round(len(replies) / elapsed, 1),
        "median_ms": round(1000 * delays[49], 1),
        "p99_ms": round(1000 * delays[98], 1),
        "mean_batch": round(len(answers) / (after["batches"] - before["batches"]), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--clients", type=int, nargs="+", default=[32])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--command", choices=["hf-trainer", "ms-lstm"], default="hf-trainer")
    options = parser.parse_args()

    program = Path(sys.executable).with_name(options.command)
    lines = demo_path().read_text(encoding="utf-8").splitlines()[1:]
    texts = [line.split("\t")[0] for line in lines]
    flags = [f"--text={text}" for text in texts]
    printed = subprocess.check_output([program, "predict", options.run, *flags, "--json"])
    wanted, failed = json.loads(printed)["predictions"], False
    command = [program, "serve", options.run, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            address = urlsplit(json.loads(server.stdout.readline())["url"]).netloc
            for clients in options.clients:
                found = measure(address, texts, wanted, clients, options.seconds)
                print(json.dumps(found), flush=True)
                differs = found["other_labels"] or found["largest_probability_gap"] > TOLERANCE
                failed |= bool(found["errors"] or differs)
        finally:
            server.terminate()
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
