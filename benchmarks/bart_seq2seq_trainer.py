"""The peer of bart_pairs.py: `bart_seq2seq_trainer.py TRAIN TEST RUN`, with the settings of RUN."""

import json
import sys
import tempfile
from pathlib import Path

import transformers

train, test, run = map(Path, sys.argv[1:])
settings = json.loads((run / "run.json").read_text(encoding="utf-8"))["settings"]
tokenizer = transformers.AutoTokenizer.from_pretrained(settings["model"])
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(settings["model"])


def encoded(path):
    rows = map(json.loads, path.read_text().splitlines())
    return [dict(tokenizer(row["source"], text_target=row["target"])) for row in rows]


with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.Seq2SeqTrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=settings["batch_size"],
        per_device_eval_batch_size=32,
        learning_rate=settings["lr"],
        warmup_steps=settings["warmup"],
        weight_decay=settings["weight_decay"],
        label_smoothing_factor=settings["label_smoothing"],
        optim="adamw_torch_fused",
        bf16=settings["precision"] == "bf16",
        use_cpu=True,
        save_strategy="no",
        disable_tqdm=True,
        predict_with_generate=True,
        # The same search as ours. bart-base's own bans repeated trigrams, and stops at 20 tokens.
        generation_config=transformers.GenerationConfig.from_pretrained(run / "best_model"),
    )
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    trainer = transformers.Seq2SeqTrainer(model, arguments, collator, encoded(train))
    seconds = trainer.train().metrics["train_runtime"]
    ids = trainer.predict(encoded(test)).predictions
ids[ids < 0] = tokenizer.pad_token_id
outputs = [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]
print(json.dumps({"seconds": seconds, "outputs": outputs}))
