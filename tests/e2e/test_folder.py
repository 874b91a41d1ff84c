"""Reading a rolling folder: with report and diff, and in a real browser."""

import json
import os
import time
from pathlib import Path

import pytest
from agents import recordings, write_minute
from made import write_shop
from playwright.sync_api import expect
from support import TAKIBI, Recording, takibi

# 2026-03-01 03:00 UTC
START = 1772334000
QUIET = {
    ("service=web host=a", "render"): 20,
    ("service=webhooks host=a", "deliver"): 5,
    ("service=db@1 host=b", "scan"): 10,
}


@pytest.fixture
def night(monkeypatch):
    """From 03:00 to 03:16, less 03:05 to 03:10. At 03:12 the web service takes to backtracking."""
    monkeypatch.setenv("TZ", "UTC")
    for minute in (*range(5), *range(10, 16)):
        incident = {("service=web host=a", "backtrack"): 50} if minute == 12 else {}
        write_minute(START + 60 * minute, QUIET | incident)


def count(*options, name=None, path="folder"):
    return Recording(path, *options).count(name)


def test_times(night, monkeypatch):
    incident = ["--since", "2026-03-01 03:12", "--until", "03:13"]
    whole = Recording("folder").summary

    assert (whole["samples"], whole["duration_ns"]) == (11 * 60 * 35 + 3000, 16 * 60e9)
    assert whole["threads"] == 1
    assert count(*incident) == 60 * 85
    assert "From 2026-03-01 03:12:00 to 03:13:00" in takibi("report", "folder", *incident).stdout
    assert count("--since", START + 4 * 60 + 30, "--until", "2026-03-01T03:10:10.0Z") == 40 * 35
    assert count("--until", "2026-03-01T12:00:01+09:00") == 35
    assert count("--since", "2026-03-01", "--from", "12m", "--to", "13m", name="backtrack") == 3000
    assert count("--since", "2026-03-01 03:00:45", path=recordings()[0]) == 15 * 35
    monkeypatch.setenv("TZ", "JST-9")
    assert count("--since", "2026-03-01 12:12", "--until", "12:12:30", name="backtrack") == 1500


