"""The viewer, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from chance import assert_at_least
from made import HOSTILE, HOSTILE_AS_TEXT, write_shop
from perfs import perf_record
from playwright.sync_api import expect
from support import data_in_viewer, need_perf_events, takibi
from tkb import LABELS, METRICS, SAMPLES, Tkb

ROW = 19


@pytest.fixture
def show(browser):
    """Opens a page, which may neither fail nor ask for anything."""
    faults = []
    with browser.new_page(viewport={"width": 1200, "height": 700}) as page:
        page.set_default_timeout(15000)
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda request: ".html" in request.url or faults.append(request.url))

        def show(path):
            page.goto(Path(path).resolve().as_uri())
            page.wait_for_selector("body[data-ready]")
            return page

        yield show
    assert not faults


@pytest.fixture
def page(show):
    write_shop()
    takibi("report", "-o", "shop.html", "--title", HOSTILE_AS_TEXT)
    return show("shop.html")


def press(page, label, role="button"):
    page.get_by_role(role, name=label, exact=True).click()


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


def drag(page, selector, start, end):
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + start[0], box["y"] + start[1])
    page.mouse.down()
    page.mouse.move(box["x"] + end[0], box["y"] + end[1], steps=3)
    page.mouse.up()


def rows(page, table):
    return [text.split() for text in page.locator(f"#{table} tbody tr").all_inner_texts()]


def samples(page):
    return int(page.locator("#facts").inner_text().split()[0].replace(",", ""))


def test_hover_zoom_and_search(page):
    expect_box(page, "render · 1,900 samples, 47.50% of all · self 0.00%", 0.9, 2)
    page.mouse.click(*place(page, 0.9, 2))
    expect_box(page, "draw · 1,500 samples, 37.50% of all, 78.95% of the zoom", 0.1, 3)
    page.keyboard.press("/")
    page.keyboard.type("^rea.")
    expect(page.locator("#matched")).to_have_text("Matched 25.00% of all, 21.05% of the zoom")

    page.reload()
    expect(page.locator("#matched")).to_have_text("Matched 25.00% of all, 21.05% of the zoom")
    press(page, "Reset zoom")
    page.fill("#search", "parse")
    expect(page.locator("#matched")).to_have_text("Matched 25.00%")
    page.fill("#search", "parse(")
    expect(page.locator("#matched")).to_have_text("Matched 0.00%")
    page.go_back()
    expect(page.locator("#matched")).to_contain_text("of the zoom")


def test_icicle_bottom_up_and_by_width(page):
    press(page, "Icicle")
    expect_box(page, "nap · 1,000", 0.1, 2, True)
    press(page, "By width")
    expect_box(page, "render · 1,900", 0.1, 2, True)
    press(page, "CPU")
    press(page, "Bottom-up")
    expect_box(page, "read · 1,000 samples, 33.33%", 0.6, 1, True)
    expect_box(page, "parse · 600 samples", 0.6, 2, True)


def test_from_a_wait_to_its_waker(show):
    tkb, ms = Tkb(), {"period_ns": 1_000_000}
    waker = ("holder", 8, ["serve", "flush", "pthread_mutex_unlock"])
    tkb.add_wait("app", ["main", "charge"], 1500, {"wait": "lock"}, waker, **ms)
    tkb.add_wait("app", ["main", "rest"], 500, {"wait": "idle"}, **ms)
    tkb.time_ns = 0
    tkb.add_wait("holder", ["serve", "flush"], 1000, {"wait": "disk"}, tid=8, **ms)
    for key, number in {"mode": 1, "frequency_hz": 1000, "duration_ns": 2_000_000_000}.items():
        tkb.add_fact(key, number)
    tkb.write("takibi.tkb")
    takibi("report", "-o", "takibi.html")
    page = show("takibi.html")

    expect_box(page, "[wait: lock] · 1,500 samples, 50.00% of all · self 50.00% · 1.50 s", 0.1, 3)
    page.select_option("#wait", "disk")
    assert samples(page) == 1000
    page.select_option("#wait", label="All but idle")
    assert samples(page) == 2500

    press(page, "Timeline", "tab")
    page.locator("main canvas").click(position={"x": 400, "y": 40})
    expect(page.locator("#waker")).to_contain_text("wait: lock for 1.50 schargemain")
    assert page.locator("#waker > div").nth(1).locator("b, .name").all_inner_texts() == [
        "woken by holder",
        *reversed(waker[2]),
    ]
    press(page, "Flame graph of that thread")
    expect_box(page, "[wait: disk] · 1,000 samples, 100.00%", 0.5, 3)


def test_the_keyboard_is_enough(page):
    for key in ("ArrowUp", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#details")).to_contain_text("parse · 1,000")
    page.keyboard.press("Enter")
    expect(page.locator("#details")).to_contain_text("100.00% of the zoom")
    page.keyboard.press("f")
    expect(page.locator("#chosen")).to_contain_text("parse")
    page.keyboard.press("t")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.keyboard.press("6")
    expect(page.locator("#quality")).to_contain_text("4,000 taken, 0 lost")


def test_functions_with_callers_and_callees(page):
    press(page, "Functions", "tab")
    assert rows(page, "functions")[:4] == [
        ["37.50%", "1,500", "37.50%", "draw"],
        ["25.00%", "1,000", "25.00%", "read"],
        ["25.00%", "1,000", "25.00%", "nap"],
        ["10.00%", "400", "25.00%", "parse"],
    ]
    page.locator("#functions tr", has_text="read").click()
    assert rows(page, "callers") == [["60.00%", "parse"], ["40.00%", "render"]]
    page.locator("#callers tr", has_text="render").click()
    assert rows(page, "callees") == [["78.95%", "draw"], ["21.05%", "read"]]
    press(page, "Total")
    assert rows(page, "functions")[0] == ["0", "97.50%", "main"]


def test_a_range_from_anywhere_filters_every_view(page):
    width = page.locator("#overview").bounding_box()["width"]
    drag(page, "#overview", (width * 0.875, 30), (width * 0.625, 30))
    assert samples(page) == pytest.approx(1000, abs=10)
    press(page, "Waiting")
    assert samples(page) == pytest.approx(500, abs=10)
    press(page, "All time")

    press(page, "Heat map", "tab")
    drag(page, "#heat", (60 + 90 * 1.5, 23), (60 + 90 * 0.5, 23))
    assert samples(page) == 1020
    press(page, "Functions", "tab")
    assert rows(page, "functions")[0] == ["58.82%", "600", "58.82%", "read"]

    press(page, "All")
    press(page, "Timeline", "tab")
    box = page.locator("main canvas").bounding_box()
    page.mouse.move(box["x"] + 600, box["y"] + 23)
    expect(page.locator("#tip")).to_contain_text("request1.50 s, at 1.00 s")
    page.mouse.click(box["x"] + 600, box["y"] + 23)
    assert samples(page) == 1500
    drag(page, "main canvas", (230, 40), (230 + (box["width"] - 242) / 3, 40))
    assert samples(page) == pytest.approx(500, abs=10)
    page.fill("#from", "0")
    page.keyboard.press("Enter")
    assert samples(page) == pytest.approx(1500, abs=10)


def test_threads_and_kinds(page):
    press(page, "Apart")
    expect_box(page, "app (7) · 3,900", 0.5, 1)
    page.select_option("#thread", HOSTILE_AS_TEXT)
    expect_box(page, f"{HOSTILE_AS_TEXT} · 100 samples, 100.00%", 0.5, 2)
    expect(page.locator("#title")).to_have_text(HOSTILE_AS_TEXT)
    page.select_option("#thread", "")
    press(page, "Functions", "tab")
    press(page, "Kernel")
    assert ["25.00%", "1,000", "25.00%", "parse"] in rows(page, "functions")
    press(page, "My code")
    assert [row[-1] for row in rows(page, "functions")] == ["draw", "main", "parse", "render"]


def totals(page):
    """Each function's total, in percent."""
    cells = page.locator("#functions tbody tr").evaluate_all(
        "(rows) => rows.map(({ cells }) => [cells[3]?.title, cells[2]?.textContent])"
    )
    return {title.split("\n")[0]: float(total[:-1]) for title, total in cells if title}


