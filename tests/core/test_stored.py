from pathlib import Path

import pytest

from padless import cli
from stored import assert_opens_whole, stored_in

STORED = Path(__file__).with_name("release_0_2")


@pytest.fixture
def app():
    return cli.app


@pytest.mark.parametrize("name", stored_in(STORED))
def test_a_baseline_of_release_0_2_opens_whole(name, command, tmp_path, monkeypatch):
    assert_opens_whole(STORED, name, command, tmp_path, monkeypatch)
