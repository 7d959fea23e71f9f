"""Entities in every format that people have them in."""

import csv
import io
import json
from dataclasses import dataclass

import pytest

from padless import UserError
from padless.cli.summary import show, summarise
from padless.data.holdout import assign_folds
from padless.data.options import ReadOptions
from padless.data.splits import load_splits

# An entity is in brackets, with its label after a bar.
MARKED = [
    "[Ada Byron|PER] lives in [New York|LOC] .",
    "We met [Omar|PER] at [Acme Steel Works|ORG] on # 5 .",
    '#monday nothing " happened here .',
    "[Lima|LOC] is far from [Oslo|LOC] , says [Ines|PER]",
    "They sold [Bolt|ORG] to [Ada Byron|PER] and [Nimbus|ORG] .",
]
CHINESE = ["[张伟|PER] 在 [北京 大学|ORG] 读书 。", "他 用 iPad 看 了 [杭州|LOC] 的 新闻 。"] * 3


def tagged(marked, scheme="BIO"):
    """The tokens and their tags."""
    pairs = []
    for piece in marked.replace("]", "[").split("["):
        words, _, label = piece.partition("|")
        words = words.split()
        first, inner, last, only = {
            "BIO": "BIIB", "IO": "IIII", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"
        }[scheme]  # fmt: skip
        marks = only if len(words) == 1 else first + inner * (len(words) - 2) + last
        pairs += [(w, f"{m}-{label}" if label else "O") for w, m in zip(words, marks, strict=False)]
    return [word for word, _ in pairs], [tag for _, tag in pairs]


def with_offsets(marked):
    """The text and its spans."""
    text, spans = "", []
    for piece in marked.replace("]", "[").split("["):
        words, _, label = piece.partition("|")
        spans += [[len(text), len(text) + len(words), label]] * bool(label)
        text += words
    return text, spans


def conll(line="{word}\t{tag}", sentences=MARKED, scheme="BIO", before=""):
    blocks = (zip(*tagged(sentence, scheme), strict=True) for sentence in sentences)
    return "".join(
        before
        + "".join(line.format(n=n, word=w, tag=t) + "\n" for n, (w, t) in enumerate(block, 1))
        + "\n"
        for block in blocks
    )


def lines_of(records):
    return [json.dumps(record) for record in records]


