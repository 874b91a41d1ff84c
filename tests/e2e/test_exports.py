"""Other tools' own readers, on what takibi exports."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest
from breadth import BREADTH
from made import HOSTILE_AS_TEXT, write_shop
from needs import prepare
from playwright.sync_api import expect
from support import READERS, ROOT, Recording, record, run, takibi, wait_until


@pytest.fixture(params=["made", "real"])
def costs(request, build):
    """Self and total by name, for the thread called app. The made one has a thread with no samples."""
    if request.param == "made":
        write_shop()
    else:
        record(build("inlined.c", "-g", name="app"), 0.3)
    functions = Recording("takibi.tkb", "--thread", "^app$").summary["functions"]
    names = [row["name"] for row in functions]
    return {
        row["name"]: (row["self"], row["total"])
        for row in functions
        if names.count(row["name"]) == 1
    }


def test_pprof(costs):
    takibi("report", "-o", "a.pb.gz")
    options = [
        "-symbolize=none",
        "-top",
        "-sample_index=samples",
        "-nodefraction=0",
        "-tagfocus=thread=^app$",
    ]
    table = run("go", "tool", "pprof", *options, "a.pb.gz").stdout
    found = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", table, re.M)

    assert costs.items() <= {name: (int(own), int(total)) for own, total, name in found}.items()
    assert takibi("report", "a.pb.gz", "-o", "-").stdout == takibi("report", "-o", "-").stdout


def test_reading_what_go_writes():
    Path("main.go").write_text(
        'package main\nimport ("os"; "runtime/pprof"; "time")\n'
        "func main() { pprof.StartCPUProfile(os.Stdout)\n"
        "for start := time.Now(); time.Since(start) < time.Second/2; {}\npprof.StopCPUProfile() }"
    )
    Path("go.pprof").write_bytes(run("go", "run", "main.go", text=False, errors=None).stdout)
    table = run("go", "tool", "pprof", "-top", "-sample_index=samples", "go.pprof").stdout
    recording = Recording("go.pprof")

    assert recording.count("main.main") == int(re.search(r"(\d+) +\S+% +main.main", table)[1]) > 0
    assert recording.summary["frequency_hz"] == 100
    Path("cut").write_bytes(gzip.decompress(Path("go.pprof").read_bytes())[:-3])
    assert "cut short" in takibi("report", "cut", status=1).stderr


@pytest.mark.skipif(BREADTH == "once", reason="it needs Node 24, which only --ci installs")
def test_firefox(costs, spawn):
    prepare("readers")
    prepare("node", "24")
    takibi("report", "-o", "a.json.gz")
    reader = READERS / ".bin/profiler-cli"
    env = os.environ | {
        "PATH": f"{ROOT}/build/nodes/24/bin:{os.environ['PATH']}",
        "PROFILER_CLI_SESSION_DIR": os.getcwd(),
    }

    def ask(*words, status=0):
        return run(reader, *words, "--session", "s", env=env, status=status)

    # Its command `load` gives this daemon only half a second to start.
    spawn(reader, "--daemon", Path("a.json.gz").resolve(), "--session", "s", env=env)
    # A question that comes while it starts can remove its socket. It writes this file last.
    wait_until(Path("current.txt").exists)
    wait_until(lambda: ask("profile", "info", status=None).returncode == 0)
    processes = json.loads(ask("profile", "info", "--json").stdout)["processes"]
    (handle,) = (t["threadHandle"] for p in processes for t in p["threads"] if t["name"] == "app")
    found = json.loads(ask("thread", "functions", "--thread", handle, "--json").stdout)
    markers = ask("thread", "markers", "--thread", handle).stdout

    assert (
        costs.items()
        <= {
            row["name"]: (row["selfSamples"], row["totalSamples"]) for row in found["functions"]
        }.items()
    )
    assert ("request" in markers) == ("draw" in costs)


def test_firefox_takes_managed_frames_for_javascript():
    write_shop()
    thread = json.loads(takibi("report", "--format", "firefox").stdout)["threads"][0]
    functions = zip(thread["funcTable"]["name"], thread["funcTable"]["isJS"], strict=True)

    assert [thread["stringArray"][name] for name, is_js in functions if is_js] == ["draw"]
    assert {10, 12, 50, 51, 90} <= set(thread["frameTable"]["line"])


def test_speedscope(costs, browser):
    prepare("readers")
    takibi("report", "-o", "a.speedscope.json")
    with browser.new_page(viewport={"width": 1200, "height": 900}) as page:
        page.goto((READERS / "speedscope/dist/release/index.html").as_uri())
        page.set_input_files("#file", "a.speedscope.json")
        page.get_by_text("Sandwich").click()
        for name, (own, total) in sorted(costs.items(), key=lambda item: -item[1][0])[:3]:
            row = page.locator("tr").filter(has=page.get_by_text(name, exact=True))
            expect(row).to_have_text(re.compile(rf"^{total:,} \(.*\){own:,} \("), timeout=30000)


@pytest.mark.parametrize(
    "words",
    [["--format", name] for name in ("folded", "firefox", "speedscope", "svg")]
    + [[], ["--json"], ["--tree"], ["--callers", "img"], ["--source", "img"]],
    ids=" ".join,
)
def test_names_stay_text(words):
    write_shop()
    text = takibi("report", *words, errors="strict").stdout

    assert "\x1b" not in text
    if text.startswith("{"):
        assert json.dumps(HOSTILE_AS_TEXT) in json.dumps(json.loads(text))
    elif "svg" in words:
        assert "<img" not in text
    else:
        assert HOSTILE_AS_TEXT in text
