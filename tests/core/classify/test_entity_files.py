"""What `predict` reads and writes for entities."""

import csv
import io
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from padless import UserError
from padless.cli import app
from padless.data.options import ReadOptions
from padless.data.splits import load_splits, read_whole
from padless.studies.baseline import Baseline
from padless.studies.sheet import write_sheet

# Trimming or normalising would shift these, and a spreadsheet would run the second.
TEXTS = ["  \U0001f600 cafe\u0301  Ada Byron\r\nleft Oslo ", "@all Oslo is cold", "nobody came"]
FOUND = [[[11, 20, "PER"], [27, 31, "LOC"]], [[5, 9, "LOC"]], []]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    verbs = ["saw", "left", "likes", "paints", "hates", "knows", "drew", "found"]
    tags = ["B-PER", "I-PER", "O", "B-LOC"]
    rows = [{"tokens": ["Ada", "Byron", verb, "Oslo"], "ner_tags": tags} for verb in verbs]
    classifier = Baseline(out=tmp_path_factory.mktemp("entities") / "run")
    classifier.train(rows)
    return classifier


def spans(predictions):
    return [[[e.start, e.end, e.label] for e in one.entities] for one in predictions]


def read_back(path):
    splits = load_splits(path, ReadOptions(), valid="none")
    assert not [warning for warning in splits.warnings if "span" in warning]
    return splits.train.texts, [*map(splits.schema.task_type.value, splits.train.targets)]


@pytest.fixture
def given(tmp_path):
    path = tmp_path / "given.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([text, "old", f"topic {n}"] for n, text in enumerate(TEXTS))
        csv.writer(file).writerows([["message", "label", "category"], *rows])
    return path


def test_json_lines_have_what_doccano_imports_beside_the_users_columns(model, given, tmp_path):
    assert spans(model.predict(given, out=tmp_path / "a.jsonl")) == FOUND
    rows = [*map(json.loads, (tmp_path / "a.jsonl").read_text("utf-8").splitlines())]
    assert [(row["text"], row["label"]) for row in rows] == [*zip(TEXTS, FOUND, strict=True)]
    assert list(rows[0]) == ["message", "original_label", "category", "text", "label", "entities"]
    assert [entity["text"] for entity in rows[0]["entities"]] == ["Ada Byron", "Oslo"]


