"""Ten times the usual load."""

import os
import re

from measure import PERF, beyond_alone, in_rounds, show, watch
from support import PROGRAMS, TAKIBI, Recording, run

DEBUG_BYTES = 500e6


def crowds(build):
    """For 8 s: samples, those lost, the percent of CPU time that the two account for, and peak MB."""
    crowd = build("crowd.c")
    cases = {
        "10 kHz": ["-F", 10000, crowd, 8, os.cpu_count(), 1],
        "10 kHz, 200 KB of stack": ["-F", 10000, build("gaps.c"), 8, 200000],
        "2,000 busy threads": [crowd, 8, 2000, 1],
        "500 busy processes": [crowd, 8, 1, 500],
        "10 kHz, 500 processes of 4 threads": ["-F", 10000, crowd, 8, 4, 500],
    }
    for label, words in cases.items():
        for sampler in ("bpf", "perf"):
            peak = watch(TAKIBI, "record", "--sampler", sampler, *words).peak_mb
            facts = Recording().summary
            due = facts["cpu_time_ns"] * facts["frequency_hz"] / 1e9
            told = 100 * (facts["samples"] + facts["lost_samples"]) / due
            figures = f"{facts['samples']}  {facts['lost_samples']}  {told:.0f}%  {peak:.0f} MB"
            show(f"{label}, {sampler}", figures)


def large_binary(_build):
    """A program with 500 MB of debug information: one large C++ unit, linked in many times."""
    run("g++", "-std=c++17", "-g", "-DCOPIES=6", "-c", PROGRAMS / "heavy.cpp", "-o", "heavy.o")
    link = ["g++", "-fuse-ld=mold", "-Wl,--allow-multiple-definition", "gaps.o"]
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-c", PROGRAMS / "gaps.c")
    run(*link, "heavy.o", "-o", "small")
    run(*link, "heavy.o", "heavy.o", "-o", "large")
    copies = int(DEBUG_BYTES / (os.path.getsize("large") - os.path.getsize("small"))) + 1
    run(*link, *["heavy.o"] * copies, "-o", "large")
    os.sync()
    show("its size, MB", f"{os.path.getsize('large') / 1e6:.0f}")
    own = watch(TAKIBI, "record", "./large", 1, 2800)
    assert any(
        re.match(r"lost_in:\d", name)
        for s in Recording().viewed("--lines").stacks
        for name in s.frames
    )
    show(
        "a run of 1 s, to its graph: seconds, and peak MB", f"{own.seconds:.2f}  {own.peak_mb:.0f}"
    )
    profilers = {"takibi": [TAKIBI, "record", "--"], "perf record -g": [*PERF, "-g", "--"]}
    for name, value in beyond_alone(in_rounds(profilers, "./large", 1, 2800, rounds=6)).items():
        show(f"microseconds that it loses a sample to {name}", f"{value.per(999):.1f}")


BENCHES = (crowds, large_binary)
