"""No score that `train` or `evaluate` prints may mislead."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_curve

from padless import cli
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.holdout import assign_folds
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.fitting.judging import Judged
from padless.report.run import ReportedRun
from padless.studies.audit import audit
from padless.studies.baseline import Baseline
from padless.tasks import get_task
from padless.tasks.abstaining import coverage
from padless.tasks.comparing import compare_answers
from toy import Toy, count_words, reviews

pytestmark = pytest.mark.slow

NAMES = ["".join(letters) for letters in product("bdfgklmnprst", "aeiou", "bdfgklmnprst", "aeiou")]


@pytest.fixture
def app():
    return cli.app


def save(path, rows):
    path.write_text("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows))
    return path


def details(run):
    return ReportedRun.read(run).details


def with_references():
    """150 sentences with random labels, three times each with another number."""
    random = np.random.default_rng(0)
    rows = [(" ".join(random.choice(NAMES, 5)), random.choice(["a", "b"])) for _ in range(150)]
    return [(f"{text}, ref {random.integers(1e5)}", label) for text, label in rows for _ in "abc"]


@pytest.mark.parametrize("flags", [{}, {"folds": 3}, {"valid_fraction": 0.3}])
def test_near_duplicates_stay_on_one_side_so_random_labels_score_at_chance(flags, tmp_path):
    result = Baseline(out=tmp_path, **flags).train(with_references())
    assert result.metrics["valid"]["accuracy"] < 0.65


def test_near_duplicates_stay_together_across_groups():
    rows = [{"text": t, "label": y, "shop": n} for n, (t, y) in enumerate(with_references())]
    splits = load_splits(rows, ReadOptions(group_column="shop", label_column="label"))
    assert len(splits.valid) > 30 and not splits.valid.seen_in(splits.train).any()


def test_a_template_that_is_most_of_its_class_still_splits():
    rows = [(f"Your code is {n}", "code") for n in range(100)] + reviews(200)
    splits = load_splits(rows, ReadOptions(), valid_fraction=0.2)
    assert np.bincount(splits.valid.targets).tolist() == [20, 20, 20]
    folds = assign_folds(splits.train, splits.schema.task_type, 0)
    assert np.bincount(folds[splits.train.targets == 1]).tolist() == [16] * 5


def test_evaluate_leads_with_the_unseen_rows_and_says_when_it_cannot(command, tmp_path):
    rows = reviews(60)
    run = Baseline(out=tmp_path / "run").train(rows).run
    flipped = [(text, "bad" if label == "good" else "good") for text, label in reviews(10, 1)]
    mixed = save(tmp_path / "a.tsv", [(f"{text.upper()}!", y) for text, y in rows[:30]] + flipped)
    for folder in (run, run / "best_model"):
        first, second, *_ = command("evaluate", folder, mixed)[1].splitlines()
        assert first.startswith("10 unseen rows") and "accuracy 0.0000" in first
        assert "the 30 that it trained on" in second and "accuracy 0.7500" in second
    _, out, errors = command("evaluate", run, save(tmp_path / "b.tsv", rows))
    assert "There is no unseen row" in out and "trained on every one" in errors
    copy = shutil.copytree(run / "best_model", tmp_path / "copy")
    assert "cannot tell" in command("evaluate", copy, mixed)[1]
    assert json.loads(command("evaluate", copy, mixed, "--json")[1])["seen_rows"] is None


def test_a_label_that_the_model_lacks_is_a_missed_label(tmp_path):
    signals = [(["a"], "cheap"), (["b"], "slow"), (["a", "b"], "cheap slow")]
    model = Baseline(out=tmp_path)
    model.train(reviews(90, signals=signals))
    found = model.evaluate(reviews(20, 1, [(["a"], "cheap"), (["b", "c"], "slow")]))
    assert (found.rows, found.unknown_rows) == (20, 10)
    assert found.metrics["micro_f1"] == pytest.approx(2 * 20 / (20 + 30))


def test_an_update_remembers_the_rows_that_the_old_model_trained_on(tmp_path):
    old, new = reviews(60), reviews(40, 1)
    Toy(out=tmp_path / "old", valid="none").train(old)
    model = Toy(tmp_path / "old", out=tmp_path / "new", valid="none")
    model.train(new)
    assert model.evaluate(old + reviews(10, 2)).seen_rows == 60


def test_folds_of_an_update_do_not_start_from_a_model_that_saw_their_rows(tmp_path):
    started = []

    class Watched(Toy):
        def _choose_trainer(self, settings, splits, began):
            started.append(settings.model)
            return super()._choose_trainer(settings, splits, began)

    Toy("pretrained", out=tmp_path / "1").train(reviews(60))
    Toy(tmp_path / "1", out=tmp_path / "2").train(reviews(80))
    shutil.rmtree(tmp_path / "1")
    Watched(tmp_path / "2", out=tmp_path / "3", folds=2).train(reviews(100))
    assert started[1:] == ["pretrained", "pretrained", str(tmp_path / "2")]


def imbalanced(rows, seed):
    """One row in twenty is rare. Its word is in most of those, and in a few of the others."""
    random = np.random.default_rng(seed)
    labels = ["rare" if row % 20 == 0 else "usual" for row in range(rows)]
    marks = [" alarm" * (random.random() < (0.8 if y == "rare" else 0.05)) for y in labels]
    return [(t + m, y) for (t, _), m, y in zip(reviews(rows, seed), marks, labels, strict=True)]


def test_imbalanced_data_is_judged_by_macro_f1_and_the_rare_class_is_found(tmp_path):
    data, test = imbalanced(1200, 0), imbalanced(1000, 1)
    fair, plain = (
        Toy(out=tmp_path / str(metric), best_metric=metric, valid_fraction=0.3, epochs=8)
        for metric in (None, "accuracy")
    )
    result = fair.train(data, test=test)
    plain.train(data)
    assert "macro F1" in result.comparison and ReportedRun.read(fair.run).main_metric == "macro_f1"
    recalls = [one.evaluate(test).per_class["rare"]["recall"] for one in (fair, plain)]
    assert recalls[0] > max(0.5, 2 * recalls[1])
    found = fair.predict([text for text, _ in test])
    assert np.mean([one.probabilities["rare"] for one in found]) == pytest.approx(0.05, abs=0.02)
    assert all(one.confidence == one.probabilities[one.prediction] for one in found)


@pytest.mark.parametrize(
    ("rows", "wins", "losses", "outcome"),
    [
        (60, 3, 0, "undecided"),
        (60, 1, 0, "undecided"),
        (60, 0, 0, "undecided"),
        (60, 9, 0, "better"),
        (60, 0, 9, "worse"),
        (2000, 10, 9, "same"),
        (400, 30, 28, "undecided"),
    ],
)
def test_there_are_four_verdicts(rows, wins, losses, outcome):
    targets = np.arange(rows) % 2
    first, second = targets.copy(), targets.copy()
    second[:wins] ^= 1
    first[wins : wins + losses] ^= 1
    found = compare_answers(
        first, second, targets, get_task("single-label", ("a", "b")), "accuracy"
    )
    assert found.outcome == outcome and found.scores == pytest.approx(
        (1 - losses / rows, 1 - wins / rows)
    )


@pytest.mark.parametrize("flags", [{}, {"folds": 3}])
def test_one_row_a_class_has_no_score_and_is_not_called_near_chance(flags, tmp_path, capsys):
    rows = [(f"{name} {name} please", name) for name in NAMES[:600:50]]
    result = Baseline(out=tmp_path, task="single-label", **flags).train(rows)
    errors = capsys.readouterr().err
    assert result.metrics == {} and "has no score" in errors and "near chance" not in errors


def test_a_class_with_one_row_does_not_lower_the_score_of_the_others(tmp_path):
    result = Baseline(out=tmp_path).train([*reviews(60), ("so so", "mixed")])
    assert result.metrics["valid"]["accuracy"] == 1 and "60 of 61" in result.scored["valid"]


def test_a_threshold_to_abstain_is_not_measured_on_the_rows_that_chose_it(tmp_path):
    """Confidence says nothing here, so no threshold can truly reach 95%."""
    random, achieved = np.random.default_rng(0), []
    for _ in range(100):
        found = coverage((random.random(200), random.random(200) < 0.88))["thresholds"][0]
        achieved += [found["achieved"]] * (found["achieved"] is not None)
    assert len(achieved) > 20 and np.mean(achieved) < 0.9

    run = Toy(out=tmp_path).train(imbalanced(600, 0), test=imbalanced(400, 1)).run
    valid, test = (details(run)[name]["coverage"]["thresholds"][0] for name in ("valid", "test"))
    assert valid["min_confidence"] == test["min_confidence"]
    assert "chosen on the validation rows" in (run / "report.html").read_text(encoding="utf-8")


def test_multi_label_thresholds_are_not_scored_on_the_rows_that_chose_them():
    random = np.random.default_rng(0)
    logits, targets = random.normal(size=(50, 200)), np.float32(random.random((50, 200)) < 0.2)
    task = get_task("multi-label", tuple(map(str, range(200))))
    (judged := Judged(task, None)).add(
        "valid", Examples(Inputs(NAMES[:50]), targets), logits, np.zeros(50, bool)
    )
    fair, flattered = judged.splits["valid"].answers, task.decide(logits, judged.calibration)
    assert targets[flattered].mean() > 0.23  # by luck alone
    assert targets[fair].mean() == pytest.approx(0.2, abs=0.02)

    probabilities = task.expected(logits)
    for label in np.flatnonzero(targets.sum(axis=0) >= 5)[:20]:
        precision, recall, _ = precision_recall_curve(targets[:, label], probabilities[:, label])
        best = np.max(2 * precision * recall / (precision + recall).clip(min=1e-9))
        assert f1_score(targets[:, label], flattered[:, label]) == pytest.approx(best)


def test_a_runs_multi_label_score_on_noise_is_no_better_than_on_its_test_rows(tmp_path):
    random = np.random.default_rng(0)
    rows = [
        {"text": " ".join(random.choice(NAMES, 6)), "label": [*random.choice(NAMES[:40], 6)]}
        for _ in range(700)
    ]
    found = Baseline(out=tmp_path).train(rows[:200], valid=rows[200:260], test=rows[260:]).metrics
    assert found["valid"]["macro_f1"] < found["test"]["macro_f1"] + 0.04


def test_a_row_that_cross_validation_cannot_judge_is_no_suspect(tmp_path):
    rows = reviews(120)
    rows[7] = rows[7][0], "bad"
    rows += [("the food was lovely", "rare"), ("a film", "few"), ("the awful room", "few")]
    found = audit(rows, ReadOptions(), lambda some, _: count_words(some.texts, None))
    assert [one.line for one in found.suspects] == [8] and found.estimated_wrong == 1

    run = Baseline(out=tmp_path).train(rows).run
    (shown,) = details(run)["suspects"]
    assert shown["line"] == 8 and shown["score"] > 0.5
    assert "likely to be wrong" in (run / "report.html").read_text(encoding="utf-8")


def test_the_report_shows_no_suspects_where_the_model_is_merely_unsure(tmp_path):
    rows = [(text.rsplit(" ", 3)[0], label) for text, label in reviews(200)]  # some lose their clue
    result = Baseline(out=tmp_path).train(rows)
    assert result.metrics["valid"]["accuracy"] < 0.9 and not details(tmp_path)["suspects"]
