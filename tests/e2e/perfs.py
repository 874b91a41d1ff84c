"""Running a real perf, and the files of other projects that the tests of its formats read."""

import collections
import os
import re
from pathlib import Path

from support import ROOT, need, run, takibi


def shared(name):
    path = ROOT.parent / "shared" / name
    need(path.exists(), f"this needs {path}")
    return path


def perf(*words, **options):
    """Its cache of binaries is the test's folder, as takibi's is in `at_home`."""
    return run("perf", *words, env=at_home(), **options)


def at_home():
    return os.environ | {"HOME": str(Path.cwd())}


def perf_record(*words, path="perf.data", event="cpu-clock", cached=False):
    cache = [] if cached else ["--no-buildid-cache"]
    perf("record", "--no-bpf-event", "-F", 999, "-e", event, "-o", path, *cache, *words)


def counts(folded):
    lines = (line.rpartition(" ") for line in folded.splitlines())
    return collections.Counter({stack: int(count) for stack, _, count in lines})


def collapse(text, *options):
    return takibi("collapse", *options, input=text).stdout


def samples_in(text):
    """Each sample of perf script text: the words of its heading, and its functions from the root."""
    samples = []
    for heading, *frames in (part.split("\n") for part in text.strip().split("\n\n")):
        names = [re.sub(r"(\+0x\w+)? \(.*", "", line.split(maxsplit=1)[1]) for line in frames]
        samples.append((tuple(heading.split()), names[::-1]))
    return samples
