"""Each listing of report, as text and as JSON; perf's options; and options that do not apply."""

import json
import re
from pathlib import Path

import pytest
from agents import LabelledTkb
from made import HOSTILE_AS_TEXT, MS, write_shop
from support import takibi
from tkb import LABELS, MARKERS, Tkb


def listed(key, *words):
    return json.loads(takibi("report", "--json", *words).stdout)[key]


def cells(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.mark.parametrize(
    ("name", "first", "percent"),
    [
        ("functions", "draw", 37.5),
        ("lines", "draw", 37.5),
        ("stacks", "main;render;draw", 37.5),
        ("threads", "app", 97.5),
        ("processes", "made", 100),
        ("labels", "wait=other", 25),
        ("markers", "request", 37.5),
        ("waits", "other", 25),
        ("binaries", "[none]", 100),
        ("packages", "[my code]", 47.5),
    ],
)
def test_each_listing(name, first, percent):
    write_shop()
    row = listed(name, "--list", name)[0]
    text = takibi("report", "--list", name).stdout

    assert (row["name"], row["percent"], row["weight"]) == (first, percent, percent * 40 * MS)
    assert first.rpartition(";")[2] in text
    assert "\x1b" not in text
    assert len(listed(name, "--list", name, "-n", 1)) == 1


def test_trees_and_callers_as_json():
    write_shop()
    tree = listed("tree", "--tree", "--by", "none", "--min-percent", 20, "--depth", 2)
    inverted = listed("tree", "--inverted", "--focus", "^read$")
    callers = listed("callers", "--callers", "read")
    source = listed("source", "--source", "parse")

    assert cells(tree, "depth", "name", "percent", "self_percent") == [
        (0, "main", 97.5, 0),
        (1, "render", 47.5, 0),
        (1, "parse", 25, 10),
        (1, "nap", 25, 25),
    ]
    ways = [(0, "parse", 60), (1, "parse", 60), (2, "main", 60), (0, "render", 40), (1, "main", 40)]
    assert cells(callers, "depth", "name", "percent_of_function") == ways
    assert cells(inverted[1:], "depth", "name", "percent") == [(d + 1, *rest) for d, *rest in ways]
    assert len(listed("callers", "--callers", "read", "--depth", 1)) == 2
    assert cells(listed("callees", "--callers", "main", "--depth", 2), "depth", "name")[:3] == [
        (0, "render"),
        (1, "draw"),
        (1, "read"),
    ]
    assert cells(source, "line", "percent", "self_percent", "text") == [
        (10, 15, 0, "line 10;"),
        (12, 10, 10, "line 12;"),
    ]


def test_callers_go_as_deep_as_fits_or_as_asked():
    tkb = Tkb()
    tkb.add_samples("app", [f"level{n}" for n in range(100)], 1)
    tkb.write("takibi.tkb")
    usual = takibi("report", "--callers", "level99").stdout

    assert "level69\n" in usual
    assert "level68\n" not in usual
    assert "--depth 0" in usual
    assert "level0\n" in takibi("report", "--callers", "level99", "--depth", 0).stdout


def test_groups():
    tkb = LabelledTkb()
    for service, count in {"web": 3, "db": 1}.items():
        tkb.labels = {"service": service}
        tkb.add_samples("app", ["main", "work"], count)
    tkb.write("takibi.tkb")

    def folded(*words):
        return takibi("report", "-o", "-", *words).stdout

    assert folded("--by", "none") == "main;work 4\n"
    assert folded("--by", "label:service") == "db;main;work 1\nweb;main;work 3\n"
    assert "web;app;main;work 3\n" in folded("--by", "label:service", "--by", "thread")
    assert cells(listed("functions", "--by", "label:service")[:2], "group", "name", "self") == [
        ("web", "work", 3),
        ("db", "work", 1),
    ]
    assert "--list labels" in takibi("report", "--by", "label:absent", status=1).stderr


def test_fifty_queries_in_one_request_stand_out():
    tkb = Tkb()
    tkb.add_samples("app", ["main"], 300, period_ns=MS)
    thread = tkb.thread("app")

    def mark(name, text, start_ms, length_ms):
        labels = tkb.row(LABELS, 0, tkb.string("detail"), tkb.string(text))
        tkb.row(MARKERS, start_ms * MS, length_ms * MS, thread, tkb.string(name), labels, 0)

    for start, queries in {0: 50, 100: 20, 200: 1}.items():
        mark("request", "GET /orders", start, 90)
        mark("SQL", "SELECT orders", start, 5)
        for n in range(queries):
            mark("SQL", "SELECT customer", start + 10 + n, 1)
    tkb.write("takibi.tkb")
    text = takibi("report").stdout

    assert cells(listed("markers", "--list", "markers"), "detail", "count", "most_repeats") == [
        ("GET /orders", 3, 0),
        ("SELECT customer", 71, 50),
        ("SELECT orders", 3, 1),
    ]
    assert re.search(r"SELECT customer\n +up to 50 times in one request: GET /orders", text)
    assert "SELECT orders" not in text


def test_a_blocks_lines_count_in_its_method():
    tkb = Tkb()
    method = [("Stats.tally_[r]", "/stats.rb", 4), "Array#each_[r]"]
    tkb.add_samples("app", [*method, ("block in Stats.tally_[r]", "/stats.rb", 5)], 6)
    tkb.add_samples("app", [*method, ("block (2 levels) in Stats.tally_[r]", "/stats.rb", 4)], 1)
    tkb.add_samples("app", [("block in Old::Stats.tally_[r]", "/stats.rb", 20)], 3)
    tkb.write("takibi.tkb")

    assert cells(
        listed("source", "--source", "Stats.tally"), "line", "self_percent", "percent"
    ) == [
        (4, 10, 70),
        (5, 60, 60),
    ]


@pytest.mark.parametrize(
    ("perfs", "ours"),
    [
        ("--stdio --no-children", ""),
        ("--children", "--sort total"),
        ("--stdio -g", "--tree"),
        ("--no-children -g", "--inverted"),
        ("-g graph,20,callee", "--inverted --min-percent 20"),
        ("--call-graph=folded", "--list stacks"),
        ("-g none --sort sym", ""),
        ("--sort dso", "--list binaries"),
        ("--sort comm,dso,sym", "--by thread"),
        ("-s pid", "--list threads"),
    ],
)
def test_perfs_options(perfs, ours):
    write_shop()

    assert takibi("report", *perfs.split()).stdout == takibi("report", *ours.split()).stdout


def test_threads_by_name():
    write_shop()

    assert cells(listed("threads", "--sort", "comm"), "name") == [("app",), (HOSTILE_AS_TEXT,)]


@pytest.mark.parametrize(
    "words",
    [
        "report --tree -n 3",
        "report --list threads --kind mine",
        "report --list waits --lines",
        "report --callers main --sort total",
        "report --min-percent 1",
        "report --depth 2",
        "report --title T",
        "report -o x.folded -n 3",
        "report -o x.pprof --by tid",
        "report -o x.tkb --frames native",
        "diff takibi.tkb takibi.tkb -o x.svg --sort total",
        "record -o x.svg --no-source true",
    ],
)
def test_an_option_that_does_not_apply_is_refused(words):
    write_shop()
    done = takibi(*words.split(), status=125 if "record" in words else 2)

    assert "does not apply to" in done.stderr
    assert not list(Path().glob("x.*"))


def test_markdown_keeps_names_as_text():
    tkb = Tkb()
    tkb.add_samples("app", ["a|b`` <img>\n# c"], 1)
    tkb.write("takibi.tkb")
    takibi("report", "-o", "summary.md")

    assert (
        "| ``` a\\|b`` <img>\ufffd# c ``` | 100.0% | 100.0% |\n" in Path("summary.md").read_text()
    )
