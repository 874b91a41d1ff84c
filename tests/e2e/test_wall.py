"""Time off the CPU."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import (
    C_START,
    TAKIBI,
    Recording,
    assert_amount,
    assert_at_least,
    assert_at_most,
    assert_share,
    record,
    run,
    samples_so_far,
    summed_truth,
    takibi,
    wait_until,
)

pytestmark = pytest.mark.alone
WAITS = ["sleeps", "reads_socket", "waits_for_lock"]


def in_mode(mode, sampler, *words):
    return record("--sampler", sampler, "--mode", mode, *words)


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_wall_shares_match_the_programs_own_clock(sampler, build, flags):
    recording = in_mode("wall", sampler, "-F", 499, "--", build("waits.c", flags), 3)
    truth = summed_truth(recording.done.stdout)

    recording.assert_shares(truth, thread="waits")
    for name in truth:
        recording.assert_path(*C_START, name, samples=50)
    assert_at_least(*recording.completeness(), 0.99)
    for thread in ("waits", "server", "dormant"):
        assert_amount(recording.count(thread=thread), 3 * 499, percent=15)

    by_state = recording.viewed("--by", "state")
    for name in WAITS:
        blocked = sum(s.count for s in by_state.stacks if {name, "[blocked]"} <= set(s.frames))
        assert_at_least(blocked, by_state.count(name), 0.85)
    cpu, off = recording.viewed("--mode", "cpu"), recording.viewed("--mode", "offcpu")
    assert cpu.count() + off.count() == recording.count()
    assert_at_least(cpu.count("computes"), cpu.count(), 0.95)


@pytest.mark.thorough
def test_each_threads_ticks_add_up_to_its_life(sampler, build):
    recording = in_mode("wall", sampler, "-F", 199, "--", build("lives.c"), 2, os.cpu_count())
    by_tid = recording.viewed("--by", "tid")
    lives = [json.loads(line).popitem() for line in recording.done.stdout.splitlines()]

    assert len(lives) == 4 + os.cpu_count()
    for tid, seconds in lives:
        ticks = sum(stack.count for stack in by_tid.stacks if stack.thread.endswith(f"/{tid}"))
        # Samples make up for chance over 50 ms, so the last of it stays open.
        assert_amount(ticks / 199, seconds, slack=0.1)
    cuts = {stack.frames[0] for stack in recording.stacks if stack.frames[-1] == "clock_nanosleep"}
    assert not [root for root in cuts if "incomplete" in root]
    by_state = recording.viewed("--by", "state")
    assert_at_most(by_state.count("[blocked]", "spins"), by_state.count(thread="spins"), 0.005)


@pytest.mark.thorough
def test_time_that_takibi_did_not_see_is_lost(sampler, spawn, build):
    words = ["record", "--sampler", sampler, "--mode", "wall", build("phases.c")]
    recorder = spawn(TAKIBI, *words, stdin=subprocess.PIPE)

    def go_on():
        print(file=recorder.stdin, flush=True)
        return recorder.stdout.readline().strip()

    assert recorder.stdout.readline() == "before\n"
    wait_until(samples_so_far)
    recorder.send_signal(signal.SIGSTOP)
    os.waitpid(recorder.pid, os.WUNTRACED)
    stopped = time.monotonic()
    assert go_on() == "during"
    time.sleep(1)
    assert go_on() == "after"
    gap_ticks = (time.monotonic() - stopped) * 99
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: Recording().count("after"))
    go_on()

    assert "were lost, because takibi was stopped" in recorder.communicate()[1]
    recording = Recording()
    assert_amount(recording.count("[incomplete: sample lost]"), gap_ticks, slack=10)
    assert_amount(recording.summary["lost_samples"], gap_ticks, slack=10)
    assert_amount(recording.count(), recording.summary["duration_ns"] / 1e9 * 99, slack=10)


def test_off_cpu_mode_leaves_out_the_work(sampler, build):
    recording = in_mode("offcpu", sampler, "--", build("waits.c"), 1)

    assert recording.summary["frequency_hz"] == 99
    assert recording.summary["states"]["running"] == 0
    assert all(recording.count(name) for name in WAITS)
    assert "no samples for cpu" in takibi("report", "--mode", "cpu", status=1).stderr


@pytest.mark.thorough
def test_a_thread_that_was_asleep_before_and_never_wakes(sampler, spawn, shapes):
    target = spawn(shapes, "sleepers", 600, 300)
    tasks = Path(f"/proc/{target.pid}/task")
    wait_until(lambda: len(os.listdir(tasks)) == 301)
    wait_until(lambda: all("S (sleeping)" in (t / "status").read_text() for t in tasks.iterdir()))
    before = {task: (task / "schedstat").read_text() for task in tasks.iterdir()}
    recording = in_mode("wall", sampler, "-d", 2, "-p", target.pid)

    assert {task: (task / "schedstat").read_text() for task in tasks.iterdir()} == before
    assert {path[1:] for path in recording.paths_to("sleeper")} == {("start_thread", "sleeper")}
    assert_amount(recording.count("sleeper"), 300 * 2 * 99, percent=15)
    recording.assert_path(*C_START, "sleepers")
    assert os.path.getsize("takibi.tkb") < 10_000
    paused = sum(s.count for s in recording.stacks if "sys_pause" in "".join(s.kernel))
    assert paused == (recording.count("sleeper") if os.geteuid() == 0 else 0)


def test_a_parent_that_waits_in_vfork(sampler, shapes):
    recording = in_mode("wall", sampler, shapes, "vforks", 0.5)

    recording.assert_path(*C_START, "vforks", "vfork", samples=30)


def test_waiting_for_a_cpu_is_told_apart(sampler, build):
    cpu = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", cpu, build("bursts.c"), 3, 0.6, 0]
    recording = in_mode("wall", sampler, "-F", 299, "--", *command)
    states = recording.summary["states"]
    waiting = recording.viewed("--mode", "offcpu")
    ticks = recording.count()

    # Three processes take turns, and each runs for 0.6 s.
    assert_at_least(ticks * states["runnable"] / sum(states.values()), ticks, 0.62)
    assert_share(ticks - waiting.count(), ticks, 3 * 0.6 * 299 / ticks, points=2)
    # A process waits where it was preempted. The ticks of one wait are one trial, and there is a
    # wait for every few milliseconds of work.
    first = waiting.count("first") / (waiting.count("first") + waiting.count("second"))
    assert_share(first * 300, 300, summed_truth(recording.done.stdout)["first"])


@pytest.mark.thorough
def test_a_sleep_in_progress_survives_kill_9(sampler, spawn):
    recorder = spawn(TAKIBI, "record", "--sampler", sampler, "--mode", "wall", "sleep", 600)
    wait_until(lambda: samples_so_far() > 150)
    recorder.kill()
    recorder.wait()
    summary = Recording().summary

    assert_amount(summary["states"]["blocked"], summary["duration_ns"], percent=20)


def test_the_picture_and_the_summary_show_the_states(build):
    done = takibi("record", "--mode", "wall", "-o", "takibi.svg", build("waits.c"), 0.5)

    assert re.search(r"^Waiting +[\d.]+ s blocked", done.stderr, re.M)
    assert "[blocked]" in Path("takibi.svg").read_text()


def test_a_cpu_recording_has_no_wall_time(shapes):
    record("--", shapes, "plain", 0.05)

    assert "--mode wall" in takibi("report", "--mode", "wall", status=1).stderr


def test_without_root(build, as_nobody):
    done = run("./takibi", "record", "--mode", "wall", "-F", 499, build("waits.c"), 2, **as_nobody)

    Recording().assert_shares(summed_truth(done.stdout), thread="waits")
