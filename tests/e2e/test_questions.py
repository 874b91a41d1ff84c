"""report's filters and listings, and diff."""

import collections
import json
import random
import re
import shutil
from pathlib import Path

import pytest
from agents import LabelledTkb
from made import write_shop
from support import Recording, data_in_viewer, record, takibi
from tkb import Tkb


@pytest.mark.parametrize(
    ("words", "samples"),
    [
        ("--from 0.5 --to 1.25", 750),
        ("--from 3500ms", 500),
        ("--thread ^app", 3900),
        ("--thread 8", 100),
        ("--process made --focus ^read$", 1000),
        ("--focus render --ignore draw", 400),
    ],
)
def test_filters(words, samples):
    write_shop()

    assert Recording("takibi.tkb", *words.split()).count() == samples


def test_filters_that_are_wrong():
    write_shop()

    assert "leave no sample" in takibi("report", "--process", 8, status=1).stderr
    assert "no regular expression" in takibi("report", "--focus", "(", status=2).stderr
    assert "before --to" in takibi("report", "--from", 2, "--to", 1, status=2).stderr
    assert "no sampled function" in takibi("report", "--callers", "absent", status=1).stderr


def test_kinds_and_margins():
    write_shop()
    draw = Recording().summary["functions"][0]

    assert Recording("takibi.tkb", "--kind", "kernel").paths_to("read") == {("read",)}
    assert Recording("takibi.tkb", "--kind", "mine").count("read") == 0
    assert (draw["self_percent"], draw["self_margin"]) == (37.5, 1.5)
    assert " 37.5% ±1.5 " in takibi("report").stdout


def test_listings():
    write_shop()
    tree = takibi("report", "--tree", "--min-percent", 20).stdout.splitlines()
    Path("moved").mkdir()
    shutil.move("shop.c", "moved")

    assert tree[1:5] == [
        "  97.5%    0.0%  app",
        "  97.5%    0.0%   main",
        "  47.5%    0.0%    render",
        "  37.5%   37.5%     draw",
    ]
    assert takibi("report", "--callers", "parse").stdout.split() == [
        *("parse:", "25.0%", "of", "all", "called", "by", "100.0%", "main"),
        *("calls", "60.0%", "read", "40.0%", "(nothing)"),
    ]
    assert "not found" in takibi("report", "--source", "parse").stdout
    source = takibi("report", "--source", "parse", "--source-dir", "moved").stdout
    assert re.search(
        r"0.0% +15.0% +10  line 10;\n +11  line 11;\n +10.0% +10.0% +12  line 12;", source
    )


def test_merging(shapes):
    first = record("-o", "a.tkb", shapes, "plain", 0.1, path="a.tkb")
    second = record("-o", "b.tkb", shapes, "plain", 0.2, path="b.tkb")
    takibi("report", "b.tkb", "a.tkb", "-o", "both.tkb")
    both = Recording("both.tkb")
    write_shop()

    assert both.count("leaf") == first.count("leaf") + second.count("leaf")
    assert both.paths_to("leaf") == first.paths_to("leaf")
    assert both.summary["processes"] == 2
    assert both.summary["start_unix_ns"] == first.summary["start_unix_ns"]
    assert "measures wall time" in takibi("report", "a.tkb", "takibi.tkb", status=1).stderr
    record("-F", 100, "-o", "slow.tkb", shapes, "plain", 0.1)
    assert (
        json.loads(takibi("report", "a.tkb", "slow.tkb", "--json").stdout)["unit"] == "nanoseconds"
    )


def write_counts(path, counts):
    tkb = Tkb()
    for name, count in counts.items():
        tkb.add_samples("app", ["main", f"group {str(name)[-1]}", str(name)], 1, ticks=count)
    tkb.write(path)


def changed(*words):
    functions = json.loads(takibi("diff", "--json", *words).stdout)["functions"]
    return {
        row["name"]: row
        for row in functions
        if not (row["self"]["is_noise"] and row["total"]["is_noise"])
    }


