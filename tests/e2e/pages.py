"""Driving the viewer as a reader does."""

import contextlib
from pathlib import Path
from urllib.parse import parse_qsl

from playwright.sync_api import expect
from support import READERS, prepare, takibi

ROW = 19
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
expect.set_options(timeout=30000)


@contextlib.contextmanager
def opener(browser):
    """A page may not fail, and a file may neither complain nor ask for anything."""
    faults = []
    with contextlib.ExitStack() as stack:

        def show(place, state="", width=1200, height=700, **options):
            viewport = {"width": width, "height": height}
            page = stack.enter_context(browser.new_page(viewport=viewport, **options))
            page.set_default_timeout(30000)
            page.on("pageerror", lambda error: faults.append(error))
            if not place.startswith("http"):
                place = Path(place).resolve().as_uri()
                page.on("console", lambda message: faults.append(message.text))
                page.on("request", lambda asked: place in asked.url or faults.append(asked.url))
            page.goto(place + (state and f"#{state}"))
            page.wait_for_selector("#controls" if place.endswith(".svg") else "body[data-ready]")
            return page

        yield show
    assert not faults


def page_of(tkb, *options):
    tkb.write("takibi.tkb")
    takibi("report", "-o", "takibi.html", *options)
    return "takibi.html"


def press(page, label, role="button"):
    page.get_by_role(role, name=label, exact=True).click()


def enter(page, selector, text):
    page.locator(selector).select_text()
    page.keyboard.type(f"{text}\n")


def place(page, share, row, hangs=False):
    """Of a box in the flame graph."""
    box = page.locator("main canvas").bounding_box()
    y = 2 + (row + 0.5) * ROW
    return box["x"] + 12 + share * (box["width"] - 24), box["y"] + (
        y if hangs else box["height"] - y
    )


def expect_box(page, text, *where):
    page.mouse.move(*place(page, *where))
    expect(page.locator("#details")).to_contain_text(text)


def act_on_box(page, action, *where):
    page.mouse.click(*place(page, *where), button="right")
    press(page, action)


def drag(page, selector, start, end):
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + start[0], box["y"] + start[1])
    page.mouse.down()
    page.mouse.move(box["x"] + end[0], box["y"] + end[1], steps=3)
    page.mouse.up()


@contextlib.contextmanager
def shift(page):
    page.keyboard.down("Shift")
    yield
    page.keyboard.up("Shift")


def rows(page, table):
    """The text of each cell that has any."""
    return page.locator(f"#{table} tbody tr").evaluate_all(
        "(rows) => rows.map(({ cells }) => [...cells].map((cell) => cell.textContent).filter(Boolean))"
    )


def names(page, table="functions"):
    return page.locator(f"#{table} td.name").evaluate_all(
        "(cells) => cells.map((cell) => cell.title.split('\\n')[0])"
    )


def samples(page):
    words = page.locator("#facts").inner_text().split()
    return int(words[words.index("samples") - 1].replace(",", ""))


def state(page):
    return dict(parse_qsl(page.evaluate("location.hash.slice(1)")))


def go(page, steps):
    """Back or forward, within the page."""
    page.evaluate(
        """(steps) => new Promise((done) => {
          addEventListener("popstate", () => setTimeout(done), { once: true });
          history.go(steps);
        })""",
        steps,
    )


def reload(page):
    page.reload()
    page.wait_for_selector("body[data-ready]")


def assert_fits(page):
    """No control is off the screen, or has no width."""
    outside = page.locator("button, input, select, canvas").evaluate_all(
        """(all) => all.filter((control) => {
          const { left, right, width } = control.getBoundingClientRect();
          return control.offsetParent && (left < 0 || right > innerWidth + 1 || !width);
        }).map((control) => control.outerHTML)"""
    )
    assert not outside
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def assert_accessible(page):
    """By axe-core, which would otherwise fetch what the page links to."""
    prepare("readers")
    if not page.evaluate("'axe' in window"):
        page.evaluate((READERS / "axe-core/axe.min.js").read_text())
    found = page.evaluate(
        "axe.run({ preload: false, iframes: false, resultTypes: ['violations'] })"
    )
    assert not [
        (fault["id"], node["html"], node["failureSummary"])
        for fault in found["violations"]
        for node in fault["nodes"]
        if fault["impact"] in ("serious", "critical")
    ]
