"""The timed processes of `hardware.py`. Each reads a job from a JSON file and writes its result.

The peer's process imports nothing of Padless. Each process first makes a short, untimed run, so
that no contender pays for imports or for starting the device.
"""

import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import torch
from encoder_jobs import DTYPES, clock


class Stopwatch:
    """Times a whole run, and its updates. It waits for the device only at their start and end."""

    def __init__(self, job):
        self.job, self.first, self.last = job, None, None
        gc.collect()
        if job["device"] in ("cuda", "npu"):
            torch.accelerator.empty_cache()
            torch.accelerator.reset_peak_memory_stats()
        self.began = clock(job)

    def before(self):
        self.first = self.first or clock(self.job)

    def after(self, step):
        if step == self.job["steps"]:
            self.last = clock(self.job)

    def result(self):
        result = {"updates": self.last - self.first, "whole": clock(self.job) - self.began}
        if self.job["device"] in ("cuda", "npu"):
            result["peak_gb"] = torch.accelerator.max_memory_reserved() / 1e9
        return result


def trainer_run(job, sampling, out):
    import transformers

    watch = Stopwatch(job)

    class Timer(transformers.TrainerCallback):
        def on_step_begin(self, *_, **__):
            watch.before()

        def on_step_end(self, _, state, *__, **___):
            watch.after(state.global_step)

    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    texts, labels = zip(*job["train"], strict=True)
    encoded = tokenizer(list(texts), truncation=True, max_length=512)
    rows = [
        {name: values[row] for name, values in encoded.items()} | {"label": int(label == "good")}
        for row, label in enumerate(labels)
    ]
    arguments = transformers.TrainingArguments(
        out,
        per_device_train_batch_size=job["batch_size"],
        max_steps=job["steps"],
        warmup_steps=0.1,
        weight_decay=0.01,
        optim="adamw_torch_fused" if job["device"] in ("cpu", "cuda") else "adamw_torch",
        train_sampling_strategy=sampling,
        save_strategy="epoch",
        disable_tqdm=True,
        use_cpu=job["device"] == "cpu",
        bf16=job["precision"] == "bf16",
        fp16=job["precision"] == "fp16",
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        job["model"], id2label={0: "bad", 1: "good"}, use_kernels=False
    )
    peer = transformers.Trainer(
        model, arguments, train_dataset=rows, processing_class=tokenizer, callbacks=[Timer()]
    )
    peer.train()
    peer.save_model()
    return watch.result()


def transformers_side(job, folder):
    import transformers

    trainer_run(shortened(job), "random", folder / "warm")
    runs = {
        name: trainer_run(job, sampling, folder / sampling)
        for name, sampling in (("Trainer", "random"), ("Trainer, grouped", "group_by_length"))
    }
    classify = transformers.pipeline(
        "text-classification",
        str(folder / "random"),
        device=job["device"],
        dtype=DTYPES[job["precision"]],
        model_kwargs={"use_kernels": False},
    )

    def predict(size):
        return lambda texts: [row["label"] for row in classify(texts, batch_size=size)]

    sizes = (1, 4) if job["device"] == "cpu" else (32, 128)
    tried = [time_prediction(job, predict(size)) for size in sizes]
    return {"runs": runs, "predict": min(tried, key=lambda result: result["seconds"])}


def padless_run(job, out, crash_at=None, **settings):
    """A real `train`, and the loss of each update."""
    from hf_trainer import Classifier
    from hf_trainer.learner import EncoderLearner

    watch, losses, update = Stopwatch(job), {}, EncoderLearner.update

    def watched(learner, step, lr):
        watch.before()
        result = update(learner, step, lr)
        losses[step] = result.loss
        if step == crash_at:
            raise InterruptedError
        watch.after(step)
        return result

    settings |= {name: job[name] for name in ("device", "precision", "batch_size")}
    settings |= {"recipe": "plain", "max_steps": job["steps"], "lr": 5e-5}
    classifier = Classifier(job["model"], out=out, **settings)
    EncoderLearner.update = watched
    try:
        classifier.train([tuple(row) for row in job["train"]], valid="none")
    except Exception:
        if crash_at not in losses:
            raise
        return None, losses
    finally:
        EncoderLearner.update = update
    return watch.result(), losses


def padless_side(job, folder):
    from hf_trainer import Classifier

    ways = {"Padless": {}}
    if job["device"] == "cuda" and job["precision"] != "fp32":
        ways = {"Padless": {"cuda_graphs": "on"}, "Padless, no graphs": {"cuda_graphs": "off"}}
    padless_run(shortened(job), folder / "warm", **ways["Padless"])
    runs = {name: padless_run(job, folder / name, **more)[0] for name, more in ways.items()}

    # The update after the checkpoint is made twice: before the crash, and after it.
    short = job | {"steps": min(job["steps"], 40)}
    half = short["steps"] // 2
    more = ways["Padless"] | {"save_every": half}
    _, before = padless_run(short, folder / "cut", crash_at=half + 1, **more)
    resumed, after = padless_run(short, folder / "cut", **more)
    resume = {
        "seconds": resumed["whole"],
        "exact": min(after) == half + 1 and after[half + 1] == before[half + 1],
    }

    options = {name: job[name] for name in ("device", "precision")}
    classifier = Classifier.load(folder / "Padless", **options)
    predict = time_prediction(job, lambda texts: [p.prediction for p in classifier.predict(texts)])
    return {"runs": runs, "resume": resume, "predict": predict}


def shortened(job):
    return job | {"steps": 1, "train": sorted(job["train"], key=lambda row: len(row[0]))[:64]}


def time_prediction(job, predict):
    texts, labels = (list(column) for column in zip(*job["test"], strict=True))
    predict(texts[:8])
    began = time.perf_counter()
    answers = predict(texts)
    seconds = time.perf_counter() - began
    right = sum(answer == label for answer, label in zip(answers, labels, strict=True))
    return {"seconds": seconds, "accuracy": right / len(texts)}


if __name__ == "__main__":
    file = Path(sys.argv[1])
    job = json.loads(file.read_text())
    side = {"transformers": transformers_side, "padless": padless_side}[job["kind"]]
    with tempfile.TemporaryDirectory() as scratch:
        file.write_text(json.dumps(side(job, Path(scratch))))
