"""The layouts that annotation tools write, older and newer, filled with made-up rows."""

# ruff: noqa: E501 (a layout reads best on one line)

import csv
import io
import json
import re
import zipfile
from itertools import zip_longest

import pytest

from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.data.splits import load_splits, read_for_evaluation
from padless.data.table import Request

TOPICS = [["price"], ["service"], ["price", "service"]] * 4
SPAN = {"start": 0, "end": 3, "text": "The", "labels": ["THING"]}
BOX = {"x": 1.5, "y": 2.5, "width": 9.0, "height": 9.0, "rectanglelabels": ["cat"]}


@pytest.fixture
def write(save):
    """Records in the format of the name's extension."""

    def write(name, records):
        if name.endswith(".json"):
            return save(name, json.dumps(records, indent=1))
        if name.endswith(".jsonl"):
            return save(name, map(json.dumps, records))
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, list(dict.fromkeys(key for r in records for key in r)))
        writer.writeheader()
        for record in records:
            nested = {k: json.dumps(v) for k, v in record.items() if isinstance(v, list | dict)}
            writer.writerow(record | nested)
        return save(name, buffer.getvalue())

    return write


def predicted_texts(path, schema):
    with open_inputs(path, ReadOptions(), schema) as inputs:
        return [text for chunk in inputs.chunks() for text in chunk.inputs.texts]


def result(value, name="mood", kind=None):
    return {"from_name": name, "to_name": "t", "type": kind or next(iter(value)), "value": value}


def choice(*labels, **facts):
    return {"completed_by": 1, "result": [result({"choices": list(labels)})], **facts}


def tasks(texts, annotations, key="annotations"):
    return [
        {"id": n, key: given, "data": {"review": text}, "inner_id": n, "total_annotations": n % 2}
        | {"predictions": [choice("guessed")], "drafts": [choice("drafted")]}
        for n, (text, given) in enumerate(zip(texts, annotations, strict=False), 1)
    ]


def flat(n, text, annotator=1, **answers):
    when = f"2024-03-01T10:00:{n:02}Z"
    own = {"annotator": annotator, "annotation_id": 10 * n + annotator, "lead_time": n / 7}
    return {"text": text, "id": n, **answers, **own, "created_at": when, "agreement": 50 + n % 2}


@pytest.mark.parametrize("key", ["annotations", "completions"])
def test_label_studio_tasks_give_their_annotators_choices(write, read, english, moods, key):
    path = write("a.json", tasks(english, [[choice(mood)] for mood in moods], key))
    found = read(path)
    assert (found.texts, found.labels, found.warnings) == (english, moods, "")
    assert read(path, text_column="review", label_column="mood").labels == moods
    assert predicted_texts(path, found.schema) == english
    plain = write("b.csv", [{"review": t, "note": t.upper(), "mood": "neg"} for t in english])
    assert (
        read_for_evaluation(plain, Request(ReadOptions(), found.schema)).examples.texts == english
    )


@pytest.mark.parametrize(
    ("value", "labels"),
    [
        (lambda n: {"choices": TOPICS[n]}, list(map(set, TOPICS))),
        (lambda n: {"choices": ["Yes, late" if n % 2 else "Yes"]}, ["Yes", "Yes, late"] * 6),
        (lambda n: {"taxonomy": [["Pet", ("Cat", "Dog")[n % 2]]]}, ["Pet > Cat", "Pet > Dog"] * 6),
        (lambda n: {"rating": 1 + n % 3}, ["1", "2", "3"] * 4),
        (lambda n: {"number": n / 4}, [n / 4 for n in range(12)]),
    ],
)
def test_label_studio_controls_that_classify(write, read, english, value, labels):
    full = tasks(english, [[{"result": [result(value(n))]}] for n in range(12)])
    assert read(write("a.json", full)).labels == labels
    rows = [flat(n, text, mood=[value(n)]) for n, text in enumerate(english)]
    assert read(write("b.json", rows)).labels == read(write("b.csv", rows)).labels == labels


