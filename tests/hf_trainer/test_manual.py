"""The manual's examples, run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest

from hf_trainer.settings import Settings
from padless.config import load_settings

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return found


@pytest.mark.slow
def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks("api.md", "python"):
        exec(block, names)
    assert names["scores"].rows == len(names["table"]) == 100
    assert names["found"].prediction in ("positive", "negative")
    assert (tmp_path / "runs" / "trainer" / "model.safetensors").exists()


def test_a_printed_session_is_what_the_command_prints(command):
    for block in blocks("hf_trainer.md", "console"):
        typed, printed = block.split("\n", 1)
        assert command(*shlex.split(typed)[2:])[:2] == (0, printed)


@pytest.mark.parametrize("name", ["mrpc", "chnsenticorp"])
def test_the_recipes_are_valid_config_files(name):
    settings, data = load_settings(Settings, None, ROOT / "examples" / f"{name}.toml")
    assert (settings.lr, name in data.lower()) == (2e-5, True)
