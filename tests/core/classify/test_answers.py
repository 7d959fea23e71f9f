"""Familiarity, thresholds, and the tables that they go into."""

import datetime
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

from padless import UserError
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app
from padless.data.predicting.outputs import open_output
from padless.models.familiarity import Familiarity
from padless.tasks import get_task
from padless.tasks.abstaining import coverage
from toy import Toy, reviews

SIGNALS = [("bad", "awful"), ("good", "lovely"), ("cheap", "bargain")]
TEXTS = ["the room was quite lovely", "zebras juggle violet anvils lovely", "the room was very", ""]
TASK = get_task("single-label", ("a", "b"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    toy = Toy(out=tmp_path_factory.mktemp("answers") / "run", epochs=4)
    toy.train(reviews(600, signals=SIGNALS), valid=reviews(300, 1, SIGNALS))
    return toy


@pytest.fixture
def app():
    add_verbs(app := new_app("toy", ""), Toy)
    return app


@pytest.mark.parametrize("held_out", [400, 0])
def test_familiarity_is_the_share_of_ordinary_rows_that_lie_further(held_out):
    trained, held, new = np.split(np.random.default_rng(0).normal(size=(3000, 8)), [500, 1000])
    found = Familiarity.of_rows(trained).calibrated(held[:held_out] if held_out else None).of(new)
    assert [(found >= p).mean() for p in (0.05, 0.5)] == pytest.approx([0.95, 0.5], abs=0.05)


@pytest.mark.parametrize("held_out", [6, 15, 30])
def test_a_few_held_out_rows_keep_the_promise_on_average(held_out):
    random, kept = np.random.default_rng(0), []
    for _ in range(200):
        trained, held, new = np.split(random.normal(size=(300 + held_out, 16)), [100, -200])
        kept.append((Familiarity.of_rows(trained).calibrated(held).of(new) >= 0.05).mean())
    assert 0.93 < np.mean(kept) < 0.97


def test_the_pull_of_fine_tuning_on_training_rows_does_not_make_new_texts_look_strange():
    """Training rows go all the way to their label. A new text goes part of the way."""
    random, kept = np.random.default_rng(0), []
    for _ in range(20):
        before, targets = random.normal(size=(600, 64)) / 8, np.eye(4)[np.arange(600) % 4]
        reach = np.r_[np.ones(100), random.random(500)][:, None]
        after = before + reach * targets @ random.normal(size=(4, 64)) / 8
        plain = Familiarity.of_rows(after[:100])
        both = plain, plain.without_pull(before[:100], targets[:100])
        kept.append([(one.calibrated(None).of(after[100:]) >= 0.05).mean() for one in both])
    assert np.mean(kept, axis=0)[0] < 0.7 and 0.93 < np.mean(kept, axis=0)[1] < 0.99


def test_a_strange_text_and_an_unsure_one_abstain_by_their_own_thresholds(model):
    def abstained(**policy):
        found = model.predict(TEXTS, **policy)
        assert all(one.prediction is None for one in found if one.abstained)
        return [one.abstained for one in found]

    assert abstained() == [False] * 4
    assert abstained(min_familiarity=0.01)[:2] == [False, True]
    assert abstained(min_confidence=0.8) == [False, False, True, False]
    ordinary = model.predict([text for text, _ in reviews(300, 2, SIGNALS)], min_familiarity=0.05)
    assert np.mean([one.abstained for one in ordinary]) == pytest.approx(0.05, abs=0.04)
    with np.load(model.run / "best_model/familiarity.npz") as stored:
        assert {array.dtype.kind for array in stored.values()} == {"f"}


def test_a_table_gets_more_columns_only_when_asked(model, command, tmp_path):
    frame = pd.DataFrame({"text": TEXTS[:3]})
    assert list(model.predict(frame)) == ["text", "prediction", "confidence"]
    expected = model.predict(frame, top_k=2, min_familiarity=0.01)
    added = ["familiarity", "abstained", "top_1", "top_1_probability", "top_2", "top_2_probability"]
    assert list(expected)[3:] == added and expected["top_1"][1] == "good"
    assert (expected["top_1_probability"] == expected["confidence"]).all()

    frame.to_csv(data := tmp_path / "a.csv", index=False)
    flags = ["--top-k", 2, "--min-familiarity", 0.01, "--out", tmp_path / "o.parquet"]
    status, out, errors = command("predict", model.run, data, *flags, "--json")
    assert (status, "Abstained on" in errors) == (0, True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "o.parquet"), expected)
    assert [len(one["probabilities"]) for one in json.loads(out)["predictions"]] == [2] * 3
    assert "(abstained)" in command("predict", model.run, data, *flags[:4])[1].splitlines()[1]


def test_a_model_without_vectors_predicts_and_says_how_to_get_them(model, tmp_path):
    folder = shutil.copytree(model.run / "best_model", tmp_path / "released")
    (folder / "familiarity.npz").unlink()
    (found,) = (released := Toy.load(folder)).predict(TEXTS[0])
    assert (found.prediction, found.familiarity) == ("good", None)
    with pytest.raises(UserError, match=r"--min-familiarity needs vectors.*--overwrite"):
        released.predict(TEXTS, min_familiarity=0.05)
    with pytest.raises(UserError, match="--min-confidence 95: must be less than or equal to 1"):
        released.predict(TEXTS, min_confidence=95)


def test_the_reports_thresholds_give_the_accuracy_that_they_promise(model):
    random = np.random.default_rng(0)
    logits = np.column_stack([np.zeros(2000), random.normal(0, 3, 2000)])
    targets = (random.random(2000) < TASK.expected(logits)[:, 1]).astype(int)
    sure, right = TASK.expected(logits).max(axis=1), logits.argmax(axis=1) == targets
    found = coverage((sure, right), chosen_on=(sure, right))
    for one in found["thresholds"]:
        answered = sure >= one["min_confidence"]
        assert answered.mean() == one["answered"] < 1
        assert right[answered].mean() >= one["accuracy"]
        assert right[sure >= one["min_confidence"] - 0.01].mean() < one["accuracy"]
    assert found["curve"][-1] == pytest.approx([1, right.mean()])
    assert "Abstaining" in (model.run / "report.html").read_text(encoding="utf-8")


def test_a_temperature_is_kept_only_where_it_helps():
    """One wild mistake would flatten 99 answers that are as sure as they should be."""
    logits, targets = np.array([[0, 4.6]] * 99 + [[0, 200]]), np.array([1] * 99 + [0])
    assert TASK.calibrate(logits, targets).temperature == 1
    assert TASK.calibrate(logits[:99], np.sign(np.arange(99) % 4)).temperature > 3


def test_parquet_columns_get_the_type_of_all_their_rows(tmp_path):
    day = datetime.date(2020, 1, 2)
    rows = [[1, 1, None, day, [], 1]] * 9000 + [[2.5, "x\ud800", True, None, ["a"], 2**70]]
    with open_output(tmp_path / "o.parquet", list("abcdee"), []) as output:
        output.write(rows, [[]] * len(rows))
    found = parquet.read_table(tmp_path / "o.parquet").to_pylist()
    assert list(found[0].values()) == [1.0, "1", None, day, [], "1"]
    assert list(found[-1].values()) == [2.5, "x\\ud800", True, None, ["a"], str(2**70)]
    assert [path.name for path in tmp_path.iterdir()] == ["o.parquet"]
