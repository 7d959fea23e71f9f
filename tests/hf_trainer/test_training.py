import json
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from hf_trainer import Classifier
from hf_trainer.encoder import load_network
from hf_trainer.learner import EncoderLearner
from jobs import losses
from padless import UserError
from tiny_encoders import save_tiny
from toy import reviews

Plain = partial(Classifier, recipe="plain")


def weights(run):
    return load_file(run / "best_model" / "model.safetensors")


def test_a_tiny_model_learns_single_labels(trained):
    assert trained.evaluate(reviews(60, seed=9)).metrics["accuracy"] > 0.95


def test_the_best_model_loads_in_plain_transformers_with_the_users_labels(trained):
    pipeline = transformers.pipeline("text-classification", str(trained.run / "best_model"))
    answers = pipeline(["the room was lovely", "we was awful today"])
    assert [answer["label"] for answer in answers] == ["good", "bad"]


def test_no_kernels_are_taken_from_the_hub(trained):
    folder = trained.run / "best_model"
    assert transformers.AutoModelForSequenceClassification.from_pretrained(folder).use_kernels
    assert not load_network(folder).use_kernels


def test_pairs_are_learned_from_the_second_text(encoder, tmp_path):
    def rows(seed):
        neutral = reviews(160, seed + 1, signals=(("", "the"),))
        return [
            (a, b, label) for (a, _), (b, label) in zip(neutral, reviews(160, seed), strict=True)
        ]

    classifier = Plain(encoder, lr=3e-3, epochs=8, out=tmp_path)
    classifier.train(rows(0))
    assert classifier.evaluate(rows(5)).metrics["accuracy"] > 0.9
    assert classifier.predict("the room", "it was lovely")[0].prediction == "good"


def test_several_labels_are_learned_and_thresholds_travel_with_the_model(encoder, tmp_path):
    signals = [(["price"], "cheap"), (["speed"], "slow"), (["price", "speed"], "cheap slow")]
    classifier = Plain(encoder, lr=3e-3, epochs=12, class_weights="balanced", out=tmp_path)
    classifier.train(reviews(180, signals=signals))
    loaded = Classifier.load(tmp_path / "best_model")
    assert loaded.evaluate(reviews(60, 9, signals)).metrics["micro_f1"] > 0.95  # "both" gets 0.8
    assert loaded.predict("the food was cheap and slow")[0].prediction == ["price", "speed"]
    assert len(loaded.predictor.head.calibration.thresholds) == 2


def test_a_regressor_learns_and_answers_in_the_users_units(encoder, tmp_path):
    signals = [(1000.5, "one"), (2000.5, "two"), (3000.5, "three"), (4000.5, "four")]
    classifier = Plain(encoder, lr=3e-3, epochs=12, task="regression", out=tmp_path)
    result = classifier.train(reviews(200, signals=signals))
    metrics = classifier.evaluate(reviews(60, 9, signals)).metrics
    assert metrics["pearson"] > 0.9
    assert max(metrics["mse"], result.metrics["valid"]["mse"]) < 500**2
    stock = transformers.pipeline("text-classification", str(tmp_path / "best_model"))
    text = "the room was four today"
    assert stock(text)[0]["score"] == pytest.approx(classifier.predict(text)[0].prediction, 1e-4)


def test_lora_trains_adapters_and_saves_them_merged(encoder, data, tmp_path):
    classifier = Plain(encoder, lora_rank=4, lr=1e-2, epochs=8, out=tmp_path)
    result = classifier.train(data, valid=reviews(40, seed=3))
    assert result.metrics["valid"]["accuracy"] > 0.9
    reloaded = classifier.evaluate(reviews(40, seed=3)).metrics
    assert reloaded["loss"] == pytest.approx(result.metrics["valid"]["loss"], abs=1e-5)
    before, after = load_file(f"{encoder}/model.safetensors"), weights(tmp_path)
    assert not any("lora" in name for name in after)
    frozen, adapted = "embeddings.word_embeddings.weight", "encoder.layer.0.output.dense.weight"
    assert torch.equal(before[frozen], after[f"bert.{frozen}"])
    assert not torch.equal(before[adapted], after[f"bert.{adapted}"])


def test_class_weights_pull_doubtful_rows_towards_the_heavy_class(encoder, tmp_path):
    noise = reviews(64, signals=(("a", "the"), ("b", "the")))
    classifier = Plain(encoder, lr=3e-3, epochs=8, class_weights="b=9", out=tmp_path)
    classifier.train(noise, valid="none")
    assert classifier.predict("the room was")[0].probabilities["b"] > 0.75


