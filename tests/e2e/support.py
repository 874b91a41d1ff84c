"""Running takibi, and reading what it wrote. The benchmarks use this too."""

import base64
import collections
import functools
import gzip
import json
import logging
import os
import re
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest
from chance import (  # noqa: F401
    assert_amount,
    assert_at_least,
    assert_at_most,
    assert_enough,
    assert_share,
    tolerance,
)
from needs import ROOT, prepare, prepare_for

VERSION = (ROOT / "VERSION").read_text().strip()
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("TAKIBI_BUILD", ROOT / "build")).resolve()
TAKIBI = BUILD / "takibi"
IS_SANITIZED = "sanitized" in BUILD.name
STATIC = ROOT / "build" / "takibi-static"
READERS = ROOT / "build/readers/node_modules"
KERNEL_SAMPLERS = ["bpf", "perf"]
# A sanitized recorder is so slow that it misses short sleeps, and takes the CPU from its target.
CPU_AND_FINE_WALL = [
    pytest.param("cpu", marks=pytest.mark.everywhere),
    pytest.param("wall", marks=[pytest.mark.unsanitized, pytest.mark.alone]),
]
NO_USER_STACK = "[no user stack]"
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|:\d+: runtime error: ")
C_START = ["_start", "__libc_start_main", "__libc_start_call_main", "main"]
# Where the kernel starts a thread, or Go a goroutine or its scheduler's stack.
ENTRY_NAMES = {
    *("_start", "_dl_start_user", "clone", "__clone", "clone3", "__clone3"),
    *("runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack"),
}


def need(condition, reason):
    """Skips a test that this machine cannot run, except in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def command_of(words):
    command = [str(word) for word in words]
    prepare_for(command)
    return command


def need_perf_events():
    """For a process's events on itself, which libtakibi and the gem do not try under seccomp."""
    is_filtered = not re.search(r"^Seccomp:\s0$", Path("/proc/self/status").read_text(), re.M)
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    need(paranoia <= 2 and not is_filtered, "this needs perf events, and no seccomp filter")


def run(*words, status=0, **options):
    """Runs a command, and checks its exit status unless that is None."""
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 300} | options
    done = subprocess.run(command_of(words), check=False, **options)
    assert status in (None, done.returncode), f"{done.args}: exit {done.returncode}: {done.stderr}"
    # A sanitizer exits with 1, which is also the status of many a refusal.
    assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
    return done


def takibi(*words, **options):
    return run(TAKIBI, *words, **options)


def start(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen(command_of(words), **options)


def wait_until(condition, seconds=60):
    """It rests for longer after a slow condition, such as a report, so as not to fill a core."""
    asked = time.monotonic()
    deadline = asked + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(min(max(0.02, 4 * (time.monotonic() - asked)), 0.2))
        asked = time.monotonic()
    return result


def launch_browser(playwright, webgl=True):
    """speedscope needs WebGL. Without a GPU that is emulated, which slows all drawing."""
    prepare("browser")
    flags = (
        ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"] if webgl else ["--disable-gpu"]
    )
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    return playwright.chromium.launch(executable_path=program, args=flags)


def launch_firefox(playwright):
    """Playwright drives a stock Firefox through WebDriver BiDi."""
    prepare("firefox")
    program = shutil.which("firefox-esr")
    return playwright.firefox.launch(channel=program and "moz-firefox", executable_path=program)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def entry_frame(program):
    """The name that the entry point of a stripped program gets."""
    path = Path(shutil.which(program) or program).resolve()
    with path.open("rb") as file:
        (entry,) = struct.unpack_from("<Q", file.read(32), 24)
    return f"{path.name}+{entry:#x}"


def summed_truth(text):
    """The shares of the times that a program printed, as a JSON object on each line."""
    times = collections.Counter()
    for line in text.splitlines():
        times.update(json.loads(line))
    return {name: seconds / times.total() for name, seconds in times.items()}


class Stack:
    """One folded line. `user` has no kernel frames, and neither list has the annotations."""

    def __init__(self, line):
        text, _, count = line.rpartition(" ")
        self.thread, *self.annotated = text.split(";")
        self.count = int(count)
        self.frames = [
            n[:-4] if n.endswith(("_[k]", "_[i]", "_[j]", "_[0]", "_[1]")) else n
            for n in self.annotated
        ]
        self.user = self.frames[: sum(not name.endswith("_[k]") for name in self.annotated)]
        self.kernel = self.frames[len(self.user) :]

    def up_to(self, name):
        return self.frames[: self.frames.index(name) + 1]


class Recording:
    def __init__(self, path="takibi.tkb", *options, done=None):
        self.path = Path(path).resolve()
        self.options = options
        self.done = done

    @functools.cached_property
    def stacks(self):
        folded = takibi("report", self.path, "--annotate", "-o", "-", *self.options).stdout
        return [Stack(line) for line in folded.splitlines()]

    @functools.cached_property
    def summary(self):
        return json.loads(takibi("report", self.path, "--json", *self.options).stdout)

    def viewed(self, *options):
        return Recording(self.path, *options, done=self.done)

    def count(self, name=None, thread=None):
        stacks = [stack for stack in self.stacks if thread in (None, stack.thread)]
        return sum(stack.count for stack in stacks if name is None or name in stack.frames)

    def assert_shares(self, truth, thread=None, points=1):
        for name, share in truth.items():
            assert_share(self.count(name, thread), self.count(thread=thread), share, points)

    def paths_to(self, name):
        """Each different way from a root to the function."""
        return {tuple(stack.up_to(name)) for stack in self.stacks if name in stack.frames}

    def assert_path(self, *path, samples=100):
        """Every sample in the last function has exactly these callers."""
        assert self.paths_to(path[-1]) == {path}
        assert_enough(self.count(path[-1]), samples)

    def completeness(self, *programs):
        """The samples whose root is a real entry point, and all that have a user stack."""
        entries = ENTRY_NAMES | {entry_frame(program) for program in programs}
        stacks = [stack for stack in self.stacks if stack.frames[0] != NO_USER_STACK]
        whole = sum(stack.count for stack in stacks if stack.frames[0] in entries)
        return whole, sum(stack.count for stack in stacks)


def record(*words, path="takibi.tkb", **options):
    done = takibi("record", *words, **options)
    # The summary says what was lost, and pytest shows it if the test fails.
    logging.getLogger("record").info(done.stderr)
    return Recording(path, done=done)


def data_in_viewer(path="takibi.html"):
    packed = re.search('<script id="data"[^>]*>([^<]*)', Path(path).read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def names_in_viewer():
    return {function["name"] for function in data_in_viewer()["functions"]}


def samples_so_far(path="takibi.tkb"):
    done = takibi("report", path, "--json", "-n", "1", status=None)
    return json.loads(done.stdout)["samples"] if done.returncode == 0 else 0


class Builder:
    """Compiles the programs of tests/programs, each variant once."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.built = {}

    def __call__(self, source, *flags, compiler="gcc", name=None):
        key = (source, flags, compiler, name)
        if key not in self.built:
            program = self.folder / str(len(self.built)) / (name or Path(source).stem)
            program.parent.mkdir(exist_ok=True)
            run(*self.command(compiler, PROGRAMS / source, flags, program), cwd=program.parent)
            self.built[key] = program
        return self.built[key]

    @staticmethod
    def command(compiler, source, flags, program):
        if compiler == "go":
            return ["go", "build", *flags, "-o", program, source]
        if compiler == "rustc":
            return ["rustc", "-O", *flags, "-o", program, source]
        usual = ["-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread"]
        return [compiler, *usual, *flags, "-o", program, source, "-lm"]
