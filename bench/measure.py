"""What the benchmarks share."""

import dataclasses
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from support import cpu_seconds, run, start

ROUNDS = 15
PERF = ["perf", "record", "-F", 999, "-e", "cpu-clock", "-N", "-o", "perf.data"]


def show(label, value, target=""):
    print(f"  {label:<58} {value:>28}   {target}", flush=True)


def in_rounds(
    profilers, *command, read=lambda done: done.stdout, rounds=ROUNDS, status=0, may_give_up=()
):
    """The numbers that the command prints, alone and under each profiler, by turns.

    A round is left out for a profiler of `may_give_up` that fails in it.
    """
    numbers = {name: [] for name in ("alone", *profilers)}
    for _ in range(rounds):
        for name, printed in numbers.items():
            expected = None if name in may_give_up else status
            done = run(*profilers.get(name, []), *command, status=expected)
            if name in may_give_up and done.returncode != status:
                show(name, "gave up a round")
            else:
                printed += map(float, read(done).split())
    assert all(numbers.values()), "a profiler finished no round"
    return numbers


@dataclasses.dataclass
class Watched:
    """A command's first process, without its children."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    printed: str


def watch(*command, status=0):
    began, peak_kb = time.monotonic(), 0
    with open("printed", "w") as printed:
        process = start(*command, stdout=printed, stderr=subprocess.DEVNULL)
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak_kb = int(found[1]) if found else peak_kb
        time.sleep(0.01)
    seconds, used = time.monotonic() - began, cpu_seconds(process.pid)
    assert process.wait() == status or status is None
    return Watched(seconds, used, peak_kb * 1024 / 1e6, Path("printed").read_text())


class Figure(float):
    """A median, which is formatted with the least and the greatest of its runs."""

    def __new__(cls, runs, middle=None):
        figure = super().__new__(cls, statistics.median(runs) if middle is None else middle)
        figure.runs = list(runs)
        return figure

    def per(self, unit):
        return Figure([run / unit for run in self.runs], self / unit)

    def __format__(self, how):
        return f"{float(self):{how}} ({min(self.runs):{how}} to {max(self.runs):{how}})"


def beyond_alone(lost):
    """For each profiler, what the target loses beyond what it does alone.

    Noise from a VM's host only ever adds, so the lower quartiles are compared: of all the rounds,
    and for the spread, of each third of them.
    """

    def beyond(ours, alone):
        return statistics.quantiles(ours)[0] - statistics.quantiles(alone)[0]

    def thirds(numbers):
        return [numbers[n * len(numbers) // 3 : (n + 1) * len(numbers) // 3] for n in range(3)]

    alone = lost.pop("alone")
    return {
        name: Figure(list(map(beyond, thirds(ours), thirds(alone))), beyond(ours, alone))
        for name, ours in lost.items()
    }
