"""Python, beside py-spy and Austin."""

import collections
import json
import re
from pathlib import Path

import python_apps
import pythons
from measure import Figure, beyond_alone, in_rounds, show, watch
from support import ROOT, TAKIBI, record, run

from ruby import error_and_wholeness

PY_SPY = [
    ROOT / "build/py-spy/bin/py-spy",
    "record",
    "--rate",
    999,
    "--format",
    "raw",
    "-o",
    "out.folded",
]
AUSTIN = [ROOT / "build/austin/bin/austin", "--sleepless", "-i", 1001, "-o", "out.folded"]
OURS = [TAKIBI, "record", "-F", 999, "-o", "out.folded", "--sampler"]
PROFILERS = {
    "takibi, bpf": [*OURS, "bpf", "--"],
    "takibi, ptrace": [*OURS, "ptrace", "--"],
    "py-spy --native": [*PY_SPY, "--native", "--"],
    "py-spy": [*PY_SPY, "--"],
    "py-spy --nonblocking, which reads a moving stack": [*PY_SPY, "--nonblocking", "--"],
    "Austin, which does too": AUSTIN,
}
# Every peer can read this one.
SHARED = pythons.Python("3.12")


def python_shares(build):
    """Over all Pythons: the worst error of a share in points, and the least percent of whole stacks."""
    for script in ("shares.py", "threads.py"):
        commands = [
            [*each.with_extension(build), *each.command(script, 3)]
            for each in (pythons.SYSTEM, *pythons.OTHERS)
        ]
        for mode in ("cpu", "wall"):
            for sampler, points in (("bpf", 1), ("ptrace", 2)):
                how = ["--sampler", sampler, "--mode", mode, "-F", 999]
                errors, wholes = zip(
                    *(error_and_wholeness(mode, record(*how, *c)) for c in commands), strict=True
                )
                figures = f"{max(errors):.2f}  {min(wholes):.2f}"
                show(f"{script}, {mode}, {sampler}", figures, f"at most {points}; at least 99.9")


def worst_error(folded, printed):
    seconds = json.loads(re.search(r"^{.*", printed, re.M)[0])["cpu"]
    weights = collections.Counter()
    for stack, weight in re.findall(r"^(.*) (\d+)$", folded, re.M):
        for name in seconds:
            weights[name] += int(weight) * bool(re.search(rf"[;:]{name}[ ;:]", f"{stack};"))
    total = sum(seconds.values())
    return 100 * max(
        abs(weights[name] / weights.total() - seconds[name] / total) for name in seconds
    )


def python_peers_shares(build):
    """The worst error of a share of CPU time, in points, on shares.py under Python 3.12."""
    for name, profiler in PROFILERS.items():
        command = [*SHARED.with_extension(build), *profiler, *SHARED.command("shares.py", 5)]
        runs = (run(*command, status=None).stdout for _ in range(3))
        errors = [worst_error(Path("out.folded").read_text(), printed) for printed in runs]
        show(name, f"{Figure(errors):.1f}")


def take_gaps(_done):
    gaps = Path("gaps").read_text()
    Path("gaps").unlink()
    return gaps


def python_overhead(_build):
    """Percent of its time that a 100-frame Python stack loses at 999 Hz; the profiler's CPU seconds."""
    command = SHARED.command("gaps.py")
    # py-spy can fail as its child exits, when it has written all.
    lost = beyond_alone(in_rounds(PROFILERS, *command, read=take_gaps, rounds=6, status=None))
    for name, value in lost.items():
        used = Figure(
            [watch(*PROFILERS[name], *command, status=None).cpu_seconds for _ in range(3)]
        )
        ratio = f"{value / lost['py-spy --native']:.3f} of py-spy --native"
        show(name, f"{value.per(1e4):.2f}  {used:.2f}", ratio if name.startswith("takibi") else "")


def python_programs(_build):
    """Percent of samples with an unknown Python function, and of whole stacks."""
    for app in python_apps.ALL:
        for sampler in ("bpf", "ptrace"):
            recording = app(5, "--sampler", sampler, "-F", 999)
            unknown = recording.count("[unknown Python function]") / recording.count()
            stacks = recording.summary["stacks"]
            whole = stacks["complete"] / (stacks["complete"] + stacks["incomplete"])
            figures = f"{100 * unknown:.2f}  {100 * whole:.2f}"
            show(f"{app.__name__}, {sampler}", figures, "under 0.5")


BENCHES = (python_shares, python_peers_shares, python_overhead, python_programs)
