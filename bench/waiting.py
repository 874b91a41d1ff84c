"""Reasons, wakers and goroutines."""

import collections
import contextlib
import re
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

import jdks
import rubies
from defaults import AS_NOBODY, folder_of_nobody
from measure import Figure, beyond_alone, in_rounds, show, watch
from native import SAMPLERS
from support import TAKIBI, record, run, start, summed_truth, wait_until
from waits import blocked_ticks, record_wall, ticks_by_reason, woken_from


def reasons(build):
    """A program that times six kinds of wait: the worst error of a reason in 3 runs, in points."""
    for sampler in SAMPLERS:
        errors = []
        for _ in range(3):
            recording = record_wall(sampler, build("reasons.c"), 4)
            ticks = blocked_ticks(recording, "wait_in")
            truth = summed_truth(recording.done.stdout)
            errors += [abs(ticks[name] / ticks.total() - truth[name]) for name in truth]
        show(sampler, f"{100 * max(errors):.2f}", "at most 2")


def wakers(build):
    """Percent of a known hand-over's waiting that has the right waker."""
    with tempfile.TemporaryDirectory() as classes:
        java = jdks.SYSTEM.command(jdks.compile_programs(classes), "Locks", 5)
        ruby = rubies.SYSTEM.command("locks.rb", 5, "handover")
        for name, command, waiter, waker in (
            ("C", [build("handover.c"), 5], "awaits_first", "ends_first"),
            (
                "C, far shorter than a tick",
                [build("handover.c"), 5],
                "awaits_second",
                "ends_second",
            ),
            ("Ruby", ruby, "Locks.awaits_first", "Locks.ends_first"),
            ("Java", java, "Locks.awaitsFirst", "Locks.endsFirst"),
        ):
            recording = record("--wakers", "-F", 499, "--", *command)
            right, whole = woken_from(recording, waiter, "server", waker)
            show(name, f"{100 * right / whole:.1f}", "at least 99")


def wakers_ping_pong(build):
    """Percent of a pipe ping-pong's round trips that are lost (upper quartiles)."""
    events = "sched:sched_switch,sched:sched_waking"
    profilers = {
        "--wakers": [TAKIBI, "record", "--wakers"],
        "perf": ["perf", "record", "-g", "-N", "-e", events, "-o", "perf.data", "--"],
    }
    tenths = in_rounds(profilers, build("ping_pong.c"), 1, rounds=9)
    percent = statistics.quantiles(tenths["alone"])[2] / 100
    fewer = beyond_alone({name: [-count for count in trips] for name, trips in tenths.items()})
    show("perf record -g of the scheduler's events", f"{fewer['perf'].per(percent):.1f}")
    ratio = fewer["--wakers"] / fewer["perf"]
    show("--wakers", f"{fewer['--wakers'].per(percent):.1f}", f"ratio {ratio:.2f}; at most 0.33")


@contextlib.contextmanager
def postgresql():
    """Yields the server, and a command that loads it."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with folder_of_nobody():
        run(*AS_NOBODY, tools / "initdb", "-A", "trust", "-U", "bench", "data")
        words = ["-D", "data", "-k", Path.cwd(), "-h", "", "-c", "synchronous_commit=off"]
        address = ["-h", Path.cwd(), "-U", "bench"]
        with start(*AS_NOBODY, tools / "postgres", *words, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(lambda: not run(tools / "pg_isready", *address, status=None).returncode)
                run(tools / "pgbench", "-i", *address, "postgres")
                yield server, [tools / "pgbench", "-c", 8, *address, "postgres"]
            finally:
                server.send_signal(signal.SIGINT)


def rate_under(server, load, *options):
    """A first load has the recorder read the debug files, which is no part of its steady cost."""
    with contextlib.ExitStack() as stack:
        if options:
            recorder = stack.enter_context(start(TAKIBI, "record", *options, "-p", server.pid))
            stack.callback(recorder.terminate)
        run(*load, "-T", 1)
        return float(re.search(r"tps = ([\d.]+)", run(*load, "-T", 2).stdout)[1])


def wakers_server(_build):
    """PostgreSQL under pgbench, on full CPUs: percent of its transactions lost, in 12 rounds."""
    choices = {"alone": [], "--mode wall": ["--mode", "wall"], "--wakers": ["--wakers"]}
    rates = collections.defaultdict(list)
    with postgresql() as (server, load):
        for name in [*choices] * 12:
            rates[name].append(rate_under(server, load, *choices[name]))
        ticks = ticks_by_reason(record("--mode", "wall", "-p", server.pid, "--", *load, "-T", 3))
    for name in ("--mode wall", "--wakers"):
        pairs = zip(rates[name], rates["alone"], strict=True)
        lost = Figure([100 - 100 * ours / alone for ours, alone in pairs])
        show(name, f"{lost:.1f}", "under 3" if name == "--wakers" else "")
    other = 100 * ticks["other"] / ticks.total()
    show("percent of waiting that is 'other'", f"{other:.2f}", "under 2")


def goroutines(build):
    """Percent of a core that takibi takes in wall mode, on 10,000 parked goroutines for 10 s."""
    for name, words in (("alone", ["still"]), ("beside 6 that work and sleep by turns", [])):
        with start(build("parked.go", compiler="go"), 600, 10_000, *words) as target:
            try:
                target.stdout.readline()
                command = [TAKIBI, "record", "--mode", "wall", "-d", 10, "-p", target.pid]
                runs = [watch(*command) for _ in range(3)]
            finally:
                target.kill()
        used = Figure([100 * own.cpu_seconds / own.seconds for own in runs])
        show(name, f"{used:.1f}", "under 10")


BENCHES = (reasons, wakers, wakers_ping_pong, wakers_server, goroutines)
