import pytest

from padless.data import limits


@pytest.fixture
def rows():
    def rows(cells, column="label"):
        return [{"text": f"remark number {n}", column: cell} for n, cell in enumerate(cells)]

    return rows


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "1.0", " 1", 1, 1.0, "１", "0", "0,0"], ("0", "1")),
        (["+1", "-1"], ("-1", "+1")),
        (["01", "001", "02"], ("001", "01", "02")),
        (["10", "9", "-1", "2"], ("-1", "2", "9", "10")),
        (["class10", "class2"], ("class2", "class10")),
        (["null", "NA", "None", "nan"], ("NA", "nan", "None", "null")),
        ([True, False], ("false", "true")),
        (["C", "C++", "C#"], ("C", "C#", "C++")),
        (["science/technology", "science", "art"], ("art", "science", "science/technology")),
        (["very good", "good", "bad", "very bad"], ("bad", "good", "very bad", "very good")),
        (["Home, Garden", "Toys"], ("Home, Garden", "Toys")),
        (["[urgent]", "[later]"], ("[later]", "[urgent]")),
    ],
)
def test_classes_keep_their_spelling(rows, read, cells, labels):
    schema = read(rows(cells * 3)).schema
    assert (schema.task, schema.labels) == ("single-label", labels)


def test_letter_case_is_merged_with_a_notice(rows, read):
    found = read(rows(["pos", "Pos", "pos", "NEG"]))
    assert found.counts == {"pos": 3, "NEG": 1}
    assert "'Pos' and 'pos' are read as one label" in found.warnings


@pytest.mark.parametrize(
    "cells",
    [
        ["a", "a,b", "b, c"],
        ["a", "a、b", "b；c"],
        ["a", "b|a", "c|b"],
        ["['a']", "['a', 'b']", '["b","c"]'],
        ["['a']", "['a' 'b']", "[b, c]"],
        [["a"], ("a", "b"), {"b", "c"}],
        [{"a": 1, "b": 0}, {"a": True, "b": True}, {"b": 1.0, "c": 1.0}],
    ],
)
def test_several_labels_in_a_cell(rows, read, cells):
    assert read(rows(cells * 2)).labels == [{"a"}, {"a", "b"}, {"b", "c"}] * 2


def test_a_space_or_a_slash_separates_labels_that_also_stand_alone(rows, read):
    for mark in " /":
        assert read(rows(["a", "b", f"a{mark}b"])).labels == [{"a"}, {"b"}, {"a", "b"}]


def test_an_empty_list_is_an_answer_and_an_empty_cell_is_not(rows, read):
    found = read(rows([["a", "b"], [], None, ["b"]]))
    assert (found.labels, found.skipped) == ([{"a", "b"}, set(), {"b"}], 1)


def test_vectors_of_bits_mark_labels_by_position(rows, read):
    assert read(rows([[1, 0, 1], [0, 1, 0]])).labels == [{"0", "2"}, {"1"}]
    assert read(rows([[0, 1], [1, 0]])).labels == ["1", "0"]
    assert read(rows([[0, 1], [2], [1]])).labels == [{"0", "1"}, {"2"}, {"1"}]


def test_one_hot_columns_are_classes(read, english):
    found = read([{"text": t, "spam": n % 2, "ham": 1 - n % 2} for n, t in enumerate(english)])
    assert found.labels == ["ham", "spam"] * 6


@pytest.mark.parametrize(
    ("cells", "column", "numbers"),
    [
        (["0.5", "1", "2.25"], "label", [0.5, 1, 2.25]),
        (["3,5", "4", "5", "3", "4,5"], "label", [3.5, 4, 5, 3, 4.5]),
        (list(range(0, 100, 3)), "score", list(range(0, 100, 3))),
        (["1.5", "n/a", "2.5", "#DIV/0!"], "y", [1.5, 2.5]),
    ],
)
def test_quantities_are_regression(rows, read, cells, column, numbers):
    found = read(rows(cells, column))
    assert (found.schema.task, found.labels) == ("regression", numbers)


def test_many_numbered_classes_stay_classes(rows, read):
    assert len(read(rows(list(range(119)) * 3)).schema.labels) == 119


