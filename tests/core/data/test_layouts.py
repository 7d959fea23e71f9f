"""Ways to lay out labels and pairs in a table, each under several names and in several formats."""

import csv
import json
from itertools import product

import pytest

from padless import UserError
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.splits import load_splits, read_for_evaluation
from padless.data.table import Request

THINGS = ["lamp", "kettle", "bicycle", "radio", "sofa", "tent"]
FAULTS = ["came late", "costs too much", "broke at once", "smells odd"]
TEXTS = [f"The {thing} that I ordered {fault}" for thing, fault in product(THINGS, FAULTS)]
TOPICS = [("late",), ("price", "late"), ("broken",), ("late", "broken", "price")] * 5
TOPICS += [("price",), ("broken", "price")] * 2
NAMES = ["late", "price", "broken"]


@pytest.fixture(params=["csv", "json", "xlsx"])
def write(request, tmp_path):
    """Save rows under a header, whose names are given in one string. None is an empty cell."""

    def write(header, rows, name="a"):
        path, names = tmp_path / f"{name}.{request.param}", header.split(",")
        if request.param == "json":
            path.write_text(json.dumps([dict(zip(names, row, strict=True)) for row in rows]))
        elif request.param == "csv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([names, *rows])
        else:
            from xlsxwriter import Workbook

            with Workbook(path) as book:
                sheet = book.add_worksheet()
                for at, row in enumerate([names, *rows]):
                    sheet.write_row(at, 0, row)
        return path

    return write


@pytest.fixture
def bare(save):
    return lambda rows: save("a.tsv", ["\t".join(map(str, row)) for row in rows])


def evaluated(path, schema):
    rows = read_for_evaluation(path, Request(ReadOptions(), schema)).examples
    return [set(schema.task_type.value(target)) for target in rows.targets]


def slots(empty=None):
    return [(t, *[*own, empty, empty][:3]) for t, own in zip(TEXTS, TOPICS, strict=True)]


@pytest.mark.parametrize(
    ("header", "empty"),
    [
        ("text,label,label2,label3", None),
        ("review,Tag 1,Tag 2,Tag 3", "NA"),
        ("text,primary_topic,secondary_topic,other topics", "-"),
        ("内容,标签一,标签二,标签三", "无"),
        ("text,reason_a,reason_b,reason_c", None),
    ],
)
def test_a_rows_labels_may_stand_side_by_side(write, read, header, empty):
    found = read(path := write(header, slots(empty)))
    assert found.labels == evaluated(path, found.schema) == [*map(set, TOPICS)]


def test_slots_need_no_header_and_may_be_more_in_a_test_file(write, bare, read):
    assert read(bare(slots(""))).labels == [*map(set, TOPICS)]
    schema = read(write("text,tag1,tag2", [row[:3] for row in slots()])).schema
    assert evaluated(write("text,tag1,tag2,tag3", slots(), "b"), schema) == [*map(set, TOPICS)]


def test_other_labels_under_another_name_are_a_question(write, read, refusal):
    path = write("text,label,corrected", [row[:3] for row in slots()])
    assert "give --label-column label,corrected" in refusal(path)
    assert read(path, label_column="label,corrected").labels[:2] == [{"late"}, {"price", "late"}]
    assert read(path, label_column="label").labels[:2] == ["late", "price"]


def test_a_second_annotator_is_no_second_label(write, read):
    rows = [(text, NAMES[n % 3], NAMES[n % 3 if n % 4 else 0]) for n, text in enumerate(TEXTS)]
    assert read(write("text,label,label2", rows)).labels == NAMES * 8


def test_a_text_may_have_a_row_for_each_label(write, read):
    rows = [(n, topic, TEXTS[n]) for n, own in enumerate(TOPICS) for topic in own]
    path = write("id,category,text", sorted(rows, key=lambda row: row[1]))
    assert "give --task multi-label" in read(path).warnings
    found = read(path, task="multi-label")
    assert dict(zip(found.texts, found.labels, strict=True)) == {
        text: set(own) for text, own in zip(TEXTS, TOPICS, strict=True)
    }
    assert (len(found.texts), found.skipped, found.warnings) == (24, 0, "")
    assert evaluated(path, found.schema) == found.labels