def test_label_studio_rows_without_an_answer_are_counted(write, read, english, moods):
    given = [[choice(mood)] for mood in moods]
    given[0] = []
    given[1] = [choice("neg", was_cancelled=True)]
    given[2] = [choice("pos", skipped=True)]
    given[3] = [choice("neg", reviews=[{"accepted": False}])]
    given[4] = [choice("neg", was_cancelled=True), choice("pos")]
    given[5] = [choice("neg", reviews=[{"accepted": False}], last_action="updated")]
    found = read(write("a.json", tasks(english, given)))
    assert (found.texts, found.labels, found.skipped) == (english[4:], moods[4:], 4)
    assert "1 row not yet annotated (record 1)" in found.warnings
    assert "2 rows marked as skipped or cancelled (records 2 and 3)" in found.warnings
    assert "1 row marked as rejected (record 4)" in found.warnings


def test_a_label_that_came_with_the_tasks_needs_no_annotation(write, read, refusal, english, moods):
    given = tasks(english, [[]] * 12)
    for task, mood in zip(given, moods, strict=True):
        task["data"]["label"] = mood
    path = write("a.json", given)
    assert "only 12 rows not yet annotated" in refusal(path)
    assert read(path, label_column="data.label").labels == moods


@pytest.mark.parametrize(
    "layout", ["tasks.json", "rows.json", "rows.csv", "older", "prodigy", "doccano"]
)
def test_the_majority_decides_and_ties_are_left_out(write, read, english, moods, layout):
    votes = [[mood] for mood in moods]
    votes[:4] = [["neg", "pos", "pos"], ["neg", "neg"], ["pos", "neg"], ["neg", "Neg", "slip"]]
    each = [(n, english[n], who, v) for n in range(12) for who, v in enumerate(votes[n], 1)]
    if layout == "tasks.json":
        path = write(layout, tasks(english, [list(map(choice, given)) for given in votes]))
    elif layout == "prodigy":
        rows = [card(t, label=v, _annotator_id=f"db-{who}") for _, t, who, v in each]
        path = write("a.jsonl", rows)
    elif layout in ("older", "doccano"):
        who = "user" if layout == "doccano" else "annotator"
        path = write("a.csv", [{"id": n, "text": t, "label": v, who: u} for n, t, u, v in each])
    else:
        path = write(layout, [flat(n, text, who, mood=vote) for n, text, who, vote in each])
    found = read(path)
    assert (found.texts, found.labels) == (english[:2] + english[3:], moods[:2] + moods[3:])
    assert found.skipped == 1
    assert "1 row whose annotators are tied" in found.warnings
    assert "agree on 1 of the 4 rows with several answers (25%)" in found.warnings


def test_each_of_several_labels_may_have_its_own_majority(write, read, english):
    given = [[choice(*topics)] for topics in TOPICS]
    given[0] = [choice("price"), choice("price", "service"), choice("price", "size")]
    given[1] = [choice("price"), choice("price", "service")]
    found = read(write("a.json", tasks(english, given)))
    assert (found.labels[0], found.skipped) == ({"price"}, 1)
    assert found.schema.labels == ("price", "service")


def test_two_questions_are_a_choice_and_spans_beside_one_are_not(
    write, read, refusal, english, moods
):
    given = [[choice(mood)] for mood in moods]
    for (annotation,) in given:
        annotation["result"].append(result(SPAN, "label", "labels"))
    assert read(write("a.json", tasks(english, given))).labels == moods
    rows = [flat(n, english[n], label=[SPAN], sentiment=moods[n]) for n in range(12)]
    assert read(write("a.csv", rows)).labels == moods
    for (annotation,), topics in zip(given, TOPICS, strict=True):
        annotation["result"].append(result({"choices": topics}, "topic"))
    path = write("b.json", tasks(english, given))
    assert "'mood' or 'topic'" in refusal(path)
    assert read(path, label_column="topic").labels == list(map(set, TOPICS))


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("has_bookkeeping", [True, False])
def test_label_studio_rows_mix_bare_and_wrapped_choices(
    write, read, english, suffix, has_bookkeeping
):
    cells = [topics[0] if len(topics) == 1 else {"choices": topics} for topics in TOPICS]
    rows = [flat(n, english[n], 1 + n % 2, about=cells[n]) for n in range(12)]
    rows.append(flat(12, "Nobody has seen this") | {"annotator": "", "annotation_id": None})
    if not has_bookkeeping:
        rows = [{key: row.get(key) for key in ("text", "about")} for row in rows]
    found = read(write(f"a{suffix}", rows))
    assert (found.labels, found.skipped) == (list(map(set, TOPICS)), 1)