def test_each_event_has_its_own_shares(show, build):
    need_perf_events()
    perf_record(
        "-g", build("spin_and_touch.c"), event="cpu-clock,page-faults/period=1,name=faults/"
    )
    takibi("report", "perf.data", "-o", "first.html")
    takibi("report", "perf.data", "--event", "faults", "-o", "second.html")
    ticks, faults = (
        json.loads(takibi("report", "perf.data", "--event", event, "--json").stdout)["samples"]
        for event in ("cpu-clock", "faults")
    )
    page = show("first.html")
    press(page, "Functions", "tab")

    expect(page.locator("#facts")).to_contain_text(f"{ticks:,} samples of cpu-clock")
    assert_at_least(round(totals(page)["spin"] * ticks / 100), ticks, 0.7)

    page.select_option("#event", "faults")
    expect(page.locator("#facts")).to_contain_text(f"{faults:,} faults in")
    assert totals(page)["touch_many"] * faults / 100 == pytest.approx(3000, abs=5)
    assert totals(page)["touch_few"] * faults / 100 == pytest.approx(1000, abs=5)
    for tab in ("Flame graph", "Timeline", "Heat map", "Source", "Quality"):
        press(page, tab, "tab")
    expect(page.locator("#quality")).to_contain_text(f"{faults:,} taken")
    page.reload()
    expect(page.locator("#event")).to_have_value("faults")
    page.select_option("#event", "cpu-clock")
    expect(page.locator("#quality")).to_contain_text(f"{ticks:,} taken")

    show("second.html")
    expect(page.locator("#event option")).to_have_text(["faults"])
    assert samples(page) == faults


