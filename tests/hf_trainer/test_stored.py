from pathlib import Path

import pytest

from stored import (
    assert_opens_predicts_and_resumes,
    assert_opens_whole,
    assert_resumes_from_its_own_settings,
    classifier_command,
    stored_in,
)

STORED = Path(__file__).with_name("release_0_1")
LATER = Path(__file__).with_name("release_0_2")


@pytest.mark.parametrize("name", stored_in(LATER))
def test_what_release_0_2_stored_opens_whole(name, command, tmp_path, monkeypatch):
    assert_opens_whole(LATER, name, command, tmp_path, monkeypatch)


def test_a_run_of_release_0_1_opens_predicts_and_resumes(command, tmp_path, monkeypatch):
    assert_opens_predicts_and_resumes(STORED, command, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("stored", "name"),
    [(STORED, "run"), *((LATER, n) for n in ["auto", "multi", "pairs", "folds", "student"])],
)
def test_an_unfinished_run_resumes_from_its_own_settings(
    stored, name, command, tmp_path, monkeypatch
):
    train = classifier_command(command)
    assert_resumes_from_its_own_settings(stored, name, train, tmp_path, monkeypatch)
