"""The manual's examples, run as they are printed."""

import shutil

import pytest

from fairseq_bart.cli import app
from manual import assert_all_parse, blocks, commands


def test_every_command_has_flags_that_exist():
    assert_all_parse(app)


@pytest.fixture
def run_page(cli, corpus, documents, tmp_path, monkeypatch):
    """Runs a page's commands in order, and gives what each verb last printed."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(corpus, "corpus.txt")
    rows = [f"Um {first},{first}" for first, *_ in documents]
    (tmp_path / "pairs.csv").write_text("\n".join(["source,target", *rows]))
    return lambda page: {
        verb: cli(verb, *rest, *["--max-steps", 2] * (verb in ("train", "finetune"))).out
        for verb, *rest in commands("fairseq-bart", page)
        if "facebook/bart-base" not in rest
    }


@pytest.mark.slow
def test_the_pages_examples_run_in_order(run_page, tmp_path):
    assert run_page("docs/fairseq_bart.md")["fill"].endswith(" of the Union\n")
    assert (tmp_path / "written.xlsx").is_file()
    (code,), names = blocks("docs/fairseq_bart.md", "python"), {}
    exec(code, names)
    assert names["result"].baseline["valid"]["bleu"] > 0.5


@pytest.mark.slow
def test_the_readmes_commands_run_in_order(run_page):
    assert run_page("README.md")["generate"].count("\n") == 1
