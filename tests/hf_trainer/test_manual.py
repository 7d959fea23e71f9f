"""The manual's examples, run as they are printed."""

import shlex
from pathlib import Path

import pytest

import padless
from hf_trainer.settings import Settings
from manual import (
    ROOT,
    assert_all_parse,
    assert_public_names_import,
    blocks,
    commands,
    write_reviews,
)
from padless.config import load_settings


@pytest.mark.slow
def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks("docs/api.md", "python"):
        exec(block, names)
    assert names["scores"].rows == len(names["table"]) == 100
    assert names["found"].prediction in ("positive", "negative")
    assert len({result.run for result in names["results"]}) == 2
    assert (tmp_path / "runs" / "notebook" / "onnx" / "model.onnx").exists()
    assert padless.load("my-model").labels == tuple(names["estimator"].classes_)


def test_a_printed_session_is_what_the_command_prints(command):
    (block,) = blocks("docs/hf_trainer.md", "console")
    typed, printed = block.split("\n", 1)
    assert command(*shlex.split(typed)[2:])[:2] == (0, printed)


def test_every_command_has_flags_that_exist(app):
    assert_all_parse(app)


@pytest.mark.slow
def test_the_pages_commands_run_in_order(command, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_reviews("reviews.csv", "test.csv", "new.csv")
    header, *rows = Path("reviews.csv").read_text().splitlines()
    tickets = [f"{row},{at % 2 * 9.5},web,2024-01-0{at % 9 + 1}" for at, row in enumerate(rows)]
    Path("tickets.csv").write_text("\n".join([f"{header},amount,channel,opened", *tickets]))
    for arguments in commands("hf-trainer", "docs/hf_trainer.md"):
        status, _, errors = command(*arguments, *["--model", encoder] * (arguments[0] == "train"))
        assert status == 0, errors
    for made in ("labelled.xlsx", "runs/reviews/onnx", "runs/reviews/onnx-int8"):
        assert (tmp_path / made).exists()


@pytest.mark.parametrize("name", ["mrpc", "chnsenticorp"])
def test_the_recipes_are_valid_config_files(name):
    settings, data = load_settings(Settings, None, ROOT / "examples" / f"{name}.toml")
    assert (settings.recipe, settings.lr, name in data.lower()) == ("plain", 2e-5, True)


def test_the_public_names_import():
    assert_public_names_import("hf_trainer")
