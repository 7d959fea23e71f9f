"""--folds, groups, and comparing runs by their rows."""

import csv
import json

import numpy as np
import pytest

from padless import UserError, cli
from padless.data.holdout import assign_folds
from padless.report.comparison import conclusion
from padless.report.run import ReportedRun
from padless.studies.baseline import Baseline
from toy import WORDS, Toy, ToyLearner, reviews

pytestmark = pytest.mark.slow

PICKS = [np.random.default_rng(row).permutation(WORDS)[:5].tolist() for row in range(90)]
DATA = {
    "single-label": reviews(90),
    "pairs": [("a review", text, label) for text, label in reviews(90)],
    "multi-label": [{"text": " ".join(p), "label": sorted({*p} & {*WORDS[2:6]})} for p in PICKS],
    "regression": [(" ".join(p), sum(map(len, p)) / 3.1) for p in PICKS],
}


@pytest.fixture
def app():
    return cli.app


def save(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def customers(rows=120):
    """The customer's name is in each text, and alone decides the label."""
    return [
        (f"{chr(97 + n % 20) * 5} said {'z' * n}", "ab"[n % 2], f"c{n % 20}") for n in range(rows)
    ]


@pytest.mark.parametrize("kind", [Toy, Baseline])
@pytest.mark.parametrize("name", DATA)
def test_every_row_is_scored_once_and_the_kept_model_has_them_all(kind, name, tmp_path):
    task = {} if name == "pairs" else {"task": name}
    result = kind(out=tmp_path, folds=3, **task).train(DATA[name])
    record = json.loads((tmp_path / "run.json").read_text())
    assert sum(fold["rows"] for fold in result.folds) == record["data"]["train"]["rows"] == 90
    assert len(result.folds) == 3
    if name != "multi-label":  # where a perfect score has none
        assert record["results"]["details"]["valid"]["intervals"]
    metric = {"regression": "mse", "multi-label": "loss"}.get(name, "accuracy")
    pooled = sum(fold["rows"] * fold["metrics"][metric] for fold in result.folds) / 90
    assert result.metrics["valid"][metric] == pytest.approx(pooled)
    assert "Folds" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fold_is_neither_trained_nor_validated_on(tmp_path):
    seen = []

    class Watched(Toy):
        def _choose_trainer(self, settings, splits, began):
            seen.append(splits)
            return super()._choose_trainer(settings, splits, began)

    Watched(out=tmp_path, folds=4).train(reviews(80))
    del seen[0]  # asked only for the run's name
    for fold in seen[:4]:
        assert not fold.test.seen_in(fold.train).any() and not fold.test.seen_in(fold.valid).any()
    assert sorted(text for fold in seen[:4] for text in fold.test.texts) == sorted(
        seen[4].train.texts
    )


def test_random_labels_score_at_chance_though_the_model_learns_them_by_heart(tmp_path):
    labels = np.random.default_rng(0).choice(["a", "b"], 200).tolist()
    rows = [(f"word{n} other{n}", label) for n, label in enumerate(labels)]
    model = Baseline(out=tmp_path, folds=5)
    assert model.train(rows).metrics["valid"]["accuracy"] < 0.65
    assert model.evaluate(rows).metrics["accuracy"] == 1


@pytest.mark.parametrize("stop", [2, 3], ids=["in a fold", "in the final model"])
def test_it_resumes_where_it_stopped(stop, tmp_path):
    built = []

    class Failing(ToyLearner):
        def __init__(self, experiment, splits):
            super().__init__(experiment, splits)
            built.append(experiment.folder.name)

        def update(self, step, lr):
            return 1 / 0 if len(built) == stop + 1 else super().update(step, lr)

    class Cut(Toy):
        LEARNER = Failing

    whole = Toy(out=tmp_path / "whole", folds=3).train(reviews())
    with pytest.raises(ZeroDivisionError):
        Cut(out=tmp_path / "cut", folds=3).train(reviews())
    resumed = Cut(out=tmp_path / "cut", folds=3).train(reviews())
    order = ["1", "2", "3", "cut"]
    assert built == order[: stop + 1] + order[stop:]
    assert (resumed.metrics, resumed.folds) == (whole.metrics, whole.folds)
    assert Cut(out=tmp_path / "cut", folds=3).train(reviews()).metrics == whole.metrics
    assert len(built) == 5
    with pytest.raises(UserError, match="--folds was 3 and is now 4"):
        Toy(out=tmp_path / "cut", folds=4).train(reviews())


def test_a_class_with_fewer_rows_than_folds_gets_a_warning(command, tmp_path):
    data = save(tmp_path / "a.csv", ["text", "label"], [*reviews(60), ("so so", "mixed")])
    status, out, errors = command("baseline", data, "--folds", 5, "--out", tmp_path / "r", "--json")
    assert (status, len(json.loads(out)["folds"])) == (0, 5)
    assert "'mixed': fewer rows than the 5 folds" in errors


def test_groups_stay_on_one_side_so_that_a_leak_no_longer_scores(tmp_path):
    data = save(tmp_path / "a.csv", ["text", "label", "customer"], customers())
    flags = {"folds": 4, "label_column": "label"}
    leaky = Baseline(out=tmp_path / "leaky", **flags).train(data)
    fair = Baseline(out=tmp_path / "fair", group_column="customer", **flags).train(data)
    assert leaky.metrics["valid"]["accuracy"] > 0.9 > 0.7 > fair.metrics["valid"]["accuracy"]

    splits = Toy(group_column="customer").read(data)
    names = [{text.split()[0] for text in rows.texts} for rows in (splits.train, splits.valid)]
    assert names[1] and not names[0] & names[1]
    folds = assign_folds(splits.train, splits.schema.task_type, 0, 3)
    assert len({*zip(splits.train.groups, folds, strict=True)}) == len(names[0])
    with pytest.raises(UserError, match="only 20 groups"):
        Baseline(out=tmp_path / "many", group_column="customer", folds=21).train(data)


def test_inspect_finds_near_duplicates_across_splits(command, tmp_path):
    rows = [*reviews(40), ("Order 1234 is late.", "bad"), ("房间很干净，住了2晚", "good")]
    held = [
        ("order 77 is LATE!", "bad"),
        ("房间很干净 住了３晚。", "good"),
        rows[0],
        ("new", "good"),
    ]
    train, test = (
        save(tmp_path / n, ["text", "label"], r) for n, r in (("a.csv", rows), ("b.csv", held))
    )
    found = json.loads(command("inspect", train, "--test", test, "--json")[1])["test"]
    assert (found["seen_in_train"], found["near_duplicate_lines"]) == (1, [2, 3])


def test_runs_are_compared_on_the_rows_that_both_scored_and_neither_trained_on(tmp_path):
    def run(name, data, **settings):
        return ReportedRun.read(Toy(out=tmp_path / name, **settings).train(data, **held).run)

    rows, held = reviews(120), {"valid": "none", "test": reviews(80, seed=1)}
    flipped = [(text, "good" if label == "bad" else "bad") for text, label in rows]
    good, bad = run("good", rows), run("bad", flipped + held["test"][:20])
    sentence = conclusion([bad, good])
    assert "On the 60 test rows" in sentence and "good has the best accuracy" in sentence
    assert "more than noise" in sentence
    assert "more than noise" not in conclusion([good, run("again", rows, seed=1)])
    held["test"] = reviews(30, seed=2)
    assert "the same --test file" in conclusion([good, run("other", rows)])


def test_evaluate_writes_every_row_and_counts_unknown_labels_as_wrong(command, tmp_path):
    Baseline(out=tmp_path / "run").train(reviews())
    rows = [(n, *row) for n, row in enumerate([*reviews(20, seed=1), ("so so", "mixed")])]
    data = save(tmp_path / "a.csv", ["id", "text", "label"], rows)
    status, out, errors = command(
        "evaluate", tmp_path / "run", data, "--out", tmp_path / "o.jsonl", "--json"
    )
    found = json.loads(out)
    assert (status, found["rows"], found["metrics"]["accuracy"]) == (0, 21, 20 / 21)
    assert (found["unknown_rows"], found["unknown_labels"]) == (
        1,
        {"mixed": 1},
    ) and "'mixed'" in errors
    written = [json.loads(line) for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert [list(row) for row in written] == [
        ["id", "text", "label", "prediction", "confidence"]
    ] * 21
    assert all(row["label"] == row["prediction"] for row in written[:20])
    with pytest.raises(UserError, match="no row can be scored"):
        Baseline.load(tmp_path / "run").evaluate([("so so", "mixed"), ("fine", "okay")])
