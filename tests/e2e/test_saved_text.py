"""Folded stacks and perf script text as people save them, and texts that only look like those."""

import json
from pathlib import Path

import pytest
from made import write_shop
from perfs import collapse, counts, shared
from support import takibi

CLEAN = "shop;main;parse 1500\nshop;main;render 500\n"
RUST = "tally::Book<T>::sum::{{closure}};<tally::Sheet as core::fmt::Debug>::fmt"


def case(name):
    return shared(f"cases/inputs/{name}")


def folded(text, *options, **more):
    return takibi("report", "-", "-o", "-", *options, input=text, **more)


def selves(text):
    functions = json.loads(takibi("report", "-", "--json", input=text).stdout)["functions"]
    return {row["name"]: row["self"] for row in functions}


@pytest.mark.parametrize(
    ("name", "stacks"),
    [
        ("title-ends-in-number.folded", {"shop;main;parse": 10, "shop;main;render": 20}),
        ("thousands.folded", counts(CLEAN)),
        ("quoted.folded", {"shop;main;parse": 10, "shop;main;render": 20}),
        ("decimal-comma.perf", {"shop;main;add_up": 1, "shop;main;parse": 1}),
        ("tabs.perf", {"shop;main;add_up": 1}),
        ("spaces-many-words.perf", {"shop;main;serve;scan;add_up": 1}),
        ("rust-escapes.perf", {f"tally;main;{RUST}": 1}),
        (
            "annotate-modules.perf",
            {"calc;main;sum_rows_[j];asm_exc_page_fault_[k];clear_page_[k]": 1},
        ),
    ],
)
def test_cases(name, stacks):
    text = case(name).read_text()
    done = folded(text, "--annotate")

    assert counts(done.stdout) == stacks
    assert ("line 1: 'Profile of checkout" in done.stderr) == name.startswith("title")
    if name.endswith(".perf"):
        assert counts(collapse(text, "--all")) == dict.fromkeys(stacks, 1_000_000)


