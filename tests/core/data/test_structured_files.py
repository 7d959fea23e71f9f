import datetime
import json

import pyarrow as pa
import pytest
import xlsxwriter
import xlwt
from pyarrow import feather, parquet

from padless.data import limits
from padless.data.options import ReadOptions
from padless.data.splits import load_splits


@pytest.fixture
def records(english, moods):
    return [{"text": text, "label": label} for text, label in zip(english, moods, strict=True)]


@pytest.fixture
def book(tmp_path):
    def book(sheets, edit=lambda sheet: None):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(at, 0, row)
            edit(sheet)
        return tmp_path / "a.xlsx"

    return book


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: {"meta": {"by": "us"}, "result": {"items": rows}},
        lambda rows: {"labels": ["pos", "neg"], "examples": rows},
        lambda rows: {f"id{n}": row for n, row in enumerate(rows)},
        lambda rows: {row["text"]: row["label"] for row in rows},
        lambda rows: {
            m: [row["text"] for row in rows if row["label"] == m] for m in ("pos", "neg")
        },
        lambda rows: [list(row.values()) for row in rows],
        lambda rows: [["text", "label"], *(list(row.values()) for row in rows)],
        lambda rows: [{"data": {"text": r["text"]}, "meta": {"label": r["label"]}} for r in rows],
        lambda rows: {"rows": [{"row_idx": n, "row": row} for n, row in enumerate(rows)]},
        lambda rows: [{"text": row["text"].split(), "label": [row["label"]]} for row in rows],
    ],
)
def test_the_shapes_of_json(save, read, records, english, moods, shape):
    found = read(save("a.json", json.dumps(shape(records))))
    assert dict(zip(found.texts, found.labels, strict=True)) == dict(
        zip(english, moods, strict=True)
    )


def test_json_may_hold_its_own_splits(save, records):
    path = save(
        "a.json", json.dumps({"train": records[:8], "val": records[8:11], "test": records[11:]})
    )
    splits = load_splits(path, ReadOptions())
    assert (len(splits.train), len(splits.valid), len(splits.test)) == (8, 3, 1)


def test_a_key_may_first_appear_far_down(save, read, records):
    unlabelled = [{"text": f"remark {n}"} for n in range(4000)]
    found = read(save("a.jsonl", map(json.dumps, unlabelled + records)))
    assert (len(found.texts), found.skipped) == (12, 4000)


def test_half_an_emoji_cannot_reach_a_tokenizer(save, read, records):
    records[0]["text"] = "cut off \ud83d"
    assert read(save("a.jsonl", map(json.dumps, records))).texts[0] == "cut off \ufffd"


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH + 5, 100_000])
def test_json_nested_too_deep_is_refused(save, read, refusal, records, depth):
    def nested(depth):
        return '{"text": "deep", "label": "pos", "x": ' + "[" * depth + "]" * depth + "}"

    rows = [*map(json.dumps, records)]
    assert len(read(save("a.jsonl", [*rows, nested(limits.JSON_DEPTH - 5)])).texts) == 13
    assert "line 13: JSON may be nested at most 200" in refusal(
        save("b.jsonl", [*rows, nested(depth)])
    )


def test_a_record_of_another_form_is_named(save, refusal, records):
    assert "line 13" in refusal(save("a.jsonl", map(json.dumps, [*records, ["a text", "pos"]])))


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather])
def test_parquet_and_arrow(tmp_path, read, english, write):
    scores = pa.array([0.1, 2.5, None] * 4, pa.float32())
    day = [datetime.date(2024, 1, 1 + n % 2) for n in range(12)]
    write(pa.table({"when": day, "body": english, "score": scores}), tmp_path / "a")
    found = read(tmp_path / "a")
    assert (found.labels, found.skipped) == ([0.1, 2.5] * 4, 4)


def test_a_sheet_with_a_merged_title_and_merged_labels(book, read, chinese):
    def merge(sheet):
        sheet.merge_range(0, 0, 0, 2, "三月份客户评价汇总")
        sheet.merge_range(3, 2, 8, 2, "好评")
        sheet.merge_range(9, 2, 14, 2, "差评")

    rows = [
        [],
        [],
        ["序号", "评价内容", "情感倾向"],
        *([n, text] for n, text in enumerate(chinese)),
    ]
    found = read(book({"数据": rows}, merge))
    assert (found.texts, found.labels) == (chinese, ["好评"] * 6 + ["差评"] * 6)
    assert found.lines[0] == 4


def test_the_one_sheet_of_data_is_found_and_two_are_a_question(
    book, read, refusal, records, english
):
    table = [["text", "label"], *(list(row.values()) for row in records)]
    notes = [["About this file"], ["Made by", "the shop"], ["Checked", "twice"]]
    assert read(book({"Notes": notes, "Empty": [], "Rows": table})).texts == english
    path = book({"March": table, "April": table[:7]})
    assert "'March' and 'April'. Choose one with --sheet" in refusal(path)
    assert read(path, sheet="april").texts == read(path, sheet=2).texts == english[:6]
    assert "--sheet 'March' or 'April'" in refusal(path, sheet="May")
    splits = load_splits(book({"训练集": table, "测试集": table[:4]}), ReadOptions(), valid="none")
    assert (len(splits.train), len(splits.test)) == (12, 3)


def test_a_cell_in_the_far_corner_is_refused_before_loading(book, refusal):
    path = book({"a": [["text", "label"]]}, lambda sheet: sheet.write("XFD1048576", "x"))
    assert "XFD1048576" in refusal(path)


def test_the_old_excel_format(tmp_path, read, chinese):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Sheet1")
    for row, text in enumerate(chinese):
        sheet.write(row, 0, text)
        sheet.write(row, 1, row % 2)
    workbook.save(str(tmp_path / "a.xls"))
    found = read(tmp_path / "a.xls")
    assert (found.texts, found.labels) == (chinese, ["0", "1"] * 6)


@pytest.mark.parametrize(("indent", "line"), [(None, 3), (1, 10)])
def test_half_an_emoji_is_warned_about_with_its_line(save, read, records, indent, line):
    records[0]["text"], records[1]["text"] = "whole 😀", "a path, C:\\ud83d"
    records[2]["text"] = "cut off \ud83d"
    path = save("a.jsonl", [json.dumps(record, indent=indent) for record in records])
    assert f"lone surrogate, is read as \ufffd (line {line})" in read(path).warnings


def test_splits_may_stand_beside_other_keys(save, read, records, english):
    document = {"oos_train": records[:1], "train": records[:8], "test": records[8:], "info": {}}
    splits = load_splits(save("a.json", json.dumps(document)), ReadOptions(), valid="none")
    assert (splits.train.texts, splits.test.texts) == (english[:8], english[8:])
    assert "nothing is read from 'oos_train' beside it" in splits.warnings[0]
    classes = {"train": english[:4], "test": english[4:8], "bus": english[8:]}
    assert read(save("b.json", json.dumps(classes))).counts == {"train": 4, "test": 4, "bus": 4}
