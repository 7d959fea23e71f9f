"""--recall and --precision-at: the bound, the rule, and the way to each command."""

import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, norm

import padless
from padless import TfidfClassifier, UserError
from padless.classify.inputs import Inputs
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app
from padless.data.examples import Examples
from padless.data.holdout import assign_folds
from padless.data.schema import Schema
from padless.fitting.hints import why_frozen
from padless.models.goals import GoalFlags
from padless.models.head import Head
from padless.models.held_out import HeldOut, with_goals
from padless.models.tfidf import Tfidf, cross_validate
from padless.runs.model_files import checksums, stored_checksums, write_checksums
from padless.studies.baseline import Baseline
from padless.tasks.base import Calibration, Goal
from padless.tasks.goals import fit_goals, lower_bound
from toy import WORDS, Toy, ToySettings

SINGLE = Head("padless", "toy", Schema("single-label", ("ham", "spam")))
MULTI = Head("padless", "toy", Schema("multi-label", ("ham", "spam")))


def drawn(head, rows, spam, seed=0):
    """Held-out rows. Spam's log odds are normal around 1 for spam, and around -1 for the rest."""
    is_spam = np.arange(rows) < spam
    odds = np.random.default_rng(seed).normal(2.0 * is_spam - 1)
    targets = is_spam.astype(int) if head is SINGLE else np.column_stack([~is_spam, is_spam]) * 1.0
    return HeldOut(np.column_stack([0 * odds, odds]), targets, False)


@pytest.mark.parametrize("head", [SINGLE, MULTI], ids=["single", "multi"])
def test_a_target_holds_about_as_often_as_its_confidence_says(head):
    goals, found = [Goal("spam", "recall", 0.95), Goal("spam", "precision", 0.9)], []
    for seed in range(200):
        held, task = drawn(head, 1000, 300, seed), head.schema.task_type
        fitted = fit_goals(task, Calibration(), goals, held.logits, held.targets)
        low, high = (goal.threshold for goal in fitted.goals)
        hits, false = 0.3 * norm.sf(high - 1), 0.7 * norm.sf(high + 1)
        found.append((norm.sf(low - 1), hits / (hits + false)))
    assert (np.mean(np.array(found) >= (0.95, 0.9), axis=0) >= 0.93).all()
    assert (np.mean(found, axis=0) < (0.975, 0.97)).all()  # the margin is no wider than needed


def test_trying_every_threshold_rarely_promises_a_precision_that_none_has():
    hits = (np.random.default_rng(0).random((1000, 300)) < 0.899).cumsum(axis=1)
    assert (lower_bound(hits, np.arange(1, 301), "precision") >= 0.9).any(axis=1).mean() < 0.05


@pytest.mark.parametrize("spam", [59, 92, 93, 400])
def test_recall_allows_the_misses_that_the_binomial_distribution_does(spam):
    held = drawn(SINGLE, 1000, spam)
    head, (outcome,) = with_goals(SINGLE, held, GoalFlags(recall="SPAM=95%"))
    allowed = max(k for k in range(spam) if binom.cdf(k, spam, 0.05) <= 0.05)
    answers = head.decide(held.logits)
    assert (np.sum(answers[:spam] == 0), outcome["promised"]) == (allowed, True)
    assert outcome["after"]["false_alarms"] == answers[spam:].mean()
    accuracy = np.mean(answers == held.targets)
    assert f"accuracy {accuracy:.1%} (was " in outcome["sentence"]


@pytest.mark.parametrize(
    ("held", "flags", "said"),
    [
        (drawn(SINGLE, 500, 58), {"recall": "spam=0.95"}, "58 held-out rows .* where 59 would do"),
        (drawn(SINGLE, 0, 0), {"precision_at": "spam=0.9"}, ": 0 held-out rows .* where 51 would"),
        (drawn(SINGLE, 60, 20), {"precision_at": "spam=0.95"}, "too few rows to promise it"),
        (drawn(SINGLE, 5000, 2), {"precision_at": "spam=0.9"}, "no threshold reaches it"),
        (drawn(SINGLE, 900, 450), {"recall": ["spam=0.95", "ham=0.95"]}, "work against it"),
        (replace(drawn(SINGLE, 900, 450), stands_in=True), {"recall": "spam=0.9"}, "fine-tuned"),
    ],
)
def test_it_says_why_it_cannot_promise_a_target(held, flags, said):
    outcome = with_goals(SINGLE, held, GoalFlags(**flags))[1][0]
    assert not outcome["promised"] and re.search(said, outcome["sentence"])


