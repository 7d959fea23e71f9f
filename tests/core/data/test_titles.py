"""A title and its body are one text."""

import pandas as pd
import pytest

from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.splits import load_splits

TITLES = [f"Heading {word}" for word in "abcdefghijkl"]


def predicted(data, schema):
    with open_inputs(data, ReadOptions(), schema) as inputs:
        return next(inputs.chunks()).inputs.texts


@pytest.mark.parametrize(
    "title, body",
    [
        ("title", "text"),
        ("Subject", "Body"),
        ("headline", "description"),
        ("Title", "Review Text"),
        ("bug_title", "bug_report"),
        ("标题", "正文"),
        ("主题", "内容"),
    ],
)
def test_the_title_is_joined_and_remembered(title, body, english, moods, read, capsys):
    titles = ["", *TITLES[1:]]
    data = pd.DataFrame({body: english, title: titles, "category": moods})
    joined = [f"{a} {b}".strip() for a, b in zip(titles, english, strict=True)]
    found = read(data)
    assert (found.texts, found.labels) == (joined, moods)
    assert f"Text column: {title},{body}, the title joined" in capsys.readouterr().err
    assert predicted(data, found.schema) == joined
    assert predicted(data.set_axis(["message", "subject", "c"], axis=1), found.schema) == joined
    assert predicted(data[[body, "category"]], found.schema) == english
    assert predicted(english, found.schema) == english


def test_a_model_of_bodies_alone_reads_no_titles(english, moods, read):
    data = pd.DataFrame({"title": TITLES, "text": english, "label": moods})
    schema = read(data, text_column="text").schema
    assert predicted(data, schema) == english
    assert load_splits(data, ReadOptions(), valid="none", model=schema).train.texts == english


def test_what_is_no_title_is_not_joined(english, moods, read):
    pair = read(pd.DataFrame({"query": english, "title": TITLES, "label": moods}))
    assert (pair.texts, pair.pairs) == (english, TITLES)
    assert read(pd.DataFrame({"text": english, "subject": moods})).labels == moods
    for other in ({"subject": ["sport", "art", "law"] * 4}, {"job_title": TITLES}):
        assert read(pd.DataFrame({"text": english, "label": moods, **other})).texts == english
    assert read(pd.DataFrame({"title": english, "author": TITLES, "y": moods})).texts == english


def test_a_repeated_header_is_no_row_and_a_second_file_may_bring_titles(save, english, moods, read):
    rows = [f'{a},"{b}",{c}' for a, b, c in zip(TITLES, english, moods, strict=True)]
    titled = save("a.csv", ["title,text,label", *rows[:6], "title,text,label", *rows[6:]])
    assert read(titled).labels == moods
    plain = save("b.csv", ["text,label", "so good,pos", "so bad,neg"])
    assert read([plain, titled]).schema.text_column == "title,text"
