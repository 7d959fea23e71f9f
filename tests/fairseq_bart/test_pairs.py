"""Reading pairs, and scoring outputs."""

import csv
import json

import numpy as np
import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from fairseq_bart.finetuning import FinetuneSettings, _read_splits, read_held
from fairseq_bart.pairs import scores
from fairseq_bart.pairs.columns import PairOptions
from padless import UserError

ROWS = [
    (f'Where, no, "when" did the {n}th king of France die?', f"When did king {n} die, and why?")
    for n in range(30)
]


def read(data, **options):
    return read_held(data, "train", PairOptions(**options), ())


def table(path, header, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows] if header else rows)
    return path


def rows_of(pairs):
    return list(zip(pairs.sources, pairs.targets, strict=True))


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    "names", ["source target", "src tgt", "abstract title", "article abstract", "原文 改写"]
)
def test_names_decide_whatever_the_order_and_other_columns(names, delimiter, tmp_path):
    source, target = names.split()
    rows = [(n, b, "ab"[n % 2], a) for n, (a, b) in enumerate(ROWS)]
    path = tmp_path / "a.csv"
    table(path, ["id", target, "kind", source], rows, "gbk", delimiter=delimiter)
    assert rows_of(read(path)) == ROWS


@pytest.mark.parametrize("header", [None, ["before", "after"]])
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.txt", "\t")])
def test_without_known_names_the_first_is_the_source(header, name, delimiter, tmp_path):
    assert rows_of(read(table(tmp_path / name, header, ROWS, delimiter=delimiter))) == ROWS


def test_a_list_of_tuples_is_read():
    assert rows_of(read(ROWS)) == ROWS


def test_a_source_column_that_names_a_newspaper_is_not_the_source(tmp_path):
    rows = [(("cnn", "bbc")[n % 2], *row) for n, row in enumerate(ROWS)]
    assert rows_of(read(table(tmp_path / "a.csv", ["source", "text", "summary"], rows))) == ROWS


def test_two_possible_targets_are_asked_about_and_flags_join_columns(tmp_path):
    rows = [(a, b, f"The death of king number {n}") for n, (a, b) in enumerate(ROWS)]
    path = table(tmp_path / "a.csv", ["text", "summary", "title"], rows)
    with pytest.raises(UserError, match="--target-column title"):
        read(path)
    assert "does not read 'title'" in read(path, target_column="summary").warnings[0]
    joined = read(path, source_column="title,text")
    assert rows_of(joined) == [(f"{title} {text}", summary) for text, summary, title in rows]
    with pytest.raises(UserError, match="must differ"):
        read(path, source_column="text", target_column="1")


def test_rows_with_one_side_are_counted(tmp_path):
    pairs = read(table(tmp_path / "a.csv", ["source", "target"], [*ROWS, ("A source alone", "")]))
    assert rows_of(pairs) == ROWS and "1 row with no target (line 32)" in pairs.warnings[0]


def test_a_source_that_a_spreadsheet_lost_is_left_out(tmp_path):
    pairs = read(table(tmp_path / "a.csv", ["source", "target"], [*ROWS, ("#VALUE!", "Why?")]))
    assert "spreadsheet's error, such as #VALUE! (line 32)" in pairs.warnings[0]
    assert rows_of(pairs) == ROWS


def test_a_split_column_is_honoured(tmp_path):
    marks = ["train"] * 20 + ["dev"] * 4 + ["test"] * 6
    rows = [(mark, *row) for mark, row in zip(marks, ROWS, strict=True)]
    path = table(tmp_path / "a.csv", ["split", "before", "after"], rows)
    found = [rows_of(pairs) for pairs in _read_splits(path, FinetuneSettings()).values()]
    assert found == [ROWS[:20], ROWS[20:24], ROWS[24:]]
    assert rows_of(read_held(path, "test", PairOptions(), ())) == ROWS[24:]


@pytest.mark.parametrize("name", ["", "train", "train.source", "train.target"])
def test_parallel_files_are_found_from_either_or_their_folder(name, tmp_path):
    sources, targets = zip(*ROWS, strict=True)
    (tmp_path / "train.source").write_text("\r\n".join(sources), "utf-8-sig")
    (tmp_path / "train.target").write_text("\n".join(targets) + "\n\n")
    assert rows_of(read(tmp_path / name)) == ROWS
    (tmp_path / "train.target").write_text("\n".join(targets[1:]))
    with pytest.raises(UserError, match=r"has 30 lines, but .* has 29"):
        read(tmp_path / name)


def test_plain_text_is_sent_to_train(corpus):
    with pytest.raises(UserError, match="use `fairseq-bart train`"):
        read(corpus)


def test_pre_training_on_pairs_says_what_it_reads(cli, tmp_path):
    lines = (json.dumps({"source": a, "target": b}) for a, b in ROWS)
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    for _ in ("first", "from the cache"):
        said = cli("noise", path, "--vocab-size", 300).err
        assert "reads only 'source'" in said and "fairseq-bart finetune" in said
    assert "finetune" not in cli("noise", path, "--vocab-size", 300, "--text-column", "target").err


def test_repeats_of_a_source_stay_on_one_side():
    rest, held = read(ROWS * 3).split(18, seed=0)
    assert (len(rest), len(held)) == (72, 18) and not {*rest.sources} & {*held.sources}


def score(outputs, targets):
    found = scores.row_statistics(outputs, targets, scores.bleu_tokenizer(targets))
    return scores.scores_of(found.sum(axis=0))


def test_english_scores_are_the_libraries_own():
    outputs, targets = zip(*ROWS, (ROWS[0][1], ROWS[0][1]), ("", "Snake_case, 3.5"), strict=True)
    rouge = [RougeScorer(["rougeL"]).score(b, a) for a, b in zip(outputs, targets, strict=True)]
    assert score(outputs, targets) == pytest.approx(
        {
            "bleu": sacrebleu.corpus_bleu(outputs, [targets]).score / 100,
            "rouge_l": np.mean([one["rougeL"].fmeasure for one in rouge]),
            "exact": 1 / 32,
        }
    )


@pytest.mark.parametrize("target", ["基于神经网络的方法", "きょうはいいてんき"])
def test_text_without_spaces_is_scored_by_character(target):
    found = score([target[:6]], [target])
    assert found == pytest.approx({"bleu": np.exp(1 - 9 / 6), "rouge_l": 0.8, "exact": 0})
