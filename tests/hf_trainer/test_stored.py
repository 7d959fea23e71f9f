from pathlib import Path
from typing import ClassVar

import pytest

from hf_trainer import Classifier
from hf_trainer.settings import Settings
from stored import (
    assert_found_left_alone_and_resumed,
    assert_opens_predicts_and_resumes,
    assert_opens_whole,
    classifier_command,
    stored_in,
)

STORED, DIGEST = Path(__file__).with_name("release_0_1"), "780adc57"
LATER = Path(__file__).with_name("release_0_2")


@pytest.mark.parametrize("name", stored_in(LATER))
def test_what_release_0_2_stored_opens_whole(name, command, tmp_path, monkeypatch):
    assert_opens_whole(LATER, name, command, tmp_path, monkeypatch)


def test_a_run_of_release_0_1_opens_predicts_and_resumes(command, tmp_path, monkeypatch):
    assert_opens_predicts_and_resumes(STORED, command, tmp_path, monkeypatch)


def test_a_released_command_finds_its_run_without_out(command, tmp_path, monkeypatch):
    """If this fails after a change to the settings, declare it in ADDED or FORMER_DEFAULTS."""
    train = classifier_command(command)
    assert_found_left_alone_and_resumed(STORED, DIGEST, train, tmp_path, monkeypatch)


def test_a_new_setting_does_not_rename_it(command, tmp_path, monkeypatch):
    class Later(Settings):
        ADDED: ClassVar = Settings.ADDED | {"schedule_free": False}
        schedule_free: bool = False

    monkeypatch.setattr(Classifier, "SETTINGS", Later)
    train = classifier_command(command)
    assert_found_left_alone_and_resumed(STORED, DIGEST, train, tmp_path, monkeypatch)
