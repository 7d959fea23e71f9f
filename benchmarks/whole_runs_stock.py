"""An epoch of `transformers.Trainer`, as the peer of `whole_runs.py`.

`sorted` puts all rows in order of length, which pads less than `group_by_length` does.
"""

import csv
import json
import sys
from pathlib import Path

import transformers

data, name, out, order = sys.argv[1:]
with Path(data).open(encoding="utf-8", newline="") as file:
    table = list(csv.DictReader(file))
labels = sorted({row["label"] for row in table})
tokenizer = transformers.AutoTokenizer.from_pretrained(name, model_max_length=512)
rows = [{**tokenizer(r["text"], truncation=True), "label": labels.index(r["label"])} for r in table]
rows.sort(key=lambda row: -len(row["input_ids"]))
arguments = transformers.TrainingArguments(
    f"{out}/stock",
    per_device_train_batch_size=16,
    num_train_epochs=1,
    optim="adamw_torch_fused",
    train_sampling_strategy="sequential" if order == "sorted" else "random",
    save_strategy="no",
)
model = transformers.AutoModelForSequenceClassification.from_pretrained(
    name, num_labels=len(labels)
)
trainer = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
trainer.train()
trainer.save_model()
print(json.dumps({"steps": trainer.state.global_step}))
