import bz2
import gzip
import json
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_bart.corpus import dataset, encoding, reading, splitting
from fairseq_bart.corpus.bpe import load_vocabulary, train_vocabulary
from fairseq_bart.corpus.dataset import map_split
from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.corpus.prepare import Recipe, prepare
from fairseq_bart.corpus.prepared import open_prepared
from fairseq_bart.corpus.reading import split_sentences
from fairseq_bart.corpus.vocabulary import EOS

AWKWARD = (
    "  It's  two spaces,   three,\ta tab \t and a no-break\u00a0space.  \r\n\n"
    "A literal <mask>, </s> and <|endoftext|> are only text.\n \n"
    "你好，世界！ Café naïve 🙂 x\u0085y\u2028z 1,000.50\rafter a bare return"
)
FILES = ("train.bin", "train.idx", "dict.txt")


def read_documents(prepared, split="train"):
    """Each document as the list of its items' texts."""
    ids, sizes = map_split(prepared.folder, split)
    items = [prepared.vocabulary.decode(item) for item in np.split(ids, np.cumsum(sizes)[:-1])]
    starts = [*np.fromfile(prepared.folder / f"{split}.docs", "<i8"), len(items)]
    return [items[start:end] for start, end in pairwise(starts)]


@pytest.fixture
def encode(prepared, tmp_path):
    def run(content, name="text.txt", max_length=1024, held=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = CorpusOptions(**options)
        recipe = Recipe({"train": path}, prepared.vocabulary, options, held or {}, max_length)
        return prepare(recipe, tmp_path / "out", overwrite=True)

    return run


def assert_same_as_stock(cli, stock, text, bpe, tmp_path):
    theirs = stock(text, bpe, tmp_path / "stock", bpe / "dict.txt")
    flags = ["--split", "lines", "--valid", "none", "--max-length", 10**6]
    cli("prepare", text, "--bpe", bpe, *flags, "--out", tmp_path / "ours")
    for name in FILES:
        assert (tmp_path / "ours" / name).read_bytes() == (theirs / name).read_bytes(), name


def test_whole_lines_are_byte_identical_to_stock_fairseq(cli, stock, corpus, prepared, tmp_path):
    text = tmp_path / "text.txt"
    text.write_bytes(corpus.read_bytes() + AWKWARD.encode())
    assert_same_as_stock(cli, stock, text, prepared.folder, tmp_path)


def test_so_is_real_text_with_the_gpt2_bpe(cli, stock, shared, tmp_path):
    text, data = tmp_path / "text.txt", shared / "data"
    wiki = (data / "wikitext2_raw/wiki.valid.raw").read_bytes().split(b"\n")[:300]
    chinese = (data / "sib200/zho_Hans/dev.tsv").read_bytes()
    text.write_bytes(b"\n".join(wiki) + chinese + AWKWARD.encode())
    assert_same_as_stock(cli, stock, text, data / "gpt2_bpe", tmp_path)


@pytest.mark.slow
def test_the_hubs_vocabulary_is_the_released_dictionary(shared):
    hub, released = load_vocabulary(None), load_vocabulary(str(shared / "data/gpt2_bpe"))
    assert (hub.symbols, hub.encoder, hub.merges) == (
        released.symbols,
        released.encoder,
        released.merges,
    )
    assert (len(hub), hub.mask) == (50265, 50264)


PIECES = st.sampled_from([" ", " ", "  ", "\t", "\u3000", "\x1c", "a", "ab", "'s", "1", ".", "好"])
ITEMS = st.lists(st.lists(PIECES, min_size=1, max_size=12).map("".join), max_size=4)
SPACY = train_vocabulary(
    [f"a  ab   ab's \t\t 11 \u3000\u3000 好好 .. aab    a{n}" for n in range(3)], 300
)
CACHE = encoding.WordCache(SPACY)


@given(ITEMS)
@settings(max_examples=400, deadline=None)
def test_the_word_cache_agrees_with_the_tokenizer(items):
    expected = [id_ for item in items for id_ in SPACY.tokenizer.encode(item).ids[1:]]
    assert CACHE.encode(items).tolist() == expected


@pytest.mark.parametrize(
    "marked",
    [
        "One.| Two!| Three?",
        'He said "Go."| Then he left.| (It rained.)| 3 days passed.',
        "Mr. Smith met J. K. Jones of the U.S. Navy, e.g. Tom.| It cost $3.50 at a.m. prices.",
        "all lower case.| it still splits.",
        "Wait . . . what?",
        "你好。|他说：“走吧！”|真的吗？！|好!|是的",
    ],
)
def test_sentences_end_at_english_and_chinese_punctuation(marked):
    assert split_sentences(marked.replace("|", "")) == marked.split("|")


def test_blank_lines_end_documents_and_lines_are_joined_with_a_space(encode):
    found = read_documents(encode("\nA b. C d.\nE f.\n \n\n甲。\n乙。丙。"))
    assert found == [["A b.", " C d.", " E f."], ["甲。", "乙。", "丙。"]]


def test_wrapped_prose_is_joined_but_headings_and_unpunctuated_lines_are_not(encode):
    long = "the committee met on monday and saw that the plan was"
    text = f"Minutes\nSo {long}\nnot safe. It ended.\n\n{long}\n{long}\n\n학교에\n갔다"
    assert read_documents(encode(text)) == [
        ["Minutes", f" So {long} not safe.", " It ended."],
        [long, f" {long}"],
        ["학교에", " 갔다"],
    ]


@pytest.mark.parametrize("limit", [1, 5, 9, 10, 11, 12, 200])
def test_whole_lines_are_joined_by_line_ends_within_the_limit(encode, limit):
    lines = ["the farmer was", "not", "at the old bridge on that day", "or the next"]
    prepared = encode("\n".join(lines) + "\n\nlast", split="lines")
    samples = prepared.samples("train", limit)
    found = [samples[index][0] for index in range(len(samples))]
    texts = [prepared.vocabulary.decode(ids) for ids in found]
    assert all(0 < len(ids) <= limit for ids in found)
    assert "".join(texts).replace("\n", "") == "".join([*lines, "last"])
    assert not any("wasnot" in text or "notat" in text for text in texts)
    assert limit < 200 or texts == ["\n".join(lines), "last"]


def test_linked_folders_are_read_once_and_only_our_own_output_is_passed_over(encode, tmp_path):
    for name in ("texts/crawl/a.txt", "elsewhere/b.txt", "texts/run/c.txt"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    for name in ("crawl/run.json", "run/run.json", "run/metrics.jsonl"):
        (tmp_path / "texts" / name).touch()
    (tmp_path / "texts/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "texts/loop").symlink_to(tmp_path / "texts")
    assert read_documents(encode(None, "texts")) == [["texts/crawl/a.txt"], ["elsewhere/b.txt"]]


def test_one_short_record_does_not_choose_the_text_field(encode):
    bodies = ["Hi.", *["A far longer body of text than any address."] * 3]
    lines = "\n".join(json.dumps({"url": "site/page", "content": body}) for body in bodies)
    assert read_documents(encode(lines, "a.jsonl")) == [[body] for body in bodies]


def test_held_out_files_in_the_corpus_folder_are_not_trained_on(prepared, tmp_path):
    (tmp_path / "d").mkdir()
    for name in ("train", "valid", "test"):
        (tmp_path / "d" / name).write_text(name)
    sources = {"train": tmp_path / "d", "valid": tmp_path / "d/valid"}
    found = prepare(Recipe(sources, prepared.vocabulary, apart=(tmp_path / "d/test",)))
    assert (read_documents(found), read_documents(found, "valid")) == ([["train"]], [["valid"]])


def test_without_blank_lines_each_line_is_a_document_unless_told_otherwise(encode):
    assert read_documents(encode("A b. C d.\nE f.\n")) == [["A b.", " C d."], ["E f."]]
    assert len(read_documents(encode(None, documents="blank-lines"))) == 1


def test_short_sentences_are_left_out_on_request(encode, capsys):
    text = "Long enough.\n\nNo!\n\nOh! Also long enough."
    assert read_documents(encode(text, min_sentence_length=5)) == [
        ["Long enough."],
        [" Also long enough."],
    ]
    assert "Left out 2 sentences" in capsys.readouterr().err


def test_a_folder_of_mixed_formats_is_read_in_order(encode, tmp_path, capsys):
    folder = tmp_path / "texts"
    (folder / "deep").mkdir(parents=True)
    (folder / "a.txt").write_text("One.", encoding="utf-16")
    (folder / "b.txt.gz").write_bytes(gzip.compress("\ufeffTwo.".encode()))
    records = '{"id": "7", "body": "Three.\\n\\nFour."}\n\n{"body": null}\n{"body": "\\ud800"}\n'
    (folder / "deep/c.jsonl.bz2").write_bytes(bz2.compress(records.encode()))
    (folder / "picture.png").write_bytes(b"\0")
    assert read_documents(encode(None, "texts")) == [
        ["One."],
        ["Two."],
        ["Three.", " Four."],
        ["?"],
    ]
    assert "picture.png" in capsys.readouterr().err


def test_another_encoding_can_be_named(encode):
    assert read_documents(encode("你好。".encode("gb18030"), encoding="gb18030")) == [["你好。"]]


def test_a_long_line_is_cut_between_words_and_nothing_is_lost(encode, monkeypatch):
    monkeypatch.setattr(reading, "_LONGEST_READ", 500)
    line = " ".join(["the harbourmaster visited xylophones"] * 100)
    prepared = encode(f"First.\n\n{line}\n\nLast.", max_length=32)
    first, long, last = read_documents(prepared)
    assert (first, "".join(long), last) == (["First."], line, ["Last."])
    assert all(piece.startswith(" ") for piece in long[1:])
    assert map_split(prepared.folder, "train")[1].max() <= 31


def test_splits_share_no_document_and_lose_none(prepared, documents):
    found = {split: read_documents(prepared, split) for split in ("train", "valid", "test")}
    together = sorted("".join(document) for part in found.values() for document in part)
    assert together == [" ".join(document) for document in documents]
    total = sum(counts.tokens for counts in prepared.splits.values())
    for split in ("valid", "test"):
        assert prepared.splits[split].tokens / total == pytest.approx(0.1, abs=0.02)


def test_one_document_is_split_by_sentences_with_a_warning(encode, capsys):
    prepared = encode(" ".join(f"Year {n}." for n in range(50)), held={"valid": 0.1, "test": 0.2})
    assert [counts.sentences for counts in prepared.splits.values()] == [35, 5, 10]
    assert read_documents(prepared, "valid")[0][0] == " Year 35."
    assert "may share a document" in capsys.readouterr().err


def test_workers_and_block_sizes_do_not_change_the_output(encode, corpus, monkeypatch):
    options = {"max_length": 12, "min_sentence_length": 50}
    plain = encode(corpus.read_text(), workers=1, **options).splits
    monkeypatch.setattr(encoding, "_BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(splitting, "_DOCUMENTS_AT_ONCE", 7)
    monkeypatch.setattr(encoding, "_CACHE_BYTES", 1000)
    assert encode(None, workers=2, **options).splits == plain


def test_memory_does_not_grow_with_the_corpus(encode, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "_BLOCK_CHARACTERS", 2**14)
    monkeypatch.setattr(reading, "_LONGEST_READ", 2**14)
    monkeypatch.setattr(dataset, "_BYTES_AT_ONCE", 2**14)

    def peak(copies):
        (tmp_path / "text.txt").write_text((corpus.read_text() + "\n") * copies)
        tracemalloc.start()
        try:
            encode(None, workers=1, documents="blank-lines", held={"valid": 0.1})
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The larger corpus has 0.6 MB more text, and over 0.3 MB more ids.
    assert peak(60) < peak(10) + 150_000


@pytest.mark.parametrize("limit", [1, 7, 20, 1000])
def test_samples_hold_every_token_once_and_stay_inside_a_document(prepared, limit):
    samples = prepared.samples("train", limit)
    texts = [samples[index][0] for index in range(len(samples))]
    ids, sizes = map_split(prepared.folder, "train")
    assert np.array_equal(np.concatenate(texts), ids[ids != EOS])
    assert all(1 <= len(text) <= limit for text in texts)
    firsts = np.fromfile(prepared.folder / "train.docs", "<i8")
    assert set((np.cumsum(sizes) - sizes)[firsts]) <= set(samples.bounds[:, 0])
    if limit == 1000:
        assert len(samples) == prepared.splits["train"].documents


def test_a_trained_vocabulary_suits_chinese(cli, prepared, tmp_path):
    text = tmp_path / "中文.txt"
    text.write_text("".join(f"今天天气很好。我们去公园散步！{n}\n" for n in range(50)), "utf-8")
    foreign = cli("prepare", text, "--bpe", prepared.folder, "--json")
    own = cli("prepare", text, "--vocab-size", 400, "--json")
    assert "--vocab-size" in foreign.err and "warning" not in own.err
    assert own.json["splits"]["train"]["tokens"] * 5 < foreign.json["splits"]["train"]["tokens"]


def test_the_same_input_is_not_prepared_twice_and_other_input_is_not_lost(cli, corpus, tmp_path):
    copy, out = tmp_path / "moved.txt", tmp_path / "out"
    copy.write_bytes(corpus.read_bytes())
    flags = ["--vocab-size", 300, "--out", out]
    first = cli("prepare", corpus, *flags)
    assert "sentences" in first.out and "0.00% <unk>" in first.out
    again = cli("prepare", copy, *flags)
    assert "Already prepared" in again.err and again.out == first.out

    before = (out / "train.bin").read_bytes()
    copy.write_text("")
    assert "--overwrite" in cli("prepare", copy, *flags, status=2).err
    assert "holds no text" in cli("prepare", copy, *flags, "--overwrite", status=2).err
    assert (out / "train.bin").read_bytes() == before

    (out / "train.bin").write_bytes(before[:10])
    assert "Already" not in cli("prepare", corpus, *flags).err
    assert (out / "train.bin").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "你好。".encode("gb18030"), "--encoding"),
        ("a.txt", b"PK\0\3", "is not text"),
        ("a.txt.gz", gzip.compress(b"Some text. " * 99)[:-20], "Cannot read"),
        ("a.txt", b"Only one sentence.", "--valid none"),
        ("a.jsonl", b'{"text": "Fine."}\n{oops\n', "line 2"),
        ("a.jsonl", b'{"text": "Fine."}\n{"body": "x"}\n', "--text-column"),
        ("a.txt", None, "not a file"),
    ],
)
def test_bad_text_is_refused_with_the_cause(cli, tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    assert message in cli("prepare", tmp_path / name, "--vocab-size", 300, status=2).err


def test_a_folder_of_other_files_is_left_alone(cli, corpus, tmp_path):
    (tmp_path / "dict.txt").write_text("mine")
    refused = cli("prepare", corpus, "--vocab-size", 300, "--out", tmp_path, status=2)
    assert "not empty" in refused.err
    assert [path.name for path in tmp_path.iterdir()] == ["dict.txt"]


def test_a_newer_format_is_refused(cli, encode):
    manifest = encode("Some text.").folder / "prepared.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    assert "Upgrade Padless" in cli("train", manifest.parent, status=2).err


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        (range(20), "are <unk>"),
        (["the", "farmer"], "lists words"),
        (range(5000), "lists the id 4999"),
        (range(600_000), "without BPE"),
    ],
)
def test_a_dictionary_that_does_not_fit_is_refused(
    cli, corpus, prepared, tmp_path, symbols, message
):
    prepared.vocabulary.save_for_fairseq(tmp_path)
    (tmp_path / "dict.txt").write_text("".join(f"{symbol} 1\n" for symbol in symbols))
    assert message in cli("train", corpus, "--bpe", tmp_path, status=2).err


def test_text_binarized_without_bpe_is_refused(cli, stock, corpus, prepared, tmp_path):
    folder = stock(corpus, None, tmp_path / "bin", prepared.folder / "dict.txt")
    assert "BPE was skipped" in cli("train", folder, "--bpe", prepared.folder, status=2).err


def test_a_stock_folder_keeps_its_documents_and_its_ids(stock, corpus, prepared, tmp_path):
    """With a dictionary counted from the text, which lacks the tokens that BPE passes through."""
    folder = stock(corpus, prepared.folder, tmp_path / "bin", keep_empty=True)
    opened = open_prepared(folder, str(prepared.folder))
    samples, lines = opened.samples("train", 1000), corpus.read_text().strip().split("\n\n")
    assert len(samples) == opened.splits["train"].documents == 40
    for index, line in enumerate(lines):
        assert opened.vocabulary.tokenizer.encode(line).ids[1:-1] == samples[index][0].tolist()
