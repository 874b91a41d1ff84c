"""Measures what docs/benchmarks.md reports. It needs root and an otherwise idle machine."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads
from support import ENTRY_NAMES, TAKIBI, Builder, Recording, cpu_seconds, record, run, start

ROUNDS = 15
PERF = ["perf", "record", "-F", 999, "-e", "cpu-clock", "-N", "-o", "perf.data"]


def show(label, value, target=""):
    print(f"  {label:<58} {value:>22}   {target}", flush=True)


def shares(build):
    """The largest error in a function's share, at 4,000 samples."""
    for sampler in ("bpf", "perf"):
        errors = []
        for _ in range(3):
            recording = record("--sampler", sampler, "--", build("shares.c"), 4)
            truth = json.loads(recording.done.stdout)
            errors += [
                abs(recording.count(name) / recording.count() - seconds / sum(truth.values()))
                for name, seconds in truth.items()
            ]
        show(f"{sampler}, worst of 3 runs", f"{100 * max(errors):.2f} points", "at most 2")


def perf_completeness(workload):
    """Generously: it also counts a stack that stops at libc's call of main, or of a thread."""
    run(*PERF, "-g", "--", *workload.command)
    samples = run("perf", "script", "-i", "perf.data", "-F", "ip,sym").stdout.strip().split("\n\n")
    roots = [sample.splitlines()[-1].split()[-1] for sample in samples if sample.strip()]
    return sum(
        root in ENTRY_NAMES | {"__libc_start_call_main", "start_thread"} for root in roots
    ) / len(roots)


def stacks(build):
    """Stacks that reach an entry point: bpf, perf, and `perf record -g`."""
    for make in workloads.ALL:
        workload = make(build)
        cells = []
        for sampler in ("bpf", "perf"):
            recording = record("--sampler", sampler, "--", *workload.command)
            whole, samples = recording.completeness(*workload.programs)
            cells.append(whole / samples)
        text = " ".join(f"{100 * cell:6.2f}" for cell in cells)
        # perf has no names for stripped Go, so its roots cannot be judged.
        text += "      -" if make is workloads.go else f" {100 * perf_completeness(workload):6.2f}"
        show(make.__name__, text, f"bpf at least {100 * workload.share:g}")


def watch(build, *profiler):
    """Runs the long compile. Gives when it ended, and the profiler's own CPU time and peak size."""
    timed = [build("timed.c"), "usage.json", *workloads.compile_heavy("g++", 6)]
    process = start(*profiler, "--", *timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_kb = 0
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                peak_kb = int(line.split()[1])
        time.sleep(0.005)
    own_seconds = cpu_seconds(process.pid)
    assert process.wait() == 0
    usage = json.loads(Path("usage.json").read_text())
    return usage["end"], own_seconds / (usage["end"] - usage["start"]), peak_kb / 1000


def compiler(build):
    """A long g++ compile at 999 Hz: takibi (median of 3), and perf with DWARF stacks."""
    rows = []
    for _ in range(3):
        end, core, peak_mb = watch(build, TAKIBI, "record")
        size = os.path.getsize("takibi.tkb") / Recording().summary["samples"]
        rows.append((time_of("takibi.svg") - end, size, 100 * core, peak_mb))
    ours = [statistics.median(column) for column in zip(*rows, strict=True)]
    end, core, peak_mb = watch(build, *PERF, "--call-graph", "dwarf,65528")
    samples = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym").stdout.count(
        "\n\n"
    )
    theirs = (time.time() - end, os.path.getsize("perf.data") / samples, 100 * core, peak_mb)
    labels = [
        ("seconds from exit to the graph (perf: to `perf script`)", 0.5),
        ("bytes a sample", 64),
        ("percent of a core", 3),
        ("peak resident MB", 100),
    ]
    for (label, limit), own, peer in zip(labels, ours, theirs, strict=True):
        show(label, f"{own:.2f} / {peer:.2f}", f"ratio {own / peer:.3f}; at most {limit}")


def time_of(path):
    """When it was renamed into place."""
    return os.stat(path).st_ctime


def lost_time(build, profilers, stack_bytes):
    """For each profiler, the microseconds a second that the target loses beyond what it does alone.

    Noise from a VM's host only ever adds, so the lower quartiles are compared.
    """
    lost = {name: [] for name in ("alone", *profilers)}
    for _ in range(ROUNDS):
        for name, tenths in lost.items():
            done = run(*profilers.get(name, []), build("gaps.c"), 1, stack_bytes)
            tenths += map(float, done.stdout.split())
    alone = statistics.quantiles(lost.pop("alone"))[0]
    return {name: statistics.quantiles(tenths)[0] - alone for name, tenths in lost.items()}


def overhead(build):
    """Microseconds that the target loses for each sample, by its own clock."""
    profilers = {
        "perf record -g": [*PERF, "-g", "--"],
        "bpf": [TAKIBI, "record", "--sampler", "bpf", "--"],
        "perf": [TAKIBI, "record", "--sampler", "perf", "--"],
    }
    for stack_bytes in (2800, 40000):
        lost = lost_time(build, profilers, stack_bytes)
        for name, value in lost.items():
            limit = "; at most 1.3" if (name, stack_bytes) == ("bpf", 2800) else ""
            ratio = f"ratio {value / lost['perf record -g']:.2f}{limit}"
            show(f"{name}, {stack_bytes:,} bytes of stack", f"{value / 999:.1f}", ratio)


def startup(_build):
    """Seconds to profile `true`: takibi, and perf (median of 15)."""

    def seconds(*command):
        times = []
        for _ in range(15):
            began = time.monotonic()
            run(*command, "--", "true")
            times.append(time.monotonic() - began)
        return statistics.median(times)

    ours, theirs = seconds(TAKIBI, "record"), seconds(*PERF, "-g")
    show("record -- true", f"{ours:.3f} / {theirs:.3f}", f"ratio {ours / theirs:.2f}; under 0.2")


def main(names):
    known = {bench.__name__: bench for bench in (shares, stacks, compiler, overhead, startup)}
    if not set(names) <= set(known):
        sys.exit(f"The benchmarks are: {' '.join(known)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build = Builder(folder)
        for name in names or known:
            print(f"{name}: {known[name].__doc__}")
            known[name](build)


if __name__ == "__main__":
    main(sys.argv[1:])
