"""A spreadsheet's error is an empty cell."""

import pandas as pd
import pytest

from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.splits import load_splits


@pytest.mark.parametrize("error", ["#VALUE!", "#SPILL!", "#CALC!", "#NV", "#¡VALOR!", "#Н/Д"])
def test_texts_and_labels_are_left_out_with_the_cause(error, save, read, english, moods):
    rows = [f"{text}\t{mood}" for text, mood in zip(english, moods, strict=True)]
    lost = [f"a fine thing\t{error}", f"{error}\tpos", f"{error}\t{error}"]
    found = read(path := save("a.tsv", [*lost, *rows]))
    assert (found.texts, found.labels, found.skipped) == (english, moods, 3)
    assert f"no text but a spreadsheet's error, such as {error} (lines 2 and 3)" in found.warnings
    assert f"no label but a spreadsheet's error, such as {error} (line 1)" in found.warnings
    with open_inputs(path, ReadOptions(), found.schema) as inputs:
        chunk = next(inputs.chunks())
    assert (chunk.inputs.texts[1], chunk.rows[1][0]) == ("", error)


def test_pairs_parts_and_groups(read, english, moods):
    first = ["#REF!", *english[:0:-1]]
    data = pd.DataFrame({"premise": first, "hypothesis": english, "label": moods})
    assert read(data).pairs == english[1:]
    assert read(data, text_column="1,2").texts[0] == english[0]
    data = pd.DataFrame({"text": english, "label": moods, "user": ["#N/A"] * 6 + ["ann"] * 6})
    splits = load_splits(data, ReadOptions(group_column="user"), valid="none")
    assert len(set(splits.train.groups)) == 7


@pytest.mark.parametrize("spell", [list, str, ",".join, "; ".join])
def test_lists_of_labels(spell, read, english):
    tags = [["a", "#N/A"], ["#VALUE!"], ["#N/A", "b", "a"], *[["a"], ["b"], ["a", "b"]] * 3]
    found = read(pd.DataFrame({"text": english, "labels": [*map(spell, tags)]}))
    assert found.schema.labels == ("a", "b") and found.lines[:2] == [1, 3]
    assert found.labels[:2] == [{"a"}, {"a", "b"}]


def test_columns_of_0_and_1(read, english):
    flags = [["#N/A", 1, 0], ["#N/A"] * 3, *[[1, 0, 1], [0, 1, 1]] * 5]
    found = read(pd.DataFrame(flags, columns=[*"abc"]).assign(text=english))
    assert found.labels[:2] == [{"b"}, {"a", "c"}] and "spreadsheet's error" in found.warnings


def test_a_text_that_mentions_an_error_is_a_text(read, english, moods):
    texts = ["#N/A shows in my sheet", "#blessed", *english[2:]]
    assert read(list(zip(texts, moods, strict=True))).texts == texts
