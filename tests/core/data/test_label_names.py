"""Data that comes with a list of labels, and perhaps with no labelled row."""

import numpy as np
import pytest
import xlsxwriter

from padless import UserError
from padless.data.label_names import name_texts, read_label_names
from padless.data.label_sheet import PICKED, SUGGESTED, SheetSettings, settings_in
from padless.data.options import ReadOptions
from padless.data.splits import load_splits, read_whole, with_held_out

LABELS = {"billing": "", "late_delivery": "", "Food, drink": ""}
DESCRIBED = {"billing": "invoices, and refunds", "lost_card": ""}
TEXTS = [f"The {a} {b} came late, again" for a in "abcde" for b in "wxyz"]


def load(data, labels=LABELS, **options):
    return load_splits(
        data, ReadOptions(**options), valid="none", labels=labels, uses_unlabelled=True
    )


def answers(splits):
    return [*map(splits.schema.task_type.value, splits.train.targets)]


def rows_with(**columns):
    """A row for each text. A column's cells after those that are given are empty."""
    return [
        {"text": text} | {name: dict(enumerate(cells)).get(at) for name, cells in columns.items()}
        for at, text in enumerate(TEXTS)
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "billing\tinvoices, and refunds\n\nlost_card\n", DESCRIBED),
        ("a.txt", "billing: invoices, and refunds\r\nlost_card", DESCRIBED),
        ("a.txt", "- billing - invoices, and refunds\n- lost_card", DESCRIBED),
        ("a.csv", 'label,description\nbilling,"invoices, and refunds"\nlost_card,', DESCRIBED),
        ("a.csv", "id;说明;name\n1;invoices, and refunds;billing\n2;;lost_card", DESCRIBED),
        ("a.json", '{"billing": "invoices, and refunds", "lost_card": null}', DESCRIBED),
        ("a.txt", "A1 lost cards\nA2 fees", {"A1": "lost cards", "A2": "fees"}),
        ("a.txt", "a,lost cards\nb,fees", {"a": "lost cards", "b": "fees"}),
        ("a.txt", "体育 球赛\n财经 股票".encode("gbk"), {"体育": "球赛", "财经": "股票"}),
        ("a.txt", "billing\nlate_delivery\nFood, drink\nBilling", LABELS),
        (
            "a.txt",
            "a_b lost, or late\nc_d fees: all, or some",
            {"a_b": "lost, or late", "c_d": "fees: all, or some"},
        ),
        ("a.txt", "a,lost: cards\nb,fees", {"a": "lost: cards", "b": "fees"}),
        ("a.txt", "iPhone repair\nfees", {"iPhone repair": "", "fees": ""}),
        ("a.txt", "1 star\n2 stars", {"1 star": "", "2 stars": ""}),
        ("a.txt", "Card: lost\nCard: late", {"Card: lost": "", "Card: late": ""}),
        ("a.txt", "label\nname\ntopic", {"name": "", "topic": ""}),
        ("a.txt", "a, b,c\n", {"a": "", "b": "", "c": ""}),
    ],
)
def test_a_file_lists_labels_and_descriptions(save, name, content, expected):
    assert read_label_names(str(save(name, content))) == expected


def test_labels_come_from_a_workbook_a_flag_or_python(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("Category", "Description"), *DESCRIBED.items()]):
            sheet.write_row(at, 0, row)
    assert read_label_names(tmp_path / "a.xlsx") == read_label_names(DESCRIBED) == DESCRIBED
    assert read_label_names("体育，a, b") == {"体育": "", "a": "", "b": ""}
    assert read_label_names(list(LABELS)) == LABELS


@pytest.mark.parametrize(("given", "said"), [("names.txt", "no file"), ("a,A", "at least two")])
def test_a_list_that_cannot_be_used_is_refused(given, said):
    with pytest.raises(UserError, match=said):
        read_label_names(given)


def test_names_become_words_and_codes_do_not():
    words = ["card_arrival", "CardArrival", "card-arrival", "体育", "1 star"]
    assert name_texts(words, {}) == (*["card arrival"] * 3, "体育", "1 star")
    codes = ["0", "-1", "A1", "LABEL_3", "c12", "B", "Yes", "false", "类别2"]
    assert set(name_texts(codes, {})) == {""}
    assert name_texts(["A1", "fee"], {"A1": "lost", "fee": "costs"}) == ("lost", "fee: costs")


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.txt", TEXTS),
        ("a.csv", TEXTS),
        ("a.csv", ["text,label", *(f'"{text}",' for text in TEXTS)]),
        ("a.tsv", ["id\ttext\tcategory", *(f"{n}\t{t}\tc{n % 2}" for n, t in enumerate(TEXTS))]),
        ("a.tsv", ["text\tsuggested", *(f"{text}\tbilling" for text in TEXTS)]),
    ],
)
def test_with_a_list_no_row_needs_a_label(save, name, lines):
    splits = load(save(name, lines))
    assert (len(splits.train), splits.unlabelled.texts, splits.warnings) == (0, TEXTS, ())
    assert (splits.schema.task, splits.schema.labels) == ("single-label", tuple(LABELS))


