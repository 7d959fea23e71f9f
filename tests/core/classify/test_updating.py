"""Several files, the labels of a model that is updated, and a teacher's rows."""

import json
import shlex

import numpy as np
import pytest

from padless import UserError
from padless.fitting.distilling import with_teacher
from padless.fitting.reading import read_splits
from padless.fitting.updating import refuse_forgetting
from padless.runs.record import read_record
from padless.studies.baseline import Baseline
from toy import Toy, reviews

OLD = [("good", "lovely"), ("bad", "awful")]
NEW = [("cheap", "bargain")]


def lines(path, rows, form="{0},{1}", header="text,label\n"):
    path.write_text(header + "".join(form.format(*row) + "\n" for row in rows), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return Toy(out=tmp_path_factory.mktemp("old") / "run").train(reviews(signals=OLD)).run


def test_several_files_read_as_one_whatever_their_formats(tmp_path):
    first, second = reviews(40, signals=OLD), reviews(30, 1, [*NEW, ("good", "lovely")])
    files = [
        lines(tmp_path / "a.csv", first),
        lines(
            tmp_path / "b.tsv",
            [(t, n.upper() if n == "good" else n) for t, n in second],
            "{1}\t{0}",
            "intent\tquery\n",
        ),
    ]
    joined, one = (Toy().read(data) for data in (files, first + second))
    assert joined.schema.labels == one.schema.labels == ("bad", "cheap", "good")
    assert joined.train.fingerprint() == one.train.fingerprint()
    numbers = lines(tmp_path / "c.csv", [(text, n / 7) for n, (text, _) in enumerate(first)])
    with pytest.raises(UserError, match=r"a.csv holds single texts with labels, and .*c.csv"):
        Toy().read([files[0], numbers])


def test_a_file_with_one_label_a_row_joins_a_multi_label_one(tmp_path):
    tags = [{"text": text, "label": [label, "seen"]} for text, label in reviews(30)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, tags)))
    files = [lines(tmp_path / "b.csv", reviews(20, 1, OLD + NEW)), tmp_path / "a.jsonl"]
    splits = Toy().read(files, valid="none")
    values = [splits.schema.task_type.value(row) for row in splits.train.targets]
    assert values[:3] + values[20:21] == [["good"], ["bad"], ["cheap"], ["bad", "seen"]]


def test_the_old_labels_stay_first_and_those_without_rows_are_named(old, capsys):
    splits = Toy(old).read(reviews(20, signals=NEW), test=reviews(9, 1, OLD + NEW))
    assert (splits.schema.labels, splits.kept_labels) == (("bad", "good", "cheap"), 2)
    assert set(splits.train.targets) == {2} and splits.test.targets[:3].tolist() == [1, 0, 2]
    assert "no row of 2 of the model's labels ('bad' and 'good')" in capsys.readouterr().err
    dropped = Toy(old, drop_labels=True).read(reviews(20, signals=[*NEW, OLD[0]]))
    assert (dropped.schema.labels, dropped.kept_labels) == (("cheap", "good"), 0)
    assert "are not kept" in capsys.readouterr().err


def test_a_refusal_gives_every_flag_and_a_placeholder_for_rows_from_python(old, tmp_path):
    new = lines(tmp_path / "new rows.csv", reviews(20, signals=NEW))
    model = Toy(old, drop_labels=False, overwrite=True, epochs=2)
    with pytest.raises(UserError, match="forget 'bad' and 'good'") as refusal:
        refuse_forgetting(model.settings, model.read(new), "toy")
    words = shlex.split(str(refusal.value).split("\n")[1])
    assert words[:4] == ["toy", "train", "OLD_FILE", str(new)]
    assert set(words[4:]) == {"--model", str(old), "--keep-labels", "--overwrite", "--epochs", "2"}


def test_a_label_that_was_taken_out_of_the_old_file_is_not_sought_there(tmp_path):
    data = lines(tmp_path / "a.csv", reviews(60, signals=OLD + NEW))
    model = Toy(Toy(out=tmp_path / "run").train(data).run)
    with pytest.raises(UserError, match=r"forget 'cheap'.* put rows of them back"):
        refuse_forgetting(model.settings, model.read(lines(data, reviews(60, signals=OLD))), "toy")


