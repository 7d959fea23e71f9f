"""Rounds of labelling in a sheet, with sheets as people save them."""

import csv
import json
import random
import zlib
from dataclasses import dataclass, field

import numpy as np
import openpyxl
import pytest

from padless import UserError
from padless.cli.label import print_round
from padless.data.label_sheet import LINE, PICKED, ROUND, SUGGESTED
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.studies.labelling import project as projects
from padless.studies.labelling.cache import TextEncoder, cached_vectors
from padless.studies.labelling.project import Answer, open_project
from padless.studies.labelling.rounds import next_round

LABELS = {"billing": "", "Food, drink": "", "=sum": "", "A1": "parcel"}
WORDS = dict(zip(["billing", "drink", "=sum", "parcel"], LABELS, strict=True))
TEXTS = [f"{word} is my {a}{b}x problem" for word in WORDS for a in "abcde" for b in "fghijk"]


def truth(text):
    return WORDS[text.split()[0]]


@dataclass
class Words:
    """An encoder that counts words."""

    encoded: list = field(default_factory=list)

    def __call__(self, texts):
        self.encoded += texts
        vectors = np.zeros((len(texts), 96))
        for row, text in enumerate(texts):
            for word in text.split():
                vectors[row, zlib.crc32(word.encode()) % 96] += 3 if word in WORDS else 1
        return vectors

    @property
    def encoder(self):
        return TextEncoder("hf_trainer", "words", lambda: self)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def opened(data, labels=None, out=None, words=None, **options):
    encoder = (words or Words()).encoder
    return open_project(data, ReadOptions(**options), labels, lambda _: encoder, out)


def label(data, out, labels=None, count=10, **more):
    return next_round(opened(data, labels, out, **more), count, out)


def read(path):
    if path.suffix == ".xlsx":
        return [*map(list, openpyxl.load_workbook(path).active.values)]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [[cell or None for cell in row] for row in csv.reader(file)]


def save(path, rows, encoding="utf-8", delimiter=","):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save(path)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def filled(path, answers, column="label"):
    header, *rows = read(path)
    for row, answer in zip(rows, answers, strict=False):
        row[header.index(column)] = answer
    return [header, *rows]


def trained_on(path):
    splits = load_splits(path, ReadOptions(), valid="none", uses_unlabelled=True)
    values = map(splits.schema.task_type.value, splits.train.targets)
    return dict(zip(splits.train.texts, values, strict=True)), splits


@pytest.fixture
def texts(folder):
    return save(folder / "texts.csv", [("id", "text"), *enumerate(TEXTS)])


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_rounds_go_back_in_with_no_flags_however_they_are_sorted(folder, texts, suffix, capsys):
    data, words, answers, chosen = texts, Words(), {}, set()
    for number in range(1, 6):
        out = folder / f"round{number}{suffix}"
        found = label(data, out, LABELS if number == 1 else None, count=20, words=words)
        assert found.labelled == len(answers)
        assert answers.keys().isdisjoint(row.text for row in found.next)
        header, *rows = filled(out, [truth(row.text) for row in found.next])
        assert header[:6] + header[7:] == ["id", "text", "label", SUGGESTED, PICKED, ROUND, LINE]
        assert len(rows) == len(TEXTS)
        assert [TEXTS[int(row[0])] for row in rows[:20]] == [row.text for row in found.next]
        assert [bool(row[3]) for row in rows] == [True] * 20 + [False] * 100
        assert all(int(row[7]) == int(row[0]) + 2 for row in rows)
        answers |= {row.text: truth(row.text) for row in found.next}
        chosen |= {row.text for row in found.next if not row.random}
        random.Random(number).shuffle(rows)
        data = save(out, [header, *rows])
    assert [row.suggested for row in found.next] == [truth(row.text) for row in found.next]
    assert found.estimate.low < 1 == found.estimate.score
    assert len(words.encoded) == len(TEXTS) + len(LABELS)
    known, splits = trained_on(data)
    assert (known, splits.descriptions) == (answers, LABELS)
    assert len(splits.chosen) == len(chosen)
    print_round(found, as_json=False)
    printed = capsys.readouterr().out
    assert "Estimated accuracy: 100.0% (95% interval" in printed
    assert f"round5{suffix} --next 20 --out {folder / 'round6'}{suffix}" in printed


def test_json_gives_each_next_row_with_its_line_in_the_data(texts, capsys):
    print_round(label(texts, None, LABELS), as_json=True)
    rows = json.loads(capsys.readouterr().out)["next"]
    assert [(TEXTS[row["line"] - 2], truth(row["text"])) for row in rows] == [
        (row["text"], row["suggested"]) for row in rows
    ]
    assert len(rows) == 10


