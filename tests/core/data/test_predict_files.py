import csv
import datetime
import json
import tracemalloc

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from padless import UserError
from padless.data.cells import unescaped
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.predicting.outputs import free_names, open_output
from padless.data.schema import Schema

SINGLE = Schema("single-label", ("neg", "pos"), "pos", False, "review", None, "mood")
PAIRS = Schema("single-label", ("0", "1"), "1", True, "q1", "q2", "label")
FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "--A1", "+-1+1", "=-1", "=="]


def everything(source, schema=SINGLE, **options):
    with open_inputs(source, ReadOptions(**options), schema) as inputs:
        chunks = list(inputs.chunks(2))
    rows = [row for chunk in chunks for row in chunk.rows]
    assert inputs.total == len(rows)
    texts = [text for chunk in chunks for text in chunk.inputs.texts]
    return (
        inputs.columns,
        rows,
        texts,
        [t for chunk in chunks for t in chunk.inputs.text_pairs or ()],
    )


def written(path, columns, rows, added=None):
    with open_output(path, columns, ["prediction"]) as output:
        output.write(rows, added or [["-1"]] * len(rows))
    return path


def test_every_row_comes_with_its_own_cells_untouched(save):
    path = save(
        "a.csv", ["id,title,Review", "007,Some title, fine ", "12345678901234567890,,", ",,"]
    )
    columns, rows, texts, _ = everything(path)
    assert columns == ["id", "title", "Review"]
    assert rows == [["007", "Some title", " fine "], ["12345678901234567890", "", ""], ["", "", ""]]
    assert texts == ["fine", "", ""]


@pytest.mark.parametrize(
    "lines",
    [
        ["Good, but slow", "Bad, and late", "Fine, I guess", "Odd, really", "Well, no"],
        ["Hello, world"],
        ["It cost 1,000"],
        ["My rating; 5"],
        ["Great, thanks", "Awful, thanks", "Fine, thanks", "Late, thanks"],
        ['"Quiet" is the word', "", '"So they say', "null", "12"],
        ["房间很干净,服务也周到", "太吵了,没睡好"],
        ["[sic] as written", "{braces} too"],
        ["Arrived late, box crushed", "Great price, quality", "It died in two days, very sad"],
        ["质量很好,物流很快", "很差,问题", "还行,一般般"],
        ["good"],
        ["Spam", "Ham"],
        [],
    ],
)
def test_plain_lines_are_whole_texts(save, lines):
    assert everything(save("a.txt", lines))[2] == lines


def test_one_column_with_a_header(save):
    lines = ["review", '"Good, but slow"', "Bad, and late", '"two\nlines"']
    assert everything(save("a.csv", lines))[2] == ["Good, but slow", "Bad, and late", "two\nlines"]


def test_a_file_in_the_layout_of_training_loses_its_labels(save, english, moods):
    for form in ("{1}\t{0}", "{1} {0}", "__label__{1} {0}", '"{0}",{1}'):
        assert everything(save("a.txt", map(form.format, english, moods)))[2] == english


def test_pairs(save):
    rows = [["first one", "second one"], ["third", ""]]
    sources = [save("a.txt", map("\t".join, rows)), rows, [{"q2": b, "q1": a} for a, b in rows]]
    for source in sources:
        assert everything(source, PAIRS)[2:] == (["first one", "third"], ["second one", ""])
    with pytest.raises(UserError, match="reads pairs"):
        everything(["alone"], PAIRS)


def test_texts_in_memory_and_in_a_folder(tmp_path, save):
    texts = ["text", "", "12", "a,b"]
    for source in (texts, pd.Series(texts), pd.DataFrame({"n": range(4), "review": texts})):
        assert everything(source)[2] == texts
    save("2.txt", "two\nlines"), save("10.txt", "ten")
    assert everything(tmp_path)[1] == [["2.txt", "two\nlines"], ["10.txt", "ten"]]


def test_nested_json_keeps_its_shape(save):
    record = {"id": 2**70, "data": {"review": "fine", "tags": [1]}}
    _, rows, texts, _ = everything(save("a.jsonl", [json.dumps(record)] * 2))
    assert (rows[0], texts) == (list(record.values()), ["fine", "fine"])


