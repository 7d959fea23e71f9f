"""Optimum's optimised int8 export, and FastAPI around it, as peers for `prediction.py`."""

import json
import socket
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
from transformers import AutoConfig, AutoTokenizer


def export(job):
    """With unsigned weights, as Optimum advises for AVX2, and with signed ones."""
    from onnx import TensorProto
    from onnxruntime.quantization.onnx_quantizer import ONNXQuantizer
    from optimum import onnxruntime as optimum

    # Optimum 2.1 cannot pass this option on, and ONNX Runtime 1.32 needs it for a fused graph.
    ONNXQuantizer._get_default_tensor_type = lambda *_: TensorProto.FLOAT
    out, presets = Path(job["out"]), optimum.AutoQuantizationConfig
    model = optimum.ORTModelForSequenceClassification.from_pretrained(job["model"], export=True)
    optimum.ORTOptimizer.from_pretrained(model).optimize(optimum.AutoOptimizationConfig.O3(), out)
    kinds = {
        "unsigned": presets.avx2(is_static=False),
        "signed": presets.avx512(is_static=False, reduce_range=True),
    }
    for name, config in kinds.items():
        quantizer = optimum.ORTQuantizer.from_pretrained(out, "model_optimized.onnx")
        quantizer.quantize(config, out / name)
    return {"models": [str(out / name) for name in kinds]}


def load(folder):
    """ONNX Runtime itself, which is quicker than Optimum's wrapper. Texts are batched by length."""
    tokenizer, names = (
        AutoTokenizer.from_pretrained(folder),
        AutoConfig.from_pretrained(folder).id2label,
    )
    session = onnxruntime.InferenceSession(next(Path(folder).glob("*.onnx")))

    def classify(texts, size):
        order, found = (
            sorted(range(len(texts)), key=lambda row: len(texts[row])),
            [None] * len(texts),
        )
        for start in range(0, len(texts), size):
            rows = order[start : start + size]
            batch = tokenizer(
                [texts[n] for n in rows], padding=True, truncation=True, return_tensors="np"
            )
            logits = session.run(None, {one.name: batch[one.name] for one in session.get_inputs()})[
                0
            ]
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            for row, own in zip(rows, odds / odds.sum(axis=1, keepdims=True), strict=True):
                found[row] = {"label": names[int(own.argmax())], "score": float(own.max())}
        return found

    return classify


def predict(job):
    classify = load(job["model"])
    classify(job["texts"][:8], 8)
    ticks = [time.perf_counter()]
    for size in job["batch_sizes"]:
        classify(job["texts"], size)
        ticks.append(time.perf_counter())
    return {"seconds": [end - start for start, end in pairwise(ticks)]}


def serve(folder):
    import uvicorn
    from fastapi import FastAPI

    app, classify = FastAPI(), load(folder)

    @app.post("/predict")
    def answer(body: dict):
        return {"predictions": classify(body["texts"], 8)}

    listener = socket.socket(proto=socket.IPPROTO_TCP)  # or each answer waits for Nagle's algorithm
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(sys.argv[2])
    else:
        job = json.loads((file := Path(sys.argv[1])).read_text())
        file.write_text(json.dumps({"export": export, "predict": predict}[job["kind"]](job)))
