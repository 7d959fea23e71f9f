"""`--recipe auto`, the default."""

import copy
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from hf_trainer import Classifier
from hf_trainer.choices import candidates
from hf_trainer.learner import EncoderLearner
from hf_trainer.model import output_layer
from hf_trainer.pooling import add_mean_pooling, freeze_pooling, pooler
from hf_trainer.recipe import stages as recipe
from hf_trainer.recipe.budget import Budget, untimed_plan
from hf_trainer.recipe.speed import Speed
from hf_trainer.settings import Settings
from hf_trainer.unpadding import unpad
from jobs import history
from padless import UserError
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.devices.placement import CPU, Placement
from padless.fitting.experiments import classifier_experiment, planned_experiment
from padless.models.head import Head
from padless.models.loading import load_model
from padless.runs.record import read_record
from padless.schedule import Schedule
from tiny_encoders import (
    FAMILIES,
    Unblended,
    assert_same_training_step,
    make_batch,
    save_tiny,
    tiny_model,
)
from toy import reviews

TEXTS = ["the room was lovely", "we was awful today and the food was very awful", "a"]


def weights(run):
    return load_file(Path(run) / "best_model" / "model.safetensors")


def assert_same_model(first, second):
    torch.testing.assert_close(weights(first), weights(second), atol=0, rtol=0)


def assert_plain_transformers_agrees(run):
    """On a padded batch. Logits, since only Padless applies the temperature."""
    folder = run / "best_model"
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    batch = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True)
    expected = stock(**batch.convert_to_tensors("pt")).logits.detach()
    encoder = load_model(folder, CPU, replace(Head.load(folder), kind="encoder"))
    found = encoder.scores(Inputs(TEXTS)).logits
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


def make_splits(rows, labels=2, text="the room was lovely", pairs=False, held=0):
    def part(count):
        texts = [f"{text} {row}" for row in range(count)]
        return Examples(Inputs(texts, texts if pairs else None), np.arange(count) % labels)

    schema = Schema("single-label", tuple(map(str, range(labels))), pairs=pairs)
    return Splits(part(rows), part(held) if held else None, part(held) if held else None, schema)


@pytest.fixture(scope="module")
def auto(encoder, tmp_path_factory):
    out = tmp_path_factory.mktemp("auto") / "run"
    return Unblended(encoder, out=out).train(reviews(150), test=reviews(60, seed=9))


@pytest.fixture
def at_update(monkeypatch):
    """Call something before a real update: not one of those that are only timed."""

    def arrange(step, action):
        update = EncoderLearner.update

        def updating(self, number, lr):
            if lr and number == step:
                monkeypatch.setattr(EncoderLearner, "update", update)
                action()
            return update(self, number, lr)

        monkeypatch.setattr(EncoderLearner, "update", updating)

    return arrange


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "ernie"])
def test_the_added_layer_gives_the_mean_of_the_real_tokens(family):
    model = tiny_model(family, initializer_range=0.2).eval()
    batch, seen = make_batch(model), []
    mask = batch["attention_mask"][..., None]
    hidden = model.base_model(batch["input_ids"], mask[..., 0]).last_hidden_state
    add_mean_pooling(model)
    pooler(model).register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model(**batch)
    mean = torch.nn.functional.layer_norm((hidden * mask).sum(1) / mask.sum(1), [32])
    torch.testing.assert_close(seen[0], mean, atol=0.03, rtol=0)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "mpnet"])
@pytest.mark.parametrize("changed", [False, True])
def test_the_added_layer_is_skipped_unless_it_was_trained_since(family, changed):
    stock = tiny_model(family, initializer_range=0.2)
    add_mean_pooling(stock)
    products = [m for m in stock.base_model.modules() if type(m) is torch.nn.Linear]
    products[-3].weight.data[0, 1] += changed
    freeze_pooling(stock)
    fast, calls = unpad(copy.deepcopy(stock)), []
    last = [m for m in fast.base_model.modules() if type(m) is torch.nn.Linear][-3]
    last.register_forward_hook(lambda *_: calls.append(1))
    assert_same_training_step(stock, fast, make_batch(stock))
    assert len(calls) == changed


