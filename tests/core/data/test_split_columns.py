"""Columns that say which split each row is in."""

import json

import pandas as pd
import pytest

from padless import UserError
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.splits import load_splits, read_for_evaluation
from padless.data.table import Request

TEXTS = [f"this is the sentence with {letter}" for letter in "abcdefghijkl"]
MOODS = ["pos", "neg"] * 6


def frame(**columns):
    return pd.DataFrame({"text": TEXTS, "mood": MOODS, **columns})


def marks(train, valid, test):
    return [train] * 6 + [valid] * 2 + [test] * 4


def load(data, valid=None, test=None, **options):
    return load_splits(data, ReadOptions(**options), valid=valid, test=test, valid_fraction=0)


def texts_of(splits):
    return [rows and rows.texts for rows in (splits.train, splits.valid, splits.test)]


@pytest.mark.parametrize(
    "columns",
    [
        {"split": marks("train", "dev", "test")},
        {"Data Split": marks("Training", "Validation", "holdout")},
        {"数据集": marks("训练集", "验证集", "测试集")},
        {"split": marks("learn", "dev", "test")},
        {"kind": marks("train", "val", "test")},
        {"split": marks("", "valid", "test")},
        {"is_train": marks(1, 0, 0), "is_valid": marks(0, 1, 0), "is_test": marks(0, 0, 1)},
        {"training": marks(True, False, False), "is_valid": marks(False, True, False)},
    ],
)
@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
def test_rows_go_to_the_split_that_they_are_marked_for(columns, form, tmp_path):
    data = frame(**columns)
    if form != "frame":
        write = data.to_csv if form == "csv" else data.to_excel
        write(data := tmp_path / f"a.{form}", index=False)
    splits = load(data)
    assert texts_of(splits) == [TEXTS[:6], TEXTS[6:8], TEXTS[8:]]
    assert splits.schema.label_column == "mood" and not splits.warnings
    assert (
        read_for_evaluation(data, Request(ReadOptions(), splits.schema)).examples.texts == TEXTS[8:]
    )
    with open_inputs(data, ReadOptions(), splits.schema) as inputs:
        assert next(inputs.chunks()).inputs.texts == TEXTS


@pytest.mark.parametrize(
    "name, train, test",
    [("training", "TRUE", "FALSE"), ("is_train", 1, 0), ("isTest", "no", "yes"), ("test", "", "x")],
)
def test_a_true_or_false_column_marks_the_test_rows(name, train, test):
    assert texts_of(load(frame(**{name: marks(train, train, test)}))) == [
        TEXTS[:8],
        None,
        TEXTS[8:],
    ]


def test_flags_overrule_and_the_marked_rows_are_still_not_trained_on():
    data, other = frame(split=marks("train", "dev", "test")), [("a", "pos"), ("b", "neg")]
    assert texts_of(load(data, valid=other, test="none")) == [TEXTS[:6], ["a", "b"], None]
    assert texts_of(load(other, valid=data, test=data)) == [["a", "b"], TEXTS[6:8], TEXTS[8:]]
    with pytest.raises(UserError, match="No row is marked for training in 'split'"):
        load(frame(split=["test"] * 12))


def test_each_of_several_files_brings_its_marked_rows(tmp_path):
    whole = frame(split=marks("train", "dev", "test"))
    paths = [tmp_path / name for name in ("a.csv", "b.csv", "c.csv")]
    whole.iloc[[0, 1, 2, 8]].to_csv(paths[0], index=False)
    second = whole.iloc[[3, 4, 5, 6, 7, 9]].rename(columns={"text": "body", "mood": "label"})
    second.to_csv(paths[1], index=False)
    whole.iloc[10:].to_csv(paths[2], index=False)
    assert texts_of(load(paths)) == [TEXTS[:6], TEXTS[6:8], TEXTS[8:]]


def test_a_nested_mark_counts_and_an_unknown_one_is_left_out_with_its_line(save):
    rows = zip(TEXTS, MOODS, marks("train", "unsup", "test"), strict=True)
    lines = [json.dumps({"text": t, "label": m, "meta": {"split": s}}) for t, m, s in rows]
    splits = load(save("a.jsonl", lines))
    assert texts_of(splits) == [TEXTS[:6], None, TEXTS[8:]]
    (warning,) = splits.warnings
    assert "left out 2 rows" in warning and "lines 7 and 8" in warning


def test_the_column_is_no_label_unless_a_flag_names_it(read, refusal):
    data = pd.DataFrame({"text": TEXTS, "is_test": [0, 1] * 6})
    assert "no column of labels" in refusal(data)
    assert read(data, label_column="is_test").labels == ["0", "1"] * 6
    assert read(data, label_column="2").labels == ["0", "1"] * 6
    topics = {name: [n % k == 0 for n in range(12)] for name, k in (("a", 2), ("b", 3), ("c", 4))}
    found = read(pd.DataFrame({"text": TEXTS, **topics, "training": marks(1, 1, 0)}))
    assert found.schema.labels == ("a", "b", "c") and found.texts == TEXTS[:8]


@pytest.mark.parametrize(
    "columns, labels",
    [
        ({"label": ["train", "test"] * 6}, 2),
        ({"kind": ["train", "test"] * 6}, 2),
        ({"topic": ["training", "testing", "development"] * 4}, 3),
        ({"label": MOODS, "topic": ["train", "test"] * 6}, 2),
        ({"label": MOODS, "area": ["training", "testing", "development"] * 4}, 2),
        ({"label": MOODS, "env": ["dev", "test"] * 6}, 2),
        ({"label": MOODS, "is_valid": [1] * 10 + [0] * 2}, 2),
        ({"is_valid": [1, 0, 0] * 4}, 2),
        ({"pay": [1, 0] * 6, "leave": [1, 1, 0] * 4, "training": [0, 0, 0, 1] * 3}, 3),
    ],
)
def test_labels_and_topics_that_resemble_splits_are_not_splits(columns, labels):
    splits = load(pd.DataFrame({"text": TEXTS, **columns}))
    assert texts_of(splits) == [TEXTS, None, None] and len(splits.schema.labels) == labels
