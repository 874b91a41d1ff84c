"""JFR, read and written, beside the JDK's own `jfr print`."""

import collections
import json
import re
from pathlib import Path

import jdks
import pytest
from breadth import BREADTH
from made import HOSTILE_AS_TEXT, write_shop
from needs import prepare
from perfs import counts
from support import ROOT, Recording, record, run, takibi

WAITS = ["JavaMonitorEnter", "JavaMonitorWait", "ThreadPark", "ThreadSleep"]
# Allocations are sampled in the old way, and from JDK 16 on in the new way too.
SETTINGS = {
    "ExecutionSample": {"period": "10 ms"},
    "NativeMethodSample": {"period": "20 ms"},
    "ObjectAllocationSample": {"throttle": "100/s"},
    "ObjectAllocationInNewTLAB": {},
    "ObjectAllocationOutsideTLAB": {},
    "ActiveSetting": {},
    "JVMInformation": {"period": "beginChunk"},
} | {name: {"threshold": "1 ms"} for name in WAITS}


def fly(jdk, classes, *words, path="a.jfr"):
    events = "".join(
        f'<event name="jdk.{name}">'
        + "".join(
            f'<setting name="{key}">{value}</setting>'
            for key, value in {"enabled": "true", "stackTrace": "true", **settings}.items()
        )
        + "</event>"
        for name, settings in SETTINGS.items()
    )
    Path("a.jfc").write_text(f'<configuration version="2.0">{events}</configuration>')
    option = f"-XX:StartFlightRecording=settings={Path('a.jfc').resolve()},filename={path}"
    run(
        *jdk.command(
            classes,
            "-Xmx64m",
            "-XX:+UseSerialGC",
            "-XX:TLABSize=4m",
            "-XX:-ResizeTLAB",
            option,
            *words,
        )
    )


def printed(path, jdk=jdks.SYSTEM):
    """The values of its events, by the last part of their type."""
    options = ["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-XX:TieredStopAtLevel=1"]
    words = [*(f"-J{option}" for option in options), "print", "--json"]
    text = run(jdk.home / "bin/jfr", *words, "--stack-depth", 2048, path).stdout
    events = collections.defaultdict(list)
    for event in json.loads(text)["recording"]["events"]:
        events[event["type"].rpartition(".")[2]].append(event["values"])
    return events


def name_of(frame):
    method = frame["method"]
    if method["descriptor"].endswith("L;") and "Ljava" not in method["descriptor"]:
        return method["name"]
    owner = re.sub(r"(?<=\$\$Lambda)[$+./].*|[+./]0x.*", "", method["type"]["name"])
    return f"{owner.replace('/', '.')}.{method['name']}"


def stacks_of(events, weight=lambda _: 1):
    """As `--lines` folds them, but for their threads."""
    stacks = collections.Counter()
    for event in events:
        frames = (event["stackTrace"] or {"frames": []})["frames"][::-1]
        names = [name_of(f) + f":{f['lineNumber']}" * (f["lineNumber"] > 0) for f in frames]
        stacks[";".join(names)] += weight(event)
    return stacks


def our_stacks(path, *options):
    text = takibi("report", path, "--lines", "--frames", "all", "-o", "-", *options).stdout
    stacks = collections.Counter()
    for stack, count in counts(text).items():
        stacks[re.sub(r"^[^;]*;?(\[incomplete: [^;]*;?)?", "", stack)] += count
    return stacks


def descriptors_of(events, name):
    traces = (event.get("stackTrace") for kind in events.values() for event in kind)
    methods = (frame["method"] for trace in traces if trace for frame in trace["frames"])
    return {method["descriptor"] for method in methods if method["name"] == name}


def ns_of(event):
    return round(float(re.fullmatch(r"PT([\d.]+)S", event["duration"])[1]) * 1e9)


def buffer_of(event):
    return event.get("tlabSize") or event["allocationSize"]


