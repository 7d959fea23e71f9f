"""Whether `train` learns what transformers.Trainer learns, on a real model and recipe.

    uv run --package hf_trainer python benchmarks/agreement.py DATA --config RECIPE [--steps N]

Both start from the same weights and get the same batches, with dropout off. The peer is the stock
model with its own tokenizer, optimizer and schedule. It takes each batch two padded rows at a time,
which keeps its memory small. DATA must be a single-label task.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

from hf_trainer import Classifier
from hf_trainer.pretrained import load_tokenizer
from hf_trainer.settings import Settings
from padless.batching import BatchPlan
from padless.config import load_settings
from padless.data.splits import load_splits
from padless.runs.metrics_log import read_metrics
from padless.schedule import Schedule

HELD_OUT = 100


def ours(settings, rows, held_out, out):
    classifier = Classifier(**settings.model_dump(exclude_unset=True), out=out)
    classifier.train(rows, valid="none")
    texts, *pairs, _ = map(list, zip(*held_out, strict=True))
    answers = classifier.predict(texts, *pairs)
    losses = [line["loss"] for line in read_metrics(out) if line["split"] == "train"]
    return np.array(losses), np.array([list(found.probabilities.values()) for found in answers])


def peer(settings, rows, held_out, out):
    labels = sorted({row[-1] for row in rows})
    tokenizer = load_tokenizer(settings.model)

    def encoded(part):
        cut = {"truncation": True, "max_length": settings.max_length}
        return [{**tokenizer(*texts, **cut), "label": labels.index(y)} for *texts, y in part]

    torch.manual_seed(settings.seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        settings.model, num_labels=len(labels)
    )
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    arguments = transformers.TrainingArguments(
        out,
        per_device_train_batch_size=2,
        per_device_eval_batch_size=2,
        gradient_accumulation_steps=settings.batch_size // 2,
        num_train_epochs=1,
        learning_rate=settings.lr,
        lr_scheduler_type=settings.lr_schedule,
        weight_decay=settings.weight_decay,
        max_grad_norm=settings.clip,
        train_sampling_strategy="sequential",
        logging_steps=1,
        save_strategy="no",
        disable_tqdm=True,
        use_cpu=True,
    )
    trainer = transformers.Trainer(
        model, arguments, train_dataset=encoded(rows), processing_class=tokenizer
    )
    # These heads ignore `num_items_in_batch`, so Trainer would add up the parts' mean losses.
    trainer.model_accepts_loss_kwargs = False
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    logits = torch.tensor(trainer.predict(encoded(held_out)).predictions)
    losses = [line["loss"] for line in trainer.state.log_history if "loss" in line]
    return np.array(losses), logits.softmax(dim=1).numpy()


def compare(settings, rows, held_out):
    """One epoch over `rows`, which fill whole batches. Rows are (text, [pair,] label)."""
    # Trainer's warm-up begins with an update at a rate of zero, and ours does not.
    fixed = {"dropout": 0, "warmup": 0, "epochs": 1, "log_every": 1, "device": "cpu"}
    given = settings.model_dump(exclude_unset=True) | {"recipe": "plain"}
    settings, _ = load_settings(Settings, given | fixed)
    schedule = Schedule.of(settings, len(rows), devices=1)
    plan = BatchPlan(np.ones(len(rows), np.int64), schedule, settings.seed)
    drawn = [rows[row] for step in range(schedule.steps) for row in plan.rows(step + 1)]
    with tempfile.TemporaryDirectory() as folder:
        losses, answers = ours(settings, rows, held_out, Path(folder, "ours"))
        peer_losses, peer_answers = peer(settings, drawn, held_out, Path(folder, "peer"))
    return {
        "losses": losses.tolist(),
        "peer_losses": peer_losses.tolist(),
        "largest_loss_difference": float(np.abs(losses - peer_losses).max()),
        "largest_probability_difference": float(np.abs(answers - peer_answers).max()),
        "same_answers": float((answers.argmax(axis=1) == peer_answers.argmax(axis=1)).mean()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--config", required=True)
    parser.add_argument("--steps", type=int, default=15)
    options = parser.parse_args()
    settings, _ = load_settings(Settings, None, options.config)
    if settings.batch_size % 2:
        parser.error("the recipe's batch_size must be even")
    train = load_splits(options.data, settings.read_options(), valid="none", test="none").train
    labels = [f"class {target:06}" for target in train.targets]  # both sides sort these alike
    columns = [train.texts, *filter(None, [train.text_pairs]), labels]
    rows = list(zip(*columns, strict=True))
    np.random.default_rng(settings.seed).shuffle(rows)
    trained = rows[HELD_OUT : HELD_OUT + options.steps * settings.batch_size]
    print(json.dumps(compare(settings, trained, rows[:HELD_OUT]), indent=2))


if __name__ == "__main__":
    main()
