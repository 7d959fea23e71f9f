"""The timed processes of `encoders.py` and `prediction.py`.

Each reads a job from a JSON file and adds its result.

A peer's process imports nothing of Padless, so it keeps its own allocator and kernels.
"""

import json
import resource
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def clock(job):
    if job["device"] != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def trainer(job):
    """transformers.Trainer with fused AdamW. Returns the seconds of each batch."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    rows = [row for batch in job["batches"] for row in batch]
    if isinstance(rows[0], dict):  # named entities
        kind = transformers.AutoModelForTokenClassification
        collator = transformers.DataCollatorForTokenClassification
    else:
        kind = transformers.AutoModelForSequenceClassification
        collator = transformers.DataCollatorWithPadding
        rows = [
            {**tokenizer(text, pair, truncation=True, max_length=512), "label": label}
            for text, pair, label in rows
        ]
    model = kind.from_pretrained(job["model"], num_labels=job["labels"])
    if job["padding"] == "none":
        from hf_trainer import unpad

        unpad(model)
    ticks = []

    class Timer(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            ticks.append(clock(job))

    padding = {"padding": "max_length", "max_length": 512} if job["padding"] == "max" else {}
    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            per_device_train_batch_size=len(job["batches"][0]),
            num_train_epochs=1,
            optim="adamw_torch_fused" if job["device"] in ("cpu", "cuda") else "adamw_torch",
            train_sampling_strategy="sequential",  # the batches were drawn beforehand
            save_strategy="no",
            use_cpu=job["device"] == "cpu",
            bf16=job["precision"] == "bf16",
            fp16=job["precision"] == "fp16",
        )
        peer = transformers.Trainer(
            model, arguments, collator(tokenizer, **padding), rows, callbacks=[Timer()]
        )
        ticks.append(clock(job))
        peer.train()
    return [end - start for start, end in pairwise(ticks)]


def padless(job):
    """The learner behind `hf-trainer train`, with default settings, on the job's batches."""
    from hf_trainer.learner import EncoderLearner
    from hf_trainer.settings import Settings
    from hf_trainer.world import join_world
    from padless.classify.inputs import Inputs
    from padless.data.examples import Examples
    from padless.data.schema import Schema
    from padless.data.splits import Splits
    from padless.devices.placement import choose_placement
    from padless.fitting.experiments import classifier_experiment

    # The whole training set follows them, since it decides which embedding rows are trained.
    rows = [row for batch in [*job["batches"], job["train"]] for row in batch]
    texts, pairs, labels = zip(*rows, strict=True)
    examples = Examples(Inputs(list(texts), list(pairs) if pairs[0] else None), np.array(labels))
    names = tuple(map(str, range(job["labels"])))
    splits = Splits(examples, None, None, Schema("single-label", names))
    size, steps = len(job["batches"][0]), len(job["batches"])
    settings = Settings(model=job["model"], recipe="plain", batch_size=size, max_steps=steps)
    placement = choose_placement(job["device"], None, job["precision"], "hf_trainer")
    with join_world(placement) as world:
        experiment = classifier_experiment("hf_trainer", settings, splits, placement)
        learner = EncoderLearner(experiment, splits, world)
        learner.plan.rows = lambda step: np.arange((step - 1) * size, step * size)
        ticks = [clock(job)]
        for step in range(1, steps + 1):
            learner.update(step, settings.lr)
            ticks.append(clock(job))
    return [end - start for start, end in pairwise(ticks)]


def pipeline(job):
    """The seconds that the transformers pipeline takes for the texts, at each batch size."""
    import transformers

    classify = transformers.pipeline(
        "text-classification", job["model"], device=job["device"], dtype=DTYPES[job["precision"]]
    )
    classify(job["texts"][:8], truncation=True)
    ticks = [clock(job)]
    for size in job["batch_sizes"]:
        classify(job["texts"], batch_size=size, truncation=True)
        ticks.append(clock(job))
    return [end - start for start, end in pairwise(ticks)]


def predict(job):
    from hf_trainer import Classifier

    classifier = Classifier.load(
        job["model"], **{k: job[k] for k in ("device", "precision", "fast")}
    )
    classifier.predict(job["texts"][:8])
    began = clock(job)
    classifier.predict(job["texts"])
    return [clock(job) - began]


def matmul(job):
    """The seconds of one 2048-cubed product, at best, in each library that is at hand."""
    a, b = torch.randn(2, 2048, 2048).to(job["device"], DTYPES[job["precision"]])
    ways = [lambda: a @ b]
    if (job["device"], job["precision"]) == ("cpu", "fp32"):
        if torch.backends.mkldnn.is_available():
            ways.append(lambda: torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], ""))
        ways.append(lambda: a.numpy() @ b.numpy())
    seconds = []
    for way in ways:
        ticks = [clock(job)]
        for _ in range(12):
            way()
            ticks.append(clock(job))
        seconds.append(min(end - start for start, end in pairwise(ticks)))
    return seconds


def peak_gb(job):
    if job["device"] != "cpu":
        return torch.accelerator.max_memory_allocated() / 1e9
    # Linux's getrusage starts from the parent's peak, and this figure does not.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


if __name__ == "__main__":
    file = Path(sys.argv[1])
    job = json.loads(file.read_text())
    work = {way.__name__: way for way in (trainer, padless, pipeline, predict, matmul)}
    file.write_text(json.dumps({"seconds": work[job["kind"]](job), "peak_gb": peak_gb(job)}))
