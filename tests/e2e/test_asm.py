"""Instructions, with their costs."""

import json
import re
import shutil
from pathlib import Path

import pytest
from perfs import at_home, perf, perf_record
from support import PROGRAMS, record, run, takibi


def instructions(*words, **options):
    return json.loads(takibi("annotate", "--json", *words, **options).stdout)["asm"]


def hottest(rows):
    return max(rows, key=lambda row: row["weight"])


@pytest.mark.parametrize(
    ("source", "compiler"), [("hot_instruction.c", "gcc"), ("sorts.go", "go"), ("sorts.cpp", "g++")]
)
def test_the_costs_are_those_of_perf_annotate(build, source, compiler):
    program = build(source, *["-g"] * (compiler != "go"), compiler=compiler)
    perf_record(program)
    report = perf("report", "--stdio", "--sort", "sym", "--dsos", program.name).stdout
    symbol = re.search(r"% +\[\.\] (.*?) *$", report, re.M)[1]
    text = perf("annotate", "--stdio", "-n", "--symbol", symbol).stdout
    theirs = {int(at, 16): int(n) for n, at in re.findall(r"^ +(\d+) +: +([0-9a-f]+):", text, re.M)}
    ours = instructions(
        "-i", "perf.data", re.sub(r"\.(constprop|isra).*", "", symbol), env=at_home()
    )
    period = 1e9 / 999
    counts = {int(row["address"], 16): round(row["weight"] / period) for row in ours}

    assert max(theirs.values()) > 2
    assert {at: counts.get(at) for at in theirs} == theirs


def test_lines_jumps_and_calls(build):
    record(build("hot_instruction.c", "-g"))
    rows = instructions("chase")
    load = rows[rows.index(hottest(rows)) - 1]
    text = takibi("report", "--asm", "chase").stdout

    assert re.fullmatch(r"movl +\(%r\w+, %r\w+, 4\), %e\w+", load["name"])
    assert "the load" in Path(load["file"]).read_text().splitlines()[load["line"] - 1]
    (back,) = [row for row in rows if row.get("jumps_to", "0xffffffff") <= row["address"]]
    assert re.search(rf"→ +{back['jumps_to'][2:]} .*{back['address'][2:]} ↑ j", text, re.S)
    assert "at = next[at];" in text
    assert re.search(r"0\.0% +\d\d\.\d% .* callq .* <chase>", takibi("annotate", "^main$").stdout)
    assert "chase: " in takibi("annotate").stdout


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_only_the_recorded_bytes_are_used(build_id):
    command = ["gcc", f"-Wl,--build-id={build_id}", PROGRAMS / "hot_instruction.c", "-o", "prog"]
    run(*command, "-O1")
    record("./prog")
    before = instructions("chase")
    Path("kept").mkdir()
    shutil.copy("prog", "kept")
    run(*command, "-O0")

    assert "not the one that was recorded" in takibi("annotate", "chase", status=1).stderr
    assert takibi("annotate", "chase", "--json", status=1).stdout == ""
    if build_id == "sha1":
        assert instructions("chase", "--symfs", "kept") == before
    Path("prog").unlink()
    assert "not found" in takibi("annotate", "chase", status=1).stderr


def assert_multiplies(rows):
    """The loop of the test programs, whose samples fall on whole instructions."""
    at = rows.index(hottest(rows))

    assert any(row["name"].startswith("imul") for row in rows[max(at - 12, 0) : at + 12])
    assert any("jumps_to" in row for row in rows)


@pytest.mark.unsanitized
@pytest.mark.everywhere
def test_java(jdk, classes):
    record(*jdk.command(classes, "Overloads"))
    rows = instructions("Overloads.mix(String[], long)")

    assert_multiplies(rows)
    assert hottest(rows)["line"] in (18, 19)


@pytest.mark.unsanitized
@pytest.mark.everywhere
def test_javascript(node):
    Path("mix.js").write_text("""
        function mix(x) {
          for (let i = 0; i < 1e5; i++) x = Math.imul(x, x | 1664525) + 1 | 0;
          return x;
        }
        for (let n = 0, x = 1; n < 3000; n++) x = mix(x);""")
    record(node.program, "mix.js")

    assert_multiplies(instructions("mix"))
