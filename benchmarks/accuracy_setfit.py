"""SetFit's side of `accuracy.py`: TRAIN.csv TEST.csv MODEL OUT. It has its own environment.

It draws 20 pairs of each kind for a row, as SetFit's paper does, up to 500 updates of 16 pairs.
SetFit's own default takes every pair: 36,000 updates for 770 rows.
"""

import csv
import json
import sys
from pathlib import Path

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def read(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return Dataset.from_list(list(csv.DictReader(file)))


train, test, name, out = read(sys.argv[1]), read(sys.argv[2]), *sys.argv[3:]
model = SetFitModel.from_pretrained(name)
arguments = TrainingArguments(
    out, num_iterations=20, max_steps=500, save_strategy="no", report_to="none"
)
Trainer(model, arguments, train_dataset=train).train()
answers = model.predict(list(test["text"]))
hits = sum(answer == label for answer, label in zip(answers, test["label"], strict=True))
print("\n" + json.dumps({"accuracy": int(hits) / len(test)}))