def test_a_sheet_has_an_entity_on_each_row(model, tmp_path):
    model.predict(TEXTS, out=tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["text_number", "text", "entity", "label", "start", "end", "confidence"]
    assert [row[:6] for row in rows] == [
        ["1", TEXTS[0], "Ada Byron", "PER", "11", "20"],
        ["1", TEXTS[0], "Oslo", "LOC", "27", "31"],
        ["2", f"'{TEXTS[1]}", "Oslo", "LOC", "5", "9"],
        ["3", TEXTS[2], "", "", "", ""],
    ]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"])
def test_what_it_writes_is_read_back_to_train_and_to_predict(model, given, tmp_path, suffix):
    model.predict(given, out=(out := tmp_path / f"a{suffix}"))
    assert read_back(out) == (TEXTS, FOUND)
    assert spans(model.predict(out)) == FOUND
    assert model.evaluate(out, out=(again := tmp_path / f"b{suffix}")).metrics["f1"] == 1
    assert read_back(again) == (TEXTS, FOUND)


def test_a_long_text_is_in_a_sheet_once(model, tmp_path):
    texts = ["so far from Oslo. " * 200, "Ada Byron"]
    found = spans(model.predict(texts, out=tmp_path / "a.csv"))
    assert (tmp_path / "a.csv").read_text("utf-8").count(texts[0]) == 1
    assert read_back(tmp_path / "a.csv") == (texts, found)


def test_a_person_may_correct_a_sheet_without_counting_characters(model, tmp_path):
    path = tmp_path / "a.csv"
    model.predict(["Ada Byron met Omar in Oslo", "Oslo sleeps"], out=path)
    content = path.read_text("utf-8").replace("Oslo,LOC,0,4", "Oslo,,0,4")
    path.write_text(content + "1,,Omar,PER,,,\n", "utf-8")
    splits = load_splits(path, ReadOptions(), valid="none")
    assert splits.train.targets.tolist() == [((0, 9, 1), (14, 18, 1), (22, 26, 0)), ()]


@pytest.mark.parametrize(
    "content",
    [
        "Ada\tO\nByron\tO\nsings\tO\n.\tO\n\nin\tO\nOslo\tO\n",
        "# newdoc\n# text = Ada Byron sings .\n1\tAda\tO\n2\tByron\tO\n3\tsings\tO\n4\t.\tO\n\n"
        "1\tin\tO\n2\tOslo\tO\n",
        "Ada\nByron\nsings\n.\n\nin\nOslo\n",
        '{"tokens": ["Ada", "Byron", "sings", "."], "pos": ["N", "N", "V", "P"]}\n'
        '{"tokens": ["in", "Oslo"], "pos": ["P", "N"]}\n',
        "Ada Byron sings .\nin Oslo\n",
    ],
)
def test_tokens_are_predicted_as_sentences(model, tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    model.predict(tmp_path / "a.txt", out=tmp_path / "a.jsonl")
    wanted = ["Ada Byron sings .", "in Oslo"], [[[0, 9, "PER"]], [[3, 7, "LOC"]]]
    assert read_back(tmp_path / "a.jsonl") == wanted
    assert "original_" not in (tmp_path / "a.jsonl").read_text()


def test_a_data_frame_gains_a_column_of_entities(model):
    import pandas as pd

    frame = model.predict(pd.DataFrame({"body": TEXTS}))
    assert list(frame.columns) == ["body", "entities"]
    assert [[[e["start"], e["end"], e["label"]] for e in row] for row in frame["entities"]] == FOUND


def test_min_confidence_leaves_entities_out_and_top_k_is_refused(model):
    assert spans(model.predict(TEXTS, min_confidence=1)) == [[], [], []]
    with pytest.raises(UserError, match="--top-k is for labels of whole texts"):
        model.predict(TEXTS, top_k=1)


def test_the_terminal_marks_entities_in_lines_from_standard_input(model, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("  to Oslo\nnobody came\n"))
    app(["predict", str(model.run)], result_action="return_value")
    text, entity, *rest = capsys.readouterr().out.splitlines()
    label, _, place, words = entity.split("\t")
    assert (text, label, place, words) == ("to [Oslo](LOC)", "  LOC", "5-9", "Oslo")
    assert rest == ["nobody came", "  no entities"]


def test_evaluate_counts_the_entities_of_an_unknown_label_as_missed(model):
    rows = [
        {"text": "Ada Byron runs Acme", "label": [[0, 9, "PER"], [15, 19, "COMPANY"]]},
        {"text": "Bolt is not Oslo", "label": [[0, 4, "COMPANY"], [12, 16, "LOC"]]},
        {"text": "back to Oslo", "label": [[8, 12, "LOC"]]},
    ]
    found = model.evaluate(rows)
    scores = [found.metrics[name] for name in ("precision", "recall", "f1")]
    assert scores == pytest.approx([1, 3 / 5, 3 / 4])
    assert (found.unknown_labels, found.per_class["COMPANY"]["recall"]) == ({"COMPANY": 2}, 0)
    assert model.evaluate(rows[:2]).metrics["recall"] == pytest.approx(1 / 2)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize(
    ("marks", "extra"),
    [
        ({"answer": "accept"}, {"answer": "reject"}),
        ({"user": "a"}, {"id": 0, "user": "b", "text": "Ada saw 0"}),
        ({}, {"label": "[[0, 3"}),
    ],
)
def test_an_audit_sheet_keeps_the_rows_that_are_no_examples(tmp_path, suffix, marks, extra):
    rows = [{"id": n, "text": f"Ada saw {n}", "label": [[0, 3, "PER"]], **marks} for n in range(12)]
    rows.append({"id": 12, "text": "Ada left", "label": [[0, 3, "PER"]]} | extra)
    reading = read_whole(rows, ReadOptions())
    task = reading.schema.task_type
    found = SimpleNamespace(
        task=task, order=np.arange(12), count=0, scores=np.zeros(12), suggestion=None
    )
    write_sheet(out := tmp_path / f"a{suffix}", reading, found, overwrite=False)
    lines = out.read_text("utf-8-sig").splitlines()
    assert len(lines) == 13 + (suffix == ".csv")
    assert rows[12]["text"] in lines[-1]
    assert read_back(out) == ([row["text"] for row in rows[:12]], [[[0, 3, "PER"]]] * 12)
