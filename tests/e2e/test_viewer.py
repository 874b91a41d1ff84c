"""The viewer's views and filters, in real browsers."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from chance import assert_at_least
from made import HOSTILE, HOSTILE_AS_TEXT, MS, write_shop
from pages import (
    act_on_box,
    drag,
    enter,
    expect_box,
    go,
    names,
    page_of,
    place,
    press,
    reload,
    rows,
    samples,
    shift,
    state,
)
from perfs import perf_record
from playwright.sync_api import expect
from support import data_in_viewer, record, run, takibi
from tkb import LABELS, METRICS, SAMPLES, Tkb


@pytest.fixture
def page(show):
    write_shop()
    takibi("report", "-o", "shop.html", "--title", HOSTILE_AS_TEXT)
    return show("shop.html")


def test_hover_zoom_and_search(page):
    expect_box(page, "render · 1.90 s, 1,900 samples, 47.50% of all · self 0 ns, 0.00%", 0.9, 2)
    page.mouse.click(*place(page, 0.9, 2))
    expect_box(page, "draw · 1.50 s, 1,500 samples, 37.50% of all, 78.95% of the zoom", 0.1, 3)
    page.keyboard.press("/")
    page.keyboard.type("^rea.")
    expect(page.locator("#matched")).to_have_text("Matched 25.00% of all, 21.05% of the zoom")

    reload(page)
    expect(page.locator("#matched")).to_have_text("Matched 25.00% of all, 21.05% of the zoom")
    press(page, "Reset zoom")
    page.fill("#search", "parse")
    expect(page.locator("#matched")).to_have_text("Matched 25.00%")


def test_icicle_bottom_up_and_by_width(page):
    press(page, "Icicle")
    expect_box(page, "nap · 1.00 s", 0.1, 2, True)
    press(page, "By width")
    expect_box(page, "render · 1.90 s", 0.1, 2, True)
    press(page, "CPU")
    press(page, "Bottom-up")
    expect_box(page, "read · 1.00 s, 1,000 samples, 33.33%", 0.6, 1, True)
    expect_box(page, "parse · 600 ms", 0.6, 2, True)


def test_from_a_wait_to_its_waker(show):
    tkb, ms = Tkb(), {"period_ns": 1_000_000}
    waker = ("holder", 8, ["serve", "flush", "pthread_mutex_unlock"])
    tkb.add_wait("app", ["main", "charge"], 1500, {"wait": "lock"}, waker, **ms)
    tkb.add_wait("app", ["main", "rest"], 500, {"wait": "idle"}, **ms)
    tkb.time_ns = 0
    tkb.add_wait("holder", ["serve", "flush"], 1000, {"wait": "disk"}, tid=8, **ms)
    for key, number in {"mode": 1, "frequency_hz": 1000, "duration_ns": 2_000_000_000}.items():
        tkb.add_fact(key, number)
    page = show(page_of(tkb))

    expect_box(page, "[wait: lock] · 1.50 s, 1,500 samples, 50.00% of all · self 1.50 s", 0.1, 3)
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
    expect_box(page, "[wait: disk] · 1.00 s, 1,000 samples, 100.00%", 0.5, 3)


def test_functions_with_callers_and_callees(page):
    press(page, "Functions", "tab")
    assert rows(page, "functions")[:4] == [
        ["37.50%", "1.50 s", "37.50%", "draw"],
        ["25.00%", "1.00 s", "25.00%", "read"],
        ["25.00%", "1.00 s", "25.00%", "nap"],
        ["10.00%", "400 ms", "25.00%", "parse"],
    ]
    page.locator("#functions tr", has_text="read").click()
    assert rows(page, "callers") == [["60.00%", "parse"], ["40.00%", "render"]]
    page.locator("#callers tr", has_text="render").click()
    assert rows(page, "callees") == [["78.95%", "draw"], ["21.05%", "read"]]
    press(page, "Total")
    assert rows(page, "functions")[0] == ["97.50%", "main"]


def test_a_range_from_anywhere_filters_every_view(page):
    width = page.locator("#overview").bounding_box()["width"]
    drag(page, "#overview", (width * 0.875, 30), (width * 0.625, 30))
    assert samples(page) == pytest.approx(1000, abs=10)
    press(page, "Waiting")
    assert samples(page) == pytest.approx(500, abs=10)
    press(page, "All time")

    press(page, "Heat map", "tab")
    with shift(page):
        drag(page, "#heat", (60 + 90 * 1.5, 23), (60 + 90 * 0.5, 23))
    assert samples(page) == 1020
    press(page, "Functions", "tab")
    assert rows(page, "functions")[0] == ["58.82%", "600 ms", "58.82%", "read"]

    press(page, "All")
    press(page, "Timeline", "tab")
    box = page.locator("main canvas").bounding_box()
    page.mouse.move(box["x"] + 600, box["y"] + 23)
    expect(page.locator("#tip")).to_contain_text("request, for 1.50 sstarts 1.00 s into")
    page.mouse.click(box["x"] + 600, box["y"] + 23)
    assert samples(page) == 1500
    drag(page, "main canvas", (230, 40), (230 + (box["width"] - 242) / 3, 40))
    assert samples(page) == pytest.approx(500, abs=10)
    enter(page, "#from", "0")
    assert samples(page) == pytest.approx(1500, abs=10)


def test_threads_and_kinds(page):
    page.select_option("#group", "thread")
    expect_box(page, "app (7) · 3.90 s", 0.5, 1)
    page.select_option("#thread", HOSTILE_AS_TEXT)
    expect_box(page, f"{HOSTILE_AS_TEXT} · 100 ms, 100 samples, 100.00%", 0.5, 2)
    expect(page.locator("#title")).to_have_text(HOSTILE_AS_TEXT)
    page.select_option("#thread", "")
    press(page, "Functions", "tab")
    press(page, "Kernel")
    assert ["25.00%", "1.00 s", "25.00%", "parse"] in rows(page, "functions")
    press(page, "My code")
    assert names(page) == ["draw", "main", "parse", "render"]


def totals(page):
    """Each function's total, in percent."""
    cells = page.locator("#functions tbody tr").evaluate_all(
        "(rows) => rows.map(({ cells }) => [cells[3]?.title, cells[2]?.textContent])"
    )
    return {title.split("\n")[0]: float(total[:-1]) for title, total in cells if title}


