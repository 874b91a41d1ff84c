"""Native programs, beside perf."""

import json
import os
import statistics
import time
from pathlib import Path

import workloads
from measure import PERF, Figure, beyond_alone, in_rounds, show, watch
from support import (
    ENTRY_NAMES,
    TAKIBI,
    Recording,
    record,
    run,
    start,
    summed_truth,
    wait_until,
)

SAMPLERS = ["bpf", "perf", "ptrace"]


def worst_error(words, thread=None, runs=3):
    """In points, over all the functions that the program timed."""
    errors = []
    for _ in range(runs):
        recording = record(*words)
        errors += [
            abs(recording.count(name, thread) / recording.count(thread=thread) - share)
            for name, share in summed_truth(recording.done.stdout).items()
        ]
    return 100 * max(errors)


def shares(build):
    """The worst error of a share in 3 runs of 4,000 samples, in points: bpf, perf, ptrace."""
    cores = os.cpu_count()
    bursts = [build("bursts.c"), 3 * cores, 4 / (3 * cores)]
    cases = [
        ("steady work", [build("shares.c"), 4], None),
        ("1 ms bursts, 10 ms apart, 3 processes a core", [*bursts, 10000], None),
        ("1 ms bursts, 2 ms apart, 3 processes a core", [*bursts, 2000], None),
        ("3 busy processes a core", [*bursts, 0], None),
        ("wall time", ["--mode", "wall", build("waits.c"), 4], "waits"),
    ]
    for label, words, thread in cases:
        errors = [worst_error(["--sampler", name, "-F", 999, *words], thread) for name in SAMPLERS]
        show(label, " ".join(f"{error:6.2f}" for error in errors), "at most 2")


def perf_completeness(workload):
    """Generously: it also counts a stack that stops at libc's call of main, or of a thread."""
    run(*PERF, "-g", "--", *workload.command)
    samples = run("perf", "script", "-i", "perf.data", "-F", "ip,sym").stdout.strip().split("\n\n")
    roots = [sample.splitlines()[-1].split()[-1] for sample in samples if sample.strip()]
    return sum(
        root in ENTRY_NAMES | {"__libc_start_call_main", "start_thread"} for root in roots
    ) / len(roots)


def stacks(build):
    """Stacks that reach an entry point: bpf, perf, ptrace, and `perf record -g`."""
    for make in workloads.ALL:
        workload = make(build)
        cells = []
        for sampler in SAMPLERS:
            recording = record("--sampler", sampler, "-F", 999, "--", *workload.command)
            whole, samples = recording.completeness(*workload.programs)
            cells.append(whole / samples)
        text = " ".join(f"{100 * cell:6.2f}" for cell in cells)
        # perf has no names for stripped Go, so its roots cannot be judged.
        text += "      -" if make is workloads.go else f" {100 * perf_completeness(workload):6.2f}"
        show(make.__name__, text, f"bpf at least {100 * workload.share:g}")


def watch_compile(build, *profiler):
    """Runs the long compile. Gives when it ended, and the profiler's share of a core and peak size."""
    own = watch(*profiler, "--", build("timed.c"), "usage.json", *workloads.compile_heavy("g++", 6))
    usage = json.loads(Path("usage.json").read_text())
    return usage["end"], own.cpu_seconds / (usage["end"] - usage["start"]), own.peak_mb


def compiler(build):
    """A long g++ compile at 999 Hz: takibi (median of 3), and perf with DWARF stacks."""
    rows = []
    for _ in range(3):
        end, core, peak_mb = watch_compile(build, TAKIBI, "record")
        size = os.path.getsize("takibi.tkb") / Recording().summary["samples"]
        rows.append((time_of("takibi.html") - end, size, 100 * core, peak_mb))
    ours = [Figure(column) for column in zip(*rows, strict=True)]
    end, core, peak_mb = watch_compile(build, *PERF, "--call-graph", "dwarf,65528")
    samples = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym").stdout.count(
        "\n\n"
    )
    theirs = (time.time() - end, os.path.getsize("perf.data") / samples, 100 * core, peak_mb)
    labels = [
        ("seconds from exit to the graph (perf: to `perf script`)", 0.5),
        ("bytes a sample", 64),
        ("percent of a core", 2.5),
        ("peak resident MB", 100),
    ]
    for (label, limit), own, peer in zip(labels, ours, theirs, strict=True):
        show(label, f"{own:.2f} / {peer:.2f}", f"ratio {own / peer:.3f}; at most {limit}")


