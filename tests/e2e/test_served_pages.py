"""The pages of `takibi serve`, in real browsers."""

import urllib.error
import urllib.request
from pathlib import Path

import pytest
from agents import QUIET, START, recordings, write_minute, write_night
from made import write_shop
from pages import assert_accessible, assert_fits, drag, go, press, reload, rows
from playwright.sync_api import expect
from support import TAKIBI


@pytest.fixture
def serve(spawn, monkeypatch):
    """In a zone that is not the browser's."""
    monkeypatch.setenv("TZ", "EST5")
    return lambda path: spawn(TAKIBI, "serve", path).stdout.readline().split()[-1]


@pytest.fixture
def page(serve, show):
    write_night()
    return show(serve("folder"), width=1300, height=800, timezone_id="Asia/Tokyo")


def viewer_in(page):
    return page.frame_locator("#profile")


def choose(page, first_minute, last_minute):
    """The chart has 16 minutes, after a scale of 44 pixels."""
    width = page.locator("#chart").bounding_box()["width"] - 44
    drag(page, "#chart", *((44 + width * n / 16, 80) for n in (first_minute, last_minute)))


def test_ranges_and_labels(page):
    viewer = viewer_in(page)
    expect(page.locator("#legend button")).to_have_text(["web", "db@1", "webhooks"])
    expect(viewer.locator("#facts")).to_contain_text("26,100 samples")
    page.locator("#chart").hover(position={"x": 44 + (1276 - 44) * 12.5 / 16, "y": 80})
    expect(page.locator("#tip")).to_contain_text("web: 0.7 cores")

    choose(page, 13.2, 11.8)
    expect(viewer.locator("#title")).to_contain_text("2026-03-01 12:11:4")
    expect(viewer.locator("#title")).to_contain_text("UTC+0900")
    page.locator("#from").fill("2026-03-01T12:12")
    page.locator("#to").fill("2026-03-01T12:13")
    expect(viewer.locator("#facts")).to_contain_text("5,100 samples")
    press(page, "web")
    expect(viewer.locator("#facts")).to_contain_text("4,200 samples")
    page.locator("#from").fill("2026-03-01T12:14")
    expect(page.locator("#notice")).to_contain_text("From must come before To")

    reload(page)
    page.get_by_role("button", name="service=web").click()
    page.locator("#by").select_option("host")
    expect(page.locator("#legend button")).to_have_text(["a", "b"])


def test_a_comparison_runs_from_the_earlier_to_the_later_and_by_the_second(page):
    viewer = viewer_in(page)
    write_minute(START + 6 * 60, {("service=web host=a", "render"): 10})
    write_minute(START + 8 * 60, {("service=web host=a", "render"): 50})
    choose(page, 6.1, 6.9)
    press(page, "Compare")
    choose(page, 8.25, 8.75)
    expect(viewer.locator("#title")).to_contain_text("→")
    press(viewer, "Functions", "tab")

    before, after, _, _, verdict, name = rows(viewer, "functions")[0]
    assert (before, after, name) == ("100 ms/s", "500 ms/s", "render")
    assert verdict != "noise"
    press(viewer, "Swap")
    assert rows(viewer, "functions")[0][:2] == [after, before]


def test_a_new_range_keeps_the_tab_and_the_search(page):
    viewer = viewer_in(page)
    press(viewer, "Functions", "tab")
    viewer.locator("#search").fill("scan")
    choose(page, 1, 2)

    expect(viewer.locator("#title")).to_contain_text("to 12:02:0")
    expect(viewer.locator("#functions .inner")).to_have_text(["scan"])
    go(page, -1)
    expect(viewer.locator("#facts")).to_contain_text("26,100 samples")
    go(page, -1)
    expect(viewer.locator("#search")).to_have_value("")


@pytest.mark.thorough
def test_the_graph_follows_the_chart(serve, show):
    Path("folder").mkdir()
    Path("folder/other.folded").write_text("main 1\n")
    page = show(serve("folder").rstrip("/"))
    expect(page.locator("#prompt")).to_contain_text("no recordings of takibi's agent")

    write_minute(START, QUIET)
    expect(viewer_in(page).locator("#facts")).to_contain_text("2,100 samples", timeout=60000)


def test_what_cannot_be_shown_is_explained(page):
    choose(page, 6, 9)
    expect(page.locator("#prompt")).to_contain_text("no samples in this range. Drag over")

    damaged = recordings()[3]
    damaged.write_bytes(damaged.read_bytes()[:-9] + b"123456789")
    write_minute(START + 6 * 60, QUIET, mode="wall")
    choose(page, 0.1, 15.9)
    expect(page.locator("#notice")).to_contain_text(f"damaged: {damaged.name}")
    expect(viewer_in(page).locator("#notice")).to_contain_text("CPU")


def test_awkward_labels_on_a_phone_in_the_dark(serve, show):
    odd, long = "a@b=c", "x" * 300
    write_minute(START, {(f"service={odd}", "first"): 20, (f"service={long}", "second"): 10})
    page = show(serve("folder"), width=400)
    viewer = viewer_in(page)
    for value, count in ((odd, "1,200"), (long, "600")):
        press(page, value)
        expect(viewer.locator("#facts")).to_contain_text(f" {count} samples")
        assert_fits(page)
        page.locator("#chips button").click()
    assert_accessible(page)

    press(page, "Light or dark")
    for each in (page, viewer):
        expect(each.locator("html")).to_have_attribute("data-theme", "dark")
    assert_accessible(page)


def test_a_file_that_is_gone_or_damaged(serve, show):
    write_shop()
    page = show(serve("takibi.tkb"))
    expect(page.locator("#notice")).to_be_hidden()

    for spoil in (lambda path: path.write_bytes(b"\x89TKB"), Path.unlink):
        spoil(Path("takibi.tkb"))
        reload(page)
        expect(page.locator("#notice")).to_contain_text("takibi.tkb")


def test_nothing_outside_the_folder_is_served(serve):
    write_night()
    write_shop()
    write_minute(START + 60 * 15 + 1, QUIET).write_bytes(b"")

    with pytest.raises(urllib.error.HTTPError, match="503"):
        urllib.request.urlopen(f"{serve('folder')}view?part=x/../../takibi.tkb")
