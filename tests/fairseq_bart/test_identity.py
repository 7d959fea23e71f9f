from pathlib import Path

from manual import assert_public_names_import
from stored import assert_found_left_alone_and_resumed


def test_a_released_command_finds_its_run_without_out(cli, tmp_path, monkeypatch):
    """If this fails after a change to the settings, declare it in ADDED or FORMER_DEFAULTS."""

    def train():
        done = cli("train", "prepared", "--config", "settings.json", "--max-steps", 4, "--json")
        return done.json, done.err

    stored = Path(__file__).with_name("release_0_1")
    assert_found_left_alone_and_resumed(stored, "e867314a", train, tmp_path, monkeypatch)


def test_the_public_names_import():
    assert_public_names_import("fairseq_bart")