@pytest.mark.usefixtures("root")
def test_each_event_has_its_own_shares(show, build):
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
    reload(page)
    expect(page.locator("#event")).to_have_value("faults")
    page.select_option("#event", "cpu-clock")
    expect(page.locator("#quality")).to_contain_text(f"{ticks:,} taken")

    page = show("second.html")
    expect(page.locator("#event option")).to_have_text(["faults"])
    expect(page.locator("#facts")).to_contain_text(f"{faults:,} faults in")


def test_one_event_without_labels_has_neither_menu(page):
    expect(page.locator("#thread")).to_be_visible()
    expect(page.locator("#event")).to_be_hidden()
    expect(page.locator("#label")).to_be_hidden()


def test_samples_of_unequal_weight_have_a_wider_margin(show):
    tkb = Tkb()
    metric = tkb.row(METRICS, tkb.string("page-faults"), tkb.string("events"))
    row = (1, tkb.thread("app"), tkb.stack(["main"]), 0, metric, 0)
    tkb.tables[SAMPLES] = [(0, weight, *row) for weight in [1] * 300 + [1_000_000] * 100]
    page = show(page_of(tkb))
    press(page, "Quality", "tab")

    expect(page.locator("#quality")).to_contain_text("at most 9.8 points")


def test_labels(show):
    tkb = Tkb()
    tkb.add_samples("app", ["main", "work"], 100, period_ns=1_000_000)
    label = tkb.row(LABELS, 0, tkb.string("route"), tkb.string(HOSTILE))
    tkb.tables[SAMPLES][70:] = [(*row[:5], label, *row[6:]) for row in tkb.tables[SAMPLES][70:]]
    page = show(page_of(tkb))

    expect(page.locator("#label option")).to_have_text(["All labels", f"route={HOSTILE_AS_TEXT}"])
    page.select_option("#label", index=1)
    assert samples(page) == 30
    press(page, "Timeline", "tab")
    box = page.locator("main canvas").bounding_box()
    page.mouse.move(box["x"] + 230 + (box["width"] - 242) * 90 / 99, box["y"] + 40)
    expect(page.locator("#tip")).to_contain_text(f"route={HOSTILE_AS_TEXT}")
    page.select_option("#label", "")
    page.select_option("#group", "label:route")
    press(page, "Flame graph", "tab")
    expect_box(page, f"{HOSTILE_AS_TEXT} · 30.0 ms", 0.1, 1)
    expect_box(page, "[no route] · 70.0 ms", 0.9, 1)