def test_labels_typed_after_a_few_plain_lines_are_read(save):
    splits = load(save("a.txt", [f"{TEXTS[0]}\tbilling", *TEXTS[1:]]))
    assert (answers(splits), splits.unlabelled.texts) == (["billing"], TEXTS[1:])


def test_without_a_list_the_error_names_the_flag(save):
    with pytest.raises(UserError, match="--labels a,b,c"):
        load(save("a.txt", ["text", *(f"{text[:7]}." for text in TEXTS)]), None)


def test_the_column_that_holds_the_labels_is_found_under_any_name():
    splits = load(rows_with(category=["web", "shop"] * 10, team=["Late delivery", "Food, drink"]))
    assert (splits.schema.label_column, splits.schema.task) == ("team", "single-label")
    assert answers(splits) == ["late_delivery", "Food, drink"]
    assert splits.unlabelled.texts == TEXTS[2:]


def test_a_full_label_column_of_other_labels_is_neither_taken_nor_ignored_silently():
    rows = rows_with(label=["pos", "neg"] * 10)
    with pytest.raises(UserError, match="--label-column none"):
        load(rows)
    assert len(load(rows, label_column="none").train) == 0
    assert load(rows, label_column="label").schema.labels == (*LABELS, "neg", "pos")


def test_a_label_that_the_list_lacks_is_kept_and_announced():
    splits = load(rows_with(label=["billing", "biling", "?"]))
    assert answers(splits) == ["billing", "biling"]
    assert splits.descriptions == LABELS | {"biling": ""}
    assert "added 'biling' to the list of labels, from row 2. If you meant" in splits.warnings[0]


def test_cells_with_several_labels_make_the_task_multi_label():
    splits = load(rows_with(label=["Food, drink, billing", "billing; new", "[]"]))
    assert answers(splits) == [["billing", "Food, drink"], ["billing", "new"], []]
    assert answers(load(rows_with(label=["billing"]), task="multi-label")) == [["billing"]]
    assert load(rows_with(), task="multi-label").train.targets.shape == (0, 3)


def test_regression_has_no_list_of_labels():
    with pytest.raises(UserError, match="regression has no labels"):
        load(rows_with(), task="regression")


def test_held_rows_may_have_any_listed_label():
    test = rows_with(label=["billing", "Food, drink"])
    splits = load_splits(TEXTS, ReadOptions(), test=test, labels=LABELS)
    assert splits.test.targets.tolist() == [0, 2]
    assert "left out 20 rows with no label" in splits.warnings[0]


@pytest.mark.parametrize(("column", "classes"), [("handled in", 8), ("intent", 19)])
def test_twenty_labels_among_ten_thousand_rows_are_found_without_a_list(save, column, classes):
    teams = {500 * at + 7: f"team_{chr(97 + at % classes)}" for at in range(20)}
    lines = [f"{at},Please look at order {at} soon,{teams.get(at, '')}" for at in range(10_000)]
    splits = load(save("a.csv", [f"no,request,{column}", *lines]), None)
    assert answers(splits) == list(teams.values())
    assert len(splits.unlabelled) == 9980


def test_a_sheet_brings_its_labels_and_its_chosen_rows_are_never_held_out():
    settings = SheetSettings(
        text_column="text", label_column="mine", task="single-label", labels=DESCRIBED | LABELS
    )
    rows = rows_with(
        label=["lost_card"] * 20,
        mine=["billing", "late_delivery"] * 8,
        **{SUGGESTED: ["billing"] * 20, PICKED: ["chosen"] * 10, settings.header_cells()[0]: []},
    )
    splits = load(rows, None)
    assert (splits.descriptions, len(splits.train)) == (settings.labels, 16)
    assert np.array_equal(splits.chosen, splits.train.keys()[:10])
    held = with_held_out(splits, 0.25, 0).valid.texts
    assert len(held) == 2
    assert set(held) < set(TEXTS[10:16])
    assert read_whole(rows, ReadOptions()).schema.labels == ("billing", "late_delivery")


def test_a_list_too_long_for_one_cell_takes_several():
    labels = {f"label {at}": "word " * 20 for at in range(600)}
    settings = SheetSettings(text_column="a", label_column="b", task="multi-label", labels=labels)
    cells = settings.header_cells()
    assert len(cells) == 3
    assert max(map(len, cells)) < 32_767
    assert settings_in(cells, "sheet") == settings
