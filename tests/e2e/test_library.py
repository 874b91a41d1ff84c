"""libtakibi, in a program that forbids itself perf events, ptrace and process_vm_readv."""

import os
import re

import pytest
from mixed import assert_whole
from support import (
    BUILD,
    IS_SANITIZED,
    PROGRAMS,
    ROOT,
    Recording,
    assert_at_most,
    data_in_viewer,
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
    return lambda case, **how: run(
        "./inside", case, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}, **how
    )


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
    assert labelled.count("first") == recording.count("first") > 100
    assert_at_most(labelled.count("second"), recording.count("second"), 0.03)
    assert [marker["name"] for marker in data_in_viewer()["markers"]] == ["round"] * 25


def test_no_harm_at_the_highest_rate(inside):
    assert inside("stress").stderr == ""


@pytest.mark.unsanitized
def test_fork_exec_and_exit_without_a_stop(inside):
    """A fork can catch another thread inside ASan's allocator."""
    inside("fork")

    assert Recording().count("main") > 10


def test_it_exports_only_its_header():
    declared = set(re.findall(r"^\w.*\b(tk_\w+)\(", (ROOT / "include/takibi.h").read_text(), re.M))
    exported = run("nm", "-D", "--defined-only", "--just-symbols", BUILD / "libtakibi.so").stdout

    assert set(exported.split()) == declared