def test_times_from_now(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    now = int(time.time())
    for age in (600, 3 * 3600, 23 * 3600, 50 * 3600):
        write_minute(now - age, {("service=web", "render"): 1})
    yesterday = time.strftime("%H:%M", time.gmtime(now - 23.5 * 3600))

    for since, minutes in {"1h": 1, "4h ago": 2, "-1d": 3, yesterday: 3, "3d": 4}.items():
        assert count(f"--since={since}", "--until", "now") == 60 * minutes
    assert count("--until", "2d") == 60


def test_times_of_yesterday(monkeypatch):
    now = int(time.time())
    # A zone in which it is about noon, so that the day does not change during the test.
    hours_west = now // 3600 % 24 - 12
    monkeypatch.setenv("TZ", f"NOON{hours_west:+}")
    midnight = now - (now - hours_west * 3600) % 86400
    write_minute(midnight - 86400 + 3 * 3600 + 12 * 60, {("service=web", "render"): 1})
    write_minute(midnight + 3600, {("service=web", "render"): 2})

    for since, samples in {
        "yesterday": 180,
        "yesterday 03:12:30": 150,
        "yesterday 03:13": 120,
        "today": 120,
        "01:00:45": 30,
    }.items():
        assert count("--since", since) == samples


def test_labels(night):
    assert count("--label", "service=web") == 11 * 60 * 20 + 3000
    assert count("--label", "service=web.*", "--label", "host=a") == 11 * 60 * 25 + 3000
    assert count(path="folder@service=db@1@..2026-03-01T03:02Z@host=b") == 2 * 60 * 10


def test_two_ranges_are_compared(night):
    before, after = (f"folder@2026-03-01T03:{n}..03:{n + 1}" for n in (11, 12))
    diff = json.loads(takibi("diff", before, after, "--label", "service=web", "--json").stdout)

    assert (diff["before"], diff["after"]) == (1200, 4200)
    assert {f["name"]: f["note"] for f in diff["functions"]}["backtrack"] == "new"


def test_damage_costs_one_recording(night):
    recordings()[3].write_bytes(recordings()[3].read_bytes()[:-9] + b"123456789")
    Path("folder/empty.tkb").touch()
    done = takibi("report", "folder", "--json", status=1)

    assert recordings()[3].name in done.stderr
    assert json.loads(done.stdout)["samples"] == 10 * 60 * 35 + 3000


def test_mistakes(night):
    os.mkdir("empty")
    write_shop()

    for words, status, message in [
        (["empty"], 1, "has no recordings"),
        (["folder", "--since", "2026-03-02"], 1, "first recording began at 2026-03-01 03:00:00"),
        (["folder", "--label", "service=none"], 1, "no such samples"),
        (["folder@later"], 1, "neither SINCE..UNTIL nor KEY=VALUE"),
        (["folder", "--since", "soon"], 2, "not a time"),
        (["folder", "--since", "2026-02-30"], 2, "not a time"),
        (["folder", "--since", "15"], 2, "not a time"),
        (["folder", "--since", "1h", "--until", "2h"], 2, "must come before"),
        (["takibi.tkb", "--since", "1h"], 1, "does not say when"),
    ]:
        assert message in takibi("report", *words, status=status).stderr


def drag(page, first_minute, last_minute):
    """The chart has 16 minutes, after a scale of 44 pixels."""
    box = page.locator("#chart").bounding_box()
    places = [box["x"] + 44 + (box["width"] - 44) * n / 16 for n in (first_minute, last_minute)]
    page.mouse.move(places[0], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(places[1], box["y"] + 80)
    page.mouse.up()


def test_the_page(night, spawn, browser):
    write_minute(START + 60 * 15 + 1, QUIET).write_bytes(b"")
    url = spawn(TAKIBI, "serve", "folder").stdout.readline().split()[-1]
    faults = []

    with browser.new_page(
        viewport={"width": 1300, "height": 800}, timezone_id="Asia/Tokyo"
    ) as page:
        expect.set_options(timeout=30000)
        page.on("pageerror", faults.append)
        page.goto(url)
        viewer = page.frame_locator("#profile")
        expect(page.locator("#legend button")).to_have_text(["web", "db@1", "webhooks"])
        expect(viewer.locator("#facts")).to_contain_text("26,100 samples")
        page.locator("#chart").hover(position={"x": 44 + (1276 - 44) * 12.5 / 16, "y": 80})
        expect(page.locator("#tip")).to_contain_text("web: 0.7 cores")

        drag(page, 13.2, 11.8)
        expect(viewer.locator("#title")).to_contain_text("03:11:4")
        page.locator("#from").fill("2026-03-01T12:12")
        page.locator("#to").fill("2026-03-01T12:13")
        expect(viewer.locator("#facts")).to_contain_text("5,100 samples")
        page.get_by_role("button", name="web", exact=True).click()
        expect(viewer.locator("#facts")).to_contain_text("4,200 samples")
        page.get_by_role("button", name="Compare").click()
        drag(page, 1, 3)
        expect(viewer.locator("#title")).to_contain_text("→")
        viewer.get_by_role("tab", name="Functions").click()
        expect(viewer.locator("tbody tr", has_text="backtrack").first).to_contain_text("+71.43")

        page.reload()
        page.get_by_role("button", name="service=web").click()
        page.locator("#by").select_option("host")
        expect(page.locator("#legend button")).to_have_text(["a", "b"])
        write_minute(START + 16 * 60, {("service=new host=c", "boot"): 1})
        page.get_by_role("button", name="All", exact=True).click()
        expect(page.locator("#legend button")).to_have_text(["a", "b", "c"])
        assert page.request.get(f"{url}view?part=x/../../takibi.tkb").status == 503
    assert not faults
