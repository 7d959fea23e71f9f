"""The reports as Chromium shows them, with JavaScript off unless a test needs it on."""

import shutil

import pytest

from padless.runs.record import read_record

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow

CLIPPED = """[...document.querySelectorAll(".scroll, td, th")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.innerText)"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def phone(browser):
    return browser.new_page(viewport={"width": 360, "height": 740}, java_script_enabled=False)


@pytest.fixture
def show(phone, report, tmp_path):
    def open_report(*folders, page=phone):
        path = tmp_path / "page.html"
        assert report(*folders, "--out", path)[0] == 0
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        assert asked == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
        assert page.evaluate(CLIPPED) == []
        return page

    return open_report


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "plain",
            ["accuracy", "95% interval", "Constant answer", "Confusion matrix", "Calibration"],
        ),
        (
            "tested",
            ["on 30 unseen test rows", "With the seen rows", "The same on the validation rows"],
        ),
        ("test_only", ["no temperature was fitted"]),
        ("multi", ["micro F1", "room", "yes-or-no answer"]),
        ("regression", ["MSE", "Predicted against true", "Largest errors"]),
        ("pairs", ["one more"]),
        ("many", ["All 40 labels", "(all others)", "The most confused pairs"]),
        ("unscored", ["This model has no score", "Learning rate"]),
        ("interrupted", ["Not finished: interrupted at step 32", "latest validation"]),
        ("bart", ["7.389", "perplexity", "a <mask> day", "a very long day"]),
    ],
)
def test_each_kind_of_run_reads_on_a_phone_offline(runs, show, name, expected):
    page = show(runs[name])
    text = page.inner_text("body")
    assert [words for words in expected if words not in text] == []
    assert "`" not in text
    titles = [title.split(" on the ")[0] for title in page.locator("[id] > h2").all_inner_texts()]
    assert page.locator("nav a").all_inner_texts() == titles * (len(titles) > 2)
    assert page.locator("#curves polyline").first.bounding_box()["width"] > 150


def test_the_first_screen_has_the_score_of_the_record(runs, show):
    figure = show(runs["many"]).locator(".figure")
    accuracy = read_record(runs["many"]).results.metrics["valid"]["accuracy"]
    assert figure.inner_text() == f"{accuracy:.1%}"
    assert figure.bounding_box()["y"] < 300


def test_a_cell_and_a_pair_open_their_rows(runs, show):
    page = show(runs["many"])
    first, second = page.locator("#confusion tbody bdi").all_inner_texts()[:2]
    assert page.locator(".cell:visible").count() == 0
    cell = page.locator("#confusion tbody a").nth(1 if page.query_selector("#valid-0-0") else 0)
    cell.click()
    opened = page.locator(".cell:visible")
    assert opened.locator("h3 .chip").all_inner_texts() == [first, second]
    rows = opened.locator("li").all_inner_texts()
    assert len(rows) == int(cell.inner_text())
    assert all(f"word{first.split()[1]}" in row and " of " in row for row in rows)
    pair = page.locator("#confusion .pair").first
    pair.locator("summary").click()
    assert f"{pair.locator('li:visible').count()} row" in pair.locator("summary").inner_text()


def test_only_the_filled_words_of_a_sample_are_marked(runs, show):
    marked = show(runs["bart"]).locator("mark").all_inner_texts()
    assert marked == ["<mask>", "fine", "very long"]


def test_the_text_of_users_stays_text(runs, show, browser, markup):
    page = show(runs["<i>中文"], page=browser.new_page())
    text = page.inner_text("body")
    assert all(
        part in text for part in (markup, "<b>差评</b>", r"酒店很差\x1b[0m", "x" * 400 + "…")
    )
    assert page.title() == "<i>中文 · Padless"
    assert page.locator("img, script, h1 i, bdi b").count() == 0


def test_runs_of_every_kind_are_overlaid(runs, show):
    page = show(*runs.values())
    assert page.locator("#curves figure").first.locator("polyline").count() == len(runs)
    assert "interrupted is not finished" in page.inner_text("#verdict")
    assert "regression" in page.inner_text("#differences")


def test_dark_screens_get_a_dark_page_and_paper_a_light_one(runs, show, browser):
    page = show(runs["plain"], page=browser.new_page(color_scheme="dark"))

    def ink():
        return int(page.evaluate("getComputedStyle(document.body).color")[4:].split(",")[0])

    assert ink() > 200
    page.emulate_media(media="print")
    assert ink() < 50