def csv_of(rows, **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows(rows)
    return content.getvalue()


@dataclass
class Found:
    marked: list
    warnings: str
    format: str
    skipped: int


def marked_rows(rows, labels):
    found = []
    for text, spans in zip(rows.texts, rows.targets, strict=True):
        for start, end, at in reversed(spans):
            text = f"{text[:start]}[{text[start:end]}|{labels[at]}]{text[end:]}"
        found.append(text)
    return found


def entities(source, **options):
    splits = load_splits(source, ReadOptions(**options), valid="none")
    assert (splits.schema.task, splits.schema.positive_label) == ("entities", None)
    marked = marked_rows(splits.train, splits.schema.labels)
    return Found(
        marked, "\n".join(splits.warnings), *(f["train"] for f in (splits.formats, splits.skipped))
    )


COLUMNS = {
    "tabs": conll(),
    "spaces": conll("{word} {tag}"),
    "aligned": conll("{word:12} {tag} "),
    "tag first": conll("{tag}\t{word}"),
    "CRLF and a mark": "\ufeff" + conll().replace("\n", "\r\n"),
    "a tab between sentences": conll().replace("\n\n", "\n\t\n"),
    "no last line end": conll().strip(),
    "a header": "token\tner\n" + conll(),
    "CoNLL-2003": "-DOCSTART- -X- -X- O\n\n" + conll("{word} NNP B-NP {tag}"),
    "comments": conll("{n}\t{word}\t{tag}\t-\t-", before="# sent_id = 7\n# a remark\n"),
    "a comment as wide as a row": conll("{word} NN x {tag}", before="# id = O\n"),
    "GermEval": conll("{n}\t{word}\t{tag}\tO", before="#\texample.org\t[2010-01-01]\n"),
    "CoNLL-U": conll("{n}\t{word}\tx\tNOUN\t_\t_\t{n}\tdep\t_\tSpaceAfter=No|name={tag}"),
    "WikiANN": conll("en:{word}\t{tag}"),
    "counted, with no blank line": conll("{n} {word} {tag}").replace("\n\n", "\n"),
    "KLUE's comments": conll(before="## 7\t<Ada:PER>\n"),
    "underscores": conll().replace("B-", "B_").replace("I-", "I_"),
    "no marks": conll().replace("B-", "").replace("I-", ""),
    **{scheme: conll(scheme=scheme) for scheme in ("IO", "BIOES", "BILOU", "BMES")},
    "CSV": csv_of(
        [["word", "tag"]] + [row for m in MARKED for row in [*zip(*tagged(m), strict=True), []]]
    ),
    "CSV with ids, stray spaces and a stray blank line": csv_of(
        [["sentence_id", "word", "tag"]]
        + [
            [n, f" {word}", f" {tag}"]
            for n, marked in enumerate(MARKED)
            for word, tag in zip(*tagged(marked), strict=True)
        ]
    ).replace("0, New", "\n0, New"),
    "CSV with a sentence's name once": csv_of(
        [["Sentence #", "Word", "POS", "Tag"]]
        + [
            [f"Sentence: {n}" * (not at), word, "NN", tag]
            for n, marked in enumerate(MARKED)
            for at, (word, tag) in enumerate(zip(*tagged(marked), strict=True))
        ]
    ),
}


@pytest.mark.parametrize("layout", COLUMNS)
def test_a_token_on_each_line(save, layout):
    found = entities(save("a.csv" if "CSV" in layout else "a.txt", COLUMNS[layout]))
    assert (found.marked, found.warnings) == (MARKED, "")


def test_in_iob1_only_an_entity_that_touches_another_begins_with_b(save):
    found = entities(save("a.conll", conll(scheme="IO") + "Lima\tI-LOC\nOslo\tB-LOC\n"))
    assert found.marked == [*MARKED, "[Lima|LOC] [Oslo|LOC]"]
    assert "IOB1" in found.format
    assert not found.warnings


def test_tags_without_a_label_or_with_the_mark_last(save):
    bare = conll().replace("-PER", "").replace("-LOC", "").replace("-ORG", "")
    assert (
        entities(save("a.tsv", bare)).marked[0] == "[Ada Byron|entity] lives in [New York|entity] ."
    )
    last = "Ada\tPER_B\nByron\tPER_I\nsings\tO\n\nin\tO\nOslo\tLOC_B\n"
    assert entities(save("b.tsv", last)).marked == ["[Ada Byron|PER] sings", "in [Oslo|LOC]"]


def test_a_file_without_blank_lines_is_cut_at_full_stops(save):
    assert entities(save("a.txt", conll().replace("\n\n", "\n"))).marked[:3] == MARKED[:3]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_words_and_characters_are_joined_without_spaces(save, encoding):
    wanted = [marked.replace(" ", "") for marked in CHINESE]
    assert entities(save("a.txt", conll(sentences=CHINESE), encoding)).marked == wanted
    spelled = [
        " ".join(one)
        .replace("| P E R ", "|PER")
        .replace("| O R G ", "|ORG")
        .replace("| L O C ", "|LOC")
        for one in wanted
    ]
    path = save("a.bmes", conll("{word} {tag}", spelled, "BMES"), encoding)
    assert entities(path).marked == wanted


def test_a_sentence_as_it_was_written_is_used_if_it_has_the_same_tokens(save):
    first = conll(
        sentences=MARKED[:1], before="# newdoc id = a\n# text = Ada  Byron lives in New York.\n"
    )
    second = conll(sentences=MARKED[1:2], before="# text = Something else.\n")
    found = entities(save("a.iob2", first + second + conll(sentences=MARKED[3:4])))
    assert found.marked == ["[Ada  Byron|PER] lives in [New York|LOC].", MARKED[1], MARKED[3]]


def test_a_flag_chooses_another_column_of_tags(save):
    path = save("a.txt", conll("{word} B-NP {tag}") + "runs O O\n")
    assert entities(path, label_column="2").marked[0].startswith("[Ada|NP] [Byron|NP]")


def test_broken_and_unknown_tags_are_read_and_named_by_their_lines(save):
    content = conll().replace("New\tB-", "New\tI-").replace("Omar\tB-PER", "Omar\tBPER")
    found = entities(save("a.conll", content.replace("lives\tO", "lives")))
    assert found.marked[0] == MARKED[0]
    assert (
        "sequence is broken in 1 span. Each is read as an entity all the same (line 5)"
        in found.warnings
    )
    assert "read 2 unknown tags such as '' or 'BPER' as O (lines 3 and 11)" in found.warnings
    unclosed = conll(scheme="BIOES").replace("York\tE-", "York\tI-")
    assert "(line 5)" in entities(save("b.conll", unclosed)).warnings


@pytest.mark.parametrize(
    "labels",
    [["A", "B", "O", "O", "O"], ["B", "O", "O"], ["I-95", "O", "I-80", "O"], ["O", "O", "spam"]],
)
@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_list_of_words_with_classes_is_not_taken_for_entities(save, read, labels, gap):
    rows = [
        f"wo{chr(97 + n % 26)}r{chr(97 + n // 26)}\t{labels[n % len(labels)]}\n{gap * (n % 6 == 5)}"
        for n in range(60)
    ]
    found = read(save("a.tsv", "word\tlabel\n" + "".join(rows)))
    assert (found.schema.task, set(found.labels)) == ("single-label", set(labels))


def test_texts_beside_columns_that_look_like_tags_are_not_taken_for_tokens(read, english):
    rows = [
        {
            "text": text,
            "shop": n // 4,
            "size": "SML-"[n % 4],
            "note": "?x"[n % 2],
            "label": int(n < 3),
        }
        for n, text in enumerate(english)
    ]
    assert read(rows).texts == english


def test_times_and_aspects_are_not_taken_for_offsets(save, read, english, moods):
    rows = [
        [text, 100 * n, 100 * n + 70, y]
        for n, (text, y) in enumerate(zip(english, moods, strict=True))
    ]
    assert read(save("a.csv", csv_of([["text", "start", "end", "label"], *rows]))).labels == moods
    rows = [[t, t.split()[0], 0, t.index(" "), y] for t, y in zip(english, moods, strict=True)]
    path = save("b.csv", csv_of([["text", "aspect", "start", "end", "label"], *rows]))
    assert read(path).labels == moods


def sentence_rows(record):
    return [record(*tagged(marked)) for marked in MARKED]


SENTENCES = {
    "lists.jsonl": lines_of(sentence_rows(lambda w, t: {"id": "7", "tokens": w, "ner_tags": t})),
    "grammar.jsonl": lines_of(
        sentence_rows(
            lambda w, t: {
                "pos_tags": ["NN"] * len(w),
                "chunk_tags": ["B-NP", *["O"] * (len(w) - 1)],
                "words": w,
                "tags": t,
            }
        )
    ),
    "cells.csv": csv_of(
        [["text", "labels"], *sentence_rows(lambda w, t: [" ".join(w), " ".join(t)])]
    ),
    "commas.csv": csv_of(
        [["sentence", "tags"], *sentence_rows(lambda w, t: [" ".join(w), ",".join(t)])]
    ),
    "no_header.tsv": sentence_rows(lambda w, t: " ".join(w) + "\t" + " ".join(t)),
    "python.csv": csv_of([["tokens", "ner_tags"], *sentence_rows(lambda w, t: [w, t])]),
    "numpy.csv": csv_of(
        [
            ["tokens", "ner_tags"],
            *sentence_rows(lambda *both: [f"[{' '.join(map(repr, x))}]" for x in both]),
        ]
    ),
    "spacy.json": json.dumps(
        [
            {
                "id": 0,
                "paragraphs": [
                    {
                        "sentences": sentence_rows(
                            lambda w, t: {
                                "tokens": [{"orth": a, "ner": b} for a, b in zip(w, t, strict=True)]
                            }
                        )
                    }
                ],
            }
        ]
    ),
}


@pytest.mark.parametrize("name", SENTENCES)
def test_a_sentence_and_its_tags_on_each_row(save, name):
    found = entities(save(name, SENTENCES[name]))
    assert (found.marked, found.warnings) == (MARKED, "")


def test_chinese_in_two_cells_has_a_tag_for_each_character(save):
    rows = ["text\tlabel", "张伟在北京\tB-PER I-PER O B-LOC I-LOC", "去杭州\tO B-LOC I-LOC"]
    assert entities(save("a.tsv", rows)).marked == ["[张伟|PER]在[北京|LOC]", "去[杭州|LOC]"]


def test_a_row_with_too_few_tags_is_left_out_with_its_line(save):
    rows = [*SENTENCES["lists.jsonl"], json.dumps({"tokens": ["a", "b"], "ner_tags": ["O"]})]
    found = entities(save("a.jsonl", rows))
    assert (found.marked, found.skipped) == (MARKED, 1)
    assert "left out 1 row whose tags and tokens differ in number (line 6)" in found.warnings


def test_tables_in_memory_and_the_names_of_numbered_tags(tmp_path, save):
    import datasets
    import pandas as pd

    rows = sentence_rows(lambda words, tags: {"tokens": words, "ner_tags": tags})
    tokens = [(n, *pair) for n, row in enumerate(rows) for pair in zip(*row.values(), strict=True)]
    by_token = pd.DataFrame(tokens, columns=["sentence_id", "words", "labels"])
    names = sorted({tag for row in rows for tag in row["ner_tags"]})
    numbered = [row | {"ner_tags": [*map(names.index, row["ner_tags"])]} for row in rows]
    named = datasets.Dataset.from_list(numbered).cast_column(
        "ner_tags", datasets.Sequence(datasets.ClassLabel(names=names))
    )
    named.to_parquet(tmp_path / "a.parquet")
    spacy = [
        (text, {"entities": [*map(tuple, spans)]}) for text, spans in map(with_offsets, MARKED)
    ]
    nltk = [[*zip(*row.values(), strict=True)] for row in rows]
    assert entities(nltk).marked == MARKED
    for source in (rows, pd.DataFrame(rows), by_token, named, tmp_path / "a.parquet", spacy):
        assert entities(source).marked == MARKED
    as_columns = conll()
    for number, name in enumerate(names):
        as_columns = as_columns.replace(f"\t{name}\n", f"\t{number}\n")
    for source in (numbered, save("a.conll", as_columns)):
        with pytest.raises(UserError, match="Replace each with its tag"):
            entities(source)


# Trimming, NFC, a single line end or a single space would each shift these.
AWKWARD = [
    "  \U0001f600\U0001f600 cafe\u0301  [Ada\xa0Byron|PER]\r\n\r\nleft [Ｏｓｌｏ|LOC] ",
    "[Lima|LOC] \U0001f680 is far from [New York|LOC]",
    "nothing happened here",
    "@ada met [Omar|PER] and [Ines|PER] at [Bolt|ORG]",
]


def objects(text, spans, start="start", end="end", label="label", quote=None):
    quoted = lambda a, b: {quote: text[a:b]} if quote else {}  # noqa: E731
    return [
        {start: a, end: b, label: [y] if label == "labels" else y, **quoted(a, b)}
        for a, b, y in spans
    ]


def task(text, *votes, **more):
    results = [objects(text, spans, label="labels", quote="text") for spans in votes]
    done = [{"result": [{"type": "labels", "value": v} for v in one], **more} for one in results]
    return {"id": len(text), "data": {"text": text}, "annotations": done}


def cluener(text, spans):
    label = {}
    for start, end, name in spans:
        label.setdefault(name, {}).setdefault(text[start:end], []).append([start, end - 1])
    return {"text": text, "label": label}


def in_utf16(text, spans):
    units = lambda at: len(text[:at].encode("utf-16-le")) // 2  # noqa: E731
    return [[units(start), units(end), label] for start, end, label in spans]


OFFSETS = {
    "doccano": lambda t, s: {"id": len(t), "text": t, "label": s, "Comments": []},
    "doccano in UTF-16": lambda t, s: {
        "id": len(t),
        "text": t,
        "label": in_utf16(t, s),
        "Comments": [],
    },
    "doccano with relations": lambda t, s: {
        "id": len(t),
        "text": t,
        "entities": objects(t, s, "start_offset", "end_offset"),
        "relations": [],
    },
    "Label Studio": task,
    "Label Studio's JSON-MIN": lambda t, s: {
        "id": len(t),
        "text": t,
        "annotator": 1,
        "annotation_id": 9,
        **({"label": objects(t, s, label="labels", quote="text")} if s else {}),
    },
    "Prodigy": lambda t, s: {
        "text": t,
        "tokens": [{"text": "x", "start": 0, "end": 1, "id": 0}],
        "spans": objects(t, s),
        "answer": "accept",
    },
    "spaCy's pairs": lambda t, s: [t, {"entities": s}],
    "spaCy's documents": lambda t, s: {
        "text": t,
        "ents": objects(t, s),
        "sents": [{"start": 0, "end": len(t)}],
    },
    "CLUENER": cluener,
    "inclusive ends": lambda t, s: {
        "text": t,
        "entities": [
            {"start_idx": a, "end_idx": b - 1, "type": y, "entity": t[a:b]} for a, b, y in s
        ],
    },
    "short line ends": lambda t, s: {
        "text": t,
        "spans": [[a - t[:a].count("\r\n"), b - t[:b].count("\r\n"), y, t[a:b]] for a, b, y in s],
    },
}


@pytest.mark.parametrize("tool", OFFSETS)
def test_offsets_are_in_the_text_as_it_was_given(save, tool):
    records = [OFFSETS[tool](*with_offsets(marked)) for marked in AWKWARD]
    for path in (save("a.jsonl", lines_of(records)), save("a.json", json.dumps(records))):
        found = entities(path)
        assert found.marked == AWKWARD
        assert "span" not in found.warnings


def test_offsets_in_a_csv_cell_or_on_a_row_each(save):
    given = [*map(with_offsets, AWKWARD)]
    cells = [[text, [*map(tuple, spans)]] for text, spans in given]
    assert entities(save("a.csv", csv_of([["text", "entities"], *cells]))).marked == AWKWARD
    rows = [[text, *span] for text, spans in given for span in spans or [["", "", ""]]]
    header = ["sentence", "start", "end", "type"]
    assert entities(save("b.csv", csv_of([header, *rows]))).marked == AWKWARD


def test_without_spaces_only_the_tool_tells_how_emoji_were_counted():
    given = [with_offsets(f"\U0001f600[张伟|PER]在[杭州|LOC]住了{n}年") for n in "三四"] + [
        ("好", [])
    ]
    wanted = "\U0001f600[张伟|PER]在[杭州|LOC]住了三年"
    assert entities([{"text": t, "label": s} for t, s in given]).marked[0] == wanted
    assert entities([OFFSETS["doccano in UTF-16"](*one) for one in given]).marked[0] == wanted


@pytest.mark.parametrize("beyond", [0, 1])
def test_offsets_beside_tokens_count_tokens(beyond):
    rows = [
        {
            "tokens": ["Ada", "Byron", "left", "Oslo"],
            "ner": [[0, 1 + beyond, "PER"], [3, 3 + beyond, "LOC"]],
        },
        {"tokens": ["No", "one"], "ner": []},
    ]
    assert entities(rows).marked == ["[Ada Byron|PER] left [Oslo|LOC]", "No one"]


@pytest.mark.parametrize(
    ("spans", "marked", "warning"),
    [
        ([[0, 7, "PER"]], "[Ada Byr|PER]on left", "an offset cuts a word in 1 span"),
        ([[0, 8, "PER"]], "[Ada Byro|PER]n left", "an offset cuts a word in 1 span"),
        ([[3, 10, "PER"]], "Ada [Byron|PER] left", "took the spaces off the ends of 1 span"),
        ([[2, 7, "PER", "Byron"]], "Ada [Byron|PER] left", "moved 1 span whose offsets disagree"),
        ([[4, 9, "PER", "Omar"]], "Ada [Byron|PER] left", "kept 1 span whose offsets disagree"),
        ([[5, 9, "PER", "Omar"]], "Ada Byron left", "left out 1 span whose offsets disagree"),
        ([[4, 9, "LOC"], [0, 9, "PER"]], "[Ada Byron|PER] left", "left out 1 span for overlapping"),
        ([[10, 99, "PER"], [4, 4, "PER"]], "Ada Byron left", "left out 2 spans whose offsets are"),
        ([{"start": 0, "end": 3}], "Ada Byron left", "left out 1 span with no offsets or no label"),
    ],
)
def test_each_fault_in_offsets_is_counted_with_its_line(save, spans, marked, warning):
    rows = [{"text": text, "label": own} for text, own in map(with_offsets, MARKED)]
    found = entities(save("a.jsonl", lines_of([*rows, {"text": "Ada Byron left", "label": spans}])))
    assert found.marked == [*MARKED, marked]
    assert any(warning in line and "(line 6)" in line for line in found.warnings.split("\n"))


def test_label_studios_annotators_vote_on_each_span():
    ada, oslo = [0, 3, "PER"], [9, 13, "LOC"]
    found = entities(
        [
            task("Ada left Oslo", [ada, oslo], [ada], [ada, oslo]),
            task("Ada left Oslo again", [ada, oslo], [ada]),
            task("Ada left Oslo at last", [ada], was_cancelled=True),
            task("Nobody has seen this"),
            task("No names", []),
        ]
    )
    assert (found.marked, found.skipped) == (["[Ada|PER] left [Oslo|LOC]", "No names"], 3)
    for words in ("tied (row 2)", "cancelled (row 3)", "annotated (row 4)", "decides (row 1)"):
        assert words in found.warnings


def test_texts_that_were_rejected_or_never_opened_are_not_texts_without_entities():
    given = [*map(with_offsets, MARKED)]
    cards = [OFFSETS["Prodigy"](*one) for one in given]
    cards[1]["answer"] = "reject"
    assert entities(cards).marked == [MARKED[0], *MARKED[2:]]
    unopened = [(f"Text {letter}", []) for letter in "abcdefghijkl"]
    rows = [OFFSETS["doccano"](*one) | {"id": n} for n, one in enumerate(given + unopened)]
    found = entities(rows)
    assert (found.marked, found.skipped) == (MARKED, 12)


def test_one_document_is_enough_to_read():
    text, spans = with_offsets(" ".join(MARKED))
    assert entities([{"text": text, "label": spans}]).marked == [" ".join(MARKED)]


def test_beside_a_class_entities_need_the_flag(read, caplog):
    rows = [
        {"text": text, "intent": "ab"[n % 2], "entities": objects(text, spans, label="entity")}
        for n, (text, spans) in enumerate(map(with_offsets, MARKED))
    ]
    assert read(rows).labels == list("ababa")
    assert "give --task entities" in caplog.text
    assert entities(rows, task="entities").marked == MARKED


def test_the_flag_on_data_without_entities_says_what_they_look_like(refusal, english, moods):
    message = refusal(list(zip(english, moods, strict=True)), task="entities")
    assert "has no entities, only 'text' and 'label'" in message


def articles(count, mark, start=0):
    names = [f"Ada{'x' * n}" for n in range(start, start + count)]
    return "".join(
        mark.format(n) + conll(sentences=[f"{name} says {marked}" for marked in MARKED])
        for n, name in enumerate(names)
    )


@pytest.mark.parametrize("mark", ["-DOCSTART-\tO\n\n", "# newdoc id = {}\n", "# newdoc\n"])
def test_an_article_stays_on_one_side_of_every_split(save, mark):
    splits = load_splits(save("a.conll", articles(10, mark)), ReadOptions(), valid_fraction=0.2)
    first_words = lambda rows: {text.split()[0] for text in rows.texts}  # noqa: E731
    assert (len(splits.valid), len(first_words(splits.valid))) == (10, 2)
    assert first_words(splits.valid).isdisjoint(first_words(splits.train))
    folds = assign_folds(splits.train, splits.schema.task_type, seed=1)
    assert sum(len(first_words(splits.train.take(folds == fold))) for fold in range(5)) == 8


def test_a_folder_of_splits_and_a_label_that_only_the_test_has(save):
    save("data/train.iob2", articles(5, "# newdoc id = {}\n"))
    save("data/dev.iob2", articles(5, "# newdoc id = {}\n", start=5))
    test = save(
        "data/test.iob2", conll(sentences=["[Omar|PER] saw [Jaws|FILM]", "so [Ines|PER] did"])
    )
    splits = load_splits(test.parent, ReadOptions())
    assert (len(splits.train), len(splits.valid)) == (25, 25)
    assert marked_rows(splits.test, splits.schema.labels)[0] == "[Omar|PER] saw Jaws"
    (warning,) = splits.warnings
    assert "left out 1 span whose label the training data lacks, 'FILM'" in warning
    test.write_text("Omar\nsaw\nit\n.\n\nso\nInes\ndid\n.\n")
    assert load_splits(test.parent, ReadOptions()).test is None


def test_inspect_counts_entities_and_shows_them_in_their_sentences(save, capsys):
    path = save(
        "a.conll", conll(sentences=[*MARKED, "I like [Lima|LOC]", "Ask [Lima|PER] [Jaws|FILM]"])
    )
    summary = summarise(load_splits(path, ReadOptions(), valid_fraction=0))
    assert summary["labels"] == {"FILM": 1, "LOC": 4, "ORG": 3, "PER": 5}
    assert (summary["rows"], summary["entities"], summary["rows_without_entities"]) == (7, 13, 1)
    first = {"start": 0, "end": 9, "label": "PER", "text": "Ada Byron"}
    assert summary["preview"][0]["entities"][0] == first
    assert summary["ambiguous"] == [{"text": "Lima", "labels": {"LOC": 2, "PER": 1}, "lines": [51]}]
    assert "'Lima' (LOC and PER)" in summary["warnings"][0]
    assert "the label 'FILM' (line 51)" in summary["warnings"][1]
    show(
        summary
        | {"baselines": {"scored_on": "all rows", "commonest": {"answer": [], "metrics": {}}}}
    )
    assert "[Ada Byron](PER) lives in [New York](LOC) ." in capsys.readouterr().out


@pytest.mark.parametrize("spell", [float, str, "{:.1f}".format, "{:.2E}".format])
def test_offsets_may_be_spelled_as_any_whole_number(save, spell):
    marked = [one for one in MARKED if "|" in one]
    rows = [*map(with_offsets, marked)]
    each = [(text, spell(a), spell(b), label) for text, spans in rows for a, b, label in spans]
    assert (
        entities(save("a.csv", csv_of([("text", "start", "end", "label"), *each]))).marked == marked
    )
    records = [cluener(text, spans) for text, spans in rows]
    for quotes in (quotes for record in records for quotes in record["label"].values()):
        quotes.update({words: [[*map(spell, p)] for p in own] for words, own in quotes.items()})
    assert entities(save("a.jsonl", lines_of(records))).marked == marked


def test_a_texts_rows_may_differ_in_their_kind_of_apostrophe(save):
    rows = ["text,start,end,label", "Ada's in Oslo,0,3,PER", "Ada\u2019s in\xa0Oslo,9,13,LOC"]
    assert entities(save("a.csv", rows)).marked == ["[Ada|PER]'s in [Oslo|LOC]"]