def test_a_broken_last_row_is_refused_before_the_first_is_predicted(save):
    rows = [f"{n},remark {n},{n}" for n in range(5000)]
    path = save("a.csv", ["id,review,likes", *rows, "1,2,3,what,is,this"])
    with pytest.raises(UserError, match="line 5002"), open_inputs(path, ReadOptions(), SINGLE):
        pytest.fail("opened")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(tmp_path, save, suffix):
    def peak(rows):
        texts = [f"remark {n} " + "and so on " * 200 for n in range(rows)]
        path = tmp_path / f"in{suffix}"
        if suffix == ".parquet":
            parquet.write_table(pa.table({"review": texts}), path)
        else:
            form = '{{"review": "{}"}}' if suffix == ".jsonl" else "{}"
            save(path.name, ["review"] * (suffix == ".csv") + [*map(form.format, texts)])
        tracemalloc.start()
        with (
            open_inputs(path, ReadOptions(), SINGLE) as inputs,
            open_output(tmp_path / "out.jsonl", inputs.columns, ["prediction"]) as output,
        ):
            for chunk in inputs.chunks(256):
                output.write(chunk.rows, [["pos"]] * len(chunk.rows))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(7_000) < peak(2_500) + 3_000_000


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t")])
def test_no_text_becomes_a_formula_and_numbers_stay(tmp_path, suffix, delimiter):
    kept = ["-1", "+1.5", "-1e-3", "007", 'a "b",\tc\nd', "好", "-1,000.50", "\tword"]
    kept += ["+", "-", "--", "+++", "@", "=", "+/-"]
    path = written(tmp_path / f"a{suffix}", ["=x"], [[cell] for cell in FORMULAS + kept])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") == (suffix == ".csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["'=x", "prediction"]
    assert rows == [[cell, "-1"] for cell in [f"'{text}" for text in FORMULAS] + kept]
    assert [unescaped(row[0]) for row in rows] == FORMULAS + kept and unescaped("'+") == "'+"


def test_a_workbook_has_texts_as_texts_and_numbers_as_numbers(tmp_path):
    texts = [
        *FORMULAS,
        "{=1+1}",
        "007",
        "1.50",
        "12345678901234567890",
        "<r>a & b</r>",
        "http://a.b",
    ]
    day = datetime.datetime(2024, 5, 1, 9, 30)
    rows = [[cell] for cell in [*texts, 2**60, "-1", 0.25, day, None]]
    sheet = openpyxl.load_workbook(written(tmp_path / "a.xlsx", ["cell"], rows)).active
    cells = [row[0] for row in sheet.iter_rows(min_row=2)]
    assert [cell.value for cell in cells] == [*texts, str(2**60), -1, 0.25, day, None]
    assert "f" not in {cell.data_type for cell in cells}


def test_json_lines_keep_types_and_stay_strict(tmp_path):
    rows, added = [["=1", 2**70], ["好\ud83d", float("nan")]], [[["a", "b"]], [None]]
    path = written(tmp_path / "a.jsonl", ["prediction", "id"], rows, added)
    assert [json.loads(line) for line in path.read_bytes().splitlines()] == [
        {"prediction": "=1", "id": 2**70, "prediction_2": ["a", "b"]},
        {"prediction": "好\ud83d", "id": None, "prediction_2": None},
    ]


def test_added_names_avoid_the_users():
    taken = ["Prediction", "prediction_2"]
    assert free_names(taken, ["prediction", "confidence"]) == ["prediction_3", "confidence"]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, save, name):
    path = save(name, "old")
    with pytest.raises(KeyboardInterrupt), open_output(path, ["text"], ["prediction"]) as output:
        output.write([["new"]], [["pos"]])
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"\.csv, \.tsv, \.jsonl, \.xlsx"):
        written(tmp_path / "a.doc", ["text"], [])


@pytest.mark.parametrize(
    "names", [["a.txt", "b.txt", "old/c.txt"], ["a.txt", "test1.txt", "training feedback.txt"]]
)
def test_every_document_of_a_folder_is_predicted(tmp_path, save, english, names):
    for name, text in zip(names, english, strict=False):
        save(name, text)
    assert everything(tmp_path)[2] == english[:3]


def test_a_csv_with_unusual_headings_is_a_table(save):
    texts = ["the food was awful today", "the room was lovely", "the film was quite awful"]
    lines = ["ticket,complaint", *(f"T-{at},{text}" for at, text in enumerate(texts))]
    assert everything(save("a.csv", lines))[::2] == (["ticket", "complaint"], texts)


def test_a_json_map_of_ids_gives_its_texts(save, english):
    by_id = {f"a{at}": text for at, text in enumerate(english)}
    assert everything(save("a.json", json.dumps(by_id)))[2] == english


def test_changed_cells_are_counted_and_exact_output_changes_none(tmp_path, capsys):
    rows = [["+44 20 7946 0000"], ["=1"], ["-1"]]
    written(tmp_path / "a.tsv", ["phone"], rows)
    assert "in front of 2 cells" in capsys.readouterr().err
    with open_output(tmp_path / "b.tsv", ["phone"], [], exact=True) as output:
        output.write(rows, [[]] * 3)
    assert (tmp_path / "b.tsv").read_text().splitlines()[1:] == [row[0] for row in rows]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx"])
@pytest.mark.parametrize("room", [100, 20_000])
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, suffix, room):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with (
            pytest.raises(UserError, match=f"disk is full: .*a{suffix}"),
            open_output(tmp_path / f"a{suffix}", ["text"], ["prediction"]) as output,
        ):
            output.write([["a text " * 20]] * (room // 100), [["good"]] * (room // 100))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_an_interruption_leaves_nothing(tmp_path, suffix):
    with (
        pytest.raises(KeyboardInterrupt),
        open_output(tmp_path / f"a{suffix}", ["text"], []) as out,
    ):
        out.write([["a text"]], [[]])
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
