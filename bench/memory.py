"""-e alloc, beside heaptrack and async-profiler."""

import contextlib
import json
import os
import re
import signal
import statistics
import time

import java
import jdks
import rails
import rubies
import workloads
from measure import Figure, in_rounds, show, watch
from support import TAKIBI, cpu_seconds, record, run, start

ALLOC = [TAKIBI, "record", "-e", "alloc", "-o", "takibi.tkb"]
# The target's own seconds, without the profiler's start and end.
TIMED = ["bash", "-c", 'TIMEFORMAT=%R; time "$@" >/dev/null', "-"]


def lost_percent(numbers, name):
    """Noise from a VM's host only ever adds, so the lower quartiles are compared."""
    ours, alone = (statistics.quantiles(numbers[key])[0] for key in (name, "alone"))
    return 100 * (ours / alone - 1)


def worst_errors(recording, truth):
    """The samples, the worst error of a share in points, and that of the total in percent."""
    for event in ("alloc", "live"):
        viewed = recording.viewed("--event", event)
        found = {name: viewed.count(name) for name in truth[event]}
        wholes = sum(found.values()), sum(truth[event].values())
        points = max(
            abs(found[name] / wholes[0] - truth[event][name] / wholes[1]) for name in found
        )
        total = 100 * (wholes[0] / wholes[1] - 1)
        yield f"{event} {viewed.summary['samples']} {100 * points:.1f} {total:+.1f}"


def alloc_shares(build):
    """Programs that count their own bytes: samples, worst share in points, total in percent."""
    often = ["--alloc-interval", "16K"]
    folder = java.classes()
    commands = {
        "C": [build("allocs.c"), 500],
        "Rust": [build("allocs.rs", compiler="rustc"), 500],
        "Go": ["--go-heap-profile", build("allocs.go", compiler="go"), 500],
        "Ruby": rubies.SYSTEM.command("allocs.rb", 500),
        **{
            f"JDK {jdk.version}": jdk.command(folder, "-Xmx1g", "Allocs", 500)
            for jdk in java.EVERY_JDK
            if jdk.version > 8
        },
    }
    for name, command in commands.items():
        recording = record("-e", "alloc", *often, *command)
        errors = worst_errors(recording, json.loads(recording.done.stdout))
        show(name, "; ".join(errors), "at most 2; within 5")


def alloc_loop(build):
    """A loop of malloc and free: the percent that it loses, and against heaptrack's loss."""
    program = build("memory.c")
    pairs = in_rounds({"takibi": [*ALLOC, "--"]}, program, "loop", 10**8, rounds=9)
    last = {"read": lambda done: re.search(r"^[\d.]+$", done.stdout, re.M)[0], "rounds": 3}
    peer = in_rounds({"heaptrack": ["heaptrack", "-o", "heap"]}, program, "loop", 10**6, **last)
    ours, theirs = lost_percent(pairs, "takibi"), lost_percent(peer, "heaptrack")
    show("nanoseconds a pair, alone", f"{Figure(pairs['alone']):.1f}")
    show("takibi", f"{ours:.0f}%", "at most 25%")
    show("heaptrack", f"{theirs:.0f}%", f"ratio {ours / theirs:.4f}; at most 0.1")


def percent_in_hooks(recording):
    """All that a sample of memory costs, and the hooks' own code on the way to the allocator."""
    whole = recording.summary["samples"]
    rest = recording.viewed("--ignore", "^tk_hook_sample$").summary
    own = sum(row["self"] for row in rest["functions"] if "/takibi-alloc-" in row["binary"])
    return 100 * (whole - rest["samples"] + own) / whole


def alloc_programs(build):
    """The percent that real programs lose."""
    for workload in (workloads.sqlite3, workloads.gxx):
        seconds = in_rounds(
            {"takibi": [*ALLOC, "--"]},
            *TIMED,
            *workload(build).command,
            read=lambda done: done.stderr.split()[0],
        )
        show(workload.__name__, f"{lost_percent(seconds, 'takibi'):.1f}%", "under 3%")
        recording = record("-e", "cpu-clock,alloc", "-F", 4999, "--", *workload(build).command)
        show("  its CPU samples in the hooks", f"{percent_in_hooks(recording):.1f}%")


def alloc_rails(_build):
    """The percent more CPU time that a request takes Rails. Both servers run, and take turns."""
    with contextlib.ExitStack() as stack:

        def spawn(*words):
            process = stack.enter_context(start(*words, start_new_session=True))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            return process

        servers = {}
        for name, before in (("alone", []), ("takibi", [*ALLOC, "--"])):
            os.mkdir(name)
            with contextlib.chdir(name):
                first, url = rails.start_app(spawn, *before, workers=0)
            pid = int(run("pgrep", "-P", first.pid).stdout) if before else first.pid
            servers[name] = pid, url
        costs = {name: [] for name in servers}
        for _ in range(20):
            for name, (pid, url) in servers.items():
                began = cpu_seconds(pid)
                printed = run("wrk", "-t1", "-c1", "-d1", f"{url}/index").stdout
                requests = int(re.search(r"(\d+) requests", printed)[1])
                costs[name].append((cpu_seconds(pid) - began) / requests)
    show("takibi", f"{lost_percent(costs, 'takibi'):.1f}%", "under 3%")


def alloc_java(_build):
    """The percent that a Java program which only allocates loses."""
    agent = f"JAVA_TOOL_OPTIONS=-agentpath:{java.AGENT}=start,event=alloc,file=async.txt"
    profilers = {"takibi": [*ALLOC, "--"], "async-profiler": ["env", agent]}
    command = jdks.SYSTEM.command(java.classes(), "-Xmx256m", "-XX:+AlwaysPreTouch", "Garbage")
    seconds = in_rounds(profilers, *command, read=lambda done: done.stdout.split()[-1], rounds=11)
    for name in profilers:
        show(name, f"{lost_percent(seconds, name):.1f}%", "takibi no more")


def alloc_flat(build):
    """takibi's own memory, in MB, by the count of allocations."""
    for power in (7, 8, 9):
        watched = watch(*ALLOC, "--", build("memory.c"), "loop", 10**power)
        show(f"10^{power}", f"{watched.peak_mb:.0f}", "flat")
    watched = watch(*ALLOC, "--alloc-interval", 0, "--", build("memory.c"), "loop", 10**7)
    show("10^7, with each one counted", f"{watched.peak_mb:.0f}, in {watched.seconds:.0f} s")


def alloc_attached(build):
    """A running process: the percent that page faults cost it, and the µs that probes cost a call."""

    def seconds(way, number, *options):
        with start(build("memory.c"), way, number, stdin=-1) as target:
            target.stdout.readline()
            recorder = start(*ALLOC, *options, "-p", target.pid) if options else None
            time.sleep(0.7)
            printed = float(target.communicate("\n")[0])
        if recorder:
            recorder.communicate()
        return printed

    faults = {"alone": [], "takibi": []}
    for _ in range(15):
        faults["alone"].append(seconds("touch-on-request", 100000))
        faults["takibi"].append(seconds("touch-on-request", 100000, "--sampler", "auto"))
    show(
        "a program that only touches new pages",
        f"{lost_percent(faults, 'takibi'):.1f}%",
        "under 5%",
    )
    show("--alloc-probes", f"{seconds('loop-on-request', 10**6, '--alloc-probes') / 1000:.1f} µs")


BENCHES = (
    alloc_shares,
    alloc_loop,
    alloc_programs,
    alloc_rails,
    alloc_java,
    alloc_flat,
    alloc_attached,
)