def test_label_studios_own_columns_are_never_the_label(write, refusal, english):
    rows = [flat(n, text, 1 + n % 2) for n, text in enumerate(english)]
    assert "no column of labels" in refusal(write("a.csv", rows))


@pytest.mark.parametrize("inside_out", [False, True])
def test_label_studios_folder_of_a_file_each(tmp_path, write, read, english, moods, inside_out):
    for task in tasks(english, [[choice(mood)] for mood in moods], "completions"):
        stored = task["completions"][0] | {"task": task} if inside_out else task
        write(f"{task['id']}.json", stored)
    found = read(tmp_path)
    assert (found.texts, found.labels) == (english, moods)


def test_imported_labels_beside_the_answers_are_a_question(write, refusal, english, moods):
    rows = [flat(n, english[n], label="abc"[n % 3], sentiment=moods[n]) for n in range(12)]
    assert "'label' or 'sentiment'" in refusal(write("a.csv", rows))


def test_a_table_that_only_resembles_an_export_keeps_every_row(write, read, english, moods):
    tweets = [{"id": n, "user": f"u{n}", "text": english[n], "label": moods[n]} for n in range(12)]
    assert read(write("a.csv", [*tweets, tweets[0] | {"label": "neg"}])).labels == [*moods, "neg"]
    nested = [{"data": {"text": row["text"]}, "annotations": [row["label"]]} for row in tweets]
    assert read(write("a.jsonl", nested)).labels == moods


def card(text, answer="accept", **facts):
    return {"text": text, "_input_hash": len(text), "_task_hash": 7, **facts, "answer": answer}


def test_prodigy_with_one_label_asks_yes_or_no(write, read, english):
    answers = ["accept", "reject", "ignore"] * 4
    rows = [card(t, answer, label="RUDE") for t, answer in zip(english, answers, strict=True)]
    found = read(write("a.jsonl", rows))
    assert (found.labels, found.skipped) == (["accept", "reject"] * 4, 4)
    assert found.schema.positive_label == "accept"


def test_prodigy_never_trains_on_a_rejected_label(write, read, english, moods):
    rows = [
        card(text, label=mood, _session_id="a") for text, mood in zip(english, moods, strict=True)
    ]
    rows[0]["answer"], rows[1]["answer"] = "reject", "ignore"
    rows.append(card(english[2], "reject", label="pos", _session_id="b"))
    rows.append(card(english[3], "reject", label="pos", _session_id="b"))
    found = read(write("a.jsonl", rows))
    assert (found.texts, found.labels, found.skipped) == (english[3:], moods[3:], 3)
    assert "1 row whose label was rejected (line 1)" in found.warnings
    one_label = write("b.jsonl", rows[::2])
    assert len(read_for_evaluation(one_label, Request(ReadOptions(), found.schema)).examples) == 4


def test_prodigy_asks_about_each_label_in_turn(write, read, english):
    wanted = [*map(set, TOPICS[:-1]), set()]
    rows = [
        card(text, "accept" if label in topics else "reject", label=label)
        for label in ("price", "service")
        for text, topics in zip(english, wanted, strict=True)
    ]
    found = read(write("a.jsonl", rows))
    assert (found.texts, found.labels) == (english, wanted)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_prodigy_choices(write, read, english, suffix):
    options = [{"id": name, "text": name} for name in ("price", "service")]
    rows = [card(english[n], options=options, accept=TOPICS[n]) for n in range(12)]
    rows[0]["answer"], rows[1]["answer"] = "reject", "ignore"
    found = read(write(f"a{suffix}", rows))
    assert (found.labels, found.skipped) == (list(map(set, TOPICS[2:])), 2)


