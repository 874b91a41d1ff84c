"""One program in each language, from its start to its folded stacks, under takibi and its peers."""

import collections
import dataclasses
import json
import os
import re
import time
from pathlib import Path

import java
import jdks
import rubies
from conversions import PEERS
from measure import PERF, Figure, show, watch
from support import TAKIBI, run

import ruby

ROUNDS = 5
SECONDS = 3
FOLD_STACKPROF = """
require "stackprof"
StackProf::Report.new(Marshal.load(File.binread("raw"))).print_stackcollapse
"""


@dataclasses.dataclass
class Profiler:
    """It leaves a recording in a file, and folded stacks in ./folded."""

    start: list
    recording: str
    folding: str = "true"  # a shell's command for afterwards
    is_inside: bool = False


OURS = Profiler([TAKIBI, "record", "-o", "folded", "--format", "folded", "--"], "takibi.tkb")


def worst_error(seconds):
    """In points. Each peer has its own way to write a method's class and file."""
    counts = collections.Counter()
    patterns = {name: re.compile(rf"\b{re.split('[#.]', name)[-1]}([; ]|_\[)") for name in seconds}
    for line in Path("folded").read_text(errors="replace").splitlines():
        for name, pattern in patterns.items():
            counts[name] += int(line.split()[-1]) if pattern.search(line) else 0
    whole = sum(seconds.values())
    return 100 * max(
        abs(counts[name] / counts.total() - own / whole) for name, own in seconds.items()
    )


def measure(profiler, command, alone):
    own = watch(*profiler.start, *command)
    began = time.monotonic()
    run("sh", "-c", profiler.folding)
    truth = json.loads(next(line for line in own.printed.splitlines() if line.startswith("{")))
    seconds = {name: s for name, s in truth.get("cpu", truth).items() if "sleeps" not in name}
    figures = {
        "worst error of a share, points": worst_error(seconds),
        "seconds added, up to folded stacks": own.seconds
        + time.monotonic()
        - began
        - alone.seconds,
        "MB of memory": own.peak_mb - alone.peak_mb * profiler.is_inside,
        "KB of recording": os.path.getsize(profiler.recording) / 1e3,
    }
    return figures | (
        {} if profiler.is_inside else {"percent of a core": 100 * own.cpu_seconds / SECONDS}
    )


def compare(command, peers):
    runs = collections.defaultdict(lambda: collections.defaultdict(list))
    for _ in range(ROUNDS):
        alone = watch(*command)
        for name, profiler in {"takibi": OURS, **peers}.items():
            for label, figure in measure(profiler, command, alone).items():
                runs[label][name].append(figure)
    for label, figures in runs.items():
        for name, figure in zip(figures, map(Figure, figures.values()), strict=True):
            ratio = f"takibi: {Figure(figures['takibi']) / figure:.2f} of it" if figure else ""
            show(f"{label}: {name}", f"{figure:.2f}", ratio if name in peers else "")


def c_peers(build):
    """A C program with no frame pointers, for 3 s at 999 Hz."""
    folding = f"perf script --no-inline -F comm,tid,time,event,ip,sym,dso | {PEERS}/bin/inferno-collapse-perf >folded"
    perf = Profiler([*PERF, "--call-graph", "dwarf", "--"], "perf.data", folding)
    compare([build("shares.c"), SECONDS], {"perf, DWARF": perf})


def ruby_peers(_build):
    """One Ruby thread with GC, for 3 s at 999 Hz."""
    Path("fold.rb").write_text(FOLD_STACKPROF)
    stackprof = "at_exit { StackProf.results('raw') }; " + ruby.STACKPROF
    rbspy = [ruby.RBSPY, "record", "--silent", "--rate", 999, "--raw-file", "raw"]
    peers = {
        "rbspy": Profiler([*rbspy, "--format", "collapsed", "--file", "folded", "--"], "raw"),
        "Stackprof": Profiler(
            ruby.starting("stackprof", stackprof),
            "raw",
            f"{rubies.SYSTEM.program} fold.rb >folded",
            True,
        ),
    }
    compare(rubies.SYSTEM.command("single.rb", SECONDS), peers)


def java_peers(_build):
    """A Java program with several phases, for 3 s at 999 Hz."""
    agent = f"JAVA_TOOL_OPTIONS=-agentpath:{java.AGENT}=start,event=cpu,interval=1001us"
    peer = Profiler(["env", f"{agent},collapsed,file=folded"], "folded", is_inside=True)
    compare(
        jdks.SYSTEM.command(java.classes(), "-Xmx64m", "Phases", SECONDS), {"async-profiler": peer}
    )


BENCHES = (c_peers, ruby_peers, java_peers)
