"""What `--out` replaces, and what it keeps of a workbook."""

import base64
import csv
import datetime
import io
import json
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter
import xlwt
from python_calamine import CalamineWorkbook

from padless import UserError, notices
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app
from padless.cli.report import report
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import open_output
from padless.data.splits import read_whole
from padless.studies.audit import audit
from padless.studies.baseline import Baseline
from toy import count_words

WORDS = {"+": "lovely", "=bad": "awful"}
ROWS = [(f"a {word} room, visit {n}", label) for n in range(15) for label, word in WORDS.items()]
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def write_csv(path, rows=ROWS):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def values(path, sheet=0):
    """As any program but Excel sees them."""
    with CalamineWorkbook.from_path(path) as book:
        return book.get_sheet_by_index(sheet).to_python(skip_empty_area=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Baseline(out=tmp_path_factory.mktemp("run")).train(ROWS).run


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = new_app("padless", "")
    add_verbs(app, Baseline)
    app.command(report)
    return app


@pytest.fixture(params=["predict", "evaluate", "report"])
def verb(request, run, tmp_path):
    """A command that writes a file, and that file."""
    data = [] if request.param == "report" else [write_csv(tmp_path / "in.csv")]
    out = tmp_path / ("out.csv" if data else "out.html")
    return [request.param, run, *data, "--out", out], out


def test_a_users_file_is_replaced_only_with_overwrite(command, verb):
    arguments, out = verb
    out.write_text("my work")
    status, _, errors = command(*arguments)
    assert (status, out.read_text()) == (2, "my work") and "--overwrite" in errors
    assert command(*arguments, "--overwrite")[0] == 0 and b"label" in out.read_bytes()


def test_padless_replaces_its_own_file_until_that_is_changed(command, verb):
    arguments, out = verb
    assert [command(*arguments)[0] for _ in range(2)] == [0, 0]
    assert {file.name for file in out.parent.iterdir()} <= {"in.csv", out.name}
    out.write_bytes(changed := out.read_bytes().replace(b"label", b"LABEL"))
    assert (command(*arguments)[0], out.read_bytes()) == (2, changed)


def test_a_lost_record_leads_to_a_refusal(command, verb, tmp_path, monkeypatch):
    assert command(*verb[0])[0] == 0
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "new"))
    assert command(*verb[0])[0] == 2


def test_files_are_written_where_no_record_can_be_saved(command, verb, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(write_csv(tmp_path / "a file")))
    assert [command(*verb[0])[0] for _ in range(2)] == [0, 0]
    verb[1].write_text("my work")
    assert command(*verb[0])[0] == 2


@pytest.mark.parametrize("name", ["predict", "evaluate"])
def test_the_refusal_comes_before_the_model_is_loaded(command, tmp_path, name):
    data, out = write_csv(tmp_path / "in.csv"), write_csv(tmp_path / "out.csv")
    assert "--overwrite" in command(name, "no-run", data, "--out", out)[2]
    assert "replace the input" in command(name, "no-run", data, "--out", data, "--overwrite")[2]


def test_a_file_on_standard_input_is_the_input(command, run, tmp_path, monkeypatch):
    with (data := write_csv(tmp_path / "in.csv")).open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "replace the input" in command("predict", run, "--out", data, "--overwrite")[2]


@pytest.mark.parametrize("source", ["data/rows.csv", "data"])
def test_a_file_that_a_run_trained_on_is_the_users(command, run, tmp_path, source):
    out = tmp_path / "data/rows.csv"
    assert command("predict", run, write_csv(tmp_path / "in.csv"), "--out", out)[0] == 0
    before, second = out.read_bytes(), Baseline(label_column="label").train(source).run
    assert command("predict", second, "--text", "hello", "--out", out)[0] == 2
    assert out.read_bytes() == before


def test_a_file_that_appears_during_the_work_stays_and_so_does_the_work(tmp_path):
    out, taken = tmp_path / "out.tsv", write_csv(tmp_path / "out.2.tsv")
    with pytest.raises(UserError, match=r"is in .*out\.3\.tsv"), open_output(out, ["a"], []) as to:
        to.write([["result"]], [[]])
        out.write_text("my work")
    assert out.read_text() == "my work" and taken.read_text().startswith("text,label")
    assert (tmp_path / "out.3.tsv").read_text().split() == ["a", "result"]


def test_a_run_keeps_its_report_and_a_comparison_is_guarded(command, run, tmp_path):
    for flags in ([], ["--out", run]):
        (run / "report.html").write_text("stale")
        assert command("report", run, *flags)[0] == 0
        assert b"stale" not in (run / "report.html").read_bytes()
    (tmp_path / "comparison.html").write_text("my work")
    assert command("report", run, Baseline(seed=1).train(ROWS).run)[0] == 2