@pytest.mark.parametrize("head", ["ForSequenceClassification", "ForTokenClassification"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_output_layer_is_the_one_that_gives_the_logits(family, head):
    model, seen = tiny_model(family, head=head).eval(), []
    output_layer(model).register_forward_hook(lambda _, __, out: seen.append(out))
    assert torch.equal(model(make_batch(model)["input_ids"]).logits, seen[-1])


def test_many_labels_of_few_rows_get_one_epoch_if_neighbours_help():
    def plan(rows, labels, **settings):
        found = untimed_plan(Settings(**settings), make_splits(rows, labels), config, 1)
        return found["max_steps"], found.get("lr")

    config = tiny_model("bert").config
    assert plan(770, 77) == (49, 1e-4)
    assert plan(770, 77, blend=False) == plan(770, 7) == (147, 5e-5)


@pytest.mark.slow
def test_the_baseline_from_another_core_is_the_same(encoder, data, tmp_path):
    program = "import sys; from hf_trainer import Classifier; "
    program += "from padless.models.tfidf import Tfidf; Tfidf.fit = None; "  # only the child has it
    program += "Classifier(sys.argv[1], epochs=0, out=sys.argv[3]).train(sys.argv[2])"
    arguments = [sys.executable, "-c", program, encoder, data, tmp_path / "a"]
    subprocess.run(arguments, check=True, env=os.environ | {"OMP_NUM_THREADS": "2"})
    here = Classifier(encoder, epochs=0, out=tmp_path / "b").train(data)
    assert read_record(tmp_path / "a").results.baseline == here.baseline


def test_an_xlm_roberta_with_the_vectors_of_release_0_2_still_works(tmp_path, monkeypatch):
    encoder, run = save_tiny(tmp_path / "encoder", "xlm-roberta"), tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(
            "hf_trainer.encoder.output_layer", lambda n: n.roberta.encoder.layer[-1].output.dense
        )
        Classifier(encoder, recipe="plain", max_steps=3, out=run).train(reviews(60))
        expected = Classifier.load(run).predict(TEXTS)
    assert Classifier.load(run).predict(TEXTS) == expected and expected[0].familiarity is not None
    assert Classifier.load(Classifier.load(run).export().out).predict(TEXTS)[0].familiarity is None
    rows = reviews(40, 1, (("price", "cheap"), ("speed", "slow"), ("good", "lovely")))
    Unblended(run, out=tmp_path / "update").train(rows)
    assert len(Classifier.load(tmp_path / "update").predict(TEXTS)[0].probabilities) == 4


def test_xlm_roberta_learns_from_its_frozen_vectors(tmp_path):
    encoder = save_tiny(tmp_path / "encoder", "xlm-roberta")
    result = Unblended(encoder, epochs=0, out=tmp_path / "run").train(reviews(150))
    assert result.metrics["valid"]["accuracy"] > 0.8
    assert_plain_transformers_agrees(result.run)


def test_few_rows_all_train_and_each_score_names_its_model(auto):
    record = read_record(auto.run)
    assert (record.data["train"].rows, "valid" in record.data) == (150, False)
    assert auto.best_step == auto.steps >= 40
    assert min(auto.metrics[split]["accuracy"] for split in ("valid", "test")) > 0.9
    assert "frozen encoder" in auto.scored["valid"] and "cross-validation" in auto.scored["valid"]
    assert "saved model" in auto.scored["test"]
    assert (
        auto.baseline["valid"].keys() == auto.baseline["test"].keys() == auto.metrics["test"].keys()
    )
    for file in ("report.html", "best_model/README.md"):
        assert auto.scored["valid"] in (auto.run / file).read_text(encoding="utf-8")


def test_plain_transformers_gives_the_same_answers(auto):
    assert_plain_transformers_agrees(auto.run)


def test_the_estimate_is_not_flattered_by_rows_that_the_head_has_seen(encoder, tmp_path, capsys):
    random = np.random.default_rng(0)
    noise = [(text, random.choice(["a", "b"])) for text, _ in reviews(40)] * 2
    classifier = Unblended(encoder, max_steps=0, out=tmp_path)
    estimate = classifier.train(noise).metrics["valid"]["accuracy"]
    assert estimate < 0.65 < 0.75 < classifier.evaluate(noise).metrics["accuracy"]
    assert "near chance" in capsys.readouterr().err


def test_the_config_in_the_run_repeats_it(auto, tmp_path):
    again = Unblended(config=auto.run / "config.json", out=tmp_path).train(reviews(150))
    assert_same_model(again.run, auto.run)


@pytest.mark.parametrize("saves", [None, 4], ids=["before any checkpoint", "after one"])
def test_a_resumed_run_is_bit_identical(auto, encoder, tmp_path, at_update, saves):
    def train():
        classifier = Unblended(encoder, save_every=saves, out=tmp_path)
        return classifier.train(reviews(150), test=reviews(60, seed=9))

    at_update(15, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train()
    assert train().metrics == auto.metrics
    assert_same_model(tmp_path, auto.run)
    assert history(tmp_path) == history(auto.run)


def test_ctrl_c_at_the_first_update_leaves_a_usable_model(encoder, tmp_path, at_update):
    at_update(1, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="ready to use"):
        Unblended(encoder, out=tmp_path).train(reviews(150))
    assert Classifier.load(tmp_path).evaluate(reviews(60, seed=9)).metrics["accuracy"] > 0.9


def test_it_validates_within_epochs_and_keeps_the_frozen_head_if_that_is_best(encoder, tmp_path):
    settings = {"lr": 1.0, "epochs": 1, "eval_every": 4, "eval_rows": 30}
    classifier, valid = Unblended(encoder, **settings, out=tmp_path), reviews(50, seed=3)
    result = classifier.train(reviews(150), valid=valid)
    assert [line["step"] for line in history(tmp_path, "valid")] == [0, 4, 8, 10]
    assert result.best_step == 0
    assert result.metrics["valid"] == pytest.approx(classifier.evaluate(valid).metrics)


def test_several_labels_are_learned(encoder, tmp_path):
    signals = [(["price"], "cheap"), (["speed"], "slow"), (["price", "speed"], "cheap slow")]
    classifier = Unblended(encoder, class_weights="balanced", out=tmp_path)
    result = classifier.train(reviews(180, signals=signals), test=reviews(60, 9, signals))
    assert result.metrics["test"]["micro_f1"] > 0.92  # "both" gets 0.8


def test_a_regressor_with_lora_answers_in_the_users_units(encoder, tmp_path):
    signals = [(1000.5, "one"), (4000.5, "four")]
    classifier = Unblended(encoder, task="regression", lora_rank=4, out=tmp_path)
    result = classifier.train(reviews(200, signals=signals), test=reviews(60, 9, signals))
    assert max(result.metrics[split]["mse"] for split in ("valid", "test")) < 1000**2  # of 1500²
    assert not any("lora" in name for name in weights(tmp_path))
    assert_plain_transformers_agrees(tmp_path)


def test_pairs_keep_the_models_own_pooling_and_a_validation_split(encoder, tmp_path):
    rows = [("the room", text, label) for text, label in reviews(160)]
    result = Unblended(encoder, out=tmp_path).train(rows)
    assert "saved model" in result.scored["valid"]
    assert json.loads((tmp_path / "best_model/config.json").read_text())["num_hidden_layers"] == 2
    assert history(tmp_path, "valid")[0]["step"] == 0


def test_a_family_without_mean_pooling_gets_a_head_on_its_own_vector(tmp_path):
    model = save_tiny(tmp_path / "model", "distilbert")
    result = Unblended(model, max_steps=0, out=tmp_path / "run").train(reviews(150))
    loaded = Classifier.load(result.run).evaluate(reviews(150)).metrics
    assert loaded["loss"] < result.metrics["valid"]["loss"] < np.log(2)


def test_a_run_can_start_from_another_and_go_on_for_more_epochs(auto, tmp_path):
    first = Unblended(auto.run, epochs=1, out=tmp_path).train(reviews(40, seed=2))
    assert weights(tmp_path).keys() == weights(auto.run).keys()
    longer = Unblended(auto.run, epochs=2, out=tmp_path).train(reviews(40, seed=2))
    assert (first.steps, longer.steps) == (3, 6)


@pytest.mark.slow
def test_two_ranks_fit_the_head_of_one(encoder, tmp_path):
    settings = {"max_steps": 2, "dropout": 0, "device": "cpu"}
    one, two = (
        Unblended(encoder, **settings, batch_size=16 // n, devices=n, out=tmp_path / str(n)).train(
            reviews(61)
        )
        for n in (1, 2)
    )
    assert two.metrics["valid"] == pytest.approx(one.metrics["valid"], abs=1e-3)
    found, expected = ([line["loss"] for line in history(r.run)] for r in (two, one))
    assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.slow
def test_it_exports_to_onnx(auto, tmp_path):
    for int8 in (False, True):
        data = tmp_path / "texts.txt"
        data.write_text("\n".join(text for text, _ in reviews(40)))
        export = Classifier.load(auto.run).export(tmp_path / str(int8), int8=int8, data=data)
        assert export.agreement > 0.95


@pytest.mark.parametrize(
    ("given", "changed"),
    [
        ({"epochs": 1}, {"max_steps": 10}),
        ({"max_steps": 2}, {"max_steps": 2}),
        ({"lr": 1e-4}, {"lr": 1e-4}),
    ],
    ids=str,
)
def test_a_length_or_a_rate_overrules_that_choice_alone(auto, encoder, tmp_path, given, changed):
    (config := tmp_path / "settings.json").write_text(json.dumps(given))
    classifier = Unblended(encoder, config=config, out=tmp_path / "run")
    result = classifier.train(reviews(150), test=reviews(60, seed=9))
    assert result.metrics["test"]["accuracy"] > 0.9
    names = ("recipe", "lr", "max_steps", "batch_size", "frozen_rows")
    found, chosen = ({n: read_record(one.run).settings[n] for n in names} for one in (result, auto))
    assert found == chosen | changed


def test_folds_with_a_length_are_automatic_too(encoder, tmp_path):
    Unblended(encoder, epochs=1, folds=2, out=tmp_path).train(reviews(150))
    records = [read_record(file.parent) for file in tmp_path.rglob("run.json")]
    found = sorted((one.settings["recipe"], one.planned_steps) for one in records)
    assert found == [("auto", 5), ("auto", 5), ("auto", 10)]


def test_a_plain_run_that_out_names_stays_plain_until_it_is_overwritten(encoder, tmp_path):
    Unblended(encoder, recipe="plain", epochs=1, out=tmp_path).train(reviews(40))
    assert Unblended(encoder, epochs=2, out=tmp_path).train(reviews(40)).steps == 6
    assert read_record(tmp_path).settings["recipe"] == "plain"
    Unblended(encoder, epochs=2, out=tmp_path, overwrite=True).train(reviews(40))
    assert read_record(tmp_path).settings["recipe"] == "auto"


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("10 min", 600), ("1h30m", 5400)])
def test_times_are_read(text, seconds):
    assert Settings(time=text).seconds == seconds


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"time": "10"}, "with its unit"),
        ({"time": "1m", "epochs": 2}, "Leave out --epochs"),
        ({"time": "1m", "recipe": "plain"}, "--time is for --recipe auto"),
        ({"recipe": "plain", "max_steps": 0}, "1 or more"),
    ],
)
def test_settings_that_clash_are_refused(encoder, tmp_path, settings, words):
    with pytest.raises(UserError, match=words):
        Unblended(encoder, **settings, out=tmp_path).train(reviews(30))


