"""Shares and whole stacks, against what the programs know to be true."""

import json
import os

import pytest
import workloads
from support import (
    C_START,
    KERNEL_SAMPLERS,
    NO_USER_STACK,
    TAKIBI,
    Recording,
    assert_amount,
    assert_at_least,
    assert_enough,
    need,
    record,
    run,
    summed_truth,
)


def test_shares_match_the_programs_own_clock(profile, build):
    recording = profile(build("shares.c"), 4)
    truth = json.loads(recording.done.stdout)

    recording.assert_shares(summed_truth(recording.done.stdout))
    recording.assert_path(*C_START, "outer", "heavy")
    recording.assert_path(*C_START, "outer", "inner", "medium")
    recording.assert_path(*C_START, "outer", "inner", "light")
    assert_amount(recording.summary["weight"], sum(truth.values()) * 1e9, percent=25)
    assert_amount(recording.summary["cpu_time_ns"], recording.summary["weight"], percent=25)


@pytest.mark.parametrize("make", workloads.ALL)
@pytest.mark.one_sampler
def test_stacks_reach_the_entry_point(make, sampler, build):
    workload = make(build)
    recording = record("--sampler", sampler, "-F", 999, "--", *workload.command)
    whole, samples = recording.completeness(*workload.programs)
    if sampler == "perf":
        # It cannot see beyond 64 KiB, or past a page that was never touched, and says so.
        cuts = ("[incomplete: stack too deep]", "[incomplete: stack not readable]")
        assert_at_least(whole, samples, 0.8)
        whole += sum(recording.count(cut) for cut in cuts)

    assert_enough(samples, 100)
    assert_at_least(whole, samples, workload.share)


def test_takibi_counts_as_complete_only_what_is(root, build):
    workload = workloads.short_processes(build)
    recording = record("--", *workload.command)
    whole, samples = recording.completeness(*workload.programs)

    assert recording.summary["stacks"] == {
        "complete": whole,
        "incomplete": samples - whole,
        "no_user_stack": recording.count(NO_USER_STACK),
    }


@pytest.mark.parametrize("sampler", KERNEL_SAMPLERS)
def test_exec_and_exit_are_labelled(root, profile, build):
    recording = profile("-F", 4999, *workloads.short_processes(build).command)
    labelled = [stack for stack in recording.stacks if stack.frames[0] == NO_USER_STACK]

    assert labelled
    assert all(stack.user == [NO_USER_STACK] and stack.kernel for stack in labelled)
    for name in ("exit_mmap", "load_elf_binary"):
        cut = [s for s in recording.stacks if name in s.kernel and "incomplete" in s.frames[0]]
        assert sum(stack.count for stack in cut) <= recording.count(name) / 10


def test_musl_frames_are_in_true_order(profile, build):
    recording = profile(build("libc_user.c", "-static", compiler="musl-gcc"))

    for callee, caller in [("qsort_r", "sorts"), ("regexec", "parses"), ("snprintf", "formats")]:
        right = sum(
            s.count for s in recording.stacks if f"work;{caller};{callee}" in ";".join(s.user)
        )
        assert_at_least(right, recording.count(callee), 0.99)
    called_back = [stack for stack in recording.stacks if "compare" in stack.user]
    assert_at_least(
        sum(s.count for s in called_back if "sorts" in s.user), recording.count("compare"), 0.99
    )


@pytest.mark.parametrize("pause_us", [2000, 0], ids=["bursts", "more threads than cores"])
@pytest.mark.alone
@pytest.mark.thorough
def test_shares_of_unsteady_work(sampler, profile, build, pause_us):
    recording = profile(build("bursts.c"), 3 * os.cpu_count(), 1.3 / os.cpu_count(), pause_us)
    truth = summed_truth(recording.done.stdout)

    recording.assert_shares(truth, points=2.5 if sampler == "ptrace" else 1)
    assert "could not preempt" not in recording.done.stderr


@pytest.mark.parametrize(("rate", "work"), [(99, 99), (999, 999), (999, 1000), (1000, 1000)])
@pytest.mark.one_sampler
@pytest.mark.thorough
def test_work_in_step_with_the_sampler(sampler, build, rate, work):
    recording = record("--sampler", sampler, "-F", rate, build("periodic.c"), work, 1.5)

    recording.assert_shares(summed_truth(recording.done.stdout), points=3)


@pytest.mark.parametrize("sampler", KERNEL_SAMPLERS)
@pytest.mark.thorough
def test_the_weights_of_a_changing_period_are_true(root, profile, build):
    recording = profile(build("periodic.c"), 999, 1.5)
    used_ns = recording.summary["cpu_time_ns"]

    recording.assert_shares(summed_truth(recording.done.stdout), points=3)
    assert_amount(recording.summary["weight"], used_ns, percent=10)
    assert_amount(recording.count(), used_ns / 1e9 * 999, percent=10)


@pytest.mark.parametrize("processes", [1, 2 * os.cpu_count()], ids=["idle cores", "too few cores"])
@pytest.mark.alone
@pytest.mark.thorough
def test_ptrace_does_not_favour_system_calls(build, as_nobody, processes):
    command = [build("clock_reader.c"), processes, 2 / processes]
    truth = record("--sampler", "bpf", "-o", "root.tkb", *command, path="root.tkb")
    run("./takibi", "record", "--sampler", "ptrace", "-F", 499, *command, **as_nobody)
    recording = Recording()

    recording.assert_shares({"reads_clock": truth.count("reads_clock") / truth.count()}, points=3)


@pytest.mark.thorough
def test_ptrace_samples_a_thread_that_it_cannot_preempt(build):
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    need(first != last, "this needs two CPUs")
    command = ["taskset", "-c", last, build("bursts.c"), 1, 1, 0]
    done = run("taskset", "-c", first, TAKIBI, "record", "--sampler", "ptrace", *command)

    Recording().assert_shares(summed_truth(done.stdout), points=3)
    assert "ptrace could not preempt the target" in done.stderr
