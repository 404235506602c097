"""The briefing in a real browser. `make screenshots` keeps the top of one for the docs."""

import os
from itertools import combinations
from pathlib import Path

import pytest

from tasks.voyage.briefing import briefing_html
from tasks.voyage.chart import chart_of
from tests.tasks.voyage.test_briefing import passage

VERDICTS = {"calm": "CLEAR", "dangerous": "AVOID", "partly unknown": "UNKNOWN", "date line": "AVOID"}
# The last is an A4 sheet within its margins.
WIDTHS = {"desktop": 1280, "phone": 390, "print": 703}


def boxes(page, selector):
    script = "all => all.map(each => ({text: each.textContent, ...each.getBoundingClientRect().toJSON()}))"
    return page.eval_on_selector_all(selector, script)


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
    return min(across, down) > 1


def style(page, selector, name):
    return page.eval_on_selector_all(selector, f"all => all.map(each => getComputedStyle(each).{name})")


@pytest.mark.ui
@pytest.mark.parametrize("view", WIDTHS)
@pytest.mark.parametrize("name", VERDICTS)
def test_the_page_in_a_browser(browser, tmp_path, name, view):
    answer = passage(name)
    path = tmp_path / "briefing.html"
    path.write_text(briefing_html(answer, chart_of(answer)), encoding="utf-8")
    page = browser.new_page(viewport={"width": WIDTHS[view], "height": 800})
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.emulate_media(media="print" if view == "print" else "screen")
    page.goto(path.as_uri())
    page.screenshot(path=tmp_path / "whole.png", full_page=True)
    assert asked == [path.as_uri()]

    text = page.inner_text("body")
    assert text.startswith(f"{VERDICTS[name]}: ") and "≥0%" not in text and "<10" not in text
    verdict_px, *_ = style(page, ".headline strong", "fontSize")
    assert all(float(px[:-2]) < float(verdict_px[:-2]) for px in style(page, "h1, h2, p, td", "fontSize"))
    assert all(each["bottom"] < 800 for each in boxes(page, "header, .advice p:first-of-type"))

    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTHS[view]
    assert page.eval_on_selector_all("td, th", "all => all.every(each => each.scrollWidth <= each.clientWidth + 1)")
    (frame,) = boxes(page, ".map")
    labels = boxes(page, "svg text")
    assert [(a["text"], b["text"]) for a, b in combinations(labels, 2) if overlap(a, b)] == []
    assert all(frame["left"] - 1 <= each["left"] and each["right"] <= frame["right"] + 1 for each in labels)
    assert min(each["height"] for each in labels) >= 10

    is_hatched = name == "partly unknown"
    assert bool(boxes(page, ".map .unknown-water")) == bool(boxes(page, ".timeline .unknown-water")) == is_hatched
    if view == "print":
        check_print(page, tmp_path, is_shaded=name != "calm")
    if (name, view) == ("dangerous", "print") and (folder := os.environ.get("SCREENSHOTS")):
        page.emulate_media(media="screen")
        (section,) = boxes(page, "section:has(.map)")
        top = {"x": 0, "y": 0, "width": WIDTHS[view], "height": section["bottom"] + 8}
        page.screenshot(path=Path(folder) / "briefing.png", full_page=True, clip=top)
    page.close()


def check_print(page, folder, is_shaded):
    """Browsers leave out backgrounds, so the key's colours must be fills. A heading stays with what it heads."""
    page.pdf(path=folder / "briefing.pdf", format="A4")
    fills = set(style(page, ".swatch rect", "fill"))
    assert len(fills) >= 4 or not is_shaded
    parents = page.eval_on_selector_all("h2", "all => all.map(each => getComputedStyle(each.parentNode).breakInside)")
    assert set(parents) == {"avoid"}
    # A browser breaks whatever is taller than a sheet.
    assert max(each["height"] for each in boxes(page, "section")) < 1030