@pytest.mark.parametrize("seconds", [120, 600, 3600])
@pytest.mark.parametrize(("rows", "held"), [(1500, 0), (9000, 300), (9000, 2000), (90_000, 2000)])
def test_a_plan_fills_its_time(rows, held, seconds):
    splits, settings = make_splits(rows, held=held), Settings(time=f"{seconds}s")
    speed = Speed(2.0, dict.fromkeys(("train", "valid", "test"), 0.02), 0.5, 1.5)
    budget = Budget(splits, speed, Schedule(rows, 16, epochs=1))
    plan = budget.plan_frozen_pass(settings, seconds)
    plan |= budget.plan_updates(settings, plan, seconds - budget.frozen(plan["frozen_rows"]))
    asked = classifier_experiment(
        "hf_trainer", settings, splits, Placement("cpu", (0,), "fp32", "")
    )
    experiment = planned_experiment(asked, plan)
    taken = budget.seconds(experiment.settings, experiment.schedule)
    assert seconds - (4 if plan["max_steps"] else 25) < taken <= seconds + 1.5


def test_a_timed_run_keeps_its_plan_whatever_the_machine_does_next(
    encoder, tmp_path, monkeypatch, at_update
):
    def train(update_seconds, out, **settings):
        speed = Speed(update_seconds, {"train": 0.01}, 0.1, 0.1)
        monkeypatch.setattr(recipe, "measure_speed", lambda *_: speed)
        return Unblended(**settings, out=tmp_path / out).train(reviews(150))

    at_update(15, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(100, "cut", model=encoder, time="1h", save_every=4)
    planned = read_record(tmp_path / "cut").planned_steps
    assert 30 < planned < 36
    assert train(1, "cut", model=encoder, time="60m").steps == planned
    rates = [line["lr"] for line in history(tmp_path / "cut", "train")]
    assert rates[-1] < 0.05 * max(rates)
    assert_same_model(train(5, "again", config=tmp_path / "cut/config.json").run, tmp_path / "cut")


def test_a_machine_that_slows_down_ends_the_run_in_time(
    encoder, tmp_path, monkeypatch, at_update, capsys
):
    now = time.time
    at_update(3, lambda: monkeypatch.setattr(time, "time", lambda: now() + 700))
    monkeypatch.setattr(recipe, "measure_speed", lambda *_: Speed(1, {"train": 0.01}, 0.1, 0.1))
    result = Unblended(encoder, time="10m", out=tmp_path).train(reviews(150))
    assert (result.steps, read_record(tmp_path).status) == (3, "finished")
    assert "slowed down" in capsys.readouterr().err


@pytest.mark.parametrize("limit", ["2s", "1m"], ids=["before loading", "once measured"])
def test_too_short_a_time_gives_the_baseline(command, encoder, data, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(recipe, "measure_speed", lambda *_: Speed(9, {"train": 9}, 1, 1))
    train = ["train", data, "--model", encoder, "--time", limit, "--out", tmp_path, "--json"]
    status, out, errors = command(*train)
    assert status == 0 and "too short for any encoder" in errors
    assert json.loads(out)["metrics"]["valid"]["accuracy"] == 1
    assert command("predict", tmp_path, "--text", "it was lovely")[1].startswith("good\t")
    assert "already finished" in command(*train)[2]


def test_plan_gives_the_steps_that_train_makes(command, auto, encoder, data):
    status, out, errors = command("plan", data, "--model", encoder, "--json")
    assert status == 0, errors
    plan = json.loads(out)
    assert (plan["steps"], plan["model"]) == (auto.steps, encoder) and plan["seconds"] > 0


@pytest.mark.parametrize(
    ("splits", "device", "model"),
    [
        (make_splits(200), "cpu", "e5-small-v2"),
        (make_splits(770, 77), "cpu", "all-MiniLM-L6-v2"),
        (make_splits(770, 77), "cuda", "all-MiniLM-L12-v2"),
        (make_splits(6000), "cpu", "bert-base-uncased"),
        (make_splits(200, pairs=True), "cpu", "nli-MiniLM2-L6-H768"),
        (make_splits(200, text="房间很干净"), "cpu", "bert-base-chinese"),
        (make_splits(200, text="das ist sehr gut"), "cpu", "paraphrase-multilingual-MiniLM-L12-v2"),
        (make_splits(6000, text="das ist sehr gut"), "cpu", "xlm-roberta-base"),
    ],
)
def test_the_encoder_follows_from_the_data_and_the_device(splits, device, model):
    assert candidates(splits, device, timed=False)[0].name.split("/")[1] == model


def test_text_that_the_model_cannot_read_is_warned_about(encoder, tmp_path, capsys):
    Unblended(encoder, max_steps=1, out=tmp_path / "known").train(reviews(20))
    assert "[UNK]" not in capsys.readouterr().err
    rows = [(f"房间很干净 {text}", label) for text, label in reviews(20)]
    Unblended(encoder, max_steps=1, out=tmp_path / "unknown").train(rows)
    assert "of the training tokens are [UNK]" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "kept"), [({}, 0), ({"max_steps": 2}, 1)])
