"""Layouts of well-known data sets, filled with made-up rows."""

# ruff: noqa: E501 (a layout reads best on one line)

import pytest

from padless import UserError
from padless.data import limits
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.splits import read_for_evaluation
from padless.data.table import Request


@pytest.fixture
def table(save, english, chinese):
    """`table("idx:id sentence:text")` writes those columns. Names in <> mean no header."""
    kinds = {
        "text": english,
        "other": [text.upper() for text in reversed(english)],
        "long": [f"{text}. {text}. {text}, as I said" for text in english],
        "parse": [f"( ( {text} ) )" for text in english],
        "zh": chinese,
        "zh2": chinese[::-1],
        "id": range(100, 112),
        "hash": [f"{n * 7919:08x}a" for n in range(1, 13)],
        "user": [f"{name}_{name[::-1]}" for name in "al bo cy di ed fa gu hy io ju ka lu".split()],  # noqa: SIM905
        "date": ["2024-01-05", "2024-01-06"] * 6,
        "bit": [0, 1] * 6,
        "bit2": [0, 0, 1] * 4,
        "bit3": [1, 0, 0, 0] * 3,
        "zero": [0] * 12,
        "word": ["low", "high"] * 6,
        "word2": ["red", "green", "blue"] * 4,
        "stars": [1, 2, 3, 4, 5, 5] * 2,
        "real": [n / 7 for n in range(12)],
        "same": ["NO_QUERY"] * 12,
        "empty": [""] * 12,
    }

    def table(layout, name="a.tsv"):
        header, columns = zip(*(column.split(":") for column in layout.split()), strict=True)
        rows = ["\t".join(map(str, row)) for row in zip(*map(kinds.get, columns), strict=True)]
        return save(name, ["\t".join(header).replace("~", " "), *rows] if any(header) else rows)

    return table


@pytest.mark.parametrize(
    ("layout", "text", "pair", "label"),
    [
        ("id:id qid1:id qid2:id question1:text question2:other is_duplicate:bit", "question1", "question2", "is_duplicate"),
        ("index:id question:text sentence:other label:word", "question", "sentence", "label"),
        ("genre:word2 sentence1_parse:parse sentence2_parse:parse sentence1:text sentence2:other label1:bit2 gold_label:word", "sentence1", "sentence2", "gold_label"),
        ("index:id genre:word filename:word2 year:bit2 source1:word sentence1:text sentence2:other score:real", "sentence1", "sentence2", "score"),
        ("label:bit hypothesis:other premise:text", "premise", "hypothesis", "label"),
        ("label:bit text_a:zh text_b:zh2", "text_a", "text_b", "label"),
        ("label:bit text_a:zh text_b:empty", "text_a", None, "label"),
        ("句子1:zh 句子2:zh2 是否相似:bit", "句子1", "句子2", "是否相似"),
        ("label:bit label_desc:word sentence:zh keywords:zh2", "sentence", None, "label"),
        ("cat:word2 label:bit review:zh", "review", None, "label"),
        ("微博id:id 微博发布时间:date 发布人账号:user 微博中文内容:zh 情感倾向:bit", "微博中文内容", None, "情感倾向"),
        ("id:id keyword:word2 location:user text:text target:bit", "text", None, "target"),
        ("textID:hash text:text selected_text:other sentiment:word", "text", None, "sentiment"),
        ("PhraseId:id SentenceId:bit2 Phrase:text Sentiment:stars", "Phrase", None, "Sentiment"),
        ("Id:id ProductId:hash ProfileName:user Score:stars Time:id Summary:other Text:long", "Text", None, "Score"),
        ("v1:word v2:text :empty :empty", "v2", None, "v1"),
        ("category_id:bit category:word headline:text", "headline", None, "category"),
        ("id:id data:text label:word comments:empty", "data", None, "label"),
        ("query:word title:text label:bit", "query", "title", "label"),
        ("q1:text q2:other label:bit", "q1", "q2", "label"),
        ("review:word blurb:text", "blurb", None, "review"),
        ("id:hash comment_text:text toxic:bit obscene:bit2 threat:zero insult:bit3", "comment_text", None, "toxic,obscene,threat,insult"),
        (":bit :id :date :same :user :text", "column 6", None, "column 1"),
        (":zh :zh2 :bit", "column 1", "column 2", "column 3"),
        (":id :text :other :real", "column 2", "column 3", "column 4"),
    ],
)  # fmt: skip
def test_columns_are_worked_out(table, read, layout, text, pair, label):
    found = read(table(layout))
    schema = found.schema
    assert (schema.text_column, schema.pair_column, schema.label_column) == (text, pair, label)
    assert len(found.texts) == 12


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ("tweet:text target:word2 stance:word", ["--label-column target", "--label-column stance"]),
        ("text:text airline:word2 sentiment:word", ["airline", "sentiment", "--label-column"]),
        ("text:text urgent:bit paid:bit2", ["--label-column urgent,paid"]),
        ("text:text label:bit label:word2", ["--label-column 2", "--label-column 3"]),
        ("pros:text cons:other label:bit", ["--text-column pros", "--pair-column"]),
        ("my~notes:text comment:text review:other label:bit", ["comment", "review"]),
        (":text :long :bit", ["--text-column 1", "--text-column 2"]),
        (":bit :text :long", ["--text-column 2", "--text-column 3"]),
        ("id:id date:date text:text", ["no column of labels"]),
        ("id:id label:bit", ["no column of texts"]),
        ("sentence:empty sentiment:word", ["no text in the column 'sentence'"]),
        ("text:text label:empty topic:word", ["has no labels"]),
        ("text:text label:zero", ["only one class"]),
    ],
)
def test_two_plausible_readings_or_none_are_a_question(table, refusal, layout, words):
    message = refusal(table(layout))
    assert all(word in message for word in words), message


