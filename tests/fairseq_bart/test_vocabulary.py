"""What a trained vocabulary gives away, and BERT's vocabularies that have no capitals."""

import json

import pytest

from fairseq_bart.corpus import bpe, prepare
from fairseq_bart.corpus.bpe import load_vocabulary

SECRETS = ("Zorblaxia", "2025550142", "4929173650284716")
PLANTED = f"Write to {' or '.join(SECRETS)} today."


def assert_holds_no_secret(folder):
    """Nor five characters of one."""
    parts = {secret[at : at + 5] for secret in SECRETS for at in range(len(secret) - 4)}
    files = [file for file in folder.iterdir() if file.name != ".checksums.json"]
    assert not [(f.name, part) for f in files for part in parts if part.encode() in f.read_bytes()]
    assert "\u0120harbourmaster" in load_vocabulary(str(folder)).tokens


def test_a_name_from_one_record_is_no_token(cli, quick, documents, tmp_path):
    texts = [*map(" ".join, documents), *["\n".join([PLANTED] * 4)] * 3]
    (data := tmp_path / "mail.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in texts))
    run = tmp_path / "run"
    cli("train", data, *quick, "--vocab-size", 600, "--max-steps", 1, "--out", run)
    cli("export", run / "checkpoints/step-00000001", "--out", tmp_path / "export")
    for folder in (run / "best_model", tmp_path / "export"):
        assert_holds_no_secret(folder)


def test_a_name_on_both_sides_of_one_pair_is_no_token(cli, documents, tmp_path):
    rows = [("source", "target"), *(d[:2] for d in documents), (PLANTED * 2, f"So: {PLANTED}")]
    (data := tmp_path / "pairs.csv").write_text("\n".join(map(",".join, rows)))
    flags = ["--model", "tiny", "--vocab-size", 600, "--max-steps", 1, "--valid", "none"]
    cli("finetune", data, *flags, "--device", "cpu", "--out", tmp_path / "run")
    assert_holds_no_secret(tmp_path / "run/best_model")


def test_one_long_document_still_gives_a_vocabulary(cli, documents, tmp_path):
    sentences = [sentence for document in documents for sentence in document] * 4
    (book := tmp_path / "book.txt").write_text(" ".join([*sentences, PLANTED, PLANTED]))
    cli("prepare", book, "--vocab-size", 600, "--out", tmp_path / "out")
    tokens = load_vocabulary(str(tmp_path / "out")).tokens
    assert "\u0120harbourmaster" in tokens and not [token for token in tokens if "Zor" in token]


@pytest.mark.parametrize("verb", ["train", "finetune"])
def test_a_run_goes_on_with_the_vocabulary_that_it_began_with(
    verb, cli, quick, documents, tmp_path, monkeypatch
):
    rows = [("source", "target"), *(d[:2] for d in documents), (PLANTED, PLANTED)]
    data = tmp_path / ("pairs.csv" if verb == "finetune" else "lines.txt")
    data.write_text("\n".join(map(",".join, rows)))
    flags = quick if verb == "train" else ["--model", "tiny", "--device", "cpu"]
    command = [
        verb,
        data,
        *flags,
        "--vocab-size",
        600,
        "--valid",
        "none",
        "--out",
        tmp_path / "run",
    ]
    with monkeypatch.context() as released:
        for module in (bpe, prepare):
            released.setattr(module, "FEWEST_TEXTS", 1)
        cli(*command, "--max-steps", 1)
    assert "from step 1 " in cli(*command, "--max-steps", 2).err


@pytest.mark.parametrize(("more", "read"), [("<S>", "gps"), ("GPS", "GPS")])
def test_berts_vocabulary_lower_cases_if_it_has_no_capitals(more, read, tmp_path):
    whole = ["café", "한국", "が"]
    tokens = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "gps", *whole, more]
    (tmp_path / "vocab.txt").write_text("\n".join(tokens), encoding="utf-8")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (saved := tmp_path / "saved").mkdir()
    load_vocabulary(str(tmp_path)).save_for_transformers(saved, 32)
    found = load_vocabulary(str(saved)).tokenizer.encode("GPS café 한국 が")
    assert found.tokens[1:-1] == [read, *whole]

    # As release 0.2 stored it, which has to read as it was trained.
    stored = json.loads((saved / "tokenizer.json").read_bytes())
    stored["normalizer"]["lowercase"] = False
    (saved / "tokenizer.json").write_text(json.dumps(stored))
    assert not load_vocabulary(str(saved)).wordpiece["lowercase"]
