"""Why threads wait."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from containers import make_root, running
from support import (
    Recording,
    assert_at_least,
    assert_at_most,
    record,
    run,
    summed_truth,
    takibi,
)
from tkb import Tkb
from waits import assert_reason, assert_reasons, record_wall, ticks_by_reason


def waited_on(recording, reason):
    waits = recording.viewed("--list", "waits").summary["waits"]
    return {place["on"] for wait in waits if wait["name"] == reason for place in wait["places"]}


@pytest.mark.alone
def test_reasons_match_the_programs_own_clock(sampler, build):
    recording = record_wall(sampler, "--", build("reasons.c", "-g"), 2)

    assert_reasons(recording, "wait_in", summed_truth(recording.done.stdout))
    assert waited_on(recording, "network") == {"TCP socket"}
    assert "pthread mutex" in waited_on(recording, "lock")
    assert re.search(r"% +network on TCP socket in \w+ \(reasons.c:\d+\)", takibi("report").stdout)


@pytest.mark.alone
@pytest.mark.unsanitized
def test_reasons_without_root(build, as_nobody):
    words = ["record", "--mode", "wall", "-F", 499, build("reasons.c"), 2]
    done = run("./takibi", *words, **as_nobody)

    assert_reasons(Recording(), "wait_in", summed_truth(done.stdout))


def test_a_condition_in_musl_is_no_lock(build):
    recording = record(
        "--mode", "wall", "-F", 499, build("reasons.c", "-static", compiler="musl-gcc"), 1
    )

    assert_reason(recording, "pthread_cond_timedwait", "idle")


def test_a_programs_own_labels_stay():
    tkb = Tkb()
    tkb.add_wait("app", ["main", "pthread_join"], 5, {"wait": "for payment", "lock": "orders"})
    tkb.write("takibi.tkb")

    assert (
        Recording("takibi.tkb", "--label", "wait=for payment", "--label", "lock=orders").count()
        == 5
    )


def test_a_file_is_named(spawn):
    os.mkfifo("fifo")
    with open("fifo", "r+b", buffering=0), open("locked", "w") as locked:
        run("flock", locked.fileno(), pass_fds=[locked.fileno()])
        shell = spawn("sh", "-c", "cat fifo & flock locked true")
        recording = record("--mode", "wall", "-d", 0.5, "-p", shell.pid)

    assert waited_on(recording, "pipe") == {str(Path("fifo").resolve())}
    assert str(Path("locked").resolve()) in waited_on(recording, "lock")
    assert waited_on(recording, "child") == {"process"}


def test_a_stopped_process(spawn, shapes):
    target = spawn(shapes, "plain", 600)
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)

    assert list(ticks_by_reason(record("--mode", "wall", "-d", 0.3, "-p", target.pid))) == [
        "stopped"
    ]


@pytest.mark.alone
@pytest.mark.unsanitized
@pytest.mark.thorough
def test_a_container_that_has_used_up_its_quota(root, shapes):
    words = ["--cpus", 0.2, "--network", "none", "--rootfs", make_root({"/shapes": shapes})]
    with running(*words, "/shapes", "plain", 600) as name:
        recording = record("--mode", "wall", "-d", 2, "--container", name)
    ticks = ticks_by_reason(recording)

    assert_at_least(ticks["quota"], ticks.total(), 0.85)


def test_java(jdk, classes):
    recording = record("--mode", "wall", "--", *jdk.command(classes, "Locks", 1.5))

    assert_reason(recording, "Locks.awaitsFirst", "idle")
    assert_reason(recording, "Locks.waitsForLock", "lock")
    assert_reason(recording, "Locks.waitsForMonitor", "lock")
    ticks = ticks_by_reason(recording)
    assert_at_most(ticks["other"], ticks.total(), 0.02)


@pytest.mark.alone
def test_the_gem(gem):
    recording = gem.profile("wall", "locks.rb", 1, "handover")

    assert_reason(recording, "Locks.awaits_first", "idle")
    assert_reason(recording, "Kernel#sleep", "sleep")
    assert_reason(recording, "Thread#join", "child")


def write_server(has_worker=True):
    """A second each of a worker, of a pool's thread, of a library's timer, and of main()."""
    tkb = Tkb()
    ms = {"period_ns": 1_000_000}
    if has_worker:
        handle = ("handle", "/app/shop.c", 20)
        lock = [handle, ("charge", "/app/shop.c", 31), "pthread_mutex_lock", "futex_wait_[k]"]
        tkb.add_wait("worker", lock, 600, {"wait": "lock", "wait_on": "futex"}, **ms)
        tkb.add_wait("worker", [handle, "read"], 300, {"wait": "disk", "wait_on": "/a\x1bb"}, **ms)
        tkb.add_samples("worker", [handle], 100, **ms)
    tkb.add_wait("pool", ["pthread_cond_wait"], 1000, {"wait": "idle"}, tid=8, **ms)
    tkb.add_wait("timer", ["std::this_thread::sleep_for"], 1000, {"wait": "sleep"}, tid=9, **ms)
    tkb.add_wait("main", ["main", "pthread_join"], 1000, {"wait": "idle"}, tid=10, **ms)
    tkb.add_fact("mode", 1)
    tkb.write("takibi.tkb")


def test_the_report_leads_with_the_answer():
    write_server()
    text = takibi("report").stdout

    assert [" ".join(line.split()) for line in text.splitlines() if " s " in line][-6:] == [
        "0.60 s 60.0% lock",
        "0.30 s 30.0% disk",
        "0.10 s 10.0% running",
        "3.00 s idle, which the shares leave out; 3 threads did nothing else",
        "0.60 s 60.0% lock on pthread mutex in charge (shop.c:31) < handle",
        "0.30 s 30.0% disk on /a\ufffdb in handle (shop.c:20)",
    ]
    assert text.index("Reason") < text.index("Function")
    assert "Reason" not in takibi("report", "--list", "functions").stdout
    assert "Function" not in takibi("report", "--list", "waits").stdout
    assert Recording("takibi.tkb", "--label", "wait=lock").count() == 600


def test_a_timer_and_a_join_are_idle_only_beside_work():
    write_server(has_worker=False)
    waits = json.loads(takibi("report", "--list", "waits", "--json").stdout)["waits"]

    assert {wait["name"]: wait["weight"] for wait in waits} == {
        "idle": 1e9,
        "sleep": 1e9,
        "child": 1e9,
    }


def test_a_cpu_recording_has_no_waits_to_list(shapes):
    record("--", shapes, "plain", 0.05)

    assert "--mode wall" in takibi("report", "--list", "waits", status=1).stderr
    assert "--mode wall" in takibi("report", "--list", "locks", status=1).stderr
    assert "functions" in takibi("report", "--list", "things", status=2).stderr
