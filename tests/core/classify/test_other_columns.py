"""--extra-columns as a part of the blend, and the advice on columns."""

import json
import shlex
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import padless
from padless.classify.inputs import Inputs
from padless.cli import app
from padless.cli.command import run_app
from padless.data.examples import Examples
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.fitting import boosting
from padless.fitting.blend_weights import fit_weights
from padless.fitting.column_advice import judge_columns, suggestions
from padless.studies.baseline import Baseline
from padless.tasks import get_task
from toy import Toy

WORDS = ["parcel", "invoice", "screen", "cable", "account", "order", "box", "price", "door", "app"]


def tickets(rows, seed=0):
    """A ticket is urgent if its text says so, or its amount is high. The rest is noise."""
    random = np.random.default_rng(seed)
    says, amount = random.random(rows) < 0.3, random.uniform(0, 100, rows).round(2)
    texts = [" ".join([*random.choice(WORDS, 6), "now" if one else "later"]) for one in says]
    table = {"text": texts, "amount": amount, "noise": random.normal(size=rows).round(3)}
    table["channel"] = random.choice(["carrier pigeon", "web", "phone"], rows)
    return pd.DataFrame(table | {"label": np.where(says | (amount > 70), "urgent", "calm")})


@pytest.fixture(scope="module", autouse=True)
def few_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boosting, "_ROUNDS", 12)
        yield


@pytest.fixture(scope="module")
def run(few_rounds, tmp_path_factory):
    out = tmp_path_factory.mktemp("columns") / "run"
    return Baseline(out=out, extra_columns="amount,channel").train(tickets(150)).run


def test_the_blend_answers_what_neither_part_can_alone(run):
    new = tickets(300, seed=1)
    assert (padless.load(run).predict(new)["prediction"] == new["label"]).mean() > 0.93
    with np.load(run / "best_model/columns/columns.npz") as arrays:
        stored = b"".join(one.tobytes() for one in arrays.values()).replace(b"\0", b"")
    assert b"category" in stored
    assert b"pigeon" not in stored


def test_odd_cells_are_no_error_and_a_missing_column_is_named(run):
    model, text = padless.load(run), "order box later"
    cells = [(99, "fax"), (None, None), ("lots", ""), ("1e999", "web"), (1, "fax")]
    rows = [{"text": text, "amount": amount, "channel": channel} for amount, channel in cells]
    found = model.predict(rows, explain=True)
    assert (found[0].prediction, found[-1].prediction) == ("urgent", "calm")
    assert found[1].probabilities == found[2].probabilities
    with pytest.raises(padless.UserError, match="lacks 'channel'"):
        model.predict([{"text": text, "amount": 3}])


def test_columns_that_add_nothing_are_not_needed(tmp_path, capsys):
    model = Baseline(out=tmp_path / "run", extra_columns="noise,channel", label_column="label")
    model.train(tickets(150))
    assert "does without 'noise' and 'channel'" in capsys.readouterr().err
    assert model.predict("order box now")[0].prediction == "urgent"


