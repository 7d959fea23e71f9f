"""The page to try a text, in Chromium at a phone's width, with each kind of model."""

import shutil
from dataclasses import replace

import pytest

from marked import sentences
from padless.models.policy import Policy
from padless.studies.baseline import Baseline
from toy import WORDS, Toy, reviews

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow

ORDINARY = reviews(1)[0][0]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page(viewport={"width": 360, "height": 740})


@pytest.fixture
def ask(page):
    """Type texts into a server's page, and return the result once it is whole."""

    def run(client, *texts):
        page.goto(str(client.base_url))
        for box, text in zip(page.locator("textarea").all(), texts, strict=True):
            box.fill(text)
        page.press("textarea", "Enter")
        page.wait_for_selector("#result:not([hidden]):not(:has(#waiting))")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        return page.inner_text("#result")

    return run


@pytest.fixture
def train(serve, tmp_path):
    def start(rows, policy=None, kind=Toy, **settings):
        model = kind(out=tmp_path, valid="none", **settings)
        model.train(rows)
        return serve(model.predictor, policy)

    return start


def strongest(page):
    """The marked word with the most weight for the answer."""
    marks = page.locator("mark.for").evaluate_all("all => all.map((m) => [m.title, m.textContent])")
    return max(marks, key=lambda mark: float(mark[0].split()[1]))[1]


def test_a_text_can_be_tried_and_the_api_read_with_no_other_host(client, model, page, ask):
    asked, text = [], f"😀 {ORDINARY}"
    page.on("request", lambda request: asked.append(request.url))
    shown = ask(client, text)
    assert page.inner_text("h1") == "a <run>" and page.inner_text("#answer").endswith("<b>差</b>")
    assert f"{model.predict(text)[0].confidence:.1%}" in page.inner_text("#probabilities")
    assert strongest(page) == "awful" and text in shown

    assert ask(client, "long " * 20_001) == (
        "The text is too long. The server takes at most 100,000 characters."
    )
    page.click("header a")
    page.wait_for_url("**/docs")
    text = page.inner_text("body")
    assert all(part in text for part in ("POST /predict", "text_pairs", "8 MiB", "/health"))
    assert "`" not in text and page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(url.startswith(str(client.base_url)) for url in asked)


def test_an_unfamiliar_text_gets_no_bold_answer(client, page, ask, train):
    def weight():
        return page.evaluate("getComputedStyle(document.getElementById('answer')).fontWeight")

    for served in (client, train(reviews(), kind=Baseline)):
        assert "unfamiliar" not in ask(served, ORDINARY) and weight() == "700"
        assert "unfamiliar" in ask(served, "这家酒店的房间很干净") and weight() == "400"


def test_the_page_says_why_an_answer_is_withheld_and_that_a_text_was_cut(serve, model, ask):
    class Cutting:
        def scores(self, inputs):
            return replace(model.predictor.model.scores(inputs), cut=True)

    policy = Policy(min_confidence=0.9999, min_familiarity=0.01)
    strict = serve(replace(model.predictor, model=Cutting()), policy)
    unsure, strange = ask(strict, ORDINARY), ask(strict, "zebra violet anvil")
    confidence = model.predict(ORDINARY)[0].confidence
    assert unsure.startswith("No answer") and f"only {confidence:.1%} sure" in unsure
    assert "familiarity is 0.00, and this server asks for 0.01" in strange
    assert "The text was cut" in unsure


def test_an_answer_never_stays_under_another_text(client, page, ask):
    ask(client, ORDINARY)
    page.fill("textarea", "lovely")
    assert page.is_hidden("#result")
    held = []
    page.route("**/predict", lambda route: held.append(route), times=1)
    with page.expect_request("**/predict"):
        page.click("button")
    assert page.inner_text("#result") == "Predicting…"
    held[0].fulfill(status=502, body="<html>Bad gateway</html>")
    assert page.inner_text("#problem") == "The server answered with error 502."


def test_enter_within_a_word_of_an_input_method_does_not_submit(client, page):
    page.goto(str(client.base_url))
    page.focus("textarea")
    keys = page.context.new_cdp_session(page)
    keys.send("Input.imeSetComposition", {"text": "jiu", "selectionStart": 3, "selectionEnd": 3})
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    assert page.is_hidden("#result")
    keys.send("Input.insertText", {"text": "酒"})
    page.keyboard.press("Enter")
    page.wait_for_selector("#answer")


def test_each_of_several_labels_has_its_reasons(page, ask, train):
    rows = [{"text": t, "label": sorted({*t.split()} & {*WORDS[2:4]})} for t, _ in reviews(200)]
    ask(train(rows, task="multi-label", epochs=20), "the room and food")
    assert page.inner_text("#answer").endswith("food, room")
    assert sorted(page.locator("h3 bdi").all_inner_texts()) == ["food", "room"]


def test_a_number_has_the_words_that_raise_it(page, ask, train):
    rows = [(text, 4.5 if label == "good" else 1.5) for text, label in reviews()]
    shown = ask(train(rows, kind=Baseline, task="regression"), "a lovely room")
    assert float(page.inner_text("#answer")) > 3.5
    assert strongest(page) == "lovely" and "raise the number" in shown


def test_a_pair_has_its_reasons_in_the_right_text(page, ask, train):
    ask(train([("a review", text, label) for text, label in reviews()]), "a review", ORDINARY)
    assert page.inner_text("#answer").endswith("bad")
    second = page.locator("#result h3 ~ .text").nth(1)
    assert second.inner_text() == ORDINARY and "awful" in second.locator("mark").all_inner_texts()


def test_an_unsure_answer_stops_at_its_parent(page, ask, train):
    rows = reviews(180, signals=[("a##x", "awful"), ("a##y", "lovely"), ("b##z", "cheap")])
    shown = ask(train(rows, Policy(min_confidence=0.9), Baseline), "awful lovely")
    assert page.inner_text("#answer").split(": ")[-1] == "a" and "stops at this level" in shown


def test_entities_are_marked_after_an_emoji(page, ask, train):
    text = "😀😀 <b>Hi</b>,  Ann is in\nOslo"
    assert ask(train(sentences(), kind=Baseline), text).startswith("2 entities")
    marks = page.locator("mark").evaluate_all(
        "all => all.map((m) => m.textContent + m.dataset.label)"
    )
    assert marks == ["Annperson", "Osloplace"] and page.text_content("#result .text") == text