def test_a_target_that_is_met_changes_nothing():
    held = drawn(SINGLE, 1000, 500)
    head, outcomes = with_goals(SINGLE, held, GoalFlags(recall="spam=0.6", precision_at="spam=0.6"))
    assert [(one["promised"], one["threshold"]) for one in outcomes] == [(True, None)] * 2
    assert (head.decide(held.logits) == SINGLE.decide(held.logits)).all()


def test_a_barred_label_yields_to_the_next_and_no_answer_is_left_empty():
    goals = Goal("a", "precision", 0.9, 2.0), Goal("c", "recall", 0.9, -3.0)
    logits = np.array([[5.0, -1, -9], [1, -0.5, -9], [5, -1, 2.5]])
    expected = {"single-label": ["a", "b", "c"], "multi-label": [["a"], ["b"], ["a", "c"]]}
    for task, answers in expected.items():
        rule = Calibration(never_empty=True, goals=goals)
        head = Head("padless", "toy", Schema(task, ("a", "b", "c")), rule)
        assert [one.prediction for one in head.predictions(logits)] == answers


def test_the_stored_scores_are_bounded(monkeypatch):
    monkeypatch.setattr("padless.models.held_out._MOST_LOGITS", 600)
    held = HeldOut.of(np.arange(1000.0)[:, None].repeat(2, axis=1), np.arange(1000))
    assert len(held.targets) == 300 and (held.logits[:, 1] == held.targets).all()


def mail(rows, seed):
    """A quarter is spam. Words hint at the label, and often mislead."""
    random, made = np.random.default_rng(seed), []
    for is_spam in random.random(rows) < 0.25:
        hints = [w for w in ("win", "free", "cash") if random.random() < (0.6 if is_spam else 0.2)]
        made.append((" ".join([*random.choice(WORDS, 9), *hints]), "spam" if is_spam else "ham"))
    return made


@pytest.fixture
def app():
    add_verbs(app := new_app("toy", ""), Toy)
    return app


@pytest.fixture(scope="module")
def data():
    return {"data": mail(300, 0), "valid": mail(400, 1), "test": mail(400, 2)}


@pytest.fixture(scope="module")
def plain(data, tmp_path_factory):
    return Toy(epochs=1).train(**data, out=tmp_path_factory.mktemp("goals") / "run")


def test_a_finished_run_takes_a_target_without_training(plain, data, tmp_path, monkeypatch):
    run, toy = shutil.copytree(plain.run, tmp_path / "run"), Toy(epochs=1, out=tmp_path / "run")
    export = shutil.copytree(run / "best_model", run / "onnx")
    (export / ".checksums.json").unlink()
    (export / "model.onnx").touch()
    write_checksums(export)
    monkeypatch.setattr(Toy, "LEARNER", None)

    result = toy.train(**data, recall={"spam": 0.9})
    (outcome,) = result.targets
    scores = padless.load(run).evaluate(data["test"])
    assert outcome["promised"] and outcome["before"]["recall"] < 0.8
    assert scores.per_class["spam"]["recall"] == outcome["test"]["recall"] > 0.9
    assert result.metrics["test"] == pytest.approx(scores.metrics)
    assert padless.load(export).evaluate(data["test"]) == scores
    assert all(stored_checksums(one).items() < checksums(one).items() for one in (run, export))
    assert padless.load(plain.run, recall="spam=0.9").evaluate(data["test"]) == scores
    assert toy.train(**data) == result  # the flag need not be repeated

    dropped = toy.train(**data, recall="none")
    assert dropped.metrics["test"] == pytest.approx(plain.metrics["test"])
    assert (dropped.targets, dropped.comparison) == ([], plain.comparison)
    assert Head.load(export) == Head.load(plain.run / "best_model")


