"""The page that `perdure diff --html` writes, as Chromium shows it."""

import numpy as np
import pytest
from browser import CHROMIUM, new_browser
from cli_support import site_fixture  # noqa: F401
from diff_support import changed, diff, field, save_run

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

BOX = "e.getBoundingClientRect().toJSON()"


@pytest.fixture(name="browser", scope="module")
def browser_fixture():
    with new_browser() as browser:
        yield browser


def page_of(site, *words):
    diff(site, "different", *words, "--html", "page.html")
    return site.disk / "page.html"


def test_the_page_shows_the_growth_against_the_tolerance_and_where_it_starts(site, browser):
    grid = field(200, 400)
    save_run(site, "a", {step: {"grid": grid, "step": step} for step in range(6)})
    drifted = {step: changed(grid, (150, 100), 10.0 ** (step - 9)) for step in range(6)}
    save_run(site, "b", {step: {"grid": drifted[step], "step": step} for step in range(6)})
    page = page_of(site, "a", "b", "--atol", 3e-7)
    browser.open(page)
    assert (browser.requests(), browser.complaints()) == ([page.as_uri()], [])
    assert browser.each("script") == []
    assert "at version 3" in browser.each("h2")[0]
    assert browser.each(".regions td:first-child") == ["grid", "step"]

    heights = [box["y"] + box["height"] / 2 for box in browser.each(".chart circle", BOX)]
    (tolerance,) = browser.each("path.tolerance", BOX)
    assert [height < tolerance["y"] for height in heights] == [False] * 3 + [True] * 3
    assert np.diff(heights) == pytest.approx([heights[1] - heights[0]] * 5, abs=0.3)

    (ground,) = browser.each(".map .ground", BOX)
    (square,) = browser.each(".map path", BOX)
    assert (square["x"] - ground["x"]) / ground["width"] == pytest.approx(100 / 400, abs=0.04)
    assert (square["y"] - ground["y"]) / ground["height"] == pytest.approx(150 / 200, abs=0.04)

    light = browser.each("body", "getComputedStyle(e).backgroundColor")
    browser.open(page, scheme="dark", width=380)
    assert browser.each("body", "getComputedStyle(e).backgroundColor") != light
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_from_files_stay_text(site, browser):
    names = ["<script>document.title='ran'</script>", '"><img src=x>', "</title></svg>&amp;{0}"]
    store = "<b>a&lt;"
    save_run(site, store, {step: {name: np.zeros(9) for name in names} for step in (1, 2)})
    save_run(site, "b", {step: {name: np.ones(9) for name in names} for step in (1, 2)})
    browser.open(page_of(site, store, "b"))
    assert browser.each("script, img, b") == []
    assert browser.complaints() == []
    assert store in browser.evaluate("document.title")
    for place in (".regions bdi", ".legend bdi", ".map h4"):
        assert sorted(browser.each(place)) == sorted(names)


def test_zeros_extremes_and_nans_all_lie_within_the_chart(site, browser):
    sizes = [0.0, 5e-324, 1e308, np.nan]
    save_run(site, "a", {step: {"x": [0.0]} for step in range(4)})
    save_run(site, "b", {step: {"x": [size]} for step, size in enumerate(sizes)})
    browser.open(page_of(site, "a", "b"))
    assert browser.complaints() == []
    (chart,) = browser.each(".chart svg", BOX)
    heights = [box["y"] for box in browser.each(".chart circle", BOX)]
    assert chart["bottom"] > heights[0] > heights[1] > heights[2] > heights[3] > chart["top"]
