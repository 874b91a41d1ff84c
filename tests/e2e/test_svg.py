"""The flame graph, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import data_in_viewer, takibi
from tkb import Tkb

HOSTILE = "]]></script><script>throw 1</script>&\"'"
RECORDING = Path(__file__).parents[1] / "recordings/release-0.1.0.tkb"


@pytest.fixture
def page(browser):
    tkb = Tkb()
    tkb.add_samples("app", ["main", "parse", "parse", "read_[k]"], 2000)
    tkb.add_samples("app", ["main", "parse"], 500)
    tkb.add_samples("app", ["main", "render", "compiled_[j]"], 7000)
    tkb.add_samples("app", ["main", "small", HOSTILE], 499)
    tkb.add_samples("app", ["main", "small", "speck"], 1)
    tkb.write("takibi.tkb")
    takibi("report", "-o", "graph.svg", "--title", HOSTILE)
    errors = []
    with browser.new_page(viewport={"width": 1220, "height": 600}) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path("graph.svg").resolve().as_uri())
        yield page
    assert not errors


def box(page, name):
    title = page.locator("title").filter(has_text=re.compile(f"^{re.escape(name)} \\("))
    return page.locator(".frame").filter(has=title).first


def width(page, name):
    return float(box(page, name).locator("rect").get_attribute("width"))


def test_widths_are_shares(page):
    assert width(page, "render") / width(page, "main") == pytest.approx(0.7, abs=0.002)
    assert box(page, "parse").bounding_box()["y"] < box(page, "main").bounding_box()["y"]
    expect(page.locator("#title")).to_have_text(HOSTILE)
    expect(box(page, HOSTILE)).to_be_visible()


def test_hover(page):
    box(page, "parse").hover()

    expect(page.locator("#details")).to_have_text(
        "parse (2,500 samples, 25.00%; self 5.00%; program)"
    )


def test_zoom_and_reset(page):
    whole = width(page, "main")
    expect(page.locator("#reset")).to_be_disabled()
    box(page, "small").click()

    assert width(page, "small") == whole
    expect(box(page, "render")).to_have_count(0)
    expect(box(page, "speck")).to_have_count(1)
    page.get_by_text("Reset Zoom").click()
    assert width(page, "small") == pytest.approx(whole / 20, abs=1.5)


@pytest.mark.parametrize(
    ("pattern", "verdict", "boxes"),
    [
        ("^parse$", "Matched: 25.00%", 2),
        ("read|compiled", "Matched: 90.00%", 2),
        ("absent", "Matched: 0.00%", 0),
        ("(", "Not a regular expression", 0),
    ],
)
def test_search(page, pattern, verdict, boxes):
    page.keyboard.press("/")
    page.keyboard.type(pattern)

    expect(page.locator("#matched")).to_have_text(verdict)
    expect(page.locator(".match")).to_have_count(boxes)


def test_colour_follows_the_kind_of_frame(page):
    def strongest(name):
        channels = bytes.fromhex(box(page, name).locator("rect").get_attribute("fill")[1:])
        return "rgb"[channels.index(max(channels))]

    assert [strongest(name) for name in ("render", "compiled", "read")] == ["r", "g", "b"]


def test_the_viewer_has_the_same_kinds_and_colours(browser):
    takibi("report", RECORDING, "-o", "graph.svg", "-o", "takibi.html")
    data = data_in_viewer()
    kinds = data["palette"]["kinds"]
    in_viewer = {
        (row["name"], kinds[row["kind"]]["shades"][shade], row["kind"])
        for row, shade in [*zip(data["functions"], data["shades"], strict=True)][1:]
        if kinds[row["kind"]]["canHide"] and not row.get("plumbing")
    }
    with browser.new_page() as page:
        page.goto(Path("graph.svg").resolve().as_uri())
        captions = json.loads(page.locator("#data").text_content())["captions"]
        legend = page.locator("#legend text").all_text_contents()
    in_svg = {(row[0], row[1], row[2].split()[0]) for row in captions if row[2:]}

    assert in_svg == in_viewer
    assert len({kind for *_, kind in in_svg}) >= 2
    assert {kinds[kind]["label"] for *_, kind in in_svg} <= set(legend)


def test_it_is_a_picture_without_its_script(browser, page):
    with browser.new_page(java_script_enabled=False) as still:
        still.goto(page.url)

        assert width(still, "render") / width(still, "main") == pytest.approx(0.7, abs=0.002)


def test_a_huge_tree_is_pruned():
    tkb = Tkb()
    tkb.add_samples("app", ["main", "hot"], 50)
    for branch in range(160):
        tkb.add_samples("app", ["main", f"rare_{branch}", *["deep"] * 2000], 1)
    tkb.write("takibi.tkb")
    picture = takibi("report", "--format", "svg").stdout

    assert "Boxes under 2 are left out" in picture
    assert ">hot<" in picture
    assert len(picture) < 100_000
