"""Who ends each wait."""

import os

import pytest
from support import C_START, assert_at_least, assert_enough, record, run, summed_truth, takibi
from waits import blocked_ticks, wakers_of, woken_from

pytestmark = pytest.mark.usefixtures("root")


def record_wakers(*words):
    return record("--wakers", "-F", 499, *words)


def assert_woken(recording, *hand_over):
    right, whole = woken_from(recording, *hand_over)
    assert_enough(right, 30)
    assert_at_least(right, whole, 0.99)


@pytest.mark.alone
def test_c(build):
    recording = record_wakers("--", build("handover.c"), 2)

    # Two of the four take far less than a tick.
    recording.assert_shares(summed_truth(recording.done.stdout), thread="handover", points=2)
    recording.assert_path(*C_START, "awaits_second", samples=50)
    assert_woken(recording, "awaits_first", "server", "ends_first")
    assert_woken(recording, "awaits_second", "server", "ends_second")
    whole = {frames[-3:-1] for frames in wakers_of(recording, "awaits_first") if frames}
    assert whole == {("serve", "start_thread")}

    naps = wakers_of(recording, "naps_long")
    timed = sum(count for frames, count in naps.items() if "[woken by a timer]" in frames)
    assert_at_least(timed, naps.total(), 0.99)
    assert not [frames for frames in naps if {"serve", "main"} & set(frames)]


def test_ruby(ruby):
    recording = record_wakers("--", *ruby.command("locks.rb", 1, "handover"))

    assert_woken(
        recording.viewed("--label", "wait=network"),
        "Locks.awaits_second",
        "server",
        "Locks.ends_second",
    )
    # From 3.3 a push only queues the thread for the GVL. It is woken where that is released.
    pusher = "Locks.ends_first" if ruby.version < (3, 3) else "Locks.ends_second"
    assert_woken(recording, "Locks.awaits_first", "server", pusher)


@pytest.mark.alone
def test_short_waits_for_the_gvl(ruby):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    recording = record("--wakers", "-F", 199, "--", *ruby.command("locks.rb", 2, "turns", *cpus))
    ticks = blocked_ticks(recording, "Thread.pass")

    assert_enough(ticks["interpreter-lock"], 100)
    assert_at_least(ticks["interpreter-lock"], ticks.total(), 0.85)


def test_java(jdk, classes):
    recording = record_wakers("--", *jdk.command(classes, "Locks", 2))

    assert_woken(recording, "Locks.awaitsFirst", "server", "Locks.endsFirst")
    assert_woken(recording, "Locks.awaitsSecond", "server", "Locks.endsSecond")


def test_a_waker_outside_the_recording_has_only_its_name(spawn):
    os.mkfifo("fifo")
    spawn("dash", "-c", "while sleep 0.02; do echo; done >fifo")
    recording = record_wakers("--", "head", "-n", 30, "fifo")
    reads = recording.viewed("--label", "wait=pipe", "--by", "waker").stacks
    wakers = [s.frames[i:] for s in reads for i, name in enumerate(s.frames) if "[woken" in name]

    assert {tuple(frames) for frames in wakers} == {("[woken by dash]",)}


def test_only_bpf_has_wakers(as_nobody):
    refusal = takibi("record", "--wakers", "--sampler", "perf", "true", status=125).stderr
    assert "bpf" in refusal
    assert "bpf" in run("./takibi", "record", "--wakers", "true", status=125, **as_nobody).stderr
