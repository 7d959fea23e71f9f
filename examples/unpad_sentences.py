"""Sentence embeddings with sentence-transformers' own trainer. One line makes it padding-free.

    uv run --package hf_trainer --with sentence-transformers,datasets \
        python examples/unpad_sentences.py pairs.jsonl

Each line of the file is a JSON object with two texts that belong together.
"""

import argparse
import json
from pathlib import Path

from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

import hf_trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--out", default="runs/sentences")
    options = parser.parse_args()

    with options.pairs.open(encoding="utf-8") as lines:
        pairs = Dataset.from_list([json.loads(line) for line in lines if line.strip()])
    model = SentenceTransformer(options.model)

    hf_trainer.unpad(model)

    arguments = SentenceTransformerTrainingArguments(
        options.out, num_train_epochs=1, per_device_train_batch_size=32
    )
    loss = MultipleNegativesRankingLoss(model)
    SentenceTransformerTrainer(model, arguments, pairs, loss=loss).train()
    model.save_pretrained(options.out)


if __name__ == "__main__":
    main()
