"""perf.data files, `script`, and `record` with perf's options."""

import collections
import gzip
import json
import re
import shutil
import struct
import urllib.request
from pathlib import Path

import pytest
from made import write_shop
from perfs import at_home, collapse, counts, perf, perf_record, samples_in, shared
from support import (
    C_START,
    PROGRAMS,
    TAKIBI,
    Recording,
    assert_share,
    record,
    run,
    summed_truth,
    takibi,
    wait_until,
)

# As `perf report --stats` counts them. The last four need a newer perf than most have.
PUBLIC = {
    "perf.data.callgraph-3.8": {"cycles": 1768},
    "perf.data.ctx_switch_namespaces-4.14": {"cycles": 2},
    "perf.data.hw_and_sw-3.4": {"cycles": 207, "cpu-clock": 4734},
    "perf.data.hybrid_topology": {"cycles:ppp": 7},
    "perf.data.i686-3.4": {
        **{"cycles": 147, "instructions": 155, "cache-references": 116},
        **{"cache-misses": 89, "branches": 95, "branch-misses": 101},
    },
    "perf.data.lost_samples-4.4": {
        "cycles:pp": 97,
        "instructions:pp": 80,
        "branch-instructions:pp": 14,
    },
    "perf.data.piped.header_features_aligned-6.12": {"cycles:u": 9},
    "perf.data.piped.target-3.4": {"cycles": 1414},
    "perf.data.remmap-3.2": {"cycles": 198},
    "sleep.data": {"cycles:Pu": 7},
    "sleep.compressed.data": {"cycles:P": 8},
    "sleep.compressed2.data": {"cycles:Pu": 7},
    "sleep.compressed2.pipe.data": {"cycles:P": 7},
}
HEAVY = ("main", "outer", "heavy")


@pytest.fixture(autouse=True)
def home(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))


@pytest.fixture
def shares(root, build):
    return shutil.copy(build("shares.c"), "./shares")


def script(*words, **options):
    return takibi("script", *words, **options).stdout


def folded_from(content):
    return takibi("report", "-", "-o", "-", input=content, text=False, errors=None).stdout.decode()


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files(name):
    path = shared(f"data/perf-data/{name}")
    samples = samples_in(script("-i", path))
    event, count = list(PUBLIC[name].items())[-1]
    summary = json.loads(takibi("report", path, "--event", event, "--json").stdout)

    assert collections.Counter(heading[-1][:-1] for heading, _ in samples) == PUBLIC[name]
    assert summary["samples"] == count
    assert all(re.fullmatch(r".*\+0x\w+|\[.*\]", name) for _, names in samples for name in names)
    assert folded_from(gzip.compress(path.read_bytes())) == takibi("report", path, "-o", "-").stdout