def test_prodigys_numbered_options_get_their_names(write, read, english, moods):
    options = [{"id": 0, "text": "pos"}, {"id": 1, "text": "neg"}]
    rows = [card(text, options=options, accept=[n % 2]) for n, text in enumerate(english)]
    assert read(write("a.jsonl", rows)).labels == moods


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("a.jsonl", lambda n, t, y: {"id": n, "text": t, "label": y, "Comments": []}),
        ("a.json", lambda n, t, y: {"id": n, "data": t, "label": y}),
        ("a.csv", lambda n, t, y: {"id": n, "text": t, "label": "#".join(y), "Comments": ""}),
        ("a.csv", lambda n, t, y: {"id": n, "data": t, "label": "#".join(y)}),
        ("a.jsonl", lambda n, t, y: {"id": n, "text": t, "labels": y, "annotation_approver": None}),
        (
            "a.jsonl",
            lambda n, t, y: {
                "id": n,
                "text": t,
                "cats": y,
                "entities": [[0, 3, "X"]],
                "Comments": [],
            },
        ),
        (
            "a.jsonl",
            lambda n, t, y: {
                "id": n,
                "text": t,
                "annotations": [{"label": x, "user": 1} for x in y],
            },
        ),
    ],
)
def test_doccanos_layouts(write, read, english, name, record):
    rows = [*map(record, range(12), english, TOPICS), record(12, "Nobody has seen this", [])]
    found = read(write(name, rows))
    assert (found.texts, found.labels, found.skipped) == (english, list(map(set, TOPICS)), 1)


def test_doccanos_oldest_csv_has_a_row_for_each_label(write, read, english):
    rows = [
        {"id": n, "text": text, "label": len(label), "user": 1, "annotation_approver": ""}
        for n, text in enumerate(english)
        for label in TOPICS[n]
    ]
    assert read(write("a.csv", rows)).labels == [{"5"}, {"7"}, {"5", "7"}] * 4


@pytest.mark.parametrize("comments", [{}, {"Comments": []}])
def test_doccanos_archive_has_a_file_for_each_annotator(tmp_path, read, english, moods, comments):
    given = {"admin": moods, "li": ["neg", *moods[1:]], "test": [*moods[:6], *[None] * 6]}
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for user, labels in given.items():
            rows = [
                {"id": n, "text": english[n], "label": [label] if label else [], **comments}
                for n, label in enumerate(labels)
            ]
            archive.writestr(f"{user}.jsonl", "\n".join(map(json.dumps, rows)))
    found = read(tmp_path / "a.zip")
    assert (found.texts, found.labels, found.skipped) == (english, moods, 0)
    assert "agree on 11 of the 12" in found.warnings


def test_doccanos_fasttext_may_be_mostly_unlabelled(save, read, english, moods):
    lines = english[2:8] + [f"__label__{moods[n]} {english[n]}" for n in range(8, 12)]
    found = read(save("a.txt", lines))
    assert (found.texts, found.labels, found.skipped) == (english[8:], moods[8:], 6)


def doccanos_fasttext(texts, labels, comments=()):
    """As doccano writes it: one column through a CSV writer."""
    buffer = io.StringIO()
    for text, given, said in zip_longest(texts, labels, comments, fillvalue=()):
        marks = (
            " ".join(f"__{kind}__{one}" for one in each)
            for kind, each in (("label", given), ("comment", said))
        )
        csv.writer(buffer, lineterminator="\n").writerow([f" {text} ".join(marks)])
    return buffer.getvalue()


def test_doccanos_fasttext_has_quotes_and_comments(save, read, english):
    texts = ["Nobody, not one", *english[:10], 'He said "no"', "Two\nlines, at last"]
    written = doccanos_fasttext(texts, [[], *TOPICS], [[], ["ask Li, twice", "ok"], [], ["hard"]])
    found = read(save("a.txt", written))
    assert (found.texts, found.labels, found.skipped) == (texts[1:], list(map(set, TOPICS)), 1)


@pytest.mark.parametrize("start", ["", "The "])
@pytest.mark.parametrize("labels", [[["high price"], ["came too late"]] * 6, [["high price"], ["slow"], ["high price", "slow"]] * 4])  # fmt: skip
def test_doccanos_fasttext_keeps_the_spaces_of_labels(save, read, english, labels, start):
    texts = [start + text for text in english]
    found = read(save("a.txt", doccanos_fasttext(texts, labels)), task="multi-label")
    assert (found.texts, found.labels) == (texts, list(map(set, labels)))


