"""libtakibi, in a program that, unless perf events are allowed, is killed if it asks for one and is
refused ptrace and process_vm_readv."""

import json
import os
import re

import pytest
from mixed import assert_shares_among, assert_whole
from support import (
    BUILD,
    IS_SANITIZED,
    PROGRAMS,
    ROOT,
    Recording,
    assert_amount,
    assert_at_most,
    assert_enough,
    data_in_viewer,
    need_perf_events,
    run,
    summed_truth,
)


@pytest.fixture
def inside(folder):
    """Built against an installed copy, by pkg-config's flags."""
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    (description,) = folder.rglob("takibi.pc")
    settings = {"PKG_CONFIG_PATH": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(folder)}
    flags = run(
        "pkg-config", "--cflags", "--libs", "takibi", env=os.environ | settings
    ).stdout.split()
    flags += [
        f"-Wl,-rpath,{description.parent.parent}",
        *["-fsanitize=address,undefined"] * IS_SANITIZED,
    ]
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "inside.c", "-o", "inside", *flags)
    # LeakSanitizer needs ptrace.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}

    def inside(*case, events="forbidden", **how):
        if events == "allowed":
            need_perf_events()
        return run("./inside", events, *case, env=env, **how)

    return inside


with_and_without_events = pytest.mark.parametrize("events", ["allowed", "forbidden"])


@pytest.mark.parametrize("time", ["cpu", "wall"])
@pytest.mark.alone
def test_shares_labels_and_markers(inside, as_nobody, time):
    truth = summed_truth(inside(time, **as_nobody).stdout)
    recording = Recording()
    labelled = recording.viewed("--label", "^part=first$")

    recording.assert_shares(truth, thread="worker")
    assert {path[-3:] for path in recording.paths_to("first")} <= {
        ("start_thread", "worker", "first"),
        ("asan_thread_start", "worker", "first"),
    }
    assert_whole(recording)
    assert {stack.thread for stack in recording.stacks} <= {"inside", "worker"}
    assert labelled.count("first") == recording.count("first")
    assert_enough(recording.count("first"), 30)
    assert_at_most(labelled.count("second"), recording.count("second"), 0.03)
    assert [marker["name"] for marker in data_in_viewer()["markers"]] == ["round"] * 25


@pytest.mark.parametrize(("events", "ms"), [("allowed", 1), ("forbidden", 1), ("forbidden", 10)])
@pytest.mark.alone
@pytest.mark.thorough
def test_short_threads(inside, events, ms):
    seconds = json.loads(inside("short_threads", ms, events=events).stdout)
    used = seconds.pop("used")
    recording = Recording()

    assert_shares_among(recording, seconds)
    assert recording.count("in_short_thread", "short") == recording.count("in_short_thread")
    assert sum(seconds.values()) < recording.summary["cpu_time_ns"] / 1e9 < used


@pytest.mark.parametrize(("events", "hz"), [("allowed", 1000), ("forbidden", 199)])
@pytest.mark.alone
@pytest.mark.thorough
def test_work_in_step(inside, as_nobody, events, hz):
    """With the kernel's tick, and with the default rate."""
    seconds = json.loads(inside("by_wall_clock", hz, events=events, **as_nobody).stdout)

    assert_shares_among(Recording(), seconds)


@pytest.mark.alone
@pytest.mark.thorough
def test_time_in_the_kernel_goes_to_its_cause(inside, as_nobody):
    seconds = json.loads(inside("kernel", 0, events="allowed", **as_nobody).stdout)
    recording = Recording()

    assert_shares_among(recording, seconds)
    assert_amount(recording.count() / 199, sum(seconds.values()), percent=10)


@with_and_without_events
@pytest.mark.thorough
def test_no_harm_at_the_highest_rate(inside, events):
    assert inside("stress", events=events).stderr == ""


@pytest.mark.unsanitized
@with_and_without_events
def test_fork_exec_and_exit_without_a_stop(inside, events):
    """A fork can catch another thread inside ASan's allocator."""
    inside("fork", events=events)

    assert_enough(Recording().count("main"), 10)


def test_it_exports_only_its_header_and_the_starting_of_threads():
    declared = set(re.findall(r"^\w.*\b(tk_\w+)\(", (ROOT / "include/takibi.h").read_text(), re.M))
    exported = run("nm", "-D", "--defined-only", "--just-symbols", BUILD / "libtakibi.so").stdout

    assert set(exported.split()) == declared | {"pthread_create", "thrd_create"}
