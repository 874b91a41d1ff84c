"""Running the agent, and making folders like its own."""

import collections
import datetime
import re
import urllib.request
from pathlib import Path

from support import TAKIBI, takibi
from tkb import LABELS, PROGRAMS, SAMPLES, THREADS, Tkb

SECOND = 10**9
QUICKLY = ["--interval", 0.3, "-F", 499]


class Agent:
    """One that has begun to sample, into ./folder."""

    def __init__(self, spawn, *words):
        self.log = Path("agent.log")
        with self.log.open("w") as log:
            self.process = spawn(
                TAKIBI, "agent", "--dir", "folder", "--metrics", 0, *words, stderr=log
            )

    @property
    def counters(self):
        """Empty until it serves them."""
        assert self.process.poll() is None, self.log.read_text()
        if not (found := re.search(r"counters are at (\S+)", self.log.read_text())):
            return collections.Counter()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(found[1], timeout=60) as response:
            return read_counters(response.read().decode())

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0
        return self.log.read_text()


def read_counters(text):
    assert all(
        f"# TYPE {name} " in text for name in re.findall(r"^(takibi_\w+)", text, re.MULTILINE)
    )
    lines = [line.split() for line in text.splitlines() if not line.startswith("#")]
    return collections.Counter({name.removeprefix("takibi_"): int(value) for name, value in lines})


def recordings(folder="folder"):
    return sorted(Path(folder).glob("*.tkb"))


def weights(*words, weight="time", **options):
    """The time in each stack, as `report` gives it but without the thread."""
    stacks = collections.Counter()
    for line in takibi(
        "report", *words, "--weight", weight, "-o", "-", **options
    ).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        stacks[stack.partition(";")[2]] += int(weight)
    return stacks


class LabelledTkb(Tkb):
    """Its programs have the labels that were set last."""

    def __init__(self):
        super().__init__()
        self.labels = {}

    def thread(self, name, tid=7):
        labels = 0
        for key, value in self.labels.items():
            labels = self.row(LABELS, labels, self.string(key), self.string(value))
        program = self.row(PROGRAMS, 0, 7, 0, self.string("made"), labels)
        return self.row(THREADS, program, tid, self.string(name))


def write_minute(start, work, folder="folder", folder_id="0a1b2c3d", mode="cpu"):
    """A recording from that second on. `work` has the samples of each second, of 10 ms, by their
    labels and function."""
    tkb = LabelledTkb()
    for (labels, function), count in work.items():
        tkb.time_ns = 0
        tkb.labels = dict(label.split("=", 1) for label in labels.split())
        tkb.add_samples("worker", ["main", function], 60 * count, period_ns=SECOND // count)
    tkb.tables[SAMPLES] = [(time, SECOND // 100, *rest) for time, _, *rest in tkb.tables[SAMPLES]]
    facts = {"frequency_hz": 100, "start_unix_ns": start * SECOND, "duration_ns": 60 * SECOND}
    for key, number in (facts | {"mode": int(mode == "wall")}).items():
        tkb.add_fact(key, number)
    Path(folder).mkdir(exist_ok=True)
    Path(folder, ".takibi-0a1b2c3d").touch()
    when = datetime.datetime.fromtimestamp(start, datetime.timezone.utc)
    path = Path(folder, f"{when:%Y%m%dT%H%M%S}.000Z-60s-1-{folder_id}.tkb")
    tkb.write(path)
    return path


# 2026-03-01 03:00 UTC
START = 1772334000
QUIET = {
    ("service=web host=a", "render"): 20,
    ("service=webhooks host=a", "deliver"): 5,
    ("service=db@1 host=b", "scan"): 10,
}


def write_night():
    """From 03:00 to 03:16, less 03:05 to 03:10. At 03:12 the web service takes to backtracking."""
    for minute in (*range(5), *range(10, 16)):
        incident = {("service=web host=a", "backtrack"): 50} if minute == 12 else {}
        write_minute(START + 60 * minute, QUIET | incident)