@pytest.mark.parametrize("form", ["{}\t{}", "{} \t{}", "{1}\t{0}"])
@pytest.mark.parametrize("gap", [" ", "\t"])
def test_a_tab_ends_a_fasttext_label_that_has_spaces(save, read, english, form, gap):
    labels = [["high price"], ["late, again"], ["high price", "high noise"]] * 4
    marks = [gap.join(f"__label__{name}" for name in given) for given in labels]
    found = read(save("a.txt", map(form.format, marks, english)))
    assert (found.texts, found.labels) == (english, list(map(set, labels)))


def test_a_fasttext_text_keeps_its_own_tabs_and_quotes(save, read, english, moods):
    texts = [f'"{text}"\tand more' for text in english]
    for form in ("__label__{} {}", "{1} __label__{0}"):
        found = read(save("a.txt", map(form.format, moods, texts)))
        assert (found.texts, found.labels) == (texts, moods)


def test_doccanos_csv_joins_comments_too(write, read, english):
    labels = [["a", "b"], ["c", "d"], []] * 4
    said = [f"Is number {n} right? I would have said otherwise#So would I, {n} times" for n in range(12)]  # fmt: skip
    rows = [{"id": n, "text": english[n], "label": "#".join(labels[n]), "Comments": said[n]} for n in range(12)]  # fmt: skip
    found = read(write("a.csv", rows), task="multi-label")
    assert (found.texts, found.pairs, found.labels) == (english, None, list(map(set, labels)))
    own = [row | {"label": ", ".join(TOPICS[n])} for n, row in enumerate(rows)]
    assert read(write("b.csv", own), text_column="text").labels == list(map(set, TOPICS))


