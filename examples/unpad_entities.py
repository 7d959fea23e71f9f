"""Named entities with a stock `Trainer`. One line makes it padding-free.

    uv run --package hf_trainer python examples/unpad_entities.py train.conll dev.conll

A file has a word, a tab and a tag on each line, and a blank line after each sentence, as WNUT 2017.
"""

import argparse
from itertools import groupby
from pathlib import Path

import transformers

import hf_trainer

IGNORED = -100


def read_sentences(path):
    """Each as (words, tags)."""
    lines = [line.split() for line in path.read_text(encoding="utf-8").split("\n")]
    sentences = [list(group) for filled, group in groupby(lines, bool) if filled]
    return [([row[0] for row in rows], [row[-1] for row in rows]) for rows in sentences]


def encode(tokenizer, words, labels):
    """A word's label goes to its first token."""
    row = tokenizer(words, is_split_into_words=True, truncation=True, max_length=512)
    places = row.word_ids()
    row["labels"] = [
        IGNORED if word in (None, before) else labels[word]
        for before, word in zip([None, *places], places, strict=False)
    ]
    return dict(row)


def accuracy(found):
    guesses, labels = found
    return {"accuracy": (guesses == labels)[labels != IGNORED].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("valid", type=Path)
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--lr", type=float, default=5e-5)
    parser.add_argument("--out", default="runs/entities")
    options = parser.parse_args()

    splits = [read_sentences(path) for path in (options.train, options.valid)]
    tags = sorted({tag for split in splits for _, row in split for tag in row})
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    train, valid = (
        [encode(tokenizer, words, [tags.index(tag) for tag in row]) for words, row in split]
        for split in splits
    )
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        options.model, id2label=dict(enumerate(tags))
    )

    hf_trainer.unpad(model)

    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(
            options.out, per_device_train_batch_size=16, learning_rate=options.lr
        ),
        transformers.DataCollatorForTokenClassification(tokenizer),
        train,
        valid,
        processing_class=tokenizer,
        compute_metrics=accuracy,
        preprocess_logits_for_metrics=lambda logits, _: logits.argmax(dim=-1),
    )
    trainer.train()
    trainer.save_model()
    print(f"words tagged right: {trainer.evaluate()['eval_accuracy']:.1%}")


if __name__ == "__main__":
    main()
