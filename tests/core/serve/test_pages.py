import shutil

import pytest

sync_api = pytest.importorskip("playwright.sync_api")


@pytest.mark.slow
def test_a_text_can_be_tried_and_the_api_read_with_no_other_host(client, model):
    program = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    home, asked = str(client.base_url), []
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.goto(home)
        assert page.inner_text("h1") == "a <run>"
        page.fill("textarea", "酒店 awful")
        page.press("textarea", "Enter")
        assert page.wait_for_selector("#answer").inner_text() == "<b>差</b>"
        assert f"{model.predict('酒店 awful')[0].confidence:.1%}" in page.inner_text(
            "#probabilities"
        )

        page.fill("textarea", "long " * 20_001)
        page.click("button")
        assert "100,000 characters" in page.wait_for_selector("#problem").inner_text()

        page.click("header a")
        page.wait_for_url("**/docs")
        text = page.inner_text("body")
        assert all(part in text for part in ("POST /predict", "text_pairs", "8 MiB", "/health"))
    assert all(url.startswith(home) for url in asked)