def test_flags_take_a_name_in_any_case_or_a_number(table, read, refusal, english):
    path = table("Pros:text Cons:other Dept~Name:word2 mood:word")
    found = read(path, text_column="2", pair_column="pros", label_column="dept_name")
    assert (found.pairs, found.schema.labels) == (english, ("blue", "green", "red"))
    assert "'Pros', 'Cons', 'Dept Name' and 'mood'" in refusal(path, text_column="body")
    assert "must all differ" in refusal(path, text_column="1", pair_column="1", label_column="4")
    assert (
        read(table("q1:text q2:other label:bit"), text_column="q1", pair_column="none").pairs
        is None
    )


def test_a_pair_whose_second_column_is_empty_is_warned_about(english, read, tmp_path, capsys):
    path = tmp_path / "pairs.csv"
    rows = [f'"{text}",,{n % 2}' for n, text in enumerate(english)]
    path.write_text("\n".join(["sentence1,sentence2,label", *rows]))
    assert read(path).pairs is None
    assert "are named as a pair, but" in capsys.readouterr().err
    read(path, pair_column="none")
    assert "named as a pair" not in capsys.readouterr().err


def test_choices_are_printed_with_their_flags(table, read, capsys):
    read(table("remark:other content:long sentiment:bit"))
    printed = capsys.readouterr().err
    assert "Text column: content (change with --text-column)" in printed
    assert "leaving 'remark' unused (change with --pair-column)" in printed
    assert "Label column: sentiment (change with --label-column)" in printed
    assert "Positive label: 1, the larger number (change with --positive-label)" in printed


@pytest.mark.parametrize(
    "layout", ["mood:word dept:word2 cons:other pros:text", "Review:text label:word", ":word :text"]
)
def test_evaluation_uses_the_runs_columns_or_finds_their_like(table, read, english, layout):
    trained = read(
        table("pros:text cons:other dept:word2 mood:word"), text_column="pros", label_column="mood"
    )
    examples = read_for_evaluation(
        table(layout, "b.tsv"), Request(ReadOptions(), trained.schema)
    ).examples
    assert (examples.texts, examples.targets.tolist()) == (english, [1, 0] * 6)


