"""The profiles that come as JSON: V8's, Stackprof's, speedscope's and the Firefox Profiler's."""

import collections
import gzip
import json
import re
from pathlib import Path

import nodes
import pytest
from made import write_shop
from perfs import counts
from playwright.sync_api import expect
from support import Recording, data_in_viewer, run, takibi

STACKPROF = """
require "json"; require "set"; require "stackprof"
def gather = Array.new(20_000, &:to_s).to_set
result = StackProf.run(mode: ARGV[0].to_sym, raw: ARGV[1] == "raw", interval: 1000) do
  30.times { gather }
  sleep 0.05
end
File.write("a.json", JSON.generate(result))
StackProf::Report.new(result).print_stackcollapse if result[:raw]
"""


def saved(document, *options):
    Path("in.json").write_text(json.dumps(document))
    return Recording("in.json", *options)


def rows_of(recording):
    return {row["name"]: row for row in recording.summary["functions"]}


def folded(path, *options):
    return takibi("report", path, "-o", "-", *options).stdout


def refusal(text):
    Path("in.json").write_text(text if isinstance(text, str) else json.dumps(text))
    return takibi("report", "in.json", status=1).stderr


def v8_node(number, name, url="", line=-1, **more):
    call = {"functionName": name, "url": url, "lineNumber": line, "columnNumber": line}
    return {"id": number, "callFrame": call, **more}


def v8_profile(**changes):
    lines = [{"line": 12, "ticks": 3}, {"line": 14, "ticks": 1}]
    return {
        "nodes": [
            v8_node(1, "(root)", children=[2, 6, 7]),
            v8_node(2, "", "file:///my%20shop/app.js", 0, children=[3, 4]),
            v8_node(3, "total", "file:///my%20shop/app.js", 9, positionTicks=lines),
            v8_node(4, "", "file:///my%20shop/node_modules/@a/b/c.js", 4, children=[5]),
            v8_node(5, "sort"),
            v8_node(6, "(idle)"),
            v8_node(7, "(garbage collector)"),
        ],
        "startTime": 5000,
        "endTime": 15000,
        "samples": [3, 3, 3, 3, 6, 5, 7],
        # The sample of sort was taken before the idle one.
        "timeDeltas": [1000, 1000, 1000, 1000, 3000, -2000, 3000],
    } | changes


def speedscope(*profiles):
    frames = [
        {"name": "<module>", "file": "/shop/app.py", "line": 3},
        {"name": "loads", "file": "/venv/lib/python3.12/site-packages/yaml/x.py", "line": 7},
    ]
    return {"shared": {"frames": frames}, "profiles": list(profiles)}


def sampled(samples, weights, unit="none"):
    return {"type": "sampled", "name": "t", "unit": unit, "samples": samples, "weights": weights}


def evented(*events):
    rows = [dict(zip(("type", "frame", "at"), event, strict=True)) for event in events]
    return {"type": "evented", "name": "t", "unit": "milliseconds", "events": rows}


def test_what_node_writes(node):
    script = nodes.SCRIPTS / "shares.js"
    run(node.program, "--cpu-prof", "--cpu-prof-name=a.cpuprofile", script, 0.1, input="")
    theirs = json.loads(Path("a.cpuprofile").read_text())
    names = {row["id"]: row["callFrame"]["functionName"] for row in theirs["nodes"]}
    hits = collections.Counter(names[number] for number in theirs["samples"])
    recording = Recording("a.cpuprofile", "--weight", "samples")
    rows = rows_of(recording)

    assert sum(event["samples"] for event in recording.summary["events"]) == hits.total()
    assert rows["[garbage collection]"]["self"] == hits["(garbage collector)"]
    for name in ("compare", "count", "sorts"):
        assert rows.get(name, {"self": 0})["self"] == hits[name]
    assert [rows["sorts"][key] for key in ("kind", "origin", "binary")] == [
        *("javascript", "app", str(script))
    ]
    assert "stdlib" in {row["origin"] for row in rows.values()}


def test_v8s_times_lines_and_origins():
    recording = saved({"profile": v8_profile()})
    rows = rows_of(recording)

    assert counts(folded("in.json", "--lines")) == {
        "JavaScript;(top level):1;total:12": 3_000_000,
        "JavaScript;(top level):1;total:14": 1_000_000,
        "JavaScript;(top level):1;(anonymous:5):5;sort": 2_000_000,
        "JavaScript;[garbage collection]": 7_000_000 // 6,
    }
    assert recording.viewed("--event", "idle").summary["states"]["blocked"] == 1_000_000
    assert recording.summary["duration_ns"] == 10_000_000
    assert rows["total"]["binary"] == "/my shop/app.js"
    assert (rows["(anonymous:5)"]["package"], rows["sort"]["origin"]) == ("@a/b", "vm")


