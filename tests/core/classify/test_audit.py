"""Finding wrong labels, on vectors that count words."""

import csv

import numpy as np
import pytest

from padless import UserError
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.options import ReadOptions
from padless.data.sources.opening import open_source
from padless.data.splits import load_splits, read_whole
from padless.data.table import WHOLE, Request
from padless.fitting.suspects import confused_pairs, find_suspects
from padless.studies.audit import audit
from padless.tasks import get_task
from toy import WORDS, Toy, count_words, reviews

SIGNALS = [("bad", "awful"), ("good", "lovely"), ("便宜", "cheap")]
CHANGED = [7, 50, 111, 200]


def run(data, out=None, **options):
    return audit(data, ReadOptions(**options), lambda r, _: count_words(r.texts, r.text_pairs), out)


def noisy():
    rows = reviews(240, signals=SIGNALS)
    for row in CHANGED:
        rows[row] = (rows[row][0], SIGNALS[(row + 1) % 3][0])
    return rows


def test_changed_labels_come_first_with_the_right_suggestion():
    found = run(noisy())
    first = {one.line - 1: one.suggested for one in found.suspects[:4]}
    assert first == {row: SIGNALS[row % 3][0] for row in CHANGED}
    assert found.estimated_wrong == 4 and run(reviews(240, signals=SIGNALS)).estimated_wrong == 0


def test_a_missing_tag_and_a_slipped_decimal_point_are_found():
    picks = [np.random.default_rng(row).permutation(WORDS)[:5].tolist() for row in range(300)]
    tags = [{"text": " ".join(p), "label": sorted({*p} & {*WORDS[2:6]})} for p in picks]
    row = next(at for at, one in enumerate(tags) if len(one["label"]) == 2)
    right, tags[row]["label"] = tags[row]["label"], tags[row]["label"][:1]
    first = run(tags).suspects[0]
    assert (first.line - 1, first.suggested) == (row, right)

    numbers = [
        (" ".join(p), sum(map(len, p)) / 3.1 * (1 + 9 * (n == 9))) for n, p in enumerate(picks)
    ]
    first = run(numbers, task="regression").suspects[0]
    assert first.line == 10 and first.suggested == pytest.approx(first.label / 10, abs=1)


def test_a_habitual_swap_ranks_above_a_lone_one_that_the_model_doubts_as_much():
    truth = np.arange(2000) % 10
    logits, labels = 5 * np.eye(10)[truth], truth.copy()
    habitual, lone = np.arange(0, 400, 10), 5
    labels[habitual], labels[lone] = 1, 6
    task = get_task("single-label", tuple("abcdefghij"))
    found = find_suspects(logits, Examples(Inputs([*map(str, range(2000))]), labels), task)
    assert {*found.order[:40]} == {*habitual} and found.order[40] == lone


def test_classes_that_are_one_are_named():
    targets = np.arange(90) % 3
    answers = np.where((targets < 2) & (np.arange(90) % 2 == 0), 1 - targets, targets)
    (pair,) = confused_pairs(np.eye(3)[answers], targets, get_task("single-label", ("a", "b", "c")))
    assert (pair["labels"], pair["rows"]) == (["a", "b"], 30)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl"])