@pytest.mark.parametrize("suffix", ["jsonl", "txt"])
def test_a_text_that_a_member_never_opened_is_no_vote(tmp_path, read, english, suffix):
    wanted = [*TOPICS[:9], [], [], []]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for member in range(3):
            own = [given if n // 3 == member else [] for n, given in enumerate(wanted)]
            rows = [{"id": n, "text": english[n], "label": own[n], "Comments": []} for n in range(12)]  # fmt: skip
            lines = "\n".join(map(json.dumps, rows)) if suffix == "jsonl" else doccanos_fasttext(english, own)  # fmt: skip
            archive.writestr(f"user{member}.{suffix}", lines)
    found = read(tmp_path / "a.zip", task="multi-label")
    assert (found.texts, found.labels, found.warnings) == (english, list(map(set, wanted)), "")


def test_label_studios_empty_result_is_no_label_where_there_may_be_several(
    write, read, english, moods
):
    nothing = [[{"result": []}], [{"result": [], "was_cancelled": True}], []]
    several = write("a.json", tasks(english, [*([choice(*t)] for t in TOPICS[:9]), *nothing]))
    wanted = [*map(set, TOPICS[:9]), set()]
    assert (read(several).labels, read(several).skipped) == (wanted, 2)
    rows = [flat(n, english[n], mood={"choices": TOPICS[n]}) for n in range(9)]
    assert read(write("a.csv", [*rows, flat(9, english[9])])).labels == wanted
    single = write("b.json", tasks(english, [*([choice(mood)] for mood in moods[:9]), *nothing]))
    assert read(single).labels == moods[:9]
    assert read(single, task="multi-label").labels == [*({mood} for mood in moods[:9]), set()]


def test_label_studios_ground_truth_wins_a_tie_and_no_more(write, read, english, moods):
    given = [[choice(mood)] for mood in moods]
    given[0] = [choice("neg"), choice("pos", ground_truth=True)]
    given[1] = [choice("neg"), choice("pos", ground_truth=True), choice("neg")]
    assert read(write("a.json", tasks(english, given))).labels == moods


def argilla(layout, n, text, responses):
    """A record with its (value, status) from each user, and a model's wrong suggestion."""
    values, statuses = [value for value, _ in responses], [status for _, status in responses]
    users = [f"user-{at}" for at in range(len(values))]
    own = {"id": f"r{n}", "status": "completed" if "submitted" in statuses else "pending"}
    given = [{"value": v, "user_id": u, "status": s} for v, u, s in zip(values, users, statuses, strict=True)]  # fmt: skip
    if layout == "version 1":
        return {"text": text, "label": given, "label-suggestion": "guess", "external_id": n}
    if layout == "nested":
        suggested = {"label": {"value": "guess", "score": 0.5, "agent": None}}
        return own | {"fields": {"text": text}, "suggestions": suggested, "responses": {"label": given} if given else {}}  # fmt: skip
    lists = {"label.responses": values, "label.responses.users": users, "label.responses.status": statuses}  # fmt: skip
    return own | {"text": text, "label.suggestion": "ab"[n % 2]} | {k: v or None for k, v in lists.items()}  # fmt: skip


@pytest.mark.parametrize(("layout", "name"), [("flat", "a.jsonl"), ("flat", "a.csv"), ("nested", "a.json"), ("version 1", "a.jsonl")])  # fmt: skip
@pytest.mark.parametrize("labels", [["pos", "neg"] * 6, TOPICS, [n / 4 for n in range(12)]])
def test_argillas_submitted_responses_are_votes(write, read, english, layout, name, labels):
    given = [[(label, "submitted")] for label in labels]
    given[0] = [(labels[1], "submitted"), *given[0] * 2]
    given[1] += [(labels[0], "discarded"), (labels[0], "draft"), (None, "discarded")]
    given[10:] = [(labels[0], "discarded")], []
    path = write(name, [argilla(layout, n, english[n], given[n]) for n in range(12)])
    found = read(path)
    wanted = [set(label) if labels is TOPICS else label for label in labels[:10]]
    assert (found.texts, found.labels, found.skipped) == (english[:10], wanted, 2)
    assert predicted_texts(path, found.schema) == english


def test_argillas_responses_without_a_status_count_once_their_record_is_completed(
    write, read, refusal, english, moods
):
    rows = [argilla("nested", n, english[n], [(moods[n], None)]) for n in range(12)]
    assert "only 12 rows not yet annotated" in refusal(write("a.json", rows))
    done = [row | {"status": "completed"} for row in rows[:8]]
    assert read(write("b.json", done + rows[8:])).labels == moods[:8]


RASA = {
    "nlu.yml": """version: "3.1"
nlu:
- intent: no
  examples: |
    - not to [Oslo](city) today
    - no: [two]{"entity": "count"} is too many
- synonym: Oslo
  examples: |
    - Christiania
- intent: faq/hours
  examples:
  - text: |
      when do you open?
    metadata: {sentiment: neutral}
  - text: are you open on [Monday][{"entity":"day"},{"entity":"time"}]
stories:
- story: short
  steps:
  - intent: greet
""",
    "nlu.md": """## intent:no
- not to [Oslo](city:oslo) today <!-- a comment -->
* no: [two]{"entity": "count"} is too many

## synonym:Oslo
- Christiania

## intent: faq/hours
- when do you open?
+ are you open on [Monday](day)
""",
}
SAID = ["not to Oslo today", "no: two is too many", "when do you open?", "are you open on Monday"]
INTENTS = ["no", "no", "faq/hours", "faq/hours"]


@pytest.mark.parametrize(
    ("name", "lines"), [("nlu.yml", [5, 6, 12, 15]), ("nlu.md", [2, 3, 9, 10])]
)
def test_rasas_examples_lose_their_entity_marks(tmp_path, save, read, name, lines):
    found = read(save(f"data/{name}", RASA[name].replace("\n", "\r\n")))
    assert (found.texts, found.labels, found.lines) == (SAID, INTENTS, lines)
    save("data/rules.yml", "rules: []\n"), save("domain.yml", ""), save("actions/a.py", "")
    assert read(tmp_path / "data").texts == read(tmp_path).texts == SAID


def test_rasas_json(write, read):
    examples = [
        {"text": text, "intent": intent, "entities": [{"start": 0, "end": 2, "entity": "x"}]}
        for text, intent in zip(SAID, INTENTS, strict=True)
    ]
    nlu = {"common_examples": examples, "regex_features": [{"name": "zip", "pattern": "[0-9]"}]}
    found = read(write("a.json", {"rasa_nlu_data": nlu}))
    assert (found.texts, found.labels) == (SAID, INTENTS)


def test_yaml_that_is_broken_or_has_no_intents_is_named(save, refusal):
    assert "line 3: this is not valid YAML" in refusal(save("a.yml", "nlu:\n- intent: a\n\tb: c\n"))
    assert "no `nlu:` examples" in refusal(save("b.yml", "stories:\n- story: short\n"))


@pytest.mark.parametrize(
    "chat",
    [
        lambda t, y: {"messages": [{"role": "system", "content": "Sort it"}, *exchange(t, y)]},
        lambda t, y: {
            "messages": exchange([{"type": "text", "text": t}], json.dumps({"label": y}))
        },
        lambda t, y: {
            "conversations": [{"from": "human", "value": t}, {"from": "gpt", "value": y}]
        },
        lambda t, y: {"messages": exchange(t, y)[:1], "label": y},
        lambda t, y: {"messages": exchange("An example", "pos") + exchange(t, y)},
    ],
)
def test_in_a_chat_the_reply_is_the_label(write, read, english, moods, chat):
    rows = list(map(chat, english, moods))
    found = read(write("a.jsonl", rows))
    assert (found.texts, found.labels) == (english, moods)
    assert ("only the last exchange" in found.warnings) == ("An example" in str(rows))
    assert predicted_texts(write("a.jsonl", rows), found.schema) == english


def exchange(text, reply):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]