@pytest.mark.parametrize(
    ("cells", "column", "tasks"),
    [
        (["1", "2", "3", "1,2", "2,3"], "label", ["multi-label", "regression"]),
        (["1.1", "1.2", "2"] * 3, "category", ["single-label", "regression"]),
        (list(range(100, 900, 20)), "target", ["single-label", "regression"]),
        (["Yes", "No", "Yes, but late", "Yes, at once"], "label", ["multi-label", "single-label"]),
    ],
)
def test_an_unclear_task_is_a_question_that_the_flag_answers(
    rows, read, refusal, cells, column, tasks
):
    for task in tasks:
        assert f"--task {task}" in refusal(rows(cells, column))
        assert read(rows(cells, column), task=task).schema.task == task


def test_labels_that_do_not_suit_the_task_are_named(rows, refusal):
    assert "'about 3' (row 9)" in refusal(rows([n / 3 for n in range(8)] + ["about 3"]))
    assert "several labels in a row (row 2)" in refusal(
        rows([["a"], ["a", "b"]]), task="single-label"
    )


def test_too_many_classes_are_refused(rows, refusal):
    classes = [f"c{n}" for n in range(limits.CLASSES + 1)]
    assert "at most 20,000 classes" in refusal(rows(classes), task="single-label")
    assert "another value in nearly every row" in refusal(rows(classes[:30]))


def test_a_comma_that_may_mark_thousands_is_pointed_out(rows, read):
    assert "1,250, which is read as 1.25" in read(rows(["1,250", "9", "12,400"])).warnings


def test_a_word_among_numbers_is_pointed_out(rows, read):
    assert "'odd' will be learned as a class" in read(rows([0, 1] * 5 + ["odd"])).warnings


@pytest.mark.parametrize(
    ("cells", "positive"),
    [
        ([0, 1, 1], "1"),
        (["好评", "好评", "差评"], "好评"),
        (["ham", "spam", "spam"], "spam"),
        (["urgent", "urgent", "not_urgent"], "urgent"),
        (["cat", "dog", "dog"], "cat"),
        (["a", "b", "c"], None),
    ],
)
def test_the_positive_label(rows, read, cells, positive):
    assert read(rows(cells)).schema.positive_label == positive


def test_the_positive_label_flag(rows, read, refusal):
    assert read(rows(["neg", "pos"]), positive_label="NEG").schema.positive_label == "neg"
    assert "'neg' or 'pos'" in refusal(rows(["neg", "pos"]), positive_label="yes")


def test_an_object_is_no_label_but_its_field_is(read, refusal, english, moods):
    rows = [{"text": t, "label": {"name": m, "id": 7}} for t, m in zip(english, moods, strict=True)]
    assert "'label.name' or 'label.id'" in refusal(rows)
    assert read(rows, label_column="label.name").labels == moods


def test_a_number_in_parentheses_keeps_its_spelling(read, english):
    labels = ["(1)", "1"] * 6
    assert read(list(zip(english, labels, strict=True))).labels == labels


@pytest.mark.parametrize(
    "form",
    [
        lambda x: "[" + ", ".join(x) + "]",
        lambda x: "[" + "; ".join(x) + "]",
        lambda x: "{" + ",".join(x) + "}",
        lambda x: "【" + "，".join(x) + "】",
        lambda x: ", ".join(map(repr, x)),
        lambda x: " ".join(f'"{label}"' for label in x),
        lambda x: "[" + ", ".join(f"u'{label}'" for label in x) + "]",
        lambda x: "c(" + ", ".join(f'"{label}"' for label in x) + ")",
        lambda x: f"array({x}, dtype=object)",
        lambda x: "#".join(x),
        lambda x: str({label: label in x for label in "abc"}),
        lambda x: "{" + ",".join(f"{label}:{int(label in x)}" for label in "abc") + "}",
        lambda x: ";".join(f"{label}={int(label in x)}" for label in "abc"),
        lambda x: str({"choices": x}),
        lambda x: "{labels: [" + ", ".join(x) + "]}",
        lambda x: {"labels": x},
        lambda x: [{"id": ord(label), "name": label} for label in x],
        lambda x: str([{"label": label} for label in x]),
    ],
)
def test_a_list_or_an_object_in_any_usual_spelling(rows, read, form):
    lists = [["a"], ["a", "b"], ["b", "c"], ["c"]] * 3
    assert read(rows(map(form, lists))).labels == list(map(set, lists))


@pytest.mark.parametrize("mark", [",", " ", ", ", ";"])
def test_vectors_of_bits_need_no_brackets(rows, read, mark):
    assert read(rows(map(mark.join, ["101", "010"]))).labels == [{"0", "2"}, {"1"}]
    assert read(rows(map(mark.join, ["10", "01"]))).labels == ["0", "1"]
    assert read(rows(["0,1", "1,1"]), task="regression").labels == [0.1, 1.1]