def test_source(page):
    press(page, "Source", "tab")

    expect(page.locator("header")).to_contain_text("embeds 1 source file")
    assert ["15.00%", "10", "line 10;"] in rows(page, "source")
    assert ["10.00%", "10.00%", "12", "line 12;"] in rows(page, "source")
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
    expect(show(page_of(Tkb())).locator("main")).to_contain_text("no samples. Record for longer")


@pytest.mark.parametrize("name", ["shop.folded", "shop.pb.gz"])
def test_stacks_from_another_tool_are_not_called_whole(show, name):
    write_shop()
    takibi("report", "-o", name)
    takibi("report", name, "-o", "given.html")

    expect(show("given.html").locator("body")).to_contain_text("stacks as given")


def test_the_opening_leads_to_what_matters(show):
    tkb, source = Tkb(), Path("a.c").resolve()
    tkb.add_samples("app", [("main", source, 1), ("sum", source, 7), "copy_[k]"], 600, period_ns=MS)
    tkb.add_wait(
        "app", [("main", source, 2), ("charge", source, 9)], 400, {"wait": "lock"}, period_ns=MS
    )
    for key, number in {"mode": 1, "frequency_hz": 1000}.items():
        tkb.add_fact(key, number)
    page = show(page_of(tkb))

    findings = page.locator(".finding")
    expect(findings).to_have_text(["400 ms wait: lock a.c:9 charge", "60.00% a.c:7 sum"])
    findings.last.click()
    expect(page.locator("#source [aria-selected=true]")).to_have_text("60.00%7")
    go(page, -1)
    findings.first.click()
    expect(page.locator("#chosen")).to_contain_text("charge400 ms, 100.00%")


def test_functions_with_one_name_have_each_their_source(show):
    for name, blank_lines, rounds in (("small", 2, 2), ("large", 4, 17)):
        loop = f"for (volatile int i = 0; i < {rounds}0000000; i++);"
        Path(f"{name}.c").write_text(
            "\n" * blank_lines
            + f"static void process(void) {{ {loop} }}\nvoid {name}(void) {{ process(); }}\n"
        )
    Path("main.c").write_text(
        "void small(void), large(void);\nint main(void) { small(); large(); }\n"
    )
    run("gcc", "-g", "small.c", "large.c", "main.c")
    record("-F", 999, "-o", "takibi.html", "./a.out")
    page = show("takibi.html", "view=source")
    line = page.locator("#source [aria-selected=true]")

    expect(page.locator("#functions .inner").first).to_have_text("process (large.c)")
    expect(line).to_contain_text(re.compile("%5static .* 170000000"))
    page.locator("#functions tr", has_text="process (small.c)").click()
    reload(page)
    expect(line).to_contain_text(re.compile("%3static .* 20000000"))


def test_my_code_and_its_instructions(show, build):
    record("-F", 999, build("sorts.cpp", "-g", compiler="g++"))
    takibi("report", "-o", "takibi.html")
    listed = json.loads(takibi("report", "--kind", "mine", "--json").stdout)["functions"]
    page = show("takibi.html", "view=functions")
    assert any("std::" in name for name in names(page))

    press(page, "My code")
    assert not [name for name in names(page) if name.startswith(("std::", "__gnu_cxx"))]
    assert rows(page, "functions")[0][-1].startswith(listed[0]["short_name"])
    press(page, "Lines")
    expect(page.locator("#instructions [aria-selected=true]")).to_contain_text("%")
    expect(page.locator("#instructions")).to_contain_text("↑")