def test_one_event_without_labels_has_neither_menu(page):
    expect(page.locator("#thread")).to_be_visible()
    expect(page.locator("#event")).to_be_hidden()
    expect(page.locator("#label")).to_be_hidden()


def test_samples_of_unequal_weight_have_a_wider_margin(show):
    tkb = Tkb()
    metric = tkb.row(METRICS, tkb.string("page-faults"), tkb.string("events"))
    row = (1, tkb.thread("app"), tkb.stack(["main"]), 0, metric, 0)
    tkb.tables[SAMPLES] = [(0, weight, *row) for weight in [1] * 300 + [1_000_000] * 100]
    tkb.write("takibi.tkb")
    takibi("report", "-o", "unequal.html")
    page = show("unequal.html")
    press(page, "Quality", "tab")

    expect(page.locator("#quality")).to_contain_text("at most 9.8 points")


def test_labels(show):
    tkb = Tkb()
    tkb.add_samples("app", ["main", "work"], 100, period_ns=1_000_000)
    label = tkb.row(LABELS, 0, tkb.string("route"), tkb.string(HOSTILE))
    tkb.tables[SAMPLES][70:] = [(*row[:5], label, *row[6:]) for row in tkb.tables[SAMPLES][70:]]
    tkb.write("takibi.tkb")
    takibi("report", "-o", "labels.html")
    page = show("labels.html")

    expect(page.locator("#label option")).to_have_text(["All labels", f"route={HOSTILE_AS_TEXT}"])
    page.select_option("#label", index=1)
    assert samples(page) == 30
    press(page, "Timeline", "tab")
    box = page.locator("main canvas").bounding_box()
    page.mouse.move(box["x"] + 230 + (box["width"] - 242) * 90 / 99, box["y"] + 40)
    expect(page.locator("#tip")).to_contain_text(f"route={HOSTILE_AS_TEXT}")
    page.go_back()
    page.go_back()
    expect(page.locator("#facts")).to_contain_text("100 samples")


def test_source(page):
    press(page, "Source", "tab")

    expect(page.locator("header")).to_contain_text("embeds 1 source file")
    assert ["15.00%", "10", "line", "10;"] in rows(page, "source")
    assert ["10.00%", "10.00%", "12", "line", "12;"] in rows(page, "source")
    assert {int(line) for line in data_in_viewer("shop.html")["files"][1]["lines"]} == {
        *range(5, 18),
        *range(45, 57),
        *range(85, 96),
    }
    takibi("report", "--no-source", "-o", "shop.html")
    assert "lines" not in data_in_viewer("shop.html")["files"][1]


def test_only_source_is_embedded():
    Path("id_rsa").write_text("secret\n")
    tkb = Tkb()
    tkb.add_samples("app", [("main", Path("id_rsa").resolve(), 1)], 1)
    tkb.add_digest(Path("id_rsa").resolve())
    tkb.write("takibi.tkb")
    takibi("report", "-o", "takibi.html")

    assert "secret" not in str(data_in_viewer())


def test_an_empty_profile(show):
    Tkb().write("takibi.tkb")
    takibi("report", "-o", "empty.html")

    expect(show("empty.html").locator("main")).to_contain_text("no samples")


def test_a_comparison(show):
    for path, counts in {"a.tkb": (3000, 6900, 100, 0), "b.tkb": (4000, 5890, 0, 110)}.items():
        tkb = Tkb()
        for name, count in zip(("grows", "shrinks", "went", "came"), counts, strict=True):
            tkb.add_samples("app", ["main", name], count)
        tkb.write(path)
    takibi("diff", "a.tkb", "b.tkb", "-o", "diff.html", "-o", "diff.svg")
    page = show("diff.html")

    expect_box(page, "30.00% → 40.00% (+10.00)", 0.2, 2)
    expect_box(page, "within noise", 0.2, 1)
    press(page, "Widths before")
    expect_box(page, "went · 100 samples", 0.995, 2)
    press(page, "Functions", "tab")
    assert ["1.10%", "+1.10", "+1.10", "new", "came"] in rows(page, "functions")
    assert re.search(r'\["grows","#f\w+","\+10.00 from 30.00%"', Path("diff.svg").read_text())


@pytest.mark.parametrize("name", ["shop.folded", "shop.pb.gz"])
def test_stacks_from_another_tool_are_not_called_whole(show, name):
    write_shop()
    takibi("report", "-o", name)
    takibi("report", name, "-o", "given.html")

    expect(show("given.html").locator("body")).to_contain_text("stacks as given")