@pytest.mark.parametrize("header", [["id", "text", "label", "team"], ["n", "x", "y", "label"]])
def test_the_sheet_trains_with_no_flags_and_the_file_is_unchanged(suffix, header, tmp_path):
    rows = [(n, f"=1+{n} {text}", label, "pq"[n % 2]) for n, (text, label) in enumerate(noisy())]
    with (data := tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    before, sheet = data.read_bytes(), tmp_path / f"sheet.{suffix}"
    found = run(data, sheet, text_column=header[1], label_column=header[2])
    again = read_whole(sheet, ReadOptions())
    labels = [again.schema.labels[target] for target in again.examples.targets]
    assert sorted(zip(again.examples.texts, labels, strict=True)) == sorted(r[1:3] for r in rows)
    assert again.examples.texts[0] == found.suspects[0].text and data.read_bytes() == before
    first = dict(zip(again.columns, again.cells[0], strict=True))
    assert int(first["audit_line"]) - 2 in CHANGED
    assert first["audit_suggested"] == found.suspects[0].suggested
    with pytest.raises(UserError, match="would replace the input"):
        run(data, data)


@pytest.mark.slow
def test_the_report_of_a_run_with_folds_shows_the_suspects(tmp_path):
    Toy(out=tmp_path, folds=4, epochs=8).train(rows := noisy())
    page = (tmp_path / "report.html").read_text(encoding="utf-8").split("<h2>Labels to check")[1]
    assert all(rows[row][0] in page for row in CHANGED)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def rows_by_split(data, **options):
    splits = load_splits(data, ReadOptions(**options))
    return [
        rows and sorted(zip(rows.texts, rows.targets.tolist(), strict=True))
        for rows in (splits.train, splits.valid, splits.test)
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("label", ["label", "verdict"])
def test_the_sheet_has_every_row_and_trains_as_the_file_does(suffix, label, tmp_path):
    marks = ["train"] * 7 + ["dev", "test", "test"]
    rows = [[f"r{n}", text, y, marks[n % 10], "pq"[n % 2]] for n, (text, y) in enumerate(noisy())]
    rows[1][2] = rows[2][1] = rows[8][2] = ""
    rows[3][1], rows[4][3] = "#NAME?", "unsup"
    data = write_csv(tmp_path / "a.csv", [["id", "text", label, "split", "team"], *rows])
    found = run(data, sheet := tmp_path / f"sheet.{suffix}", label_column=label)
    assert rows_by_split(sheet) == rows_by_split(data, label_column=label)

    with open_source(sheet, Request(ReadOptions())) as parts:
        table = parts[WHOLE]()
        written = [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows()]
    prefix = "" if label == "label" else "audit_from_"
    own = [prefix + name for name in ("id", "text", label, "split", "team")]
    assert sorted([row[name] or "" for name in own] for row in written) == sorted(rows)
    judged = [row["audit_score"] not in (None, "") for row in written]
    assert found.rows == 164 and judged == [True] * 164 + [False] * 76


def test_the_sheet_of_a_folder_keeps_its_splits(tmp_path):
    (folder := tmp_path / "data").mkdir()
    rows = noisy()
    write_csv(folder / "train.csv", [["text", "label"], *rows[:200]])
    write_csv(folder / "test.csv", [["label", "text"], *(row[::-1] for row in rows[200:])])
    run(folder, sheet := tmp_path / "sheet.csv")
    assert rows_by_split(sheet) == rows_by_split(folder)
    assert read_whole(sheet, ReadOptions()).columns[1:4] == ("text", "label", "split")


def test_the_sheet_keeps_a_broken_row_and_a_line_of_dashes(tmp_path):
    rows = [["text", "label"], ["---", "---"], *noisy(), ["so", "good", "bad", "7"]]
    run(data := write_csv(tmp_path / "a.csv", rows), sheet := tmp_path / "sheet.csv")
    assert rows_by_split(sheet) == rows_by_split(data)
    *_, dashes, broken = sheet.read_text(encoding="utf-8").splitlines()
    assert "---" in dashes and "so,good,bad,7" in broken


def test_the_sheet_keeps_each_annotators_row_and_only_the_verdict_trains(tmp_path):
    rows = [
        {"text": text, "answer": "accept", "accept": [y], "_task_hash": n}
        | {"_input_hash": n, "_annotator_id": who, "options": [], "_view_id": "choice"}
        for n, (text, y) in enumerate(noisy())
        for who in ("ann", "bob")
    ]
    run(rows, sheet := tmp_path / "sheet.csv")
    again = read_whole(sheet, ReadOptions())
    assert rows_by_split(sheet) == rows_by_split(rows)
    assert (len(again.examples), len(again.others)) == (240, 240)