@pytest.mark.parametrize(
    "change",
    [
        {"padding": "longest"},
        {"padding": "max"},
        {"tokens_per_pass": 25},
        {"padding": "longest", "tokens_per_pass": 40},
        {"batch_size": 4, "grad_accum": 4},
    ],
    ids=str,
)
def test_padding_passes_and_accumulation_do_not_change_the_updates(
    encoder, tmp_path, monkeypatch, change
):
    # Softmax cancels a key's bias, so its gradient is rounding error alone. Divided by Adam's
    # usual 1e-8, that moves it by up to 1e-4, differently for each CPU and number of threads.
    monkeypatch.setattr(torch.optim, "AdamW", partial(torch.optim.AdamW, eps=1e-5))
    settings = {"dropout": 0, "lr": 1e-3, "epochs": 2, "class_weights": "good=3", "max_length": 32}
    for name, extra in (("plain", {}), ("changed", change)):
        Plain(encoder, **settings | extra, out=tmp_path / name).train(reviews(37), valid="none")
    assert len(losses(tmp_path / "plain")) == 6
    np.testing.assert_allclose(losses(tmp_path / "changed"), losses(tmp_path / "plain"), atol=1e-5)
    torch.testing.assert_close(
        weights(tmp_path / "changed"), weights(tmp_path / "plain"), atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("extra", [{}, {"lora_rank": 2}, {"precision": "bf16"}], ids=str)
def test_a_resumed_run_is_bit_identical(train_whole_and_cut, tmp_path, extra):
    settings = {"lr": 1e-3, "epochs": 2, "save_every": 4, "valid": "none"} | extra
    train_whole_and_cut(settings)
    torch.testing.assert_close(
        weights(tmp_path / "cut"), weights(tmp_path / "whole"), atol=0, rtol=0
    )
    assert losses(tmp_path / "cut") == losses(tmp_path / "whole")


def test_an_uncovered_architecture_trains_padded_and_says_so(data, tmp_path, capsys):
    classifier = Plain(save_tiny(tmp_path / "roformer", "roformer"), lr=3e-3, epochs=6)
    result = classifier.train(data, out=tmp_path / "run")
    assert "stay padded" in capsys.readouterr().err
    assert result.metrics["valid"]["accuracy"] > 0.9
    alone, among = (classifier.predict(["it was lovely", *rest])[0] for rest in ([], ["a a a a"]))
    assert alone.confidence == pytest.approx(among.confidence, abs=1e-5)


def test_a_run_can_start_from_another_with_other_labels(trained, tmp_path):
    three = reviews(30, signals=(("x", "one"), ("y", "two"), ("z", "three")))
    Plain(trained.run, max_steps=1, out=tmp_path).train(three)
    config = json.loads((tmp_path / "best_model" / "config.json").read_text())
    assert config["label2id"] == {"x": 0, "y": 1, "z": 2}


def test_long_texts_are_cut_with_a_warning_in_training_and_prediction(encoder, tmp_path, capsys):
    classifier = Plain(encoder, max_length=8, max_steps=1, out=tmp_path)
    classifier.train(reviews(30))
    assert "longer than 8 tokens" in capsys.readouterr().err
    start = "the room was quite lovely today"
    short, long = classifier.predict([start, start + " awful" * 500])
    assert long.confidence == pytest.approx(short.confidence, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_length": 999}, "at most 160 tokens"),
        ({"model": "./no/such/folder"}, "no such folder"),
        ({"class_weights": "great=2"}, "The labels: bad, good"),
        ({"best_metric": "pearson"}, "accuracy"),
        ({"lora_alpha": 4}, "--lora-rank"),
    ],
)
def test_wrong_settings_are_explained_and_leave_no_folder(encoder, data, tmp_path, settings, words):
    with pytest.raises(UserError, match=words):
        Classifier(**{"model": encoder} | settings, out=tmp_path / "run").train(data)
    assert not (tmp_path / "run").exists()


def test_a_folder_without_a_vocabulary_is_refused(data, tmp_path):
    save_tiny(tmp_path / "model")
    for file in (tmp_path / "model").glob("token*"):
        file.unlink()
    with pytest.raises(UserError, match="tokenizer's files"):
        Classifier(tmp_path / "model", out=tmp_path / "run").train(data)


def test_a_nan_gradient_under_a_finite_loss_saves_no_model(encoder, data, tmp_path, monkeypatch):
    update = EncoderLearner.update

    def poisoned(self, step, lr):
        self.model.network.classifier.weight.register_hook(lambda grad: grad * torch.nan)
        return update(self, step, lr)

    monkeypatch.setattr(EncoderLearner, "update", poisoned)
    with pytest.raises(UserError, match="NaN at step 1"):
        Plain(encoder, max_steps=1, valid="none", clip=0, out=tmp_path).train(data)
    assert not (tmp_path / "best_model").exists()
