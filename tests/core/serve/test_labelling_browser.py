"""The labelling page as Chromium shows it."""

import errno
import os
import shutil

import pytest

from labelling_page import TOPICS, labels_in, opened, served, texts_on, truth, write_texts

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.slow

MANY = [*TOPICS, *(f"topic_{letter}" for letter in "abcdefghi")]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    """No page may raise an error, or ask another host for anything."""
    faults = []

    def open_page(client, **options):
        home, page = str(client.base_url), browser.new_page(**options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda one: one.url.startswith(home) or faults.append(one.url))
        page.goto(home)
        page.wait_for_selector(".option")
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def press(page, *keys):
    """Press keys of which the last brings another text, and return the text before."""
    text = page.text_content("#text")
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#text")).not_to_have_text(text)
    return text


def finish(page):
    page.click("#finish")
    return labels_in(page.wait_for_selector("#sheet").inner_text())


def test_a_person_labels_with_the_keys_alone(show, data):
    with served(opened(data, MANY)) as client:
        page = show(client)
        assert page.locator(".option bdi").count() == 9
        first = press(page, "1")
        searched = press(page, *"top i", "Enter")
        skipped = press(page, "ArrowRight")
        press(page, "ArrowLeft")
        page.reload()
        expect(page.locator("#text")).to_have_text(skipped)
        page.locator(".option").nth(1).dblclick(delay=150)
        expect(page.locator("#count")).to_have_text("3")
        press(page, "Control+z")
        added = press(page, "/", *"2nd", "Enter", "Shift+Enter")
        assert finish(page) == {first: truth(first), searched: "topic_i", added: "2nd"}
        assert added == skipped and " train " in page.inner_text("#command")
        with page.expect_download() as download:
            page.click("#end a")
        assert len(labels_in(download.value.path())) == 3


def test_a_phone_shows_chinese_and_an_input_method_answers_nothing(show, data):
    markup = "<img src=x onerror=alert(1)>" + "长" * 40
    write_texts(data, [f"{text} {markup}{'w' * 500}" for text in texts_on(TOPICS, 3)])
    with served(opened(data, [*TOPICS, markup], task="multi-label")) as client:
        page = show(client, locale="zh-CN", viewport={"width": 360, "height": 740})
        assert page.inner_text("#finish") == "完成" and markup in page.inner_text("#text")
        assert page.locator(".option bdi").all_inner_texts() == [*TOPICS, markup]

        page.click("#search")
        method = page.context.new_cdp_session(page)
        method.send(
            "Input.imeSetComposition", {"text": "体", "selectionStart": 1, "selectionEnd": 1}
        )
        for key, code in (("1", 49), ("Enter", 13)):
            event = {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": code}
            method.send("Input.dispatchKeyEvent", event)
        method.send("Input.insertText", {"text": "体育"})
        # Safari sends the Enter that ended the composition afterwards.
        method.send("Input.dispatchKeyEvent", event | {"windowsVirtualKeyCode": 229})
        expect(page.locator("#search")).to_have_value("体育")
        assert page.locator("[aria-pressed=true]").count() == 0

        several = press(page, "Enter", "4", "1", "1", "Enter")
        none = press(page, "Enter", "0")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert finish(page) == {several: f"体育, {markup}", none: "[]"}


def test_the_estimate_shows_and_a_doubted_answer_is_corrected(show, data):
    texts = texts_on(TOPICS)
    wrong = {texts[0]: "parcel", texts[30]: "体育"}
    write_texts(data, texts, {text: truth(text) for text in texts[::2]} | wrong)
    with served(opened(data, [*TOPICS, "rare"])) as client:
        page = show(client)
        current = page.text_content("#text")
        expect(page.locator("#score")).to_have_text("96%")
        assert "95% interval" in page.inner_text("#interval") and "rare" in page.inner_text(
            "#needy"
        )
        assert page.locator("#curve polygon").bounding_box()["width"] > 150
        page.get_by_text("Change to billing").click()
        expect(page.locator("#doubts li")).to_have_count(1)
        page.get_by_text("Another label").click()
        expect(page.locator("#text")).to_have_text(texts[30])
        press(page, "2")
        assert page.text_content("#text") == current and page.is_hidden("#doubts")
        assert finish(page) == {text: truth(text) for text in texts[::2]}


def test_an_unsaved_answer_is_shown_and_an_open_tab_outlives_a_restart(show, data, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with served(opened(data)) as client:
        page = show(client)
        first = press(page, "1")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            page.keyboard.press("2")
            expect(page.locator("#problem")).to_contain_text("Not saved")
            assert page.inner_text("#saved") == ""
    second = page.text_content("#text")
    page.keyboard.press("2")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    with served(opened(data), client.base_url.port):
        assert press(page, "3") == second and page.is_hidden("#problem")
        assert finish(page) == {first: "billing", second: "体育"}
