"""The reports as Chromium shows them, with JavaScript off unless a test needs it on."""

import shutil

import pytest

from marked import MISTAKES
from padless.runs.quotes import write_quotes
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
        ("bart", ["hesitates between", "Filled-in samples", "<mask>"]),
        ("bart_pairs", ["phrases are in the target", "as its own output", " of pairs.csv"]),
        ("released", ["micro F1", "than the TF-IDF baseline"]),
        ("entities", ["Missed: 1", "Wrong boundary: 1", "2 unseen entities"]),
    ],
)
def test_each_kind_of_run_reads_on_a_phone_offline(runs, show, name, expected):
    page = show(runs[name])
    text = page.inner_text("body")
    assert [words for words in expected if words not in text] == []
    assert "`" not in text and "DATA" not in text
    titles = [title.split(" on the ")[0] for title in page.locator("[id] > h2").all_inner_texts()]
    assert page.locator("nav a").all_inner_texts() == titles * (len(titles) > 2)
    assert page.locator("figure .plot").first.bounding_box()["width"] > 150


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


def test_entities_are_marked_in_their_text_under_each_kind_of_mistake(runs, show):
    page = show(runs["entities"])
    marks = "marks => marks.map((one) => `${one.textContent}/${one.dataset.label}`)"
    found = {
        kind: page.locator(f"[data-kind={kind}] mark").evaluate_all(marks)
        for kind in ("missed", "spurious", "wrong_label", "wrong_boundary")
    }
    assert found == {
        "missed": ["Zed/person"],
        "spurious": ["Oslo/place"],
        "wrong_label": ["Ann/place", "Ann/person"],
        "wrong_boundary": ["Oslo Airport/place", "Oslo/place"],
    }
    assert page.text_content("[data-kind=missed] .text") == MISTAKES[0]["text"]
    assert "constant answer" not in page.inner_text("body").lower()


def test_only_the_filled_words_of_a_sample_are_marked(runs, show, tmp_path):
    run = shutil.copytree(runs["bart"], tmp_path / "bart")
    sample = {"source": "a <mask> day", "filled": "a fine day", "target": "a very long day"}
    write_quotes(run, {"samples": [sample]})
    marked = show(run).locator("mark").all_inner_texts()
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
    curves = page.locator("#curves figure").first.locator("polyline")
    assert curves.count() == len(runs) - 1  # the dictionary of entities has no updates
    assert "interrupted is not finished" in page.inner_text("#verdict")
    assert "regression" in page.inner_text("#differences")


def test_dark_screens_get_a_dark_page_and_paper_a_light_one(runs, show, browser):
    page = show(runs["plain"], page=browser.new_page(color_scheme="dark"))

    def ink():
        return int(page.evaluate("getComputedStyle(document.body).color")[4:].split(",")[0])

    assert ink() > 200
    page.emulate_media(media="print")
    assert ink() < 50