@pytest.mark.parametrize(
    "cells",
    [
        ["['a', 'b'", "['a']", "['b']"],
        ["[a", "b]"],
        ['{"a": 0.9, "b": 0.1}', '{"a": 0.2, "b": 0.8}'],
        [[{"label": "a", "score": 0.9}], [{"label": "b", "score": 0.8}]],
        [[["a", "x"]], [["b", "y"]]],
    ],
)
def test_a_class_name_with_a_piece_of_syntax_is_a_question(rows, read, refusal, cells):
    assert "pieces of a list or an object" in refusal(rows(cells * 3), task="multi-label")
    assert "--task single-label" in refusal(rows(cells * 3))


def test_brackets_and_quotes_that_belong_to_a_name_stay(rows, read):
    names = ["[0-10)", "[10-20)", ":)", "kids' books", "'80s", '5" disks', "a (b)", "A#B"]
    assert read(rows(names * 2)).labels == names * 2
    assert read(rows(["[a", "b]"] * 3), task="single-label").schema.labels == ("[a", "b]")


def test_empty_lists_beside_single_labels_are_not_yet_annotated(rows, read):
    cells = [["a"], [], ["b"]] * 2
    assert (read(rows(cells)).labels, read(rows(cells)).skipped) == (["a", "b"] * 2, 2)
    assert read(rows(cells), task="multi-label").labels == [{"a"}, set(), {"b"}] * 2
    for none, a, b in ([0, 0], [1, 0], [0, 1]), ({"0": 0}, {"0": 1}, {"1": 1}):
        assert read(rows([a, none, b])).labels == [{"0"}, set(), {"1"}]


@pytest.mark.parametrize(
    ("cells", "skipped"),
    [
        ([0, 1, 2] * 10 + [-1], 1),
        ([1, 2, 3, 4, 5] * 5 + ["-1.0"], 1),
        ([0, 1] * 15 + [-1], 0),
        ([-2, 0, 1, 2] * 10 + [-1], 0),
        ([-1, 0, 1, 2] * 5, 0),
    ],
)
def test_a_rare_minus_one_off_the_scale_is_no_label(rows, read, cells, skipped):
    found = read(rows(cells))
    assert (found.skipped, "-1" in found.schema.labels) == (skipped, not skipped)
    assert "-1" in read(rows(cells), task="single-label").schema.labels


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("label", [["a", "b"]] * 12),
        ("label", range(12)),
        ("label", [f"r{n}x" for n in range(8)]),
        ("label", [[f"r{n}x"] for n in range(12)]),
        ("label", ["2024-01-05", "2024-01-06"] * 6),
        ("label", [1709287200.5 + n for n in range(12)]),
        ("label", ["al@example.com", "bo@example.com"] * 6),
        ("batch", [f"0f8fad5b-d9cb-469f-a165-70867728950{n % 2}" for n in range(12)]),
        ("annotation_id", [7, 8] * 6),
        ("label_time", [n / 7 for n in range(12)]),
        ("annotator", [1, 2] * 6),
        ("labelled_by", ["al", "bo"] * 6),
        ("userName", ["al", "bo"] * 6),
        ("标注人", ["甲", "乙"] * 6),
    ],
)  # fmt: skip
def test_bookkeeping_is_never_the_label_unasked(rows, refusal, column, cells):
    message = refusal(rows(cells, column))
    assert "--label-column" in message or "--task" in message


def test_a_user_is_the_label_when_asked_and_a_users_rating_anyway(rows, read):
    assert read(rows(["al", "bo"] * 6, "author"), label_column="author").labels == ["al", "bo"] * 6
    assert read(rows([1, 2] * 6, "user_rating")).labels == ["1", "2"] * 6
    assert read(rows([1, 2] * 6, "category_id")).labels == ["1", "2"] * 6


def test_a_missing_number_among_numbered_classes_is_no_class(read, english):
    found = read(list(zip(english, ["NA", "nan", *"0101010101"], strict=True)))
    assert (found.schema.labels, found.skipped) == (("0", "1"), 2)


def test_commas_mark_thousands_where_the_other_numbers_show_it(read, english):
    prices = [950, 875, *range(1250, 11250, 1000)]
    rows = [{"text": t, "score": f"{price:,}"} for t, price in zip(english, prices, strict=True)]
    assert (read(rows).labels, read(rows).warnings) == (prices, "")
