"""A model that fairseq_bart pre-trained is fine-tuned by hf_trainer, in its own environment."""

import json
import random

import pytest

SMALLEST = "--encoder-embed-dim 32 --encoder-ffn-embed-dim 64 --decoder-ffn-embed-dim 64"


@pytest.mark.slow
def test_a_pretrained_bart_becomes_a_classifier(env_bin, run, tmp_path):
    choose = random.Random(0).choice
    verdicts = {"good": ["fine", "splendid", "superb"], "bad": ["awful", "dull", "broken"]}
    rows = [
        (f"The {choose(['room', 'film', 'meal'])} of day {day} was {choose(words)}.", label)
        for day in range(100)
        for label, words in verdicts.items()
    ]
    (tmp_path / "corpus.txt").write_text("".join(f"{text}\n" for text, _ in rows))
    (tmp_path / "labelled.csv").write_text("\n".join(map(",".join, [("text", "label"), *rows])))

    run(
        *(env_bin("fairseq_bart") / "fairseq-bart", "train", "corpus.txt", "--out", "bart"),
        *("--model", "tiny", "--fairseq", SMALLEST, "--vocab-size", "320", "--epochs", "2"),
        cwd=tmp_path,
        XDG_CACHE_HOME=tmp_path / "cache",
    )
    printed = run(
        *(env_bin("hf_trainer") / "hf-trainer", "train", "labelled.csv", "--out", "classifier"),
        *("--model", "bart/best_model", "--recipe", "plain", "--json"),
        *("--lr", "3e-3", "--epochs", "8"),
        cwd=tmp_path,
    )

    assert json.loads(printed)["metrics"]["valid"]["accuracy"] >= 0.9
    config = json.loads((tmp_path / "classifier/best_model/config.json").read_text())
    assert (config["model_type"], config["d_model"]) == ("bart", 32)
