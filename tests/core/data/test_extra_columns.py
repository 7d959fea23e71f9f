"""Columns that are read beside the text, and labels that span several columns."""

import json
from datetime import date, datetime

import pytest

from padless import UserError
from padless.classify.inputs import Inputs
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.schema import Schema
from padless.data.splits import load_splits, read_for_evaluation
from padless.data.table import Request


@pytest.fixture
def tickets(english, moods):
    return [
        {
            "id": 100 + n,
            "text": text,
            "amount": None if n == 2 else 1250.5 * n,
            "topic": ["mail", "phone", "chat"][n % 3],
            "opened": datetime(2024, 2, n + 10),
            "mood": mood,
        }
        for n, (text, mood) in enumerate(zip(english, moods, strict=True))
    ]


def load(data, **options):
    return load_splits(data, ReadOptions(**options), valid="none")


def extras_of(data, schema, **options):
    with open_inputs(data, ReadOptions(**options), schema) as table:
        return next(table.chunks()).inputs.extras


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "json", "frame"])
def test_extras_are_spelled_alike_from_every_format(tickets, tmp_path, form):
    import pandas as pd

    frame, path = pd.DataFrame(tickets), tmp_path / f"a.{form}"
    if form == "json":
        path.write_text(json.dumps(tickets, default=str))
    elif form != "frame":
        getattr(frame, f"to_{form.replace('xlsx', 'excel')}")(path, index=False)
    data = frame if form == "frame" else path
    splits = load(data, extra_columns=["opened", "Amount", "topic"])
    assert splits.schema.extra_columns == ("opened", "amount", "topic")
    assert splits.schema.label_column == "mood"
    assert splits.train.inputs.extras[:3] == [
        ("2024-02-10", "0", "mail"),
        ("2024-02-11", "1250.5", "phone"),
        ("2024-02-12", "", "chat"),
    ]
    assert extras_of(data, splits.schema) == splits.train.inputs.extras


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        (["$1,250.00", "950", "2", "1e3", "NA"], ["1250", "950", "2", "1000", ""]),
        (["1.250", "3,75", "1.234,5 €", "12 %"], ["1250", "3.75", "1234.5", "12"]),
        (["1.250", "0.5", "007", "TRUE", "1,234,567"], ["1.25", "0.5", "007", "true", "1234567"]),
        (["none", "gold", "Silver 2"], ["none", "gold", "Silver 2"]),
        (["01/02/2024", "13/02/24 9:05"], ["2024-02-01", "2024-02-13T09:05:00"]),
        (["01/02/2024", "2/13/2024 1:05 PM"], ["2024-01-02", "2024-02-13T13:05:00"]),
        (["2024年2月1日", "1.2.2024", "Feb 1, 2024", date(2024, 2, 1)], ["2024-02-01"] * 4),
        ([1706745600000, "2024-02-01T00:00:00.000Z"], ["2024-02-01"] * 2),
    ],
)
def test_numbers_and_dates_get_a_plain_form(cells, plain):
    schema = Schema("single-label", ("a", "b"), text_column="text", extra_columns=("time",))
    rows = [{"text": "A text", "time": cell} for cell in cells]
    assert extras_of(rows, schema) == [(cell,) for cell in plain]


def test_a_model_remembers_that_its_dates_start_with_the_day(tickets):
    rows = [row | {"opened": f"{row['opened']:%d/%m/%Y}"} for row in tickets]
    stored = json.dumps(
        load(rows, extra_columns="opened,topic", label_column="mood").schema.to_dict()
    )
    new = [{"text": "A text", "opened": "01/03/2024", "topic": None}]
    assert extras_of(new, Schema.from_dict(json.loads(stored))) == [("2024-03-01", "")]


def test_extras_enter_the_fingerprint_and_not_the_keys(tickets):
    plain = load(tickets, label_column="mood").train
    rows = load(tickets, extra_columns="amount,topic").train
    assert rows.keys().tolist() == plain.keys().tolist()
    assert rows.near_keys().tolist() == plain.near_keys().tolist()
    assert rows.with_extras(None).fingerprint() == plain.fingerprint() != rows.fingerprint()
    assert rows.with_extras(rows.inputs.extras[::-1]).fingerprint() != rows.fingerprint()
    assert rows.inputs.map(str.upper)[[1]].extras == [("1250.5", "phone")]