def test_python_has_the_same_rule(run, tmp_path):
    classifier, out = Baseline.load(run), write_csv(tmp_path / "out.csv")
    with pytest.raises(UserError, match="--overwrite"):
        classifier.evaluate(ROWS, out=out)
    assert classifier.evaluate(ROWS, out=out, overwrite=True).rows == len(ROWS)
    assert b"prediction" in out.read_bytes()


def test_a_second_audit_leaves_the_corrections(tmp_path):
    out, embedded = tmp_path / "sheet.csv", []

    def again(**flags):
        def embed(rows, _):
            embedded.append(rows)
            return count_words(rows.texts, None)

        audit(ROWS, ReadOptions(), embed, out, **flags)

    again(), again()
    assert read_whole(out, ReadOptions()).schema.labels == tuple(WORDS)
    out.write_bytes(corrected := out.read_bytes().replace(b"'=bad", b"+", 1))
    with pytest.raises(UserError, match="--overwrite"):
        again()
    assert (out.read_bytes(), len(embedded)) == (corrected, 2)
    again(overwrite=True)
    assert out.read_bytes() != corrected


@pytest.mark.parametrize(
    ("out", "reason"),
    [("a.csv", "is a file"), (".", "is not a run"), ("a.csv/run", "cannot be written")],
)
def test_an_occupied_run_folder_is_refused_before_the_data_is_read(tmp_path, out, reason):
    write_csv(tmp_path / "a.csv")
    with pytest.raises(UserError, match=reason):
        Baseline(out=tmp_path / out, overwrite=True).train(tmp_path / "missing.csv")


def test_evaluate_has_the_flag_that_its_warning_names(command, run, tmp_path):
    arguments = (
        "evaluate",
        run,
        write_csv(tmp_path / "in.csv"),
        "--out",
        (out := tmp_path / "o.csv"),
    )
    assert "give --exact" in command(*arguments)[2]
    assert b",+,+," in out.read_bytes() and b",'=bad,'=bad," in out.read_bytes()
    assert command(*arguments, "--exact")[0] == 0 and b"'" not in out.read_bytes()


@pytest.fixture
def book(tmp_path):
    """A title, a header in row 3, a blank row 6, and texts that formulas make."""
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        notes, sheet = book.add_worksheet("Notes"), book.add_worksheet("Reviews")
        notes.write_string("A1", "=not a formula")
        style = {code: book.add_format({"num_format": code}) for code in ("000000", "0%", "d/m/yy")}
        notes.write_formula("B1", "=DATE(2024,5,1)", style["d/m/yy"], 45413)
        notes.write_formula("C1", "=1=1", None, True)
        sheet.merge_range("A1:H1", "Guest reviews", book.add_format())
        sheet.write_row("A3", ["id", "text", "label", "share"], book.add_format({"bold": True}))
        for row, (text, label) in zip([4, 5, 7, 8], ROWS, strict=False):
            sheet.write_number(f"A{row}", row, style["000000"])
            sheet.write_formula(f"B{row}", f'=TRIM("{text} <&>")', None, f"{text} <&>")
            sheet.write_string(f"C{row}", label if row != 7 else "")
            sheet.write_formula(f"D{row}", "=1/4", style["0%"], 0.25)
        sheet.write_url("A9", "https://example.com/", string="more")
        sheet.write_string("B9", "so lovely")
        sheet.set_column("B:B", 50)
        sheet.set_column("E:XFD", None, None, {"hidden": True})
        sheet.autofilter("A3:D9")
    return path


def test_a_workbook_is_kept_with_columns_added(command, run, book):
    status, _, errors = command("predict", run, book, "--out", "out.xlsx")
    assert status == 0 and "warning" not in errors
    before, after = openpyxl.load_workbook(book), openpyxl.load_workbook("out.xlsx")
    assert after.sheetnames == ["Notes", "Reviews"]
    for old in (cell for sheet in before for row in sheet for cell in row if cell.value):
        new = after[old.parent.title][old.coordinate]
        for name in ("value", "data_type", "number_format"):
            assert getattr(new, name) == getattr(old, name)
    sheet = after["Reviews"]
    assert sheet["A9"].hyperlink.target == "https://example.com/"
    assert (sheet.auto_filter.ref, sheet["F3"].font.b) == ("A3:F9", True)
    assert sheet.column_dimensions["B"].width == before["Reviews"].column_dimensions["B"].width
    spans = sorted((one.min, one.max, one.hidden) for one in sheet.column_dimensions.values())
    assert spans[1:] == [(5, 5, False), (6, 6, False), (7, 16384, True)]
    predictions = [None, None, "prediction", "+", "=bad", None, "+", "=bad", "+"]
    assert [cell.value for cell in sheet["E"]] == predictions and sheet["E5"].data_type == "s"