def test_a_decimal_comma_keeps_the_time():
    summary = json.loads(takibi("report", case("decimal-comma.perf"), "--json").stdout)

    assert (summary["event"], summary["duration_ns"] // 1000) == ("cpu-clock", 1000)


@pytest.mark.parametrize(
    ("count", "value"),
    [
        *(("1,500", 1500), ("1'500", 1500), ("1\u202f500", 1500), ("1\xa0500", 1500)),
        *(("1.500.000", 1_500_000), ("1,50,000", 150_000), ("1,500.00", 1500), ("1.500,00", 1500)),
        *(("1.5e+03", 1500), ("15E2", 1500), ("1500,0", 1500), ("1500.", 1500)),
    ],
)
def test_counts(count, value):
    done = folded(f"shop;main;parse {count}\nshop;main;render 500\n")

    assert (counts(done.stdout)["shop;main;parse"], done.stderr) == (value, "")


@pytest.mark.parametrize("pair", [("1,500", "2,5"), ("1.500.000", "1.500")])
def test_counts_of_two_locales_are_refused(pair):
    assert "line 2" in folded("a;b {}\na;c {}\n".format(*pair), status=1).stderr


@pytest.mark.parametrize(
    "line", ['"{}",{}', '"{}";{}', '"{}"\t{}', '"{}","{}"', '"{} {}"', '"{}" "{}"']
)
def test_cells_of_a_spreadsheet(line):
    text = "".join(line.format(*row) + "\r\n" for row in counts(CLEAN).items())

    assert folded(text).stdout == CLEAN
    assert "render (500 samples" in takibi("flamegraph", input=text).stdout


def test_quotes_within_names_stay():
    assert folded('"app";"say ""hi""" 1\n').stdout == 'app;say "hi" 1\n'
    assert folded('"a" b;operator"" _km 1\n').stdout == '"a" b;operator"" _km 1\n'


@pytest.mark.parametrize(
    ("above", "below"),
    [("Checkout 2026\n", ""), ("Samples: 2000\n\n", ""), ("", "Total 2000\n"), ("", "sum: 2,000")],
)
def test_titles_and_sums_are_no_stacks(above, below):
    done = folded(above + CLEAN + below)

    assert done.stdout == CLEAN
    assert (above + below).strip() in done.stderr


def test_a_thread_without_frames_is_no_title():
    for text in (f"C2 Compiler 7\n{CLEAN}", "G1 Main Marker 7\nG1 Main Marker;clone 1\n"):
        done = folded(text)

        assert (done.stdout, done.stderr) == (text, "")


def test_py_spys_root_is_a_function():
    text = case("no-thread-root.folded").read_text()
    summary = json.loads(takibi("report", "-", "--json", input=text).stdout)
    (row,) = (row for row in summary["functions"] if row["name"] == "<module> (shop.py:8)")

    assert (row["self_percent"], row["kind"], row["origin"]) == (5, "python", "app")
    assert counts(folded(text).stdout) == counts(text)


@pytest.mark.parametrize(
    "text",
    [
        "main;parse 9\n",
        "main;parse 8\n 1\n",
        "_start;__libc_start_main;main 9\n",
        "java/lang/Thread.run;Shop.serve 9\n",
        "<main> - shop.rb:3;total - shop.rb:9 9\n",
        "block in Shop#serve;Shop#total 9\n",
        "walk;visit;walk 9\n",
        "serve 2\nserve;parse 7\n",
    ],
)
def test_roots_that_are_functions(text):
    assert text.split()[0].split(";")[0] in {name.split()[0] for name in selves(text)}
    assert sum(selves(text).values()) == 9


@pytest.mark.parametrize(
    ("text", "thread"),
    [
        ("shop;main;parse 9\n", "shop"),
        ("main;clone3;start_thread;Shop.main 9\n", "main"),
        ("worker 2\nworker;start_thread;worker 7\n", "worker"),
        ("GC Thread#0;Collector::work 9\n", "GC Thread#0"),
        ("pool;f 9\n", "pool"),
    ],
)
def test_roots_that_are_threads(text, thread):
    assert folded(text, "--thread", f"^{thread}$").stdout == text


def test_takibis_own_stacks_with_and_without_threads():
    write_shop()
    whole = takibi("report", "--thread", "^app$", "-o", "-").stdout
    bare = takibi("report", "--thread", "^app$", "--by", "none", "-o", "-").stdout

    assert "app" not in selves(whole)
    assert selves(bare) == selves(whole)
    assert folded(bare).stdout == bare


@pytest.mark.parametrize(
    ("module", "mark"),
    [
        ("/lib/modules/6.1.0/kernel/fs/xfs/xfs.ko.xz", "_[k]"),
        ("/boot/vmlinuz-6.1.0", "_[k]"),
        ("/root/.debug/jit/java-jit-1/jitted-7-12.so", "_[j]"),
        ("/home/a.kowalski/vmlinux-tools/scan", ""),
    ],
)
def test_modules(module, mark):
    text = f"app 1 10.0: 1 cycles:\n\t400 f ({module})\n"

    assert collapse(text, "--all") == folded(text, "--annotate").stdout == f"app;f{mark} 1\n"


def test_dollars_in_other_names_stay():
    name = "scala.List$$anonfun$map$1.apply$mcV$sp"

    assert collapse(f"app 1 10.0: 1 cycles:\n\t400 {name} (/t)\n") == f"app;{name} 1\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("heap profile: 3: 31 [3: 31] @ heap/1048576\n3: 31 [3: 31] @ 0x401a10\n", "debug=1"),
        ("version: 1\nevents: Ir\n\nfl=a.c\nfn=main\n16 20\ncfn=f\ncalls=1 50\n", "Callgrind"),
        ("\tshop +RTS -p\n\nCOST CENTRE MODULE  %time %alloc\nfib  Main  99.9  100.0\n", "GHC"),
        ("Analysis of sampling shop (pid 7) every 1 millisecond\n    85 Thread_12\n", "macOS"),
        ("Release 2\n\n  * Fixed the parser; see bug 12\n  * Faster\n  * Smaller\n", "other text"),
        ("def f(x):\n" + "               return x\n" * 3 + "print(f)\n", "other text"),
        ("Changes in version 1.19:\n" + "Some words about it.\n" * 10, "other text"),
        ("\x04\x08{\x10:\x0cversionf\x081.2", "stackprof --json"),
    ],
)
def test_what_is_not_understood_is_refused(text, cause):
    Path("in").write_text(text)
    for command in ("report", "collapse"):
        done = takibi(command, "in", status=1)

        assert cause in done.stderr
        assert not done.stdout
