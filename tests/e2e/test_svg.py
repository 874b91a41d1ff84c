"""The flame graph, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import data_in_viewer, record, takibi
from tkb import Tkb

HOSTILE = "]]></script><script>throw 1</script>&\"'"
RECORDING = Path(__file__).parents[1] / "recordings/release-0.1.0.tkb"


@pytest.fixture
def graph():
    tkb = Tkb()
    tkb.add_samples("app", ["main", "parse", "parse", "read_[k]"], 2000)
    tkb.add_samples("app", ["main", "parse"], 500)
    tkb.add_samples("app", ["main", "render", "compiled_[j]"], 7000)
    tkb.add_samples("app", ["main", "small", HOSTILE], 499)
    tkb.add_samples("app", ["main", "small", "speck"], 1)
    tkb.write("takibi.tkb")
    takibi("report", "-o", "graph.svg", "--title", HOSTILE)
    return "graph.svg"


@pytest.fixture
def page(show, graph):
    return show(graph, width=1220, height=600)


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
    in_svg = {(row[0], row[1], row[2].split()[0]) for row in captions if any(row[2:3])}

    assert in_svg == in_viewer
    assert len({kind for *_, kind in in_svg}) >= 2
    assert {kinds[kind]["label"] for *_, kind in in_svg} <= set(legend)


def test_it_is_a_picture_without_its_script(browser, graph):
    with browser.new_page(java_script_enabled=False) as still:
        still.goto(Path(graph).resolve().as_uri())

        assert width(still, "render") / width(still, "main") == pytest.approx(0.7, abs=0.002)


@pytest.mark.thorough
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


def draw(how, folded, *options):
    """Either of the two kinds of picture."""
    Path("in.folded").write_text(folded)
    words = ["flamegraph"] if how == "flamegraph" else ["report", "--format", "svg"]
    Path("graph.svg").write_text(takibi(*words, "in.folded", *options).stdout)
    return "graph.svg"


def edges(locator):
    return locator.evaluate(
        "(part) => { const { left, right } = part.getBoundingClientRect(); return [left, right]; }"
    )


both_kinds = pytest.mark.parametrize("how", ["report", "flamegraph"])


@both_kinds
def test_a_reload_keeps_the_very_box(show, how):
    page = show(draw(how, "main;abort_check 1\nmain;compute 9000\nmain;write 2000\n"))
    box(page, "compute").click()
    page.reload()

    expect(box(page, "write")).to_have_count(0)
    assert width(page, "compute") == width(page, "all")


@both_kinds
def test_texts_neither_overlap_nor_overrun(show, how):
    wide, long = "火" * 60, "n" * 300
    options = ["--title", "A long title " * 12, *["--width", "600"] * (how == "flamegraph")]
    page = show(draw(how, f"main;work;{wide} 400\nmain;work;{long} 600\n", *options), width=620)
    box(page, "work").click()
    page.fill("#search", "work")
    box(page, long).hover()

    assert edges(page.locator("#title"))[1] <= edges(page.locator("#search"))[0]
    assert edges(page.locator("#reset"))[1] <= edges(page.locator("foreignObject"))[1] + 0.5 <= 620
    assert edges(page.locator("#details"))[1] <= edges(page.locator("#matched"))[0]
    expect(page.locator("#details")).to_contain_text("600 samples, 60.00%")
    for name in (wide, long):
        label, frame = (box(page, name).locator(tag) for tag in ("text", "rect"))
        assert edges(label)[1] <= edges(frame)[1]


def test_periods_are_not_called_samples(show, build):
    record("-d", 0.3, build("slower.c"), 1)
    folded = takibi("collapse", input=takibi("script").stdout).stdout
    page = show(draw("flamegraph", folded))
    box(page, "all").hover()

    expect(page.locator("#details")).to_contain_text(re.compile(r"all \([\d,]{7,} events"))
