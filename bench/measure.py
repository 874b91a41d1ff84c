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


def beyond_alone(lost):
    """For each profiler, what the target loses beyond what it does alone.

    Noise from a VM's host only ever adds, so the lower quartiles are compared.
    """
    alone = statistics.quantiles(lost.pop("alone"))[0]
    return {name: statistics.quantiles(tenths)[0] - alone for name, tenths in lost.items()}