def test_what_a_jdk_records(jdk, classes):
    fly(jdk, classes, "Phases", 1)
    events = printed("a.jfr")
    buffers = events["ObjectAllocationInNewTLAB"] + events["ObjectAllocationOutsideTLAB"]
    recording = Recording("a.jfr")
    summary = recording.summary
    origins = {row["name"]: (row["kind"], row["origin"]) for row in summary["functions"]}

    assert our_stacks("a.jfr") == stacks_of(events["ExecutionSample"])
    if events["NativeMethodSample"]:
        assert our_stacks("a.jfr", "--event", "native") == stacks_of(events["NativeMethodSample"])
    if jdk.version >= 16:
        theirs = stacks_of(events["ObjectAllocationSample"], lambda event: event["weight"])
        assert our_stacks("a.jfr", "--event", "alloc") == +theirs
    event = "alloc-tlab" if jdk.version >= 16 else "alloc"
    assert our_stacks("a.jfr", "--event", event) == stacks_of(buffers, buffer_of)
    assert "long[]" in {
        s.thread for s in recording.viewed("--event", event, "--by", "label:class").stacks
    }
    assert (summary["target"], summary["frequency_hz"]) == ("java Phases", 100)
    assert origins["Phases.round"] == ("java", "app")
    assert origins["java.lang.Thread.run"] == ("java", "stdlib")
    assert any(
        stack.thread.startswith("a name too long for the kernel 火") for stack in recording.stacks
    )


@pytest.mark.thorough
def test_waits_in_several_chunks(classes):
    fly(jdks.SYSTEM, classes, "Locks", 0.5)
    events = printed("a.jfr")
    waits = [event for name in WAITS for event in events[name]]
    recording = Recording("a.jfr", "--event", "waits")
    locks = recording.viewed("--event", "waits", "--list", "locks").summary["locks"]
    # The queues have ReentrantLocks too, which get rows of their own if a thread waits for them.
    weights = collections.Counter()
    for row in locks:
        weights[row["name"]] += row["weight"]
    parked = [
        event for event in events["ThreadPark"] if "ReentrantLock$" in str(event["parkedClass"])
    ]

    assert recording.summary["samples"] == len(waits)
    # The JDK rounds the start and the end of each.
    assert recording.summary["weight"] == pytest.approx(sum(map(ns_of, waits)), abs=2 * len(waits))
    monitors = [e for e in events["JavaMonitorEnter"] if "Cache" in e["monitorClass"]["name"]]
    assert weights["Locks$Cache"] == pytest.approx(sum(map(ns_of, monitors)), rel=1e-5)
    assert weights["java.util.concurrent.locks.ReentrantLock"] == pytest.approx(
        sum(map(ns_of, parked)), rel=1e-5
    )

    data = Path("a.jfr").read_bytes()
    Path("twice.jfr").write_bytes(data * 2)
    Path("cut.jfr").write_bytes(data + data[:-100])
    cut = takibi("report", "cut.jfr", "--event", "waits", "--json", status=1)
    assert Recording("twice.jfr", "--event", "waits").summary["samples"] == 2 * len(waits)
    assert json.loads(cut.stdout)["samples"] == len(waits)
    assert "cut short" in cut.stderr

    Path("killed.jfr").write_bytes(data[:64] + b"\7" + data[65:] + data[68:99])
    assert "unfinished" in takibi("report", "killed.jfr").stderr


@pytest.mark.skipif(BREADTH != "cross", reason="only --full installs async-profiler")
def test_what_async_profiler_records(classes):
    prepare("async_profiler")
    agent = ROOT / "build/async-profiler/linux-x64/libasyncProfiler.so"
    options = "start,event=itimer,interval=10ms,wall=50ms,alloc,jfr,file=a.jfr"
    run(*jdks.SYSTEM.command(classes, f"-agentpath:{agent}={options}", "Phases", 1))
    events = printed("a.jfr")
    buffers = events["ObjectAllocationInNewTLAB"] + events["ObjectAllocationOutsideTLAB"]
    totals = {e["name"]: (e["samples"], e["weight"]) for e in Recording("a.jfr").summary["events"]}
    ticks = sum(event["samples"] for event in events["WallClockSample"])

    assert totals == {
        "cpu": (len(events["ExecutionSample"]), len(events["ExecutionSample"]) * 10**7),
        "wall": (ticks, ticks * 5 * 10**7),
        "alloc": (len(buffers), sum(map(buffer_of, buffers))),
    }


