"""What the benchmarks share."""

import statistics

from support import run

ROUNDS = 15
PERF = ["perf", "record", "-F", 999, "-e", "cpu-clock", "-N", "-o", "perf.data"]


def show(label, value, target=""):
    print(f"  {label:<58} {value:>28}   {target}", flush=True)


def in_rounds(profilers, *command, read=lambda done: done.stdout, rounds=ROUNDS):
    """The numbers that the command prints, alone and under each profiler, by turns."""
    numbers = {name: [] for name in ("alone", *profilers)}
    for _ in range(rounds):
        for name, printed in numbers.items():
            printed += map(float, read(run(*profilers.get(name, []), *command)).split())
    return numbers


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