@pytest.mark.parametrize(
    "codes", [["1.1", "1.10", "2.3"], ["004.2", "410.9", "038.9"], ["3.1", "3.2", "3.2.1"]]
)
def test_codes_with_a_point_are_classes(write, read, codes):
    assert read(write("text,label", [*zip(TEXTS, codes * 8, strict=True)])).labels == codes * 8


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", ["1.5", "2", "3.25"]),
        ("label", ["0.1", "0.50", "0.8"]),
        ("score", ["1.1", "1.10", "2.3"]),
    ],
)
def test_quantities_stay_quantities(read, name, values):
    rows = [{"text": text, name: value} for text, value in zip(TEXTS, values * 8, strict=True)]
    assert read(rows).labels == [*map(float, values * 8)]


def test_numbers_that_may_be_sections_are_a_question(refusal):
    assert "--task single-label" in refusal([*zip(TEXTS, [1.1, 1.2, 2.1] * 8, strict=True)])


@pytest.mark.parametrize(
    ("names", "yes", "no"),
    [
        ("late,price,broken", "x", None),
        ("物流,价格,质量", "√", "×"),
        ("late,price,broken", "✔️", "-"),
        ("late,price,quality", 1, None),
        ("rating,price,broken", 1, 0),
        ("late,food quality,broken", True, False),
    ],
)
def test_a_column_for_each_label_may_be_ticked_in_any_way(write, read, names, yes, no):
    own = dict(zip(NAMES, names.split(","), strict=True))
    rows = [
        (text, *(yes if n in topics else no for n in NAMES))
        for text, topics in zip(TEXTS, TOPICS, strict=True)
    ]
    found = read(path := write(f"text,{names}", rows))
    assert found.labels == [{own[name] for name in topics} for topics in TOPICS]
    assert evaluated(path, found.schema) == found.labels


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("text,late,price,channel", lambda n: ["x" * (n % 2), "x" * (n % 3 > 0), "ab"[n > 9]]),
        ("text,spam,has_link,is_reply", lambda n: [n % 2, int(n % 3 > 0), int(n > 9)]),
        ("text,target,late,price", lambda n: [n % 2, int(n % 3 > 0), int(n > 9)]),
    ],
)
def test_flags_beside_a_likely_label_are_a_question(refusal, header, cells):
    names = header.split(",")
    rows = [dict(zip(names, [text, *cells(n)], strict=True)) for n, text in enumerate(TEXTS)]
    assert "For a 0/1 column per label, give --label-column" in refusal(rows)


def test_totals_under_ticks_are_left_out_and_a_stray_cell_is_named(read, refusal):
    ticks = [dict.fromkeys(own, "x") for own in TOPICS]
    rows = [{"text": text, **own} for text, own in zip(TEXTS, ticks, strict=True)]
    found = read([*rows, {"text": "Total", "late": 15, "price": 14, "broken": 12}])
    assert (found.labels, found.skipped) == ([*map(set, TOPICS)], 1)
    assert "'price' has 'maybe'" in refusal([rows[0] | {"price": "maybe"}, *rows[1:]])
    marked = [row | {"price": row.get("price") and "ok"} for row in rows]
    assert "the label could be 'late', 'price' or 'broken'" in refusal(marked)


def test_slots_are_read_with_a_list_of_labels(write):
    path, labels = write("text,label,label2,label3", slots()), dict.fromkeys(NAMES, "")
    splits = load_splits(path, ReadOptions(), valid="none", labels=labels)
    assert [set(splits.schema.task_type.value(t)) for t in splits.train.targets] == [
        *map(set, TOPICS)
    ]


QUERIES = [f"is the {thing} good" for thing in THINGS for _ in FAULTS]
BITS = [1, 0, 0, 0] * 6


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("query,text,label", QUERIES, TEXTS),
        ("问题,答案,是否相关", QUERIES, TEXTS),
        ("question,answer,label", [f"{q} {n}?" for n, q in enumerate(QUERIES)], TEXTS),
        ("prompt,response,helpful", QUERIES, TEXTS),
        ("text,hypothesis,label", TEXTS, [f"It {fault}" for fault in FAULTS] * 6),
        ("sentence,aspect,polarity", TEXTS, NAMES * 8),
        ("tweet,target,stance", sorted(TEXTS[:8] * 3), NAMES * 8),
        ("sentence,target,label", TEXTS, sorted(THINGS * 4, key=THINGS.index)),
        ("review,statement,label", sorted(TEXTS[:6] * 4), [text.upper()[4:] for text in TEXTS]),
    ],
)
def test_a_label_about_two_texts_makes_a_pair(write, read, header, first, second):
    found = read(write(header, [*zip(first, second, BITS, strict=True)]))
    assert (found.texts, found.pairs, found.labels) == (first, second, [*map(str, BITS)])


