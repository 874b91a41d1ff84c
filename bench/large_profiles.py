"""The commands that read profiles, on large ones."""

import os
import random
import shutil
import subprocess
from pathlib import Path

from measure import PERF, show
from support import TAKIBI, run, takibi
from tkb import DELTA_COLUMNS, LABELS, METRICS, SAMPLES, Tkb

MOST_MB = 300
WALL_TIME, BYTES_ALLOCATED = 2, 4
BLOCKS = 17
DELTA_COLUMNS[BLOCKS] = {0, 1, 8}
LISTS = "functions lines stacks threads processes labels markers binaries packages"
EXTENSIONS = "html svg md folded perf perf.gz json speedscope.json pprof jfr tkb"
DIFF_EXTENSIONS = "html svg md folded"


def cost(*words):
    """CPU seconds and peak MB. GNU time is small, and Python is not."""
    command = ["/usr/bin/time", "-f", "%M", "-o", "peak", TAKIBI, *words]
    with open("said", "w") as said:
        process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=said)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, (words, Path("said").read_text())
    return usage.ru_utime + usage.ru_stime, int(Path("peak").read_text()) * 1024 / 1e6


def views(function):
    """The options of each listing and each output of `report`."""
    yield []
    yield from (["--list", name] for name in LISTS.split())
    yield from (["--tree"], ["--inverted"], ["--callers", function], ["--source", function])
    yield from (["--json"], ["--by", "tid", "--lines"], ["--focus", function])
    yield from (["-o", f"out.{extension}"] for extension in EXTENSIONS.split())


def diff_views():
    return [[], ["--json"], *(["-o", f"out.{extension}"] for extension in DIFF_EXTENSIONS.split())]


def random_stacks(build):
    """CPU seconds and peak MB for 10 s at 4,999 Hz of stacks that are 200 deep, with no two alike."""

    def measure(label, *words):
        seconds, peak = cost(*words)
        show(label, f"{seconds:.2f} s, {peak:.0f} MB", f"{MOST_MB} MB at most")

    record = ["record", "-F", 4999, build("random_calls.c", "-g"), 200, 10]
    measure("record, with the program's own 10 s", *record, 1)
    os.rename("takibi.tkb", "before.tkb")
    takibi(*record, 2)
    show("the recording, MB", f"{os.path.getsize('takibi.tkb') / 1e6:.1f}")
    for options in [*views("heads"), ["--asm", "heads"], ["--tree", "--min-percent", "0"]]:
        measure(" ".join(["report", *options]), "report", *options)
    measure("report, of two recordings", "report", "before.tkb", "takibi.tkb")
    for options in diff_views():
        measure(" ".join(["diff", *options]), "diff", "before.tkb", "takibi.tkb", *options)


def write_service(path, scale, seed):
    """A profile of wall time and memory, which has `scale` times the usual number of everything."""
    dice, tkb, paths = random.Random(seed), Tkb(), [("main", "serve")]
    while len(paths) < 5000 * scale:
        base = dice.choice(paths)
        calls = (f"function_{dice.randrange(2000 * scale)}" for _ in range(dice.randint(1, 6)))
        paths.append((*base[: dice.randint(max(len(base) - 3, 2), len(base))][:30], *calls))
    stacks = [tkb.stack([(name, f"{name[:-1]}.c", len(name)) for name in path]) for path in paths]
    threads = [tkb.thread(f"worker-{n}", 7 + n) for n in range(200 * scale)]

    def labels(**pairs):
        row = 0
        for key, value in pairs.items():
            row = tkb.row(LABELS, row, tkb.string(key), tkb.string(value))
        return row

    routes = [labels(route=f"/page/{n}") for n in range(100 * scale)]
    locks = [labels(wait="lock", wait_lock=hex(4096 + 64 * n)) for n in range(100 * scale)]
    metric = tkb.row(METRICS, tkb.string("wall"), tkb.string("nanoseconds"), WALL_TIME, 0, 1000)
    tkb.row(METRICS, tkb.string("alloc"), tkb.string("bytes"), BYTES_ALLOCATED, 0, 0, 1 << 19)
    for time_ns in range(0, 30_000 * scale * 10**6, 10**6):
        stack, waits = dice.choice(stacks), dice.random() < 0.3
        thread = threads[stack % len(threads)]
        label = dice.choice(locks if waits else routes)
        tkb.tables[SAMPLES].append((time_ns, 10**6, 1, thread, stack, label, metric, 2 * waits))
        if dice.random() < 0.1:
            tkb.add_marker(thread, f"query {dice.randrange(100 * scale)}", time_ns, 10**5)
            is_freed = dice.random() < 0.9
            end_ns = is_freed * (time_ns + 10**7)
            tkb.tables[BLOCKS].append((time_ns, end_ns, 1 << 19, 1, 64, is_freed, 0, thread, stack))
    facts = {"has_blocks": 1, "duration_ns": time_ns + 10**6}
    for key, number in facts.items():
        tkb.add_fact(key, number)
    tkb.write(path)


def write_inputs(build, scale):
    write_service("a.tkb", scale, 1)
    write_service("b.tkb", scale, 2)
    takibi("report", "a.tkb", *(f"-oa.{extension}" for extension in EXTENSIONS.split()))
    takibi("report", "b.tkb", "-o", "b.folded")
    program = build("random_calls.c", "-g", "-fno-omit-frame-pointer")
    takibi("record", "-F", 9999, "-o", "native.tkb", program, 30, scale, 1)
    run(*PERF, "-F", 9999, "-g", program, 30, scale, 1)


def commands(scale):
    """Each under a label that is the same at any scale."""
    imported = "folded perf perf.gz json speedscope.json pprof jfr"
    plain = [
        *(["report", "a.tkb", *options] for options in views("serve")),
        *(["report", "a.tkb", "--list", name] for name in ("waits", "locks", "memory")),
        ["report", "a.tkb", "--event", "live"],
        *(["report", f"a.{extension}"] for extension in imported.split()),
        ["report", "perf.data"],
        ["report", "a.tkb", "b.tkb"],
        *(["diff", "a.tkb", "b.tkb", *options] for options in diff_views()),
        ["diff", "-n", "a.folded", "b.folded"],
        ["annotate", "-i", "native.tkb", "heads"],
        ["script", "-i", "a.tkb"],
        ["collapse", "a.perf"],
        ["flamegraph", "a.folded"],
    ]
    runs = ["usual.tkb"] * 5 * scale
    return {" ".join(words): words for words in plain} | {
        "report, of 10 recordings": ["report", *runs, *runs],
        "diff, of 5 runs of each": ["diff", "--before", *runs, "--after", *runs],
    }


def growth(build):
    """CPU time and peak memory at a usual size, and their ratios at ten times that size."""
    costs = {}
    for scale in (1, 10):
        write_inputs(build, scale)
        if scale == 1:
            shutil.copy("a.tkb", "usual.tkb")
        for label, words in commands(scale).items():
            costs.setdefault(label, []).append(min(cost(*words) for _ in range(3)))
    for label, [(seconds, peak), (more_seconds, higher_peak)] in costs.items():
        ratios = f"x{more_seconds / seconds:.1f}, x{higher_peak / peak:.1f}"
        show(label, f"{seconds * 1000:.0f} ms, {peak:.0f} MB", ratios)


BENCHES = (random_stacks, growth)
