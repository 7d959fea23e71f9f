from pathlib import Path
from typing import ClassVar

import pytest

from ms_lstm import Classifier
from ms_lstm.settings import Settings
from stored import (
    assert_found_left_alone_and_resumed,
    assert_opens_predicts_and_resumes,
    assert_opens_whole,
    classifier_command,
)

STORED, DIGEST = Path(__file__).with_name("release_0_1"), "8ebc80ea"
LATER = Path(__file__).with_name("release_0_2")


@pytest.mark.parametrize("name", ["run", "updated", "onnx"])
def test_what_release_0_2_stored_opens_whole(name, command, tmp_path, monkeypatch):
    assert_opens_whole(LATER, name, command, tmp_path, monkeypatch)


def test_a_run_of_release_0_1_opens_predicts_and_resumes(command, tmp_path, monkeypatch):
    assert_opens_predicts_and_resumes(STORED, command, tmp_path, monkeypatch)


def test_a_released_command_finds_its_run_without_out(command, tmp_path, monkeypatch):
    """If this fails after a change to the settings, declare it in ADDED or FORMER_DEFAULTS."""
    train = classifier_command(command)
    assert_found_left_alone_and_resumed(STORED, DIGEST, train, tmp_path, monkeypatch)


def test_a_new_setting_and_a_new_default_do_not_rename_it(command, tmp_path, monkeypatch):
    class Later(Settings):
        ADDED: ClassVar = Settings.ADDED | {"schedule_free": False}
        FORMER_DEFAULTS: ClassVar = Settings.FORMER_DEFAULTS | {"min_count": 2}
        schedule_free: bool = True
        min_count: int = 5

    monkeypatch.setattr(Classifier, "SETTINGS", Later)
    train = classifier_command(command)
    assert_found_left_alone_and_resumed(STORED, DIGEST, train, tmp_path, monkeypatch)