def test_as_many_other_labels_are_another_task_unless_told(old, capsys):
    rows = reviews(20, signals=[("ham", "hello"), ("spam", "winner")])
    assert Toy(old).read(rows).schema.labels == ("ham", "spam")
    assert "--keep-labels" in capsys.readouterr().err
    assert Toy(old, drop_labels=False).read(rows).schema.labels == ("bad", "good", "ham", "spam")


def test_old_and_new_are_compared_on_shared_classes_and_unseen_rows(old, tmp_path):
    test = reviews(60, 5, OLD + NEW) + reviews(signals=OLD)[:1]
    flipped = reviews(90, 1, [("bad", "lovely"), ("good", "awful"), *NEW])
    update = Toy(old, out=tmp_path).train(flipped, test=test).update
    assert update["rows"] == 40 and update["old"] > 0.9 > 0.3 > update["new"]
    assert "worse" in update["sentence"] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_released_run_that_dropped_the_labels_goes_on_without_them(old, tmp_path):
    rows = reviews(40, signals=[*NEW, OLD[0]])
    Toy(old, out=tmp_path, drop_labels=True).train(rows)
    assert read_splits(Toy(old, out=tmp_path).settings, rows).kept_labels == 2
    record = json.loads((tmp_path / "run.json").read_text())
    del record["given"], record["settings"]["drop_labels"]
    record["format_version"] = 1
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert Toy(old, out=tmp_path).train(rows, epochs=4).steps > record["planned_steps"]


@pytest.fixture
def pool(tmp_path):
    """Only the teacher knows that `superb` is good and `dire` bad."""
    rarer = [("good", "superb"), ("bad", "dire")]
    teacher = Baseline(out=tmp_path / "teacher").train(reviews(200, 9, OLD + rarer)).run
    test, texts = reviews(40, 2, rarer), reviews(200, 3, rarer)
    file = lines(tmp_path / "pool.txt", texts + texts[:5] + test[:10], "{0}", "")
    return {"teacher": teacher, "unlabelled": file}, test


def test_a_student_learns_what_only_its_teacher_knew_and_never_sees_a_test_text(pool, tmp_path):
    (flags, test), rows = pool, reviews(40, signals=OLD)
    student = Toy(out=tmp_path / "student", **flags)
    result = student.train(rows, test=test)
    assert result.metrics["test"]["accuracy"] > 0.9 > result.baseline["test"]["accuracy"]
    splits = with_teacher(student.settings, student.read(rows, test=test))
    assert len(splits.train) == 36 + 200 and not splits.test.seen_in(splits.train).any()
    expected = Baseline.load(flags["teacher"]).predict(splits.train.texts[36:])
    expected = [[one.probabilities[label] for label in student.labels] for one in expected]
    np.testing.assert_allclose(splits.soft_targets[36:], expected, atol=1e-6)
    assert set(splits.soft_targets[:36].ravel()) == {0, 1}

    Baseline(out=flags["teacher"], overwrite=True).train(rows)
    with pytest.raises(UserError, match="the --teacher data differs"):
        student.train(rows, test=test)


@pytest.mark.parametrize(
    ("change", "signals", "cause"),
    [
        ({"unlabelled": None}, OLD, "--teacher needs --unlabelled"),
        ({"folds": 3}, OLD, "cannot give a fair score"),
        ({}, OLD + NEW, "The teacher lacks the data's labels 'cheap'"),
    ],
)
def test_a_teacher_that_does_not_fit_is_refused(pool, tmp_path, change, signals, cause):
    with pytest.raises(UserError, match=cause):
        Toy(out=tmp_path / "student", **pool[0] | change).train(reviews(signals=signals))
    assert not (tmp_path / "student").exists()


def test_a_pools_rows_that_are_marked_for_testing_are_not_learned(tmp_path):
    Baseline(out=tmp_path / "teacher").train(reviews(40))
    rows = [f"{text},{('train', 'test')[n % 2]}\n" for n, (text, _) in enumerate(reviews(20, 5))]
    (pool := tmp_path / "pool.csv").write_text("text,split\n" + "".join(rows))
    run = Toy(out=tmp_path / "run", teacher=tmp_path / "teacher", unlabelled=pool).train(
        reviews(40)
    )
    assert read_record(run.run).data["unlabelled"].rows == 10
