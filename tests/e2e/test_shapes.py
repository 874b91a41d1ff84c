"""Awkward stacks, which must come out frame for frame."""

import os
import shutil
from pathlib import Path

import pytest
from mixed import under
from support import (
    C_START,
    KERNEL_SAMPLERS,
    TAKIBI,
    Recording,
    assert_at_least,
    assert_enough,
    record,
    samples_so_far,
    wait_until,
)

GO_START = ["runtime.goexit", "runtime.main", "main.main"]
THREAD_START = ["start_thread", "worker", "leaf"]


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize(
    "flags", [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie")], ids=["pie", "fixed"]
)
@pytest.mark.one_sampler
def test_linkers(profile, build, linker, flags):
    program = build("shapes.c", f"-fuse-ld={linker}", *flags)

    profile(program, "plain", 0.2).assert_path(*C_START, "plain", "leaf")


@pytest.mark.parametrize(
    "flags",
    [
        "-fno-omit-frame-pointer",
        "-static",
        "-fno-asynchronous-unwind-tables -g",
        "-fno-asynchronous-unwind-tables -fno-omit-frame-pointer",
        "-fno-asynchronous-unwind-tables",
        "-fno-asynchronous-unwind-tables -O0",
    ],
)
@pytest.mark.parametrize("shape", ["plain", "realigned"])
def test_each_kind_of_unwind_information(root, build, flags, shape):
    recording = record("--", build("shapes.c", *flags.split()), shape, 0.2)

    recording.assert_path(*C_START, shape, "leaf")


def test_hot_leaf_under_a_big_frame(sampler, profile, shapes):
    recording = profile(shapes, "big_frame", 0.3)

    if sampler == "perf":
        paths = recording.paths_to("leaf")
        assert all(path[0].startswith("[incomplete: stack") for path in paths)
        assert {path[1:] for path in paths} == {("big_frame", "leaf")}
        assert "64 KiB" in recording.done.stderr
    else:
        recording.assert_path(*C_START, "big_frame", "leaf")


@pytest.mark.parametrize("depth", [10000, 40000], ids=["160 KB", "640 KB"])
def test_deep_recursion(root, shapes, depth):
    recording = record("-F", 199, "--", shapes, "recursion", 0.5, depth)

    recording.assert_path(*C_START, "recursion", *["descend"] * depth, "leaf", samples=10)


def test_a_stack_beyond_the_copy_says_so(sampler, shapes):
    recording = record("--sampler", sampler, "-F", 99, "--", shapes, "recursion", 0.5, 90000)

    assert {path[0] for path in recording.paths_to("leaf")} == {"[incomplete: stack too deep]"}
    assert "of the stacks are cut" in recording.done.stderr


def test_a_thousand_short_threads(sampler, profile, shapes):
    recording = profile(shapes, "threads", 0.0005, 1000)

    if sampler == "perf":
        # Whether a thread's period carries over to the next is up to the kernel.
        sampled = recording.summary["weight"] / recording.summary["cpu_time_ns"]
        assert sampled > 0.75 or "was not sampled" in recording.done.stderr
        return
    assert {path[1:] for path in recording.paths_to("leaf")} == {tuple(THREAD_START)}
    assert_at_least(*recording.completeness(), 0.99)
    if sampler == "bpf":
        assert recording.count("leaf", thread="worker") == recording.count("leaf")
        assert_enough(recording.count("leaf"), 400)


@pytest.mark.parametrize("start", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["launched", "child"])
def test_a_first_thread_that_sleeps_before_it_is_seen(shapes, start):
    """At this rate it has nearly always done so by the first tick."""
    recording = record("--sampler", "ptrace", "-F", 49, *start, shapes, "threads", 0.4, 2)

    assert {path[1:] for path in recording.paths_to("leaf")} == {tuple(THREAD_START)}
    assert_enough(recording.count("leaf"), 25)
    assert recording.viewed("--process", "^shapes$").count("leaf") == recording.count("leaf")


def test_plugins_that_take_turns_at_one_address(profile, build):
    plugins = [
        build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
        for name in ("first", "second")
    ]
    recording = profile(build("plugin_host.c"), 200, *plugins)

    recording.assert_path(*C_START, "use_first", "run", "first")
    recording.assert_path(*C_START, "use_second", "run", "second")


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
@pytest.mark.parametrize("when", ["before attaching", "while recording"])
@pytest.mark.one_sampler
def test_a_binary_that_goes_away(sampler, spawn, build, shapes, fate, when):
    def remove():
        os.unlink("program")
        if fate == "replaced":
            shutil.copy(build("shares.c"), "program")

    shutil.copy(shapes, "program")
    target = spawn("./program", "plain", 600)
    target.stdout.readline()
    if when == "before attaching":
        remove()
    recorder = spawn(TAKIBI, "record", "--sampler", sampler, "--delay", 0.2, "-p", target.pid)
    wait_until(lambda: os.path.exists("takibi.tkb"))
    if when == "while recording":
        remove()
    wait_until(lambda: samples_so_far() > 200)
    recorder.terminate()

    assert recorder.wait() == 0
    Recording().assert_path(*C_START, "plain", "leaf")


def test_two_programs_at_one_path_keep_their_own_names(profile, build, shapes):
    script = f"cp {shapes} p; ./p plain 0.2; rm p; cp {build('shares.c')} p; ./p 0.4; rm p"
    recording = profile("sh", "-c", script)

    recording.assert_path(*C_START, "plain", "leaf")
    recording.assert_path(*C_START, "outer", "heavy")


def test_signal_handler(profile, shapes):
    recording = profile(shapes, "in_handler", 0.3)

    recording.assert_path(*C_START, "in_handler", "interrupted", "__restore_rt", "handler", "leaf")


def test_signal_handler_on_its_own_stack(sampler, profile, shapes):
    recording = profile(shapes, "in_handler", 0.3, 1)
    callers = [*C_START, "in_handler"]

    (path,) = recording.paths_to("leaf")
    assert path[-4:] == ("interrupted", "__restore_rt", "handler", "leaf")
    assert list(path[:-4]) == callers or (sampler == "perf" and "incomplete" in path[0])


def test_signal_handler_under_musl(profile, build):
    recording = profile(build("shapes.c", "-static", compiler="musl-gcc"), "in_handler", 0.3)

    (path,) = recording.paths_to("leaf")
    assert path[0] == "_start"
    assert path[-6:] == ("main", "in_handler", "interrupted", "__restore_rt", "handler", "leaf")


def test_vdso(profile, shapes):
    recording = profile(shapes, "reads_the_clock", 0.3)
    in_vdso = [f for f in recording.summary["functions"] if f["binary"] == "[vdso]"]

    assert "clock_gettime" in {function["name"].removeprefix("__vdso_") for function in in_vdso}
    recording.assert_path(*C_START, "reads_the_clock")
    assert_at_least(recording.count("reads_the_clock"), recording.count(), 0.95)


@pytest.mark.parametrize("sampler", KERNEL_SAMPLERS)
def test_kernel_frames_sit_on_user_frames(root, profile, shapes):
    recording = profile(shapes, "makes_system_calls", 0.3)
    in_call = [s for s in recording.stacks if "__x64_sys_munmap" in s.kernel and "main" in s.user]

    assert in_call
    for stack in in_call:
        assert stack.user == [*C_START, "makes_system_calls", "munmap"]
        assert stack.kernel[0].startswith("entry_SYSCALL_64")


def test_generated_code_is_crossed_by_its_frame_pointer(profile, shapes):
    recording = profile(shapes, "generated_code", 0.2)

    recording.assert_path(*C_START, "generated_code", "[jit]", "leaf")


@pytest.mark.everywhere
def test_code_that_is_made_executable_without_a_page_fault(profile, shapes):
    recording = profile(shapes, "sealed_code", 0.6)

    assert_enough(recording.count("leaf"), 300)
    assert_at_least(under(recording, "[jit]", "leaf"), recording.count("leaf"), 0.99)


def test_coroutine(profile, build):
    profile(build("coroutine.c")).assert_path("__start_context", "coroutine", "leaf")


def test_a_forked_child_has_its_parents_code(profile, shapes):
    profile(shapes, "forks", 0.2).assert_path(*C_START, "forks", "leaf")


def test_exec_from_a_second_thread(profile, shapes):
    profile(shapes, "thread_execs", 0.2).assert_path(*C_START, "plain", "leaf")


def test_attaching_after_the_main_thread_has_exited(sampler, spawn, shapes):
    target = spawn(shapes, "main_exits_first", 600)
    wait_until(lambda: "Z (zombie)" in Path(f"/proc/{target.pid}/status").read_text())
    recording = record("--sampler", sampler, "-d", 0.5, "-p", target.pid)

    assert {path[1:] for path in recording.paths_to("leaf")} == {tuple(THREAD_START)}


def test_a_32_bit_program_is_named_and_marked(profile, build):
    recording = profile(build("shapes.c", "-m32"), "plain", 0.2)

    recording.assert_path("[incomplete: 32-bit program]", "leaf")


def test_go_that_calls_c_that_calls_go(profile, build):
    recording = profile(build("callback.go", compiler="go"))

    assert {path[-2:] for path in recording.paths_to("cLeaf")} == {("cMiddle", "cLeaf")}
    assert {path[-4] for path in recording.paths_to("cLeaf") if path[0] == GO_START[0]} == {
        "runtime.cgocall"
    }
    for leaf in ("cLeaf", "main.goLeaf"):
        whole = [s for s in recording.stacks if leaf in s.frames and s.frames[:3] == GO_START]
        assert_at_least(sum(stack.count for stack in whole), recording.count(leaf), 0.99)


def test_touching_or_copying_over_a_binary_changes_nothing(profile, shapes):
    script = f"for i in 1 2 3; do cp {shapes} p; ./p plain 0.2 & sleep 0.05; touch p; wait; done"

    profile("sh", "-c", script).assert_path(*C_START, "plain", "leaf", samples=300)