def test_formulas_keep_their_results_so_the_copy_can_be_read(command, run, book):
    assert command("predict", run, book, "--out", "out.xlsx")[0] == 0
    assert [row[:4] for row in values("out.xlsx", 1)] == [row[:4] for row in values(book, 1)]
    assert values("out.xlsx") == [["=not a formula", datetime.date(2024, 5, 1), True]]
    assert command("predict", run, "out.xlsx", "--out", "again.xlsx")[0] == 0
    assert [row[6] for row in values("again.xlsx", 1)[2:5]] == ["prediction_2", "+", "=bad"]


def test_evaluate_leaves_the_new_cells_of_unscored_rows_empty(command, run, book):
    assert command("evaluate", run, book, "--out", "out.xlsx")[0] == 0
    assert [row[4] for row in values("out.xlsx", 1)[3:]] == ["+", "=bad", "", "", "=bad", ""]


def test_an_excel_table_grows_and_its_totals_get_no_prediction(command, run):
    with xlsxwriter.Workbook("in.xlsx") as book:
        columns = [{"header": "text", "total_string": "Total"}, {"header": "stars"}]
        data = [[text, 3] for text, _ in ROWS[:2]]
        options = {"columns": columns, "data": data, "total_row": True}
        book.add_worksheet().add_table("B2:C5", options)
    assert command("predict", run, "in.xlsx", "--out", "out.xlsx")[0] == 0
    (table,) = openpyxl.load_workbook("out.xlsx").active.tables.values()
    assert (table.ref, table.autoFilter.ref) == ("B2:E5", "B2:E4")
    assert table.column_names == values("out.xlsx")[1][1:]
    assert [row[3] for row in values("out.xlsx")[1:]] == ["prediction", "+", "=bad", ""]


def test_texts_of_mixed_formats_and_odd_characters_are_unchanged(command, run):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.write_column("A1", ["text", "see photo_x0041_.png", "two\r\nlines \x01"])
        sheet.write_rich_string("A4", bold, "so", " ", bold, "lovely")
    assert command("predict", run, "in.xlsx", "--out", "out.xlsx")[0] == 0
    assert [row[:1] for row in values("out.xlsx")] == values("in.xlsx")
    assert openpyxl.load_workbook("out.xlsx", rich_text=True).active["A4"].value[0].font.b


def test_a_sheet_without_a_header_gets_none(command, run):
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet().write_column("A1", [text for text, _ in ROWS[:4]])
    errors = command("predict", run, "in.xlsx", "--out", "out.xlsx")[2]
    assert "prediction (B) and confidence (C)" in errors
    assert [tuple(row[:2]) for row in values("out.xlsx")] == ROWS[:4]


def test_what_is_lost_is_named(command, run):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "so lovely", "so awful"])
        sheet.insert_textbox("F1", "a remark")
        sheet.insert_image("F9", "a.png", {"image_data": io.BytesIO(base64.b64decode(PIXEL))})
        sheet.add_sparkline("F20", {"range": "A2:A3"})
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Sheet1!$A$2:$A$3"})
        sheet.insert_chart("F30", chart)
    errors = command("predict", run, "in.xlsx", "--out", "out.xlsx")[2]
    assert re.search("could not keep .*formatting of charts, shapes.* and sparklines", errors)
    with zipfile.ZipFile("out.xlsx") as result:
        parts = " ".join(result.namelist())
    assert "xl/charts/" in parts and ("pictures" in errors) == ("xl/media/" not in parts)


def test_an_older_kind_of_workbook_gives_its_values_and_says_so(command, run):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Old")
    for row, text in enumerate(["text", "so lovely", "so awful"]):
        sheet.write(row, 0, text)
    book.save("in.xls")
    assert "only the values" in command("predict", run, "in.xls", "--out", "out.xlsx")[2]
    assert [row[1] for row in values("out.xlsx")] == ["prediction", "+", "=bad"]


def test_a_slow_workbook_says_what_goes_on(command, run, monkeypatch):
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", *[text for text, _ in ROWS] * 100])
    monkeypatch.setattr(notices, "_FIRST_WAIT_SECONDS", 0)
    errors = command("predict", run, "in.xlsx", "--out", "out.xlsx")[2]
    assert "Opening in.xlsx" in errors and "Saving the workbook" in errors


def test_evaluate_writes_every_row_of_a_text_that_has_one_for_each_label(tmp_path):
    texts = [f"a {word} room, visit {n}" for n in range(15) for word in ("cold", "cold and loud")]
    rows = [(text, word) for word in ("cold", "loud") for text in texts if word in text]
    rows += [(f"a loud room, visit {n}", "loud") for n in range(15)]
    model = Baseline(out=tmp_path / "run")
    model.train(data := write_csv(tmp_path / "a.csv", rows), task="multi-label")
    assert model.evaluate(data, out=tmp_path / "b.jsonl").rows == 45
    written = [*map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines())]
    assert [(row["text"], row["label"]) for row in written] == rows
    wanted = [one.prediction for one in model.predict([text for text, _ in rows])]
    assert [row["prediction"] for row in written] == wanted
    assert (wanted[0], wanted[30]) == (["cold"], ["cold", "loud"])
