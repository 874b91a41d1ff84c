"""What a user gets without options and without root: true shares, and an unharmed target."""

import collections
import contextlib
import os
import pwd
import random
import shutil
import signal
import time
from pathlib import Path

import rails
from measure import show
from native import SAMPLERS, worst_error
from support import TAKIBI, Recording, record, run, samples_so_far, start, summed_truth, wait_until

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = ["setpriv", "--reuid", NOBODY.pw_uid, "--regid", NOBODY.pw_gid, "--clear-groups"]


@contextlib.contextmanager
def folder_of_nobody():
    """Works in a folder that this user owns, with a copy of takibi."""
    before = Path.cwd()
    before.chmod(0o755)
    folder = before / f"nobody-{time.monotonic_ns()}"
    folder.mkdir()
    shutil.copy(TAKIBI, folder)
    os.chown(folder, NOBODY.pw_uid, -1)
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def user_shares(recording):
    """Of each innermost function in user space, so that time in the kernel goes to its caller."""
    counts = collections.Counter()
    for stack in recording.stacks:
        counts[stack.user[-1]] += stack.count
    return collections.Counter({name: count / counts.total() for name, count in counts.items()})


def rails_without_root(_build):
    """Rails under Puma, with more busy workers than cores: the worst error of the top 20 functions."""
    with folder_of_nobody(), contextlib.ExitStack() as stack:

        def spawn(*words):
            process = stack.enter_context(start(*words, start_new_session=True))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            return process

        puma, url = rails.start_app(spawn, *AS_NOBODY, workers=2 * os.cpu_count())
        spawn("wrk", "-d", 100, "-c", 8 * os.cpu_count(), f"{url}/index")
        time.sleep(5)
        truth = user_shares(record("-d", 20, "-p", puma.pid))
        os.unlink("takibi.tkb")
        run(*AS_NOBODY, "./takibi", "record", "-o", "takibi.tkb", "-d", 20, "-p", puma.pid)
        seen = user_shares(Recording())
    names = [name for shares in (truth, seen) for name, _ in shares.most_common(20)]
    worst = max(names, key=lambda name: abs(seen[name] - truth[name]))
    show(f"points, in {worst}", f"{100 * abs(seen[worst] - truth[worst]):.2f}", "at most 3")


def bursts_without_root(build):
    """ptrace on 1 ms bursts of 3 processes a core: the worst error of a share in 3 runs, in points."""
    processes = 3 * os.cpu_count()
    program = build("bursts.c")
    with folder_of_nobody():
        for hz, pause_us in ((199, 10000), (199, 2000), (999, 10000), (999, 2000)):
            words = ["--sampler", "ptrace", "-F", hz, program, processes]
            words += [4000 / hz / processes, pause_us]
            errors = []
            for _ in range(3):
                done = run(*AS_NOBODY, "./takibi", "record", *words)
                recording = Recording()
                errors += [
                    abs(recording.count(name) / recording.count() - share)
                    for name, share in summed_truth(done.stdout).items()
                ]
            show(f"{hz} Hz, {pause_us // 1000} ms apart", f"{100 * max(errors):.2f}", "at most 2.5")


def in_step(build):
    """Work that repeats at the sampler's rate: the error of a share in points: bpf, perf, ptrace."""
    for hz, seconds in ((19, 30), (99, 10), (999, 4), (1000, 4)):
        words = ["-F", hz, build("periodic.c"), hz, seconds]
        errors = [worst_error(["--sampler", name, *words], runs=1) for name in SAMPLERS]
        chance = 100 / (hz * seconds) ** 0.5
        text = " ".join(f"{error:6.2f}" for error in errors)
        show(f"{hz} Hz", text, f"at most 3, and {chance:.1f} for chance")


def count_holds(build, number, stops):
    with (
        start(build("bursts.c"), 1, 600, 0) as target,
        start(
            TAKIBI, "record", "--sampler", "ptrace", "-F", 1999, "-p", target.pid, process_group=0
        ) as recorder,
    ):
        wait_until(samples_so_far)
        held = 0
        for _ in range(stops):
            time.sleep(random.uniform(0.001, 0.01))
            os.killpg(recorder.pid, number)
            time.sleep(0.02)
            held += Path(f"/proc/{target.pid}/stat").read_text().split()[2] != "R"
            os.killpg(recorder.pid, signal.SIGCONT)
        target.kill()
    return held


def unharmed(build):
    """Large blocking writes that come back short, and stops of takibi that hold the target."""
    for name in SAMPLERS:
        recording = record("--sampler", name, "-F", 999, build("whole_calls.c"), "write", 100000)
        show(f"100,000 writes, {name}", recording.done.stdout.strip(), "none")
    for number in (signal.SIGSTOP, signal.SIGTSTP):
        show(f"500 times {number.name}", f"{count_holds(build, number, 500)} held", "none")


BENCHES = (rails_without_root, bursts_without_root, in_step, unharmed)