@pytest.mark.parametrize(
    ("header", "other", "labels"),
    [
        ("question,answer,category", [text.upper() for text in TEXTS], NAMES * 8),
        ("review,product,label", QUERIES, BITS),
        ("text,category,label", NAMES * 8, BITS),
        ("question,note,label", [text.upper() for text in TEXTS], BITS),
    ],
)
def test_a_label_about_one_text_makes_no_pair(read, header, other, labels):
    rows = zip(TEXTS, other, labels, strict=True)
    found = read([dict(zip(header.split(","), row, strict=True)) for row in rows])
    assert (found.texts, found.pairs) == (TEXTS, None)


@pytest.mark.parametrize(("name", "options"), [("reason", {}), ("part", {"task": "multi-label"})])
def test_the_grounds_for_a_repeated_texts_label_are_no_second_text(read, name, options):
    rows = zip(sorted(LONG[:8] * 3), TEXTS, [*NAMES, "late"] * 6, strict=True)
    found = read([{"text": text, name: why, "label": own} for text, why, own in rows], **options)
    assert (set(found.texts), found.pairs) == (set(LONG[:8]), None)


LONG = [f"{text}, and I have told the shop about it twice since then" for text in TEXTS]


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        (LONG, TEXTS, ["entailment", "neutral", "contradiction"] * 8),
        (sorted(LONG[:8] * 3), TEXTS, [0, 1, 2] * 8),
        (QUERIES, LONG, BITS),
        (QUERIES, LONG, ["good", "bad"] * 12),
        ([f"Is part {n} in stock?" for n in range(24)], LONG, BITS),
    ],
)
def test_pairs_of_unequal_length_need_no_header(bare, read, first, second, labels):
    found = read(path := bare(zip(first, second, labels, strict=True)))
    assert (found.texts, found.pairs, found.labels) == (first, second, [*map(str, labels)])
    for width in (3, 2):
        path = bare(row[:width] for row in zip(first, second, labels, strict=True))
        with open_inputs(path, ReadOptions(), found.schema) as table:
            assert next(table.chunks()).inputs.sides == [first, second]


def test_a_model_of_single_texts_is_updated_without_a_second_text(write, read):
    path = write("query,text,label", [*zip(QUERIES, TEXTS, BITS, strict=True)])
    model = read(path, text_column="text").schema
    splits = load_splits(path, ReadOptions(), valid="none", model=model)
    assert (splits.train.inputs.sides, splits.kept_labels) == ([TEXTS], 2)


def test_long_lists_of_labels_are_no_second_text(bare, read):
    cells = [[p for name in own for p in (f"{name}s", f"{name}s##{name}")] for own in TOPICS]
    found = read(bare(zip(TEXTS, map(",".join, cells), strict=True)))
    assert (found.pairs, found.labels) == (None, [*map(set, cells)])


def test_the_columns_that_predict_added_are_not_labels(write, read, refusal):
    added = "prediction,confidence,top_1,top_1_probability,top_2,top_2_probability"
    guesses = [(NAMES[n % 2], 0.7, NAMES[n % 2], 0.7, NAMES[2], 0.2) for n in range(24)]
    rows = [(text, NAMES[n % 3], *guesses[n]) for n, text in enumerate(TEXTS)]
    found = read(write(f"text,reason,{added}", rows))
    assert found.labels == NAMES * 8
    path = write(f"text,{added}", [(row[0], *row[2:]) for row in rows], "b")
    assert "has no column of labels" in refusal(path)
    with pytest.raises(UserError, match="has no column of labels"):
        evaluated(path, found.schema)
    assert read(path, label_column="prediction").labels == NAMES[:2] * 12