def test_a_suggestion_is_no_label_and_a_question_mark_is_not_offered_again(folder, texts):
    first = label(texts, out := folder / "a.csv", LABELS).next
    known, splits = trained_on(save(out, filled(out, ["billing", "?"])))
    assert known == {first[0].text: "billing"}
    assert "a suggestion has no label beside it in 8 rows" in "".join(splits.warnings)
    offered = {row.text for row in label(out, folder / "b.csv", count=200).next}
    assert offered == set(TEXTS) - {first[0].text, first[1].text}


def test_a_model_that_needs_rows_refuses_a_sheet_with_none(folder, texts):
    label(texts, folder / "a.csv", LABELS)
    with pytest.raises(UserError, match=r"has no labels.*hf-trainer train"):
        load_splits(folder / "a.csv", ReadOptions())


def test_the_drop_down_has_every_label_and_nothing_is_a_formula(folder, texts):
    labels = LABELS | {f"a rather long label {at}": "" for at in range(80)}
    label(texts, folder / "a.xlsx", labels)
    book = openpyxl.load_workbook(folder / "a.xlsx")
    (rule,) = book.active.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("C2:C121", "labels!$A$1:$A$84")
    assert [name for (name,) in book["labels"].values] == list(labels)
    assert {cell.data_type for page in book for row in page for cell in row} == {"s", "n"}
    label(texts, folder / "a.csv", labels)
    assert not any((cell or "").startswith("=") for row in read(folder / "a.csv") for cell in row)


def test_a_sheet_outlasts_deleted_rows_and_a_chinese_excels_csv(folder):
    lines = [f"这是第{word}条留言，请尽快处理" for word in "一二三四五六七八九十百千"]
    (folder / "a.txt").write_text("\n".join(lines), "gbk")
    labels = {"体育": "球赛，比分", "财经": "", "其他": ""}
    found = label(folder / "a.txt", out := folder / "a.xlsx", labels, count=3)
    header, _, *rows = filled(out, [None, "体育"])
    known, splits = trained_on(save(folder / "b.csv", [header, *rows], "gbk", ";"))
    assert (known, splits.descriptions) == ({found.next[1].text: "体育"}, labels)
    assert len(splits.unlabelled) == 10


def test_the_users_own_columns_stay_whatever_they_are_called(folder):
    rows = [(text, "pos", "billing", "long other words " + text[::-1]) for text in TEXTS]
    data = save(folder / "a.csv", [("body", "label", "suggested", "text"), *rows])
    flags = {"text_column": "body", "label_column": "none"}
    found = label(data, out := folder / "b.csv", LABELS, **flags)
    header, *rows = filled(out, ["A1"], found.label_column)
    assert header[:6] == ["body", "label", "suggested", "text", "label_2", SUGGESTED]
    assert {tuple(row[1:3]) for row in rows} == {("pos", "billing")}
    assert trained_on(save(out, [header, *rows]))[0] == {found.next[0].text: "A1"}
    assert label(out, None, LABELS, **flags).labelled == 1


@pytest.mark.parametrize("shape", ["no header", "nested", "0 and 1"])
def test_labels_in_the_data_are_the_list_and_stay_in_the_sheet(folder, shape):
    given = {text: truth(text) for text in TEXTS[:60:3]}
    if shape == "no header":
        data = save(folder / "a.tsv", [(given.get(t), t) for t in TEXTS], delimiter="\t")
    elif shape == "nested":
        data = [{"data": {"text": text, "label": given.get(text)}} for text in TEXTS]
    else:
        given = {text: ["billing", "Food, drink"][: 1 + at % 2] for at, text in enumerate(given)}
        flags = {text: {"billing": 1, "Food, drink": len(given[text]) - 1} for text in given}
        data = [{"text": text} | flags.get(text, {}) for text in TEXTS]
    label(data, out := folder / "b.csv", LABELS if shape == "0 and 1" else None)
    known, splits = trained_on(out)
    assert (known, len(splits.unlabelled)) == (given, 100)


def test_a_multi_label_project_stays_one_and_keeps_every_kind_of_answer(folder, texts):
    found = label(texts, out := folder / "a.csv", LABELS, task="multi-label")
    assert trained_on(out)[1].schema.task == "multi-label"
    save(out, filled(out, ["food, drink; billing", "[]", "A1"]))
    assert label(out, folder / "b.xlsx").metric == "micro_f1"
    expected = [["billing", "Food, drink"], [], ["A1"]]
    known = trained_on(folder / "b.xlsx")[0]
    assert [known[row.text] for row in found.next[:3]] == expected