def test_an_old_file_has_the_samples_that_perf_prints():
    path = shared("data/perf-data/perf.data.callgraph-3.8")
    theirs = perf("script", "-i", path, "-f", "-F", "comm,pid,tid,time,period").stdout
    ours = script("-i", path, "-F", "comm,pid,tid,time,period")

    assert [line.split() for line in ours.splitlines()] == [
        line.split() for line in theirs.splitlines()
    ]


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_the_same_samples_as_perf_script(root, build, method):
    program = build("shares.c", "-g", *["-fno-omit-frame-pointer"] * (method == "fp"))
    work = f"{program} 0.2 & head -c 300M /dev/zero | wc -c; wait"
    perf_record("--call-graph", method, "-m", 2048, "sh", "-c", work)
    theirs, ours = (
        sorted(samples_in(text))
        for text in (perf("script", "--no-inline").stdout, script("-i", "perf.data", "--no-inline"))
    )

    assert [heading for heading, _ in ours] == [heading for heading, _ in theirs]
    assert any("ksys_read" in names for _, names in ours)
    for (heading, our_names), (_, their_names) in zip(ours, theirs, strict=True):
        known = [name for name in their_names if name != "[unknown]"]
        assert len(our_names) >= len(known), heading
        if known[-1:] == ["heavy"]:
            assert our_names[-2:] == known[-2:]
    if method == "dwarf":
        Recording("perf.data").assert_path(*C_START, *HEAVY[1:], samples=50)


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("form", ["perf.data", "text"])
@pytest.mark.parametrize(
    ("events", "chosen", "empty"),
    [
        ("cpu-clock,page-faults/period=1/", "cpu-clock", None),
        ("page-faults/period=1/,cpu-clock", "page-faults/period=1/", None),
        ("dummy,alignment-faults,cpu-clock,page-faults/period=1/", "cpu-clock", "alignment-faults"),
    ],
)
def test_of_several_events_the_first_listed_is_taken(build, form, events, chosen, empty):
    """A program's first page fault comes long before its first tick."""
    perf_record("-g", build("shares.c"), 0.1, event=events)
    Path("text").write_text(perf("script", "--header").stdout)
    done = takibi("report", form, "-o", "-")

    assert done.stdout == takibi("report", form, "--event", chosen, "-o", "-").stdout != ""
    assert re.findall(r"(\S+), the event that it lists first", done.stderr) == [empty] * bool(empty)


def test_pipe_form_and_zstd(shares):
    perf_record("--call-graph", "dwarf", "-z", shares, 0.2)
    Recording("perf.data").assert_path(*C_START, *HEAVY[1:], samples=50)
    perf_words = (
        f"perf record -F 999 -e cpu-clock --call-graph dwarf -z -o - -- sh -c '{shares} 0.2 >&2'"
    )
    text = run("sh", "-c", f"{perf_words} | tee piped | {TAKIBI} script", env=at_home()).stdout

    assert len(samples_in(text)) == len(perf("script", "-G", "-i", "piped").stdout.splitlines())
    assert f"{';'.join(HEAVY)} " in collapse(text)


def test_a_file_that_does_not_match_is_never_used(shares, build):
    perf_record("--call-graph", "dwarf", shares, 0.1, cached=True)
    shutil.move(".debug", "cache")
    copy = Path(f"copy{Path(shares).resolve()}")
    copy.parent.mkdir(parents=True)
    shutil.move(shares, copy)
    shutil.copy(build("shares.c", "-Dheavy=impostor", "-O1"), shares)
    done = takibi("report", "perf.data", "-o", "-")

    assert not re.search("heavy|impostor", done.stdout)
    assert f"no file here matches {Path(shares).resolve()}" in done.stderr
    assert Recording("perf.data", "--symfs", "copy").count("heavy")
    copy.unlink()  # The cache has a link to it.
    shutil.copy(shares, copy)
    assert not Recording("perf.data", "--symfs", "copy").count("impostor")
    shutil.move("cache", ".debug")
    assert Recording("perf.data").count("heavy")


def test_without_build_ids_only_the_very_file_is_used(shares, build):
    perf_record("-g", "--no-buildid", shares, 0.1)
    assert Recording("perf.data").count("heavy")
    Path(shares).write_bytes(build("shares.c", "-Dheavy=impostor", "-O1").read_bytes())

    assert not Recording("perf.data").count("impostor")


def test_generated_code(root):
    perf_record("-g", "node", "--perf-basic-prof", PROGRAMS / "busy.js")
    text = script("-i", "perf.data", "-F", "+pid")
    Path(f"/tmp/perf-{samples_in(text)[0][0][1].partition('/')[0]}.map").unlink()
    names = set(re.findall(r"function (\w+)", (PROGRAMS / "busy.js").read_text()))

    assert names & set(re.findall(r"(\w+)_\[j\]", collapse(text, "--jit")))


