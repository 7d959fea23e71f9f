"""The manual's `padless` commands and its links."""

import re

import pytest

from manual import (
    PAGES,
    ROOT,
    assert_all_parse,
    assert_public_names_import,
    commands,
    write_reviews,
)
from padless import cli


@pytest.fixture
def app():
    return cli.app


def test_every_command_has_flags_that_exist(app):
    assert_all_parse(app)


def test_the_data_pages_commands_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_reviews("reviews.csv", "train.tsv", "dev.tsv")
    for arguments in commands("padless", "docs/data.md"):
        status, out, errors = command(*arguments)
        assert (status, "good" in out) == (0, True), errors


@pytest.mark.parametrize("page", sorted(PAGES), ids=str)
def test_every_link_leads_to_a_file_and_a_heading(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_public_names_import():
    assert_public_names_import("padless")