@pytest.mark.parametrize("mode", ["cpu", "wall", "object"])
def test_what_stackprof_writes(mode):
    lines = run("/usr/bin/ruby", "-e", STACKPROF, mode, "raw").stdout.splitlines()
    theirs = collections.Counter()
    for stack, _, count in (line.rpartition(" ") for line in lines):
        theirs["ruby;" + stack.replace("(garbage collection)", "[garbage collection]")] += int(
            count
        )
    recording = Recording("a.json")
    summary, rows = recording.summary, rows_of(recording)

    assert counts(folded("a.json", "--weight", "samples")) == theirs
    # Its own count of all samples can have one that it never recorded.
    frames = json.loads(Path("a.json").read_text())["frames"].values()
    assert summary["samples"] == sum(frame["samples"] for frame in frames)
    assert (rows["Object#gather"]["kind"], rows["Object#gather"]["origin"]) == ("ruby", "app")
    assert rows["Array#initialize"]["origin"] == "vm"
    assert (summary["states"]["blocked"] > 0) == (mode == "wall")


def test_stackprof_without_stacks_is_refused():
    run("/usr/bin/ruby", "-e", STACKPROF, "wall", "totals")

    assert "raw: true" in takibi("report", "a.json", status=1).stderr


def test_stackprofs_lines():
    frames = {
        "1": {"name": "a", "file": "/x/gems/rack-3.0.1/a.rb", "line": 2, "lines": {"4": [3, 0]}},
        "2": {"name": "b", "file": "/b.rb", "line": 6, "lines": {"7": [1, 1], "8": [2, 2]}},
    }
    document = {"mode": "cpu", "interval": 500, "frames": frames, "raw": [2, 1, 2, 1, 2, 1, 2, 2]}

    assert rows_of(saved(document))["a"]["package"] == "rack"
    assert folded("in.json", "--lines") == "ruby;a:4;b:6 3\n"
    assert saved(document | {"raw_lines": [2, 4, 7, 1, 2, 4, 8, 2]}).summary["weight"] == 1_500_000
    assert folded("in.json", "--lines") == "ruby;a:4;b:7 1\nruby;a:4;b:8 2\n"


@pytest.mark.parametrize("name", ["a.speedscope.json", "a.json.gz"])
def test_what_takibi_writes(name):
    write_shop()
    takibi("report", "-o", name)
    takibi("report", "--weight", "time", "-o", f"time-{name}")

    assert folded(name) == folded("takibi.tkb")
    assert folded(f"time-{name}") == folded("takibi.tkb", "--weight", "time")
    assert folded(name, "--thread", 8) == folded("takibi.tkb", "--thread", 8)


def test_firefox_keeps_lines_kinds_times_and_markers():
    write_shop()
    takibi("report", "-o", "a.json")
    options = ["--lines", "--annotate", "--by", "tid", "--from", 0.8, "--to", 1.2]
    again = json.loads(takibi("report", "a.json", "--format", "firefox").stdout)["threads"][0]

    assert folded("a.json", *options) == folded("takibi.tkb", *options)
    assert again["stringArray"][again["markers"]["name"][0]] == "request"
    assert (again["markers"]["startTime"], again["markers"]["endTime"]) == ([1000], [2500])


@pytest.mark.parametrize("name", ["a.speedscope.json", "a.json"])
def test_further_events_stay_apart(name):
    Path("in").write_text(
        "a, b 7 1.0: 3 cycles:\n\t1 f (/t)\n\na, b 7 2.0: 5 faults:\n\t2 g (/t)\n"
    )
    takibi("report", "in", "-o", name)

    assert folded(name) == "a, b;f 3\n"
    assert folded(name, "--event", "faults") == "a, b;g 5\n"


