"""The manual's examples, run as they are printed."""

import shutil

import pytest

from fairseq_bart.cli import app
from manual import assert_all_parse, blocks, commands


def test_every_command_has_flags_that_exist():
    assert_all_parse(app)


@pytest.mark.slow
def test_the_pages_commands_run_in_order(cli, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(corpus, "corpus.txt")
    for arguments in commands("fairseq-bart", "docs/fairseq_bart.md"):
        if "facebook/bart-base" not in arguments:
            done = cli(*arguments, *["--max-steps", 2] * (arguments[0] == "train"))
    assert done.out.endswith(" of the Union\n")


@pytest.mark.slow
def test_the_readme_and_the_page_on_pairs_run(cli, corpus, documents, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(corpus, "corpus.txt")
    rows = [f"Um {first},{first}" for first, *_ in documents]
    (tmp_path / "pairs.csv").write_text("\n".join(["source,target", *rows]))
    for arguments in commands("fairseq-bart", "README.md", "docs/pairs.md"):
        cli(*arguments, *["--max-steps", 2] * (arguments[0] in ("train", "finetune")))
    assert (tmp_path / "written.xlsx").is_file()
    (code,), names = blocks("docs/pairs.md", "python"), {}
    exec(code, names)
    assert names["result"].baseline["valid"]["bleu"] > 0.5