def test_a_missing_extra_column_is_named(tickets):
    options = ReadOptions(extra_columns="amount,topic")
    schema = load_splits(tickets, options).schema
    renamed = [{key.replace("amount", "total"): v for key, v in row.items()} for row in tickets]
    for use in (
        lambda: load_splits(tickets, options, test=renamed),
        lambda: read_for_evaluation(renamed, Request(ReadOptions(), schema)),
        lambda: extras_of(renamed, schema),
    ):
        with pytest.raises(UserError, match="lacks 'amount', which the model reads"):
            use()
    assert extras_of(renamed, schema, extra_columns="total,topic")[1] == ("1250.5", "phone")
    with pytest.raises(UserError, match="also reads the columns 'amount', 'topic'"):
        schema.check(Inputs(["A text"]))
    with pytest.raises(UserError, match="must all differ"):
        load(tickets, extra_columns="mood", label_column="mood")


def test_numbers_in_the_text_are_pointed_to_extra_columns(tickets, read, english):
    assert read(tickets, label_column="mood").texts == english
    joined = read(tickets, text_column="text,amount,opened", label_column="mood")
    assert "--extra-columns amount,opened" in joined.warnings


def test_unused_columns_are_sampled_from_the_training_rows(tickets, monkeypatch):
    monkeypatch.setattr("padless.data.columns.extras.SPARE_ROWS", 9)
    rows = [row | {"remark": f"{row['text']}, they say"} for row in tickets]
    rows[0]["mood"] = None
    splits = load_splits(rows, ReadOptions(label_column="mood"), valid_fraction=0.3)
    assert splits.spare_columns == ("amount", "topic", "opened")
    assert 5 <= len(splits.spare) < 9
    assert set(splits.spare.texts) <= set(splits.train.texts)
    for at, line in enumerate(splits.spare.lines):
        assert splits.spare.inputs.extras[at][1] == rows[line - 1]["topic"]
        assert splits.schema.labels[splits.spare.targets[at]] == rows[line - 1]["mood"]


PATHS = ["Tops##Knits", "Tops##Blouses", "Dresses##Dresses", "Tops"] * 3


def test_two_columns_of_names_are_the_levels_of_a_label(read, english):
    levels = [[*path.split("##"), None] for path in PATHS]
    rows = [
        {"text": t, "dept": a, "class": b} for t, (a, b, *_) in zip(english, levels, strict=True)
    ]
    found = read(rows, label_column="dept,class")
    assert (found.schema.task, found.labels) == ("single-label", PATHS)
    for part in (rows[2:3], rows[3:4]):
        held = read_for_evaluation(part, Request(ReadOptions(), found.schema)).examples
        assert found.schema.labels[held.targets[0]] == PATHS[rows.index(part[0])]


def test_two_annotators_are_not_two_levels(refusal, english, moods):
    second = ["neg", *moods[1:]]
    rows = [{"text": t, "a": a, "b": b} for t, a, b in zip(english, moods, second, strict=True)]
    assert "must be 0 or 1" in refusal(rows, label_column="a,b")


@pytest.mark.parametrize("form", ["{path}", "{parent},{path}"])
def test_one_path_in_each_row_is_one_label(read, english, form):
    cells = [form.format(parent=p.partition("##")[0], path=p) if "#" in p else p for p in PATHS]
    rows = [*zip(english, cells, strict=True)]
    found = read(rows)
    assert (found.schema.task, found.labels) == ("single-label", PATHS)
    held = read_for_evaluation(rows, Request(ReadOptions(), found.schema)).examples
    assert [found.schema.labels[at] for at in held.targets] == PATHS


def test_several_paths_in_a_row_keep_their_parents(read, english):
    cells = ["a,a##x", "b,b##y,a,a##z", "b,b##y"] * 4
    found = read([*zip(english, cells, strict=True)])
    assert found.labels == [set(cell.split(",")) for cell in cells]