def test_predict_takes_a_target_for_one_call(plain, data, tmp_path, command):
    with (file := tmp_path / "test.csv").open("w", newline="") as rows:
        csv.writer(rows).writerows([("text", "label"), *data["test"]])
    folder = shutil.copytree(plain.run / "best_model", tmp_path / "model")
    texts, model = [text for text, _ in data["test"]], padless.load(folder)
    aimed, usual = model.predict(texts, recall={"spam": 0.9}), model.predict(texts)
    _, out, errors = command("predict", folder, file, "--recall", "spam=0.9", "--json")
    assert json.loads(out)["predictions"] == [one.as_json() for one in aimed] != usual
    changed = {(a.prediction, b.prediction) for a, b in zip(usual, aimed, strict=True) if a != b}
    assert changed == {("ham", "spam")} and "false alarms" in errors

    (folder / "held_out.npz").unlink()
    for flag, cure in [
        ("spam=0.9", "--overwrite"),
        ("spam=95", "such as spam=0.95"),
        ("0.9", "give a label and a share"),
        ("eggs=0.9", "one of the labels"),
    ]:
        status, _, errors = command("predict", folder, file, "--precision-at", flag)
        assert (status, cure in errors) == (2, True)


def test_an_update_keeps_the_target(plain, data, tmp_path):
    old = shutil.copytree(plain.run, tmp_path / "old")
    Toy(epochs=1, out=old).train(**data, recall="spam=0.9")
    result = Toy(old, epochs=1, out=tmp_path / "new").train(mail(60, 3), valid=data["valid"])
    assert [(one["label"], one["wanted"], one["promised"]) for one in result.targets] == [
        ("spam", 0.9, True)
    ]


def test_a_target_stops_fine_tuning_only_where_no_rows_would_score_it(data):
    held, whole = (Toy().read(data["data"][:40], valid=valid) for valid in (None, "none"))
    aimed, folded = ToySettings(recall="spam=0.9"), ToySettings(recall="spam=0.9", folds=2)
    cases = (aimed, whole), (aimed, held), (folded, whole), (ToySettings(recall="none"), whole)
    assert [bool(why_frozen(*case)) for case in cases] == [True, False, False, False]


def test_a_wrong_target_is_refused_before_training(data, tmp_path):
    with pytest.raises(UserError, match="one of the labels"):
        Toy(out=tmp_path / "run", recall="eggs=0.9").train(data["data"])
    assert not (tmp_path / "run").exists()


def test_rows_are_held_out_for_a_target_unless_the_run_exists(data, tmp_path, monkeypatch):
    monkeypatch.setattr(ToySettings, "held_out_share", Baseline.SETTINGS.held_out_share)
    monkeypatch.setattr(ToySettings, "tunes_after_scoring", True)
    rows, toy = data["data"][:100], Toy(epochs=1)
    first = toy.train(rows, out=tmp_path / "first", recall="spam=0.5")
    toy.train(rows, out=tmp_path / "later")
    assert len(HeldOut.load(first.run / "best_model").targets) == 30
    monkeypatch.setattr(Toy, "LEARNER", None)
    assert toy.train(rows, out=tmp_path / "first", recall="none").targets == []
    assert toy.train(rows, out=tmp_path / "later", recall="spam=0.5").targets[0]["rows"] == 0


@pytest.mark.parametrize("sides", [1, 2])
def test_the_baselines_folds_score_a_row_as_a_model_that_never_saw_it_would(sides):
    texts, labels = zip(*mail(60, 0), strict=True)
    texts = [f"{text} own{row}a own{row}b" for row, text in enumerate(texts)]
    rows = Examples(Inputs(*[texts, texts[::-1]][:sides]), (np.array(labels) == "spam") * 1)
    held = assign_folds(rows, task := SINGLE.schema.task_type, 0) == 0
    expected = Tfidf.fit(rows.take(~held), task, 0).scores(rows.take(held).inputs).logits
    assert cross_validate(rows, task, 0)[held] == pytest.approx(expected, abs=0.01)


def test_an_estimator_obeys_a_target_and_gives_every_row_a_label(data):
    texts = [text for text, _ in data["data"]]
    tags = [[label, *["cash"] * ("cash" in text)] for text, label in data["data"]]
    new, truth = zip(*data["test"], strict=True)
    estimator = TfidfClassifier(recall={"spam": 0.9}).fit(texts, tags)
    found = [
        "spam" in tags
        for tags, true in zip(estimator.predict(new), truth, strict=True)
        if true == "spam"
    ]
    assert np.mean(found) > 0.9
    head = estimator._stored.predictor.head
    assert head.decide(np.array([[-30.0, -20, -30]])).sum() == 1