@pytest.mark.parametrize(
    ("name", "record", "words"),
    [
        ("a.json", lambda t: tasks([t], [[{"result": [result(SPAN, kind="labels")]}]])[0], "spans"),
        ("a.json", lambda t: tasks([t], [[{"result": [result(BOX)]}]])[0], "boxes"),
        ("a.json", lambda t: tasks([t], [[{"result": [result({"text": [t]}, kind="textarea")]}]])[0], "textarea"),
        ("a.json", lambda t: tasks([f"/data/{len(t)} {t}.jpg"], [[choice(t[0])]])[0], "images"),
        ("a.json", lambda t: flat(len(t), t, label=[SPAN]), "spans"),
        ("a.csv", lambda t: flat(len(t), t, label=[SPAN]), "spans"),
        ("a.jsonl", lambda t: {"id": len(t), "text": t, "label": [[0, 3, "X"]], "Comments": []}, "spans"),
        ("a.csv", lambda t: {"text": t, "label": "[(0, 3, 'X')]"}, "spans"),
        ("a.jsonl", lambda t: {"text": t, "odd": len(t) % 2, "entities": [{"start_offset": 0, "label": "X"}]}, "spans"),
        ("a.jsonl", lambda t: {"id": len(t), "text": t, "annotations": [{"text": t, "user": 1}]}, "free text"),
        ("a.jsonl", lambda t: card(t, spans=[], _view_id="ner_manual"), "ner_manual"),
        ("a.jsonl", lambda t: card(t, "reject" if len(t) % 2 else "accept", spans=[SPAN]), "spans"),
        ("a.jsonl", lambda t: {"tokens": t.split(), "tags": ["B-X", "O", "O"]}, "tag for each token"),
        ("a.jsonl", lambda t: {"tokens": t.split(), "ner_tags": [len(w) % 3 for w in t.split()]}, "tag for each token"),
        ("a.jsonl", lambda t: {"id": len(t), "filename": f"{t}.png", "label": [t[0]], "Comments": []}, "images"),
        ("a.jsonl", lambda t: card(t, label="CAT", image="data:image/png;base64,QUJD"), "image files"),
        ("a.jsonl", lambda t: {"messages": exchange(t, f"You wrote that: {t}")}, "free text"),
    ],
)  # fmt: skip
def test_what_is_not_classification_is_refused_by_name(
    write, refusal, english, name, record, words
):
    told = {"task": "single-label"} if re.search("spans|token|ner", words) else {}
    assert words in refusal(write(name, list(map(record, english))), **told)


def test_conll_and_coco_are_refused_by_name(save, write, refusal, english):
    tokens = [f"{word}\t{'B-X' if word.istitle() else 'O'}" for t in english for word in t.split()]
    assert "a tag for each token" in refusal(save("a.tsv", tokens))
    coco = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [{"bbox": [1]}]}
    assert "COCO" in refusal(write("a.json", coco))


def test_an_export_may_be_the_validation_split(write, english, moods):
    train = write("a.json", tasks(english, [[choice(mood)] for mood in moods]))
    valid = write("b.csv", [flat(n, english[n].upper(), mood=moods[n]) for n in range(4)])
    assert load_splits(train, ReadOptions(), valid=valid).valid.targets.tolist() == [1, 0, 1, 0]