def test_the_side_pane_follows(page):
    chosen = page.locator("#chosen b")
    page.select_option("#group", "thread")
    with shift(page):
        page.mouse.click(*place(page, 0.005, 1))
    expect(chosen).to_have_text(HOSTILE_AS_TEXT)
    page.select_option("#thread", "")
    page.locator("#functions tr", has_text="nap").click()
    page.locator("#callees tr", has_text="[wait: other]").click()
    assert (names(page), chosen.inner_text()) == (["nap", "main"], "nap")
    page.select_option("#wait", "")
    page.locator("#functions tr", has_text="read").click()
    press(page, "Kernel")
    expect(chosen).to_have_text("draw")
    page.fill("#search", "pars")
    expect(chosen).to_have_text("parse")


def test_every_caller_is_listed_and_a_chosen_row_is_in_sight(show):
    tkb = Tkb()
    for n in range(300):
        tkb.add_samples("app", [f"busy_{n}"], 2)
    for n in range(9):
        tkb.add_samples("app", [f"caller_{n}", "shared"], 1)
    page = show(page_of(tkb), "view=functions")

    assert sorted(names(page, "callers")) == [f"caller_{n}" for n in range(9)]
    page.locator("#callers tr", has_text="caller_8").click()
    row = page.locator("#functions [aria-selected=true]")
    expect(row).to_contain_text("caller_8")
    assert 0 < row.bounding_box()["y"] < 700 - 40