def test_a_run_whose_length_the_recipe_chose_keeps_no_checkpoint(encoder, flags, kept, tmp_path):
    Unblended(encoder, out=tmp_path, **flags).train(reviews(30))
    assert len(list(tmp_path.rglob("training.pt"))) == kept
    if not kept:
        with pytest.raises(UserError, match=r"no checkpoint.*--model.*--keep-checkpoints"):
            Unblended(encoder, out=tmp_path, epochs=30).train(reviews(30))


@pytest.mark.parametrize(
    ("cpu", "flags", "expected"),
    [
        ("AuthenticAMD avx512_bf16", {}, "bf16"),
        ("GenuineIntel avx512_bf16 amx_bf16", {}, "bf16"),
        ("GenuineIntel avx512_bf16", {}, "fp32"),
        ("AuthenticAMD avx2", {}, "fp32"),
        ("AuthenticAMD avx512_bf16", {"precision": "fp32"}, "fp32"),
        ("AuthenticAMD avx512_bf16", {"recipe": "plain"}, "fp32"),
    ],
)
def test_bf16_is_chosen_where_it_is_faster_and_the_scores_are_those_of_predict(
    cpu, flags, expected, encoder, data, tmp_path, monkeypatch
):
    monkeypatch.setattr("padless.devices.placement.describe_processor", lambda: cpu)
    settings = {"max_steps": 2} | flags
    result = Unblended(encoder, out=tmp_path, **settings).train(data, valid=data, test=data)
    assert read_record(tmp_path).hardware["used"]["precision"] == expected
    loss = Classifier.load(tmp_path).evaluate(data).metrics["loss"]
    for split in ("valid", "test"):
        assert result.metrics[split]["loss"] == pytest.approx(loss, rel=1e-5)
