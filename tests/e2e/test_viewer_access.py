"""The viewer in a narrow window, by keyboard, by touch, and as a screen reader finds it."""

import pytest
from made import write_shop
from pages import assert_accessible, assert_fits, opener, page_of, place, press, samples, state
from playwright.sync_api import expect
from support import takibi
from tkb import Tkb

TABS = ["Flame graph", "Functions", "Timeline", "Heat map", "Source", "Quality"]
CUT = "(parts) => parts.filter((part) => part.scrollWidth > part.clientWidth + 1).length"


@pytest.fixture
def shop():
    write_shop()
    takibi("report", "-o", "shop.html")
    return "shop.html"


@pytest.mark.parametrize(("theme", "width"), [("light", 1200), ("dark", 400)])
def test_every_view_is_accessible_and_fits(show, shop, theme, width):
    page = show(shop, f"theme={theme}", width=width)
    if width < 600:
        press(page, "Filters")
    for tab in TABS:
        press(page, tab, "tab")
        assert_fits(page)
        assert_accessible(page)
    press(page, "Functions", "tab")
    press(page, "Actions")
    assert_accessible(page)

    takibi("diff", "takibi.tkb", "takibi.tkb", "-o", "diff.html")
    page = show("diff.html", f"theme={theme}", width=width)
    for tab in TABS[:2]:
        press(page, tab, "tab")
        assert_fits(page)
        assert_accessible(page)


def test_names_can_be_read_at_every_width(show):
    tkb = Tkb()
    for n in range(100):
        tkb.add_samples("app", [f"org.eclipse.jetty.server.handler.gzip.Handler.serve{n}_[J]"], 1)
    page = show(page_of(tkb), "view=functions")

    for width in (400, 700, 960):
        page.set_viewport_size({"width": width, "height": 700})
        assert_fits(page)
        expect(page.locator("#functions .inner").first).to_contain_text("Handler.serve")
        assert page.locator("#functions .inner").evaluate_all(CUT) == 0


def keys(page, text):
    for key in text.split():
        page.keyboard.press(key)


def test_the_keyboard_is_enough(show, shop):
    page = show(shop)
    keys(page, "ArrowUp ArrowUp ArrowUp ArrowUp ArrowLeft")
    expect(page.locator("#details")).to_contain_text("parse · 1.00 s")
    keys(page, "Enter")
    expect(page.locator("#details")).to_contain_text("100.00% of the zoom")
    keys(page, "f")
    expect(page.locator("#chosen")).to_contain_text("parse")

    page.locator("#callers tr").focus()
    keys(page, "Enter")
    expect(page.locator("#chosen")).to_contain_text("main")
    assert page.evaluate("!!document.activeElement.closest('main')")

    keys(page, "3 ArrowDown Enter")
    assert samples(page) == 3900
    keys(page, "ArrowRight" + " Shift+ArrowRight" * 10 + " Enter")
    assert samples(page) == pytest.approx(800, abs=2)
    keys(page, "Escape Escape 4 ArrowDown Shift+ArrowDown Enter")
    assert samples(page) == 40

    keys(page, "t")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    keys(page, "6")
    expect(page.locator("#quality")).to_contain_text("4,000 taken, 0 lost")


def test_touch(browser, shop):
    """Only Chromium can be sent a drag of a finger."""
    with opener(browser) as show:
        page = show(shop, width=400, has_touch=True)
        page.touchscreen.tap(*place(page, 0.9, 2))
        assert "zoom" in state(page)

        page.get_by_role("tab", name="Heat map").tap()
        box, session = page.locator("#heat").bounding_box(), page.context.new_cdp_session(page)
        row = (box["height"] - 22) / 50
        for kind, rows in {"Start": [0.5], "Move": [24.5], "End": []}.items():
            points = [{"x": box["x"] + 70, "y": box["y"] + 22 + n * row} for n in rows]
            session.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )
        expect(page.locator("#facts")).to_contain_text("500 samples")


def test_a_finger_drags_and_does_not_scroll(show, shop):
    page = show(shop, "view=heat")

    for picture in ("#heat", "#overview"):
        expect(page.locator(picture)).to_have_css("touch-action", "none")