def test_a_stray_column_of_bits_is_not_scored_as_the_label(table, read):
    schema = read(table("text:text verified:bit2 city:word2 label:bit")).schema
    with pytest.raises(UserError, match="no column of labels"):
        read_for_evaluation(
            table("text:text verified:bit2 city:word2"), Request(ReadOptions(), schema)
        )
    with pytest.raises(UserError, match="no column of labels"):
        read_for_evaluation(table("text:text verified:bit2"), Request(ReadOptions(), schema))


def test_a_label_column_named_like_a_date_is_not_dropped_silently(table, refusal):
    message = refusal(table("text:text price:bit service:bit2 delivery_time:bit3"))
    assert "--label-column price,service,delivery_time" in message


def test_quantities_with_units_are_not_taken_for_classes(english, refusal):
    rows = [(f"{english[n % 12]} {n}", f"{n % 30}%") for n in range(90)]
    assert "plain numbers" in refusal(rows)


def test_a_full_column_beats_a_sparse_nested_one_of_its_name(read, english, moods):
    rows = [{"text": text, "label": mood} for text, mood in zip(english, moods, strict=True)]
    for row, old in zip(rows, ("a", "b", "a"), strict=False):
        row["meta"] = {"label": old, "text": row["text"].upper()}
    found = read(rows)
    assert (found.texts, found.labels) == (english, moods)


@pytest.mark.parametrize("header", [["intro\tbody\tlabel"], []])
def test_two_parts_of_a_text_are_joined(save, read, english, moods, header):
    titles, bodies = ["", *(text.upper() for text in english[1:])], [*english[:-1], ""]
    path = save("a.tsv", [*header, *map("\t".join, zip(titles, bodies, moods, strict=True))])
    joined = [f"{title} {body}".strip() for title, body in zip(titles, bodies, strict=True)]
    offer = "intro,body" if header else "'column 1,column 2'"
    assert f"give --text-column {offer}, which joins them" in read(path).warnings
    found = read(path, text_column="1,2")
    assert (found.texts, found.pairs, found.skipped) == (joined, None, 0)
    assert read_for_evaluation(path, Request(ReadOptions(), found.schema)).examples.texts == joined
    with open_inputs(path, ReadOptions(), found.schema) as inputs:
        assert next(inputs.chunks()).inputs.texts == joined


def test_the_join_is_offered_and_never_half_made(table, read, refusal, save, english, capsys):
    schema = read(table("intro:other body:long label:bit"), text_column="intro,body").schema
    read(table("intro:other body:long label:bit"))
    assert "give --text-column intro,body" in capsys.readouterr().err
    rows = [f"{text.upper() if n else ''}\t{text}\t{n % 2}" for n, text in enumerate(english)]
    assert "give --text-column 1,2" in refusal(save("b.tsv", rows))
    with pytest.raises(UserError, match="reads 'intro' and 'body' as one text"):
        read_for_evaluation(table("body:long label:bit"), Request(ReadOptions(), schema))


@pytest.mark.parametrize("form", ["{t}\tc{c}", "intent_number_{c}\t{t}", "{c}\t{t}", "{t},k{c}"])
@pytest.mark.parametrize(("classes", "rows"), [(7_051, 9_000), (limits.CLASSES, 40_000)])
@pytest.mark.slow
def test_thousands_of_classes_need_no_header(save, read, form, classes, rows):
    lines = [form.format(t=f"remark number {n} of many", c=n % classes) for n in range(rows)]
    found = read(save("a.csv", lines))
    assert (len(found.schema.labels), found.texts[0]) == (classes, "remark number 0 of many")


def test_joined_fields_are_found_again_in_a_plain_table(read, english, moods):
    plain = [{"title": "Re:", "body": t, "label": m} for t, m in zip(english, moods, strict=True)]
    found = read([{"data": row} for row in plain], text_column="title,body")
    assert found.texts[0] == f"Re: {english[0]}"
    assert (
        read_for_evaluation(plain, Request(ReadOptions(), found.schema)).examples.texts
        == found.texts
    )