@pytest.mark.parametrize(("rows", "settings"), [(18, {}), (60, {"folds": 2})])
def test_the_columns_count_with_few_rows_and_with_folds(tmp_path, rows, settings):
    table = tickets(rows).assign(label=["a", "b"] * (rows // 2), amount=[1.5, 9.5] * (rows // 2))
    model = Baseline(out=tmp_path / "run", extra_columns="amount", **settings)
    model.train(table[["text", "amount", "label"]])
    found = model.predict([{"text": "order", "amount": amount} for amount in (1, 10)])
    assert [one.prediction for one in found] == ["a", "b"]


def test_a_recipe_without_a_blend_refuses_the_columns_before_it_reads():
    with pytest.raises(padless.UserError, match="padless baseline"):
        Toy(extra_columns="amount").train("no such file.csv")


@pytest.mark.parametrize("name", ["single-label", "multi-label", "regression"])
def test_every_task_learns_from_weekdays_and_categories(name):
    random = np.random.default_rng(0)
    days = [date(2024, 1, 1) + timedelta(int(n)) for n in random.integers(900, size=400)]
    shops = random.integers(12, size=400)
    signs = np.array([[day.weekday() > 3 for day in days], shops % 2]).T
    targets = {"single-label": signs.sum(1), "multi-label": signs, "regression": signs @ [1e4, 2e4]}
    task = get_task(
        name, {"single-label": ("a", "b", "c"), "multi-label": ("a", "b")}.get(name, ())
    )
    cells = [(str(day), f"shop {shop}", "") for day, shop in zip(days, shops, strict=True)]
    rows = Examples(
        Inputs([*map(" ".join, random.choice(WORDS, (400, 6)))], extras=cells), targets[name]
    )
    found, new = boosting.boost(rows.take(range(300)), task, seed=0), rows.take(range(300, 400))
    constant = task.losses(np.tile(found.prior, (100, 1)), new.targets).mean()
    assert task.losses(found.model.scores(new.inputs).logits, new.targets).mean() < constant / 5


def test_the_stored_trees_answer_as_scikit_learn_does(monkeypatch):
    random, fitted = np.random.default_rng(0), []
    x = random.normal(size=(900, 3))
    y = x[:, 0] * x[:, 1] + (gaps := random.random(900) < 0.2)
    x[gaps, 2], fit = np.nan, HistGradientBoostingRegressor.fit
    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", lambda *a: fitted.append(fit(*a)))
    grower = boosting._Grower(x, [], [], y[:, None], get_task("regression", ()), seed=0)
    trees = boosting._joined(grower.grow(np.ones(900, dtype=bool)))
    x[::7] = np.nan
    assert trees.values(x).sum(axis=1)[:, 0] + y.mean() == pytest.approx(fitted[0].predict(x))


def test_the_blend_counts_how_common_a_label_is_only_once():
    random, prior = np.random.default_rng(0), np.log([0.9, 0.1])
    targets = (random.random(4000) < 0.1).astype(np.int64)
    evidence = [np.outer(random.normal(2 * targets - 1), [0, 2]) for _ in range(2)]
    task = get_task("single-label", ("a", "b"))
    found = fit_weights([prior + one for one in evidence], targets, task, prior=prior)
    assert found.parts == pytest.approx([1, 1], abs=0.15)
    assert np.diff(found.bias) == pytest.approx(-np.diff(prior), abs=0.4)


def test_advice_names_what_helps_and_what_leaks_and_nothing_else():
    table = tickets(400)
    table["closed"] = np.where(table["label"] == "urgent", "2024-05-01", "")
    table.loc[::2, "closed"] = table["closed"].str.replace("05", "06")
    table["echo"] = table["text"].str.endswith("now") & (table.index % 2 == 0)
    splits = load_splits(table, ReadOptions(label_column="label"), valid="none")
    verdicts = judge_columns(splits)
    assert {one.name for one in verdicts} >= {"noise", "channel", "echo"}
    assert [one.name for one in verdicts if one.helps] == ["amount", "closed"]
    assert [one.name for one in verdicts if one.nearly_decides] == ["closed"]
    first, second = suggestions(verdicts, "train", {"data": ["a b.csv"], "time": "2m"})
    assert first.endswith("hf-trainer train 'a b.csv' --extra-columns amount --time 2m")
    assert "'closed' nearly decides the label" in second
    options = ReadOptions(label_column="label", extra_columns="closed,amount")
    used = [one for one in judge_columns(load_splits(table, options, valid="none")) if one.used]
    assert [one.nearly_decides for one in used] == [True, False]


def test_the_suggested_commands_run(tmp_path, monkeypatch, capsys):
    def printed(*words):
        with pytest.raises(SystemExit) as ended:
            run_app(app, [*words])
        assert not ended.value.code
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UV_RUN_RECURSION_DEPTH", raising=False)
    tickets(150).to_csv("my tickets.csv", index=False)
    (advice,) = json.loads(printed("inspect", "my tickets.csv", "--json"))["advice"]
    ending = printed(*shlex.split(advice.splitlines()[-1])[1:])
    printed(*shlex.split(ending.splitlines()[-1])[2:])
    assert pd.read_csv(next(tmp_path.glob("*-predictions.csv")))["prediction"].count() == 150


def test_an_estimator_reads_the_columns_of_a_data_frame():
    table, new = tickets(150), tickets(200, seed=1)[["amount", "text", "label"]]
    model = padless.TfidfClassifier(extra_columns=["amount"])
    model.fit(table[["text", "amount"]], table["label"])
    assert model.score(new[["amount", "text"]], new["label"]) > 0.93
    with pytest.raises(ValueError, match="X lacks 'amount'"):
        model.predict(new["text"])