def test_a_wait_says_how_long_it_was_and_a_slip_is_a_click(page):
    press(page, "Timeline", "tab")
    box = page.locator("main canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 50, box["y"] + 40)
    expect(page.locator("#tip")).to_contain_text(
        "wait: other for 1.00 sstarts 3.00 s into the recording"
    )
    drag(page, "main canvas", (50, 40), (54, 40))
    assert (samples(page), sorted(state(page))) == (3900, ["thread", "view"])


def test_a_band_of_the_heat_map(show):
    tkb = Tkb()
    for _ in range(4):
        tkb.add_samples("app", ["burst"], 100, period_ns=MS)
        tkb.add_samples("app", ["steady"], 900, period_ns=MS)
    page = show(page_of(tkb), "view=heat")
    row = (page.locator("#heat").bounding_box()["height"] - 22) / 50
    drag(page, "#heat", (70, 22 + 0.5 * row), (60 + 90 * 3.5, 22 + 4.5 * row))
    press(page, "Functions", "tab")

    assert (samples(page), names(page)) == (400, ["burst"])
    press(page, "Undo: 0 to 100 ms of each second")
    assert samples(page) == 4000


def test_the_options_of_report_apply(show):
    write_shop()
    takibi("report", "--lines", "--by", "thread", "-o", "takibi.html")
    page = show("takibi.html")

    expect_box(page, "app · 3.90 s", 0.5, 1)
    expect_box(page, "main (shop.c:90)", 0.5, 2)


def test_a_zoom_outlasts_my_code(page):
    press(page, "My code")
    page.mouse.click(*place(page, 0.9, 2))
    press(page, "My code")

    expect_box(page, "render · 1.90 s, 1,900 samples, 47.50% of all, 100.00% of the zoom", 0.1, 2)


def test_a_renamed_thread_has_one_track(show):
    tkb = Tkb()
    tkb.add_samples("starting", ["main"], 100, period_ns=MS)
    tkb.add_samples("serving", ["main"], 300, period_ns=MS)
    tkb.add_samples("other", ["main"], 50, tid=8, period_ns=MS)
    page = show(page_of(tkb), "view=timeline")
    page.locator("main canvas").hover(position={"x": 50, "y": 40})

    expect(page.locator("#tip")).to_have_text("servingthread 7 of process 7also called starting")
    page.locator("main canvas").click(position={"x": 50, "y": 40})
    assert samples(page) == 400


def test_what_finds_nothing_says_why(page):
    page.fill("#search", "(parse")
    expect(page.locator("#matched")).to_contain_text("Not a regular expression")
    page.fill("#search", "absent")
    press(page, "Functions", "tab")
    expect(page.locator("main")).to_contain_text("No function matches “absent”")
    press(page, "Clear the search")
    enter(page, "#from", "3")
    enter(page, "#to", "1")
    expect(page.locator("main")).to_contain_text("the range ends at 1 s and starts at 3 s")
    enter(page, "#from", "0.999")
    expect(page.locator("#facts")).to_contain_text("1 sample of")


def test_in_time_order(page):
    press(page, "In time")

    expect_box(page, "parse · about 1.00 s · from 0 ns to 1.00 s", 0.1, 2)
    expect_box(page, "read · about 400 ms · from 2.50 s to 2.90 s", 0.7, 3)
    expect_box(page, "nap", 0.9, 2)
    page.mouse.click(*place(page, 0.5, 2))
    assert samples(page) == pytest.approx(1900, abs=4)


def test_transforms(page):
    def undo(text):
        reload(page)
        press(page, f"Undo: {text}")

    act_on_box(page, "Focus on it", 0.9, 2)
    expect_box(page, "render · 1.90 s, 1,900 samples, 100.00%", 0.1, 1)
    undo("Only under render")
    act_on_box(page, "Merge into its caller", 0.9, 2)
    expect_box(page, "draw · 1.50 s", 0.1, 2)
    undo("Merged render")
    act_on_box(page, "Drop its samples", 0.9, 2)
    assert samples(page) == 2100
    undo("Without render")
    act_on_box(page, "Collapse its recursion", 0.3, 2)
    expect_box(page, "read · 600 ms", 0.3, 3)
    undo("Recursion collapsed: parse")
    assert not state(page)


def test_a_package_is_collapsed(show):
    frames = [
        "main (app.py:1)",
        *(f"{n} (/venv/site-packages/flask/app.py:2)" for n in "ab"),
        "mine (app.py:3)",
    ]
    Path("py.folded").write_text(f"{';'.join(frames)} 10\n")
    takibi("report", "py.folded", "-o", "takibi.html")
    page = show("takibi.html")
    act_on_box(page, "Collapse flask", 0.5, 3)

    expect_box(page, "a (", 0.5, 2)
    expect_box(page, "mine (", 0.5, 3)


def test_markers(show):
    tkb = Tkb()
    tkb.add_samples("app", ["main"], 1000, period_ns=MS)
    for n in range(50):
        tkb.add_marker(tkb.thread("app"), "sql", 10 * n * MS, 2 * MS)
    tkb.add_marker(tkb.thread("app"), HOSTILE, 600 * MS, 300 * MS)
    page = show(page_of(tkb), "view=timeline")

    assert rows(page, "markers") == [
        ["1", "300 ms", "300 ms", f"{HOSTILE_AS_TEXT} "],
        ["50", "100 ms", "2.00 ms", "sql "],
    ]
    page.fill("#marker-search", "img")
    page.locator("#markers tbody tr").click()
    assert samples(page) == 300


def test_a_stack_is_copied(page):
    page.evaluate(
        "addEventListener('copy', ({ clipboardData }) => (copied = clipboardData.getData('text/plain')))"
    )
    act_on_box(page, "Copy its stack", 0.6, 3)

    assert page.evaluate("copied") == "draw\nrender\nmain\n"


@pytest.mark.parametrize(
    ("tab", "text"), [("Flame graph", "render"), ("Timeline", "</script>"), ("Heat map", "100 ms")]
)
def test_a_view_is_saved_as_svg(page, tab, text):
    page.evaluate("void (URL.createObjectURL = (blob) => ((saved = blob), 'javascript:'))")
    page.evaluate("void (HTMLAnchorElement.prototype.click = () => {})")
    press(page, tab, "tab")
    press(page, "Save as SVG")
    picture = ElementTree.fromstring(page.evaluate("saved.text()"))

    assert {element.tag.partition("}")[2] for element in picture} == {"title", "rect", "text"}
    assert text in "".join(picture.itertext())


def test_a_thread_name_is_not_cut_inside_a_character(build):
    Path("x火火火火火").symlink_to(build("slower.c"))

    assert {stack.thread for stack in record("-d", 0.3, "./x火火火火火", 1).stacks} <= {
        "x火火火火",
        "takibi",
    }