def time_of(path):
    """When it was renamed into place."""
    return os.stat(path).st_ctime


def lost_time(build, profilers, stack_bytes):
    """In microseconds a second."""
    return beyond_alone(in_rounds(profilers, build("gaps.c"), 1, stack_bytes))


def overhead(build):
    """Microseconds that the target loses for each sample, by its own clock."""
    profilers = {
        "perf record -g": [*PERF, "-g", "--"],
        "bpf": [TAKIBI, "record", "--sampler", "bpf", "--"],
        "perf": [TAKIBI, "record", "--sampler", "perf", "--"],
    }
    for stack_bytes, most in ((2800, 1.1), (40000, 1.3)):
        lost = lost_time(build, profilers, stack_bytes)
        for name, value in lost.items():
            limit = f"; at most {most}" if name == "bpf" else ""
            ratio = f"ratio {value / lost['perf record -g']:.2f}{limit}"
            show(f"{name}, {stack_bytes:,} bytes of stack", f"{value.per(999):.1f}", ratio)


def ptrace(build):
    """Percent of its time that the target loses to the ptrace sampler at its default rate."""
    profilers = {
        "ptrace": [TAKIBI, "record", "--sampler", "ptrace", "--"],
        "perf": [*PERF, "-g", "--"],
    }
    for stack_bytes in (2800, 40000):
        lost = lost_time(build, profilers, stack_bytes)
        peer = f"{lost['ptrace'] / lost['perf']:.2f} of `perf record -g` at 999 Hz"
        show(
            f"{stack_bytes:,} bytes of stack",
            f"{lost['ptrace'].per(1e4):.2f}",
            f"{peer}; at most 2",
        )


def sleepers(build):
    """Percent of a core that takibi takes in wall mode, attached to 1,000 sleeping threads for 10 s."""
    with start(build("shapes.c"), "sleepers", 600, 1000) as target:
        try:
            wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) > 1000)
            used = {sampler: [] for sampler in SAMPLERS}
            for sampler in SAMPLERS * 3:
                own = watch(
                    TAKIBI,
                    "record",
                    "--sampler",
                    sampler,
                    "--mode",
                    "wall",
                    "-d",
                    10,
                    "-p",
                    target.pid,
                )
                used[sampler].append(100 * own.cpu_seconds / own.seconds)
            for sampler, percents in used.items():
                show(sampler, f"{Figure(percents):.1f}", "at most 5")
        finally:
            target.kill()


def ping_pong(build):
    """Percent of a pipe ping-pong's round trips that wall mode costs (upper quartiles)."""
    profilers = {name: [TAKIBI, "record", "--sampler", name, "--mode", "wall"] for name in SAMPLERS}
    profilers["perf record -g, on the CPU only"] = [*PERF, "-g", "--"]
    tenths = in_rounds(profilers, build("ping_pong.c"), 1)
    percent = statistics.quantiles(tenths["alone"])[2] / 100
    fewer = beyond_alone({name: [-count for count in trips] for name, trips in tenths.items()})
    for name, trips in fewer.items():
        show(name, f"{trips.per(percent):.1f}", "at most 10" if name in SAMPLERS else "")


def startup(_build):
    """Seconds to profile `true`: takibi, and perf (median of 15)."""

    def seconds(*command):
        times = []
        for _ in range(15):
            began = time.monotonic()
            run(*command, "--", "true")
            times.append(time.monotonic() - began)
        return Figure(times)

    ours, theirs = seconds(TAKIBI, "record"), seconds(*PERF, "-g")
    show("record -- true", f"{ours:.3f} / {theirs:.3f}", f"ratio {ours / theirs:.2f}; under 0.2")


BENCHES = (shares, stacks, compiler, overhead, startup, ptrace, sleepers, ping_pong)
