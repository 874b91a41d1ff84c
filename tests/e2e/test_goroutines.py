"""Goroutines that no thread runs, and pprof's labels."""

import os
import random
import re
import signal
import struct

import pytest
from support import assert_amount, assert_at_least, assert_enough, record, run
from waits import assert_reason, lock_waited_for_in, names_of, record_wall


@pytest.fixture
def start_parked(spawn, build):
    def start(idlers, *flags):
        target = spawn(build("parked.go", *flags, compiler="go"), 600, idlers)
        assert target.stdout.readline() == "ready\n"
        return target

    return start


def test_in_a_stripped_program(sampler, start_parked):
    recording = record_wall(sampler, "-d", 1, "-p", start_parked(0, "-ldflags=-s -w").pid)
    lock = lock_waited_for_in(recording, "main.slowQuery")

    assert_reason(recording, "sync.(*Mutex).Lock", "lock")
    assert lock["name"] == "sync.Mutex.Lock"
    assert "main.slowQuery" in names_of(lock["suspects"][0])
    assert {path[0] for path in recording.paths_to("main.slowQuery")} == {"runtime.goexit"}
    labelled = recording.viewed("--label", "route=/query")
    assert_at_least(labelled.count("main.slowQuery"), recording.count("main.slowQuery"), 0.5)
    assert not labelled.count("main.work")


@pytest.mark.alone
@pytest.mark.unsanitized
@pytest.mark.thorough
def test_ten_thousand_are_sampled_without_bias(start_parked):
    recording = record("--mode", "wall", "-d", 1, "-p", start_parked(10_000).pid)

    assert_amount(recording.count("main.idle"), 10_000 * 99, percent=10)


@pytest.mark.alone
@pytest.mark.parametrize("reader", ["bpf", "ptrace"])
def test_labels_on_cpu_samples(root, start_parked, reader):
    recording = record("--sampler", reader, "-F", 999, "-d", 1, "-p", start_parked(0).pid)
    labelled = recording.viewed("--label", "route=/compute")

    assert_enough(labelled.count("main.compute"), 20)
    assert_at_least(labelled.count("main.compute"), recording.count("main.compute"), 0.9)
    assert not labelled.count("main.slowQuery")


@pytest.mark.thorough
def test_garbage_in_the_list_is_a_counted_loss(start_parked):
    target = start_parked(100)
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    symbols = run("nm", target.args[0]).stdout
    noise = random.Random(1)
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        fd = memory.fileno()
        head = int(re.search(r"(\w+) \w runtime\.allgs$", symbols, re.M)[1], 16)
        slots, count = struct.unpack("<QQ", os.pread(fd, 16, head))
        # One block, since a pattern could fall in step with the goroutines that a poll looks at.
        for slot in range(slots + 8 * (count // 3), slots + 8 * (2 * count // 3), 8):
            (goroutine,) = struct.unpack("<Q", os.pread(fd, 8, slot))
            if slot // 8 % 2:
                os.pwrite(fd, noise.randbytes(8), slot)
            else:
                os.pwrite(fd, noise.randbytes(400), goroutine)
    recording = record("--mode", "wall", "-d", 1, "-p", target.pid)
    ticks = recording.count(thread="goroutines")
    roots = {stack.frames[0] for stack in recording.stacks if stack.thread == "goroutines"}

    assert roots == {"runtime.goexit", "[incomplete: sample lost]"}
    assert_at_least(recording.count("[incomplete: sample lost]"), ticks, 0.25)
    assert_enough(recording.summary["lost_samples"], ticks / 4)
    assert_enough(recording.count("main.idle"), ticks / 2)
