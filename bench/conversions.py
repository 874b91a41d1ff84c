"""Reading what other profilers wrote, beside inferno, samply, the Perl scripts and their own tools."""

import functools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from measure import PERF, Figure, show
from support import ROOT, TAKIBI, run, takibi
from workloads import compile_heavy

PEERS = ROOT / "build/converters"
SAMPLY = PEERS / "samply/bin/samply"
ROUNDS = 5
MILLION = 1_000_000


def timed(*command):
    """The seconds and the megabytes that a command takes. GNU time is small, and Python is not."""
    with open("output", "wb") as output:
        started = time.perf_counter()
        words = ["/usr/bin/time", "-f", "%M", "-o", "peak", *map(str, command)]
        subprocess.run(words, stdout=output, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started, int(Path("peak").read_text()) * 1024 / 1e6


def race(commands):
    """The median of each, run by turns. The Perl scripts take so long that once is enough."""
    results = {name: [] for name in commands}
    for turn in range(ROUNDS):
        for name, command in commands.items():
            if command and not (turn and command[0] == "perl"):
                results[name].append(timed(*command))
    medians = {}
    for name, runs in results.items():
        if not runs:
            show(name, "not on the PATH")
            continue
        seconds, peaks = zip(*runs, strict=True)
        medians[name] = Figure(seconds)
        show(name, f"{medians[name]:.3f} s, {max(peaks):.0f} MB")
    return medians


def perl(script, *words):
    """No registry has the scripts, so they take part if they are on the PATH."""
    return shutil.which(script) and ["perl", shutil.which(script), *words]


def size(path):
    return f"{os.path.getsize(path) / 1e6:.0f} MB"


def write(path, *command):
    with open(path, "wb") as output:
        subprocess.run([str(word) for word in command], stdout=output, check=True)


@functools.cache
def record_text():
    """Node as it lints this project: deep stacks of C++ and of generated code, few of them alike."""
    eslint = ROOT / "node_modules/.bin/eslint"
    lint = (
        f"cd {ROOT} && node --perf-basic-prof --no-logfile-per-isolate --logfile=/dev/null {eslint}"
    )
    run(*PERF, "-F", 20000, "-g", "sh", "-c", f"{lint}; true")
    write("node.perf", "perf", "script", "-i", "perf.data")
    for pid in set(run("perf", "script", "-G", "-F", "pid", "-i", "perf.data").stdout.split()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    write("node.folded", TAKIBI, "collapse", "node.perf")


def show_growth(command, path):
    with open("tenfold", "wb") as tenfold:
        for _ in range(10):
            with open(path, "rb") as part:
                shutil.copyfileobj(part, tenfold)
    os.sync()
    times = race({"once": [*command, path], "the same ten times over": [*command, "tenfold"]})
    show(
        "the time grows by", f"{times['the same ten times over'] / times['once']:.1f}", "10 at most"
    )
    os.unlink("tenfold")


def collapse(_build):
    """The time and the memory to fold perf script text."""
    record_text()
    cores = len(os.sched_getaffinity(0))
    inferno = PEERS / "bin/inferno-collapse-perf"
    show("input", f"{size('node.perf')} to {size('node.folded')}")
    times = race(
        {
            "stackcollapse-perf.pl": perl("stackcollapse-perf.pl", "node.perf"),
            "inferno, 1 thread": [inferno, "-n", 1, "node.perf"],
            "takibi, 1 thread": [TAKIBI, "collapse", "--workers", 1, "node.perf"],
            f"inferno, {cores} cores": [inferno, "node.perf"],
            f"takibi, {cores} cores": [TAKIBI, "collapse", "node.perf"],
        }
    )
    for setting in ("1 thread", f"{cores} cores"):
        ratio = times[f"inferno, {setting}"] / times[f"takibi, {setting}"]
        show(f"times as fast as inferno, {setting}", f"{ratio:.1f}", "8 with one thread")
    show_growth([TAKIBI, "collapse"], "node.perf")


def flamegraph(_build):
    """The time and the memory to draw folded stacks."""
    record_text()
    show("input", size("node.folded"))
    times = race(
        {
            "flamegraph.pl": perl("flamegraph.pl", "node.folded"),
            # Its least width is in percent, and this is the 0.1 pixels of the other two.
            "inferno": [PEERS / "bin/inferno-flamegraph", "--minwidth", 0.1 / 11.8, "node.folded"],
            "takibi": [TAKIBI, "flamegraph", "node.folded"],
        }
    )
    show("times as fast as inferno", f"{times['inferno'] / times['takibi']:.1f}", "6")
    show_growth([TAKIBI, "flamegraph"], "node.folded")


def perf_data(_build):
    """The time and the memory to get from perf's DWARF recording of g++ to a flame graph."""
    run(
        *PERF,
        "--call-graph",
        "dwarf,65528",
        "--max-size",
        "500M",
        *compile_heavy("g++", 12),
        status=None,
    )
    os.sync()
    show("input", size("perf.data"))
    times = race(
        {
            "samply import, without names": [
                SAMPLY,
                "import",
                "--save-only",
                "-o",
                "samply.json",
                "perf.data",
            ],
            "takibi report, to an SVG with names": [
                TAKIBI,
                "report",
                "perf.data",
                "-o",
                "flame.svg",
            ],
        }
    )
    samply, ours = times.values()
    show("times as fast as samply", f"{samply / ours:.1f}", "above 1, in under 200 MB")


def imports(_build):
    """The time and the memory to list a million samples that another profiler took."""
    eslint = [ROOT / "node_modules/.bin/eslint", "viewer"]
    where = [f"--cpu-prof-dir={Path.cwd()}", "--cpu-prof-name=a.cpuprofile"]
    run("node", "--cpu-prof", *where, *eslint, cwd=ROOT, status=None)
    profile = json.loads(Path("a.cpuprofile").read_text())
    for key in ("samples", "timeDeltas"):
        profile[key] = (profile[key] * (MILLION // len(profile[key]) + 1))[:MILLION]
    Path("a.cpuprofile").write_text(json.dumps(profile))
    takibi("report", "a.cpuprofile", "-o", "a.json", "-o", "a.speedscope.json", "-o", "a.jfr")
    parse = ["node", "-e", "JSON.parse(fs.readFileSync(process.argv[1], 'utf8'))"]
    for path in ("a.cpuprofile", "a.json", "a.speedscope.json", "a.jfr"):
        show(path, size(path))
        name, peer = ("JSON.parse alone", parse)
        if path.endswith(".jfr"):
            name, peer = ("jfr summary, which reads no stack", ["jfr", "summary"])
        theirs, ours = race({name: [*peer, path], "takibi": [TAKIBI, "report", path]}).values()
        show("takibi's time over that", f"{ours / theirs:.1f}")


BENCHES = [collapse, flamegraph, perf_data, imports]
