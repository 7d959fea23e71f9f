"""For entities.py: transformers' recipe for token classification, fitted to a time limit.

It has the usual settings: a rate of 5e-5 that warms up and decays, batches of 16 grouped by length,
and a tag on each word's first piece. It keeps the last model, so no time goes on validation.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import transformers

folder, began, limit, name = Path(sys.argv[1]), *map(float, sys.argv[2:4]), sys.argv[4]
train, test = (
    [*map(json.loads, (folder / f"{split}.jsonl").read_text().splitlines())]
    for split in ("train", "test")
)
labels = sorted({span[2] for row in train for span in row["label"]})
tags = ["O", *(f"{part}-{label}" for label in labels for part in "BI")]
is_chinese = "chinese" in name
options = {"do_lower_case": True} if is_chinese else {"add_prefix_space": True}
tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
# Data that came as tokens keeps them.
is_split = all(not row["text"][span[1] :][:1].strip() for row in train for span in row["label"])
WORD = re.compile(r"[A-Za-z0-9]+|\S" if is_chinese else r"\S+" if is_split else r"\w+|\S")


def encode(row):
    """The model's inputs, and the place, start and end of each word."""
    words = [*WORD.finditer(row["text"])]
    inputs = tokenizer([w[0] for w in words], is_split_into_words=True, truncation=True)
    firsts = {word: at for at, word in reversed([*enumerate(inputs.word_ids())])}
    placed = [(firsts[at], *word.span()) for at, word in enumerate(words) if at in firsts]
    inputs["labels"] = [-100] * len(inputs["input_ids"])
    for place, start, end in placed:
        own = [
            ("I-" if a < start else "B-") + x for a, b, x in row["label"] if a < end and start < b
        ]
        inputs["labels"][place] = tags.index(own[0]) if own and own[0] in tags else 0
    return dict(inputs), placed


def trainer(model, steps, grouped):
    arguments = transformers.TrainingArguments(
        folder / "stock",
        max_steps=steps,
        learning_rate=5e-5,
        warmup_steps=steps // 10,
        weight_decay=0.01,
        per_device_train_batch_size=16,
        train_sampling_strategy="group_by_length" if grouped else "random",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    return transformers.Trainer(model, arguments, collator, rows)


def seconds_a_token(model):
    """From two passes over rows of like length, as grouping makes them."""
    middle = sorted(rows, key=lambda row: len(row["input_ids"]))[len(rows) // 2 :][:16]
    batch = transformers.DataCollatorForTokenClassification(tokenizer)(middle)
    for _ in range(2):
        start = time.time()
        model.train()(**batch).loss.backward()
    model.zero_grad()
    return (time.time() - start) / batch["input_ids"].numel()


rows = [encode(row)[0] for row in train]
model = transformers.AutoModelForTokenClassification.from_pretrained(name, num_labels=len(tags))
# The optimizer and the padding that is left add about a tenth.
a_step = 1.1 * seconds_a_token(model) * 16 * np.mean([len(row["input_ids"]) for row in rows])
steps = max(1, min(int((began + limit - time.time()) / a_step), 20 * len(rows) // 16))
trainer(model, steps, grouped=True).train()
seconds = time.time() - began

encoded, spans = [*map(encode, test)], []
logits = trainer(model, 1, grouped=False).predict([inputs for inputs, _ in encoded]).predictions
for (_, placed), row in zip(encoded, logits.argmax(axis=-1), strict=True):
    found, before = [], "O"
    for place, start, end in placed:
        tag = tags[row[place]]
        if tag[0] == "I" and tag[2:] == before[2:]:
            found[-1][1] = end
        elif tag != "O":  # a stray I- begins an entity, as in the pipeline
            found.append([start, end, tag[2:]])
        before = tag
    spans.append(found)
print(json.dumps({"spans": spans, "seconds": seconds, "model": name, "steps": steps}))
