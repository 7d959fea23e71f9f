"""The manual's examples, run as they are printed, on small files of the same names."""

import shutil
import zipfile
from pathlib import Path

import pytest

from manual import ROOT, assert_all_parse, assert_public_names_import, blocks, commands
from toy import WORDS, reviews


def test_the_python_examples_run(tmp_path, monkeypatch):
    examples = blocks("docs/ms_lstm.md", "python")
    assert len(examples) == 2
    monkeypatch.chdir(tmp_path)
    for example in examples:
        exec(example, {})


def test_every_command_has_flags_that_exist(app):
    assert_all_parse(app)


@pytest.mark.slow
def test_the_pages_commands_run_in_order(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    rows = reviews(80, signals=(("neg", "awful"), ("pos", "lovely")))
    for number, (text, label) in enumerate(rows):
        folder = Path("aclImdb", "train" if number < 60 else "test", label)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}_5.txt").write_text(text)
    shutil.make_archive("aclImdb_v1", "gztar", base_dir="aclImdb")
    Path("reviews.csv").write_text("text,label\n" + "".join(f"{t},{c}\n" for t, c in rows))
    with zipfile.ZipFile("glove.6B.zip", "w") as archive:
        lines = (word + f" {row / 100}" * 100 for row, word in enumerate(WORDS))
        archive.writestr("glove.6B.100d.txt", "\n".join(lines))

    for arguments in commands("ms-lstm", "docs/ms_lstm.md"):
        if "npu" not in arguments:
            status, _, errors = command(*arguments, *["--max-steps", 2] * (arguments[0] == "train"))
            assert status == 0, errors
    assert Path("runs/imdb/mindir").is_dir()
    assert any(Path("runs").glob("*/swanlog"))


def test_the_public_names_import():
    assert_public_names_import("ms_lstm")
