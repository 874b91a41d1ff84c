"""How often `compare` is right, and how long a listing takes."""

import concurrent.futures
import json
import statistics
import time

from measure import show
from perfs import shared
from support import run, takibi

from viewer import write_large_profile

TRIALS = 20
AT_ONCE = 3


def verdicts(_build):
    """compare --fail-above 3 on ci-gate.c, three trials at a time so that the machine is busy"""
    run("gcc", "-O2", "-g", "-o", "gate", shared("cases/questions/ci-gate.c"))
    cases = {
        "hash 20% slower: trips, and blames hash first": ("20", "19 or more"),
        "the same program: trips": ("0", "at most 1"),
        "everything 50% slower: trips": ("50 all", "20"),
    }

    def trial(words):
        commands = ["./gate 0", f"./gate {words}"]
        done = takibi("compare", "--json", "--fail-above", 3, *commands, status=None, timeout=3600)
        found = json.loads(done.stdout)
        is_named = words != "20" or found["culprits"][:1] == ["hash"]
        return done.returncode == 3 and is_named, found["runs"][0], found["smallest_change"]

    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        for label, (words, target) in cases.items():
            trips, runs, smallest = zip(*pool.map(trial, [words] * TRIALS), strict=True)
            show(label, f"{sum(trips)} of {TRIALS}", target)
            show("  median runs of each", f"{statistics.median(runs):.0f}")
            show("  median smallest change of the whole", f"{statistics.median(smallest):.1f}%")


def listings(_build):
    """The time of each listing of a million samples"""
    write_large_profile()
    names = ["functions", "lines", "stacks", "threads", "processes", "labels", "binaries"]
    choices = ["", "--json", "--tree", "--inverted", "--callers main"]
    for words in [*choices, *(f"--list {name}" for name in names)]:
        times = []
        for _ in range(5):
            began = time.monotonic()
            takibi("report", *words.split())
            times.append(time.monotonic() - began)
        show(f"report {words}", f"{statistics.median(times):.2f} s", "under 1 s")


BENCHES = [verdicts, listings]