def test_a_slip_leaves_the_list_once_it_is_corrected(folder, texts):
    label(texts, out := folder / "a.csv", LABELS)
    found = label(save(out, filled(out, ["biling", *["new"] * 3])), out := folder / "b.csv")
    assert list(found.labels) == [*LABELS, "biling", "new"]
    splits = trained_on(save(out, filled(out, [None] * 120)))[1]
    assert splits.schema.labels == (*LABELS, "new")


def test_rows_marked_for_testing_are_kept_and_never_offered(folder):
    rows = [(t, *((truth(t), "test") if at % 2 else ("", "train"))) for at, t in enumerate(TEXTS)]
    data = save(folder / "a.csv", [("text", "label", "split"), *rows])
    found = label(data, folder / "b.csv", LABELS, count=100)
    assert {row.text for row in found.next} == set(TEXTS[::2])
    assert trained_on(folder / "b.csv")[1].test.texts == TEXTS[1::2]


def test_answers_reach_the_sheet_and_a_correction_reaches_each_repeat(folder):
    rows = [(TEXTS[0], "A1"), (TEXTS[0], "A1"), (TEXTS[1], "A1"), (TEXTS[2], "")]
    project = opened(save(folder / "a.csv", [("text", "label"), *rows]), LABELS)
    at = {project.text(row): row for row in range(len(project))}
    assert [project.find(project.key(row)) for row in at.values()] == [0, 1, 2]
    assert project.add_label("Billing ") == "billing"
    project.answer(at[TEXTS[0]], Answer(("billing",), 0, False))
    project.answer(at[TEXTS[1]], None)
    project.answer(at[TEXTS[2]], Answer((project.add_label("my drink"),), 1, True))
    assert project.labelled().targets.tolist() == [0, 4]
    assert np.array_equal(project.labelled().names[4], Words()(["my drink"])[0])
    project.write(folder / "b.csv")
    assert [(row[1], row[3]) for row in read(folder / "b.csv")[1:]] == [
        *[("billing", None)] * 2,
        (None, None),
        ("my drink", "chosen"),
    ]


def test_no_work_is_replaced(folder, texts):
    label(texts, out := folder / "a.csv", LABELS)
    label(texts, out, LABELS)
    before = save(out, filled(out, ["A1"])).read_bytes()
    with pytest.raises(UserError, match="may hold your work"):
        label(texts, out, LABELS)
    with pytest.raises(UserError, match="would replace the input"):
        label(out, out)
    assert out.read_bytes() == before
    label(out, folder / "b.csv")
    label(folder / "b.csv", None)
    with pytest.raises(UserError, match="may hold your work"):
        label(texts, folder / "b.csv", LABELS)


@pytest.mark.parametrize(
    ("rows", "labels", "said"),
    [
        ([{"premise": t, "hypothesis": t[::-1]} for t in TEXTS], LABELS, "--pair-column none"),
        ([{"text": t, "score": at / 7} for at, t in enumerate(TEXTS)], None, "regression"),
        ([{"text": text} for text in TEXTS], None, "--labels a,b,c"),
    ],
)
def test_data_that_cannot_be_labelled_is_refused_with_the_cure(rows, labels, said):
    with pytest.raises(UserError, match=said):
        label(rows, None, labels)


def test_of_many_texts_one_sample_is_encoded_and_all_are_written(folder, texts, monkeypatch):
    monkeypatch.setattr(projects, "SAMPLE_TEXTS", 40)
    words = Words()
    found = label(texts, out := folder / "a.csv", LABELS, words=words)
    save(out, filled(out, [truth(row.text) for row in found.next]))
    found = label(out, out := folder / "b.csv", count=15, words=words)
    assert len(words.encoded) == 40 + len(LABELS)
    assert len(read(out)) == 1 + len(TEXTS)
    save(out, filled(out, [truth(row.text) for row in found.next]))
    assert len(opened(out)) == 80


@pytest.mark.parametrize("damage", ["a vector", "cut off", "the header", "not a folder"])
def test_a_damaged_cache_costs_only_time(folder, damage):
    words, expected = Words(), Words()(TEXTS)
    cached_vectors(words.encoder, TEXTS)
    (path,) = (folder / "cache").rglob("*.sqlite")
    content = path.read_bytes()
    assert b"problem" not in content
    if damage == "not a folder":
        path.unlink()
        path.parent.rmdir()
        path.parent.touch()
    else:
        one = expected[0].astype("<f4").tobytes()
        changed = {"a vector": content.replace(one, one[::-1]), "cut off": content[:9000]}
        path.write_bytes(changed.get(damage, b"x" * 100 + content[100:]))
    assert np.array_equal(cached_vectors(words.encoder, TEXTS), expected)
    words.encoded.clear()
    cached_vectors(words.encoder, TEXTS)
    assert bool(words.encoded) == (damage == "not a folder")
