from pathlib import Path

from stored import assert_opens_predicts_and_resumes


def test_a_run_of_release_0_1_opens_predicts_and_resumes(command, tmp_path, monkeypatch):
    stored = Path(__file__).with_name("release_0_1")
    assert_opens_predicts_and_resumes(stored, command, tmp_path, monkeypatch)
