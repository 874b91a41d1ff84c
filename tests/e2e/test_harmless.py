"""The target must not be able to tell that it is being profiled."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from support import (
    C_START,
    TAKIBI,
    Recording,
    assert_enough,
    cpu_seconds,
    need,
    record,
    run,
    samples_so_far,
    start,
    wait_until,
)

PTRACE = ["record", "--sampler", "ptrace"]


def states(pid):
    stats = [(task / "stat").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
    return {stat.rpartition(")")[2].split()[0] for stat in stats}


def is_traced(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return any("TracerPid:\t0\n" not in (task / "status").read_text() for task in tasks)


@pytest.mark.parametrize("mode", ["cpu", "wall", "offcpu"])
@pytest.mark.alone
def test_no_eintr_no_lost_signal_and_the_right_status(sampler, build, mode):
    words = ["--sampler", sampler, "--mode", mode, "-F", 1999]
    recording = record(*words, "--", build("touchy.c"), 1.5, status=7)

    assert recording.done.stdout == "0 interrupted, 0 signals missed, 0 wrong statuses\n"
    assert_enough(recording.count(), 300)


def test_large_blocking_writes_are_whole(profile, sampler, build):
    need(sampler == "ptrace" or os.geteuid() == 0, "this needs root, to sample inside a write")
    recording = profile(build("whole_calls.c"), "write", 2000)

    assert recording.done.stdout == "0 short, intact\n"
    assert_enough(recording.count("transfer"), 10)


@pytest.mark.parametrize("kind", ["writev", "send", "sendmsg", "sendfile", "getrandom", "zero"])
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_call_that_ptrace_cuts_short_is_finished(build, kind, mode):
    calls = {"getrandom": 150, "zero": 10000}.get(kind, 2000)
    words = ["--sampler", "ptrace", "--mode", mode, "-F", 1999]
    recording = record(*words, build("whole_calls.c"), kind, calls)

    assert recording.done.stdout == "0 short, intact\n"
    assert recording.paths_to("transfer") == {(*C_START, "transfer")}
    assert not [stack.frames for stack in recording.stacks if "[vdso]" in stack.frames[-1]]


def test_a_finished_call_needs_no_tracer(spawn, build):
    target = spawn(build("whole_calls.c"), "writev", 10**9)
    for _ in range(5):
        recorder = spawn(TAKIBI, *PTRACE, "-F", 4999, "-o", "takibi.tkb", "-p", target.pid)
        wait_until(lambda: os.path.exists("takibi.tkb"))
        used = cpu_seconds(target.pid)
        wait_until(lambda used=used: cpu_seconds(target.pid) > used + 0.02)
        # A stopped takibi has let go, so the kill falls after a repair and never in one.
        recorder.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)
        wait_until(lambda pid=recorder.pid: states(pid) <= {"T", "t"} and not is_traced(target.pid))
        recorder.kill()
        recorder.wait()
        os.unlink("takibi.tkb")
    target.send_signal(signal.SIGUSR1)

    assert target.stdout.read() == "0 short, intact\n"


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP], ids=["SIGSTOP", "Ctrl-Z"])
def test_stopping_takibi_never_holds_the_target(spawn, build, number):
    target = spawn(build("bursts.c"), 1, 600, 0)
    # The kernel discards Ctrl-Z for a group whose parent is in another session.
    with start(TAKIBI, *PTRACE, "-F", 4999, "-p", target.pid, process_group=0) as recorder:
        try:
            wait_until(samples_so_far)
            for _ in range(60):
                time.sleep(random.uniform(0.001, 0.005))
                os.killpg(recorder.pid, number)
                assert os.WIFSTOPPED(os.waitpid(recorder.pid, os.WUNTRACED)[1])
                wait_until(lambda: states(recorder.pid) <= {"T", "t"}, 10)
                wait_until(lambda: states(target.pid) == {"R"}, 10)
                os.killpg(recorder.pid, signal.SIGCONT)
        finally:
            target.kill()
            os.killpg(recorder.pid, signal.SIGCONT)

        assert recorder.wait() == 0
    assert Recording().count("first")


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_job_control(sampler, spawn, shapes, mode):
    target = spawn(shapes, "plain", 600)
    recorder = spawn(
        TAKIBI, "record", "--sampler", sampler, "--mode", mode, "-F", 3999, "-p", target.pid
    )
    wait_until(samples_so_far)
    for _ in range(20):
        target.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
        wait_until(lambda: states(target.pid) == {"T"})
        target.send_signal(signal.SIGCONT)
        used = cpu_seconds(target.pid)
        wait_until(lambda used=used: cpu_seconds(target.pid) > used)
    target.terminate()

    assert target.wait() == -signal.SIGTERM
    assert recorder.wait() == 0


def test_no_thread_stays_stopped_after_kill_9(spawn, build):
    target = spawn(build("waits.c"), 600)
    for _ in range(8):
        recorder = spawn(TAKIBI, *PTRACE, "-F", 9999, "-o", "takibi.tkb", "-p", target.pid)
        wait_until(lambda: os.path.exists("takibi.tkb"))
        used = cpu_seconds(target.pid)
        wait_until(lambda used=used: cpu_seconds(target.pid) > used)
        recorder.kill()
        recorder.wait()
        os.unlink("takibi.tkb")
        wait_until(lambda: states(target.pid) <= {"R", "S"})

    assert target.poll() is None


@pytest.mark.parametrize(("runs", "execs"), [(1, 40), (20, 0)], ids=["exec", "exit"])
def test_an_end_that_kills_traced_threads_is_not_held_up(shapes, runs, execs):
    script = f"for i in $(seq {runs}); do {shapes} execs_among_threads 0.003 {execs}; done"
    done = run(TAKIBI, *PTRACE, "-F", 4999, "sh", "-c", script, timeout=120)

    assert len(done.stdout.split()) == runs * (execs + 1)
    assert "another tracer" not in done.stderr


def test_setuid_programs_keep_their_privileges(build, as_nobody):
    program = build("privileged.c")
    shutil.copy(program, "setuid")
    os.chmod("setuid", 0o4755)

    assert (
        run("./takibi", *PTRACE, "-F", 4999, program, 1500, "./setuid", **as_nobody).stdout == "0\n"
    )


@pytest.mark.parametrize("name", ["ptrace", "perf"])
def test_it_says_that_it_let_a_setuid_program_go(shapes, as_nobody, name):
    shutil.copy(shapes, "setuid")
    os.chmod("setuid", 0o4755)
    done = run("./takibi", "record", "--sampler", name, "./setuid", "plain", 0.5, **as_nobody)

    assert "left setuid alone" in done.stderr
    assert "is setuid" in done.stderr


@pytest.mark.parametrize("flags", ["address", "leak", "address -static-libasan"])
def test_leak_sanitizer_is_left_alone(build, flags):
    program = build("shapes.c", *f"-fsanitize={flags}".split())
    done = run(TAKIBI, *PTRACE, "-F", 9999, program, "plain", 0.2)

    assert "left shapes alone: its LeakSanitizer" in done.stderr


def test_another_tracer_is_named(spawn, shapes):
    tracer = spawn("strace", "-o", os.devnull, "-e", "none", shapes, "plain", 600)
    pid = int(tracer.stdout.readline())
    refused = run(TAKIBI, *PTRACE, "-p", pid, status=125)

    assert f"another tracer: strace (pid {tracer.pid})" in refused.stderr
    assert (
        f"another tracer: strace (pid {tracer.pid})"
        in run(TAKIBI, "doctor", "-p", pid, status=None).stdout
    )


def test_ptrace_attaches(spawn, shapes):
    target = spawn(shapes, "plain", 600)
    run(TAKIBI, *PTRACE, "-d", 2, "-p", target.pid)

    assert Recording().summary["frequency_hz"] == 199
    Recording().assert_path(*C_START, "plain", "leaf", samples=30)
    assert not is_traced(target.pid)