def test_damage(shares):
    perf_record("--call-graph", "dwarf", shares, 0.1)
    whole = Path("perf.data").read_bytes()
    samples = Recording("perf.data").count()
    start, size = struct.unpack_from("<QQ", whole, 40)
    Path("cut").write_bytes(whole[: start + size // 2])
    Path("killed").write_bytes(whole[:48] + bytes(8) + whole[56 : start + size])
    Path("headless").write_bytes(whole[:60])
    cut = takibi("report", "cut", "-o", "-", status=1)

    assert "cut short" in cut.stderr
    assert 0 < counts(cut.stdout).total() < samples
    assert "unfinished" in takibi("report", "killed").stderr
    assert Recording("killed").count("heavy") == Recording("perf.data").count("heavy")
    assert "header" in takibi("report", "headless", status=1).stderr


def test_diff_and_serve(shares, spawn):
    perf_record("-g", shares, 0.1)
    Path("text").write_text(perf("script").stdout)
    changes = json.loads(takibi("diff", "perf.data", "text", "--json").stdout)
    server = spawn(TAKIBI, "serve", "perf.data")

    assert changes["before"] == changes["after"] > 50
    with urllib.request.urlopen(f"{server.stdout.readline().split()[-1]}profile.json") as reply:
        assert b'"heavy"' in reply.read()


def test_script_keeps_every_stack():
    write_shop()
    text = script("-i", "takibi.tkb", "--header")
    headings = [line for line in text.splitlines() if line and line[0] not in "\t#"]
    # FlameScope finds a sample's time with a pattern like this one.
    times = [float(re.search(r" +([0-9.]+): .+?:", line)[1]) for line in headings]
    again = counts(takibi("report", "-", "-o", "-", input=text).stdout)

    assert (len(times), times, round(times[-1])) == (4000, sorted(times), 4)
    assert again["app;main;nap"] == 1000
    assert counts(collapse(text, "--kernel"))["app;main;render;read_[k]"] == 400_000_000
    assert "\n  shop.c:12\n" in script("takibi.tkb", "-F", "+srcline")
    assert collapse(script("-", input="a;b c;lib+0x10 7\n")) == "a;b c;lib+0x10 7\n"


def test_the_pipeline_as_typed(root, build):
    shutil.copy(build("shares.c"), "work")
    words = "-F 99 -g --call-graph fp -o perf.data -- ./work"
    done = takibi("record", *words.split())
    pipeline = f"{TAKIBI} script -i perf.data | {TAKIBI} collapse | {TAKIBI} flamegraph > flame.svg"
    run("bash", "-o", "pipefail", "-c", pipeline)

    assert "perf.data is a takibi recording" in done.stderr
    samples = Recording("perf.data").count()
    percent = re.search(r"<title>heavy \([\d,]+ events, ([\d.]+)%", Path("flame.svg").read_text())[
        1
    ]
    assert_share(float(percent) / 100 * samples, samples, summed_truth(done.stdout)["heavy"])
    assert "heavy" in takibi("report").stdout


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_modifiers(root, sampler):
    work = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"]
    for modifier in "uk":
        made = record(
            "--sampler", sampler, "-e", f"cpu-clock:{modifier}", "--call-graph=dwarf,8192", *work
        )

        assert {bool(stack.kernel) for stack in made.stacks} == {modifier == "k"}
        assert "was not sampled" not in made.done.stderr


def test_one_thread(sampler, spawn):
    busy = "lambda: [hashlib.sha256(bytes(1 << 24)) for _ in range(9999)]"
    code = f"import hashlib, threading\nfor _ in 'ab': threading.Thread(target={busy}).start()"
    process = spawn("python3", "-c", code)
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: len(list(tasks.iterdir())) == 3)
    tid = max(int(task.name) for task in tasks.iterdir() if int(task.name) != process.pid)
    made = record("--sampler", sampler, "-t", tid, "--", "sleep", 0.4)

    assert {stack.thread.rpartition("/")[2] for stack in made.viewed("--by", "tid").stacks} == {
        str(tid)
    }
