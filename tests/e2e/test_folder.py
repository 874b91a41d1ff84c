"""Reading a rolling folder with report and diff."""

import json
import os
import time
from pathlib import Path

import pytest
from agents import START, recordings, write_minute, write_night
from made import write_shop
from support import Recording, takibi


@pytest.fixture
def night(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    write_night()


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
