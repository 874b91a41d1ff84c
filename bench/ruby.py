"""Ruby, beside rbspy and Stackprof."""

import json
from pathlib import Path

import rubies
from measure import PERF, beyond_alone, in_rounds, show
from support import ROOT, TAKIBI, record

RBSPY = ROOT / "build/rbspy/bin/rbspy"
# Its CPU timer cannot tick faster than the kernel does. A tick while Ruby exits can crash Ruby.
STACKPROF = "StackProf.start(mode: :wall, interval: 1001, raw: true); at_exit { StackProf.stop }"


def starting(library, code):
    """The start of a command whose Ruby first runs that."""
    path = Path(f"start-{abs(hash(code))}.rb").resolve()
    path.write_text(f"require '{library}'; {code}")
    return ["env", f"RUBYOPT=-r{path}"]


def error_and_wholeness(mode, recording):
    seconds = json.loads(recording.done.stdout)[mode]
    samples = sum(map(recording.count, seconds))
    errors = [
        recording.count(name) / samples - own / sum(seconds.values())
        for name, own in seconds.items()
    ]
    stacks = recording.summary["stacks"]
    return 100 * max(map(abs, errors)), 100 * stacks["complete"] / (
        stacks["complete"] + stacks["incomplete"]
    )


def ruby_shares(build):
    """Over all Rubies: the worst error of a share in points, and the least percent of whole stacks."""
    everyone = [rubies.SYSTEM, *rubies.OTHERS, *rubies.COMPILING]
    for script in ("single.rb", "threads.rb", "extension.rb"):
        for mode in ("cpu", "wall"):
            for sampler in ("bpf", "ptrace"):
                commands = [
                    each.command(script, 2, options=each.extension(build)) for each in everyone
                ]
                how = ["--sampler", sampler, "--mode", mode, "-F", 999]
                errors, wholes = zip(
                    *(error_and_wholeness(mode, record(*how, *c)) for c in commands), strict=True
                )
                figures = f"{max(errors):.2f}  {min(wholes):.2f}"
                show(f"{script}, {mode}, {sampler}", figures, "at most 2; at least 99")


def ruby_overhead(_build):
    """Percent of its time that a 165-frame Ruby stack loses at 999 Hz."""
    rbspy = [RBSPY, "record", "--silent", "--rate", 999, "--file", "rbspy.svg", "--raw-file", "raw"]
    # It stops when half of its reads fail.
    nonblocking = "rbspy --nonblocking, which reads a moving stack"
    profilers = {
        "takibi, bpf": [TAKIBI, "record", "--sampler", "bpf", "--"],
        "takibi, ptrace": [TAKIBI, "record", "--sampler", "ptrace", "-F", 999, "--"],
        "rbspy": [*rbspy, "--"],
        nonblocking: [*rbspy, "--nonblocking", "--"],
        "Stackprof": starting("stackprof", STACKPROF),
        "perf record -g, which has no Ruby frames": [*PERF, "-g", "--"],
    }
    command = rubies.SYSTEM.command("gaps.rb")
    lost = beyond_alone(
        in_rounds(
            profilers,
            *command,
            read=lambda _: Path("gaps").read_text(),
            rounds=6,
            may_give_up=[nonblocking],
        )
    )
    for name, value in lost.items():
        ratios = (
            f"{value / lost['rbspy']:.2f} of rbspy, {value / lost['Stackprof']:.2f} of Stackprof"
        )
        show(name, f"{value.per(1e4):.2f}", ratios if name.startswith("takibi") else "")


BENCHES = (ruby_shares, ruby_overhead)