@pytest.mark.parametrize(("functions", "rounds"), [(3, 150), (100, 150), (3000, 50)])
@pytest.mark.unsanitized
@pytest.mark.thorough
def test_false_alarms_are_rare(functions, rounds):
    dice = random.Random(functions)
    weights = [1 / (rank + 1) for rank in range(functions)]
    alarms = 0
    for _ in range(rounds):
        for path in ("a.tkb", "b.tkb"):
            write_counts(
                path,
                collections.Counter(
                    dice.choices(range(functions), weights, k=dice.choice([500, 5000]))
                ),
            )
        alarms += bool(changed("a.tkb", "b.tkb"))

    assert alarms <= 0.02 * rounds


def test_the_gate_and_what_came_and_went():
    write_counts("a.tkb", {"slow": 3000, "same": 6000, "went": 1000})
    write_counts("b.tkb", {"slow": 3600, "same": 6010, "came": 90})
    table = takibi("diff", "a.tkb", "b.tkb", "--absolute", "--fail-above", 7).stdout

    assert re.search(r"30.0% +36.0% +\+6.0 .* slow\n", table)
    assert re.search(r"\+0.1~ +same\n", table)
    assert "went  (gone)" in table
    assert "came  (new)" in table
    assert (
        "slow has grown by 6.0%"
        in takibi("diff", "a.tkb", "b.tkb", "--absolute", "--fail-above", "5%", status=3).stderr
    )
    assert "\nmain;group w;slow 3000 3600\n" in takibi("diff", "a.tkb", "b.tkb", "-o", "-").stdout
    assert "two profiles" in takibi("diff", "a.tkb", status=2).stderr


@pytest.mark.usefixtures("root")
@pytest.mark.thorough
def test_a_real_function_that_became_slower(build):
    percents = []
    for path, factor in {"a.tkb": 1, "b.tkb": 1.4}.items():
        recording = record("-F", 4999, "-o", path, build("slower.c"), factor, path=path)
        recording.assert_shares({"changes": 0.3 * factor / (0.3 * factor + 0.7)})
        percents.append(100 * recording.count("changes") / recording.count())

    change = changed("a.tkb", "b.tkb")["changes"]["total"]["change"]
    assert change == pytest.approx(percents[1] - percents[0], abs=0.1)
    takibi("diff", "a.tkb", "b.tkb", "--fail-above", 2, status=3)


def test_a_merge_is_trusted_no_more_than_either_part():
    for fact in ("exact", "user_only"):
        tkb = Tkb()
        tkb.add_samples("app", ["main"], 3)
        tkb.add_fact(fact, 1)
        tkb.write(fact)

    assert Recording("exact", "exact").summary["exact"]
    for names in (["exact", "user_only"], ["user_only", "exact"]):
        summary = Recording(*names).summary
        assert (summary["exact"], summary["user_only"]) == (False, True)


def test_a_label_chooses_markers_too():
    tkb = LabelledTkb()
    for service in ("web", "db"):
        tkb.labels = {"service": service}
        tkb.add_samples("app", ["main"], 3)
        tkb.add_marker(tkb.thread("app"), f"in {service}", 0, 1000)
    tkb.write("takibi.tkb")
    takibi("report", "--label", "service=db", "-o", "takibi.html")

    assert [marker["name"] for marker in data_in_viewer()["markers"]] == ["in db"]


def test_a_cut_keeps_the_times_of_its_samples():
    tkb = Tkb()
    tkb.add_samples("app", ["main"], 3, period_ns=10**9)
    tkb.add_fact("start_monotonic_ns", 100 * 10**9)
    tkb.write("takibi.tkb")

    assert re.findall(r"(\d+)\.0+:", takibi("script", "--from", 1).stdout) == ["101", "102"]


def test_advice_keeps_its_lines_in_json(shapes):
    warnings = record(shapes, "plain", 0.02).summary["warnings"]

    assert any("rough\nRecord for longer" in text for text in warnings)