def test_firefoxs_newest_version():
    shared = {
        "stringArray": ["0x1f", "draw", "read", "https://shop.example/app.js"],
        "sources": {"filename": [3]},
        "stackTable": {"frame": [0, 1, 2], "prefixOffset": [0, 1, 1]},
        "frameTable": {
            "func": [0, 1, 2],
            "flags": [2, 16, 4],
            "lib": [0, 0, 0],
            "category": [0, 0, 0],
            "line": [0, 9, 0],
        },
        "funcTable": {"name": [0, 1, 2], "flags": [0, 9, 0], "source": [0, 0, 0]},
    }
    samples = {"stack": [2, 1, 2], "timeDeltas": [1, 1, 5], "weight": None}
    meta = {"preprocessedProfileVersion": 75, "categories": [{"name": "Kernel"}]}
    threads = [{"name": "t", "tid": 7, "pid": "6", "samples": samples}]
    document = {"meta": meta, "libs": [{"path": "/lib/x.so"}], "shared": shared, "threads": threads}

    assert rows_of(saved(document))["draw"]["kind"] == "javascript"
    assert counts(folded("in.json", "--lines", "--annotate", "--by", "tid", "--to", 0.003)) == {
        "t-6/7;x.so+0x1f;draw:9": 1,
        "t-6/7;x.so+0x1f;draw:9;read_[k]": 1,
    }
    assert "version 76" in refusal(document | {"meta": {"preprocessedProfileVersion": 76}})


def test_speedscopes_two_forms_agree():
    events = evented(("O", 0, 1), ("O", 1, 2.5), ("C", 1, 6), ("C", 0, 7))
    for profile in (events, sampled([[0], [0, 1], [0]], [0.0015, 0.0035, 1e-3], "seconds")):
        rows = rows_of(saved(speedscope(profile)))

        assert (
            folded("in.json", "--lines") == "t;<module>:3 2500000\nt;<module>:3;loads:7 3500000\n"
        )
        assert (rows["loads"]["kind"], rows["loads"]["package"]) == ("python", "yaml")


def test_fractions_of_a_count_are_kept():
    assert saved(speedscope(sampled([[0], [1]], [0.25, 2]))).summary["weight"] == 2250


def test_json_as_people_save_it():
    saved(v8_profile())
    clean = folded("in.json")
    text = "\n" + json.dumps(v8_profile(), indent="\t", sort_keys=True).replace("\n", "\r\n")
    for data in (text.encode("utf-8-sig"), text.encode("utf-16"), gzip.compress(text.encode())):
        Path("in.txt").write_bytes(data)

        assert folded("in.txt") == clean


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"name": "shop"}, "no profile of"),
        ({"traceEvents": []}, "Chrome's format"),
        ({"meta": {"version": 24}, "threads": []}, "Gecko's raw format"),
        (json.dumps(v8_profile())[:-9], "cut short"),
        (json.dumps(v8_profile()) * 2, "damaged"),
        (json.dumps(v8_profile()).replace("[3, 3,", "[3,, 3,"), "array of numbers"),
        (v8_profile(samples=["3"]), "array of numbers"),
        (v8_profile(samples=[9]), "node 9"),
        (v8_profile(samples=[]), "no samples"),
        (v8_profile(timeDeltas=[1]), "more samples than times"),
        (v8_profile(nodes=[v8_node(3, "f", children=[3])]), "loop"),
        (speedscope(sampled([[0, 2]], [1])), "frame 2"),
        (speedscope(sampled([[0]], [-1])), "weight -1"),
        (speedscope(sampled([[0]], [1e300])), "2^63"),
        (speedscope(sampled([[0]], [1], "furlongs")), "furlongs"),
        (speedscope(evented(("O", 0, 1), ("C", 1, 2))), "not the innermost"),
        (speedscope(evented(("O", 0, 1), ("O", 1, 2))), "never closed"),
        ({"mode": "cpu", "frames": {}, "raw": [1, 5, 1]}, "frame 5"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals(document, cause):
    assert cause in refusal(document)


@pytest.mark.parametrize("limit", ["200 deep", "2,000,000 objects", "1,000,000 frames"])
def test_limits(limit):
    text = {
        "200 deep": lambda: '{"a":' * 100_000,
        "2,000,000 objects": lambda: '{"a":[' + "{}," * 2_000_000 + "{}]}",
        "1,000,000 frames": lambda: speedscope(sampled([[0] * 1_000_001], [1])),
    }[limit]()

    assert re.search(f"{limit}.* takibi's limit", refusal(text))


def test_the_page(browser):
    saved(v8_profile())
    takibi("report", "in.json", "-o", "a.html")
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path("a.html").resolve().as_uri())

        expect(page.locator("body")).to_contain_text("stacks as given")
    assert not errors
    assert {"total", "sort"} <= {row["name"] for row in data_in_viewer("a.html")["functions"]}