def test_the_jdk_reads_what_takibi_writes(jdk):
    write_shop()
    takibi("report", "-o", "a.jfr")
    events = printed("a.jfr", jdk)
    running = our_stacks("takibi.tkb", "--mode", "cpu")
    (nap,) = events["ThreadPark"]
    text = run(jdk.home / "bin/jfr", "print", "--events", "ThreadPark", "a.jfr").stdout

    assert stacks_of(events["ExecutionSample"]) == running == our_stacks("a.jfr")
    assert {event["sampledThread"]["javaName"] for event in events["ExecutionSample"]} == {
        *("app", HOSTILE_AS_TEXT)
    }
    assert (stacks_of([nap]), ns_of(nap)) == ({"main:90;nap": 1}, 10**9)
    assert "main() line: 90" in text
    assert Recording("a.jfr").summary["frequency_hz"] == 1000


def test_a_recording_of_java_with_its_allocations(classes):
    command = jdks.SYSTEM.command(classes, "-Xmx64m", "Phases", 0.3)
    record("-e", "cpu-clock,alloc", "-F", 199, "-o", "takibi.tkb", "-o", "a.jfr", "--", *command)
    events = printed("a.jfr")
    theirs = Recording().summary["events"]
    weights = {event["name"]: event["weight"] for event in theirs}
    allocations = events["ObjectAllocationSample"]
    by_class = ["--event", "alloc", "--by", "label:class", "--annotate", "--lines", "-o", "-"]

    assert len(events["ExecutionSample"]) == theirs[0]["samples"]
    assert sum(event["weight"] for event in allocations) == weights["alloc"]
    assert descriptors_of(events, "repeat") == {"(LString;LRunnable;)V"}
    assert "([B)V" in descriptors_of(events, "deflate")
    assert "[J" in {event["objectClass"]["name"] for event in allocations}
    assert sum(e["weight"] for e in events["Sample"] if e["name"] == "peak") == weights["peak"]
    assert takibi("report", "a.jfr", *by_class).stdout == takibi("report", *by_class).stdout
    assert Recording("a.jfr", "--event", "peak").summary["events"][0]["kind"] == "bytes-held"


@pytest.mark.thorough
def test_overloads_stay_apart():
    Path("Twins.java").write_text(
        "class Twins { public static void main(String[] a) {"
        ' for (int i = 0; i < 3; i++) { nap(i); nap(a, ""); } }'
        " static void nap(int i) { java.util.concurrent.locks.LockSupport.parkNanos(9000000); }"
        " static void nap(String[] a, String b) { nap(0); } }"
    )
    run(jdks.SYSTEM.home / "bin/javac", "Twins.java")
    fly(jdks.SYSTEM, ".", "Twins")
    takibi("report", "a.jfr", "-o", "b.jfr")
    for path in ("a.jfr", "b.jfr"):
        rows = Recording(path, "--event", "waits").summary["functions"]

        assert {"Twins.nap(int)", "Twins.nap(String[], String)"} <= {row["name"] for row in rows}


def test_refusals():
    Path("in").write_text("a;b 50000001\n")
    assert "at most 50,000,000" in takibi("report", "in", "-o", "a.jfr", status=1).stderr
    Path("in").write_text("a;b 5\n")
    takibi("report", "in", "-o", "a.jfr")
    data = Path("a.jfr").read_bytes()
    for cause, damaged in {
        "version 0": data[:4] + b"\0\0\0\x09" + data[8:],
        "cut short": data[:40],
        "damaged": data[:68] + b"\xff" * 9 + data[77:],
    }.items():
        Path("in").write_bytes(damaged)

        assert cause in takibi("report", "in", status=1).stderr