@pytest.mark.parametrize("options", [{}, {"label_column": "reason", "text_column": "text"}])
def test_files_whose_label_columns_differ_in_name_train_together(write, read, refusal, options):
    rows = [*zip(TEXTS, NAMES * 8, ["mail", "phone"] * 12, strict=True)]
    first = write("text,reason", [row[:2] for row in rows[:12]])
    found = read([first, write("body,cause,channel", rows[12:], "b")], **options)
    assert (found.texts, found.labels) == (TEXTS, NAMES * 8)
    other = write("text,label", [row[::2] for row in rows[12:]], "c")
    assert "--label-column reason" in refusal([first, other], label_column="reason")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", ["3.5", "4.2", "4.8"]),
        ("label", ["4.1", "4.2", "4.3"]),
        ("label", ["3.800", "4.2", "2.250"]),
        ("label", ["4.50", "12.9", "9.99"]),
        ("price", ["4.5", "4.50", "01.25"]),
    ],
)
def test_ratings_and_prices_are_no_sections(read, name, values):
    rows = [{"text": text, name: value} for text, value in zip(TEXTS, values * 8, strict=True)]
    assert read(rows).labels == [*map(float, values * 8)]


def test_two_codes_never_become_one_number(read, refusal):
    codes = ["1.1E+00", "1.10E+00", "2.3E+00"] * 8
    assert read([*zip(TEXTS, codes, strict=True)]).labels == codes
    assert "--task single-label" in refusal(
        [*zip(TEXTS, ["250.0", "250.00", "410.9"] * 8, strict=True)]
    )


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("text,label,", lambda n: [(n + 1) % 12]),
        ("text,label,label2", lambda n: [n % 12 // 6 + 1]),
        ("text,label,category", lambda n: [THINGS[n // 4]]),
        ("text,label,context", lambda n: [["chat", "phone"][n > 9]]),
    ],
)
def test_a_fact_about_the_row_is_neither_a_label_nor_a_second_text(save, read, header, cells):
    labels = [str(n % (12 if header.endswith((",", "2")) else 2)) for n in range(24)]
    lines = [",".join(map(str, [t, labels[n], *cells(n)])) for n, t in enumerate(TEXTS)]
    found = read(save("a.csv", [header, *lines]))
    assert (found.texts, found.pairs, found.labels) == (TEXTS, None, labels)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("text,label,old_label", lambda n: [NAMES[(n + 1) % 3] * (n % 5 == 0)]),
        ("text,label,passed_to", lambda n: [NAMES[(n + 1) % 3]]),
        ("text,topic,checked,done", lambda n: ["x" * (n % 2), "x" * (n > 9)]),
    ],
)
def test_a_plain_label_is_not_asked_about(write, read, header, cells):
    rows = [(text, NAMES[n % 3], *cells(n)) for n, text in enumerate(TEXTS)]
    assert read(write(header, rows)).labels == NAMES * 8


@pytest.mark.parametrize("form", ["{};{}", '{},"{}"'])
def test_lists_of_labels_need_no_header_whatever_the_delimiter(save, read, form):
    cells = [[p for name in own for p in (f"{name}s", f"{name}s##{name}")] for own in TOPICS]
    found = read(save("a.txt", map(form.format, TEXTS, map(",".join, cells))))
    assert (found.texts, found.labels) == (TEXTS, [*map(set, cells)])


@pytest.mark.parametrize("title", [[], ["Complaints\t"]])
@pytest.mark.parametrize("form", ["{}\t{}", "{};{}", '{},"{}"', '"{}"\t"{}"'])
def test_fasttext_labels_keep_their_spaces_in_a_spreadsheets_copy(save, read, form, title):
    texts, labels = [f"{text}, sadly" for text in TEXTS], FAULTS * 6
    lines = map(form.format, [f"__label__{label}" for label in labels], texts)
    found = read(save("a.txt", [*title, *lines]))
    assert (found.texts, found.labels) == (texts, labels)


def test_one_fasttext_line_without_a_tab_does_not_cut_the_other_labels(save, read):
    lines = [f"__label__{label}\t{text}" for text, label in zip(TEXTS, FAULTS * 6, strict=True)]
    found = read(save("a.txt", [*lines, "__label__came late"]))
    assert (found.texts, found.labels, found.skipped) == (TEXTS, FAULTS * 6, 1)
