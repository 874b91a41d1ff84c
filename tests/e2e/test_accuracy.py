"""Shares and whole stacks, against what the programs know to be true."""

import json
import os

import pytest
import workloads
from support import C_START, KERNEL_SAMPLERS, NO_USER_STACK, assert_at_least, record, summed_truth


def test_shares_match_the_programs_own_clock(profile, build):
    recording = profile(build("shares.c"), 4)
    truth = json.loads(recording.done.stdout)

    recording.assert_shares(summed_truth(recording.done.stdout))
    recording.assert_path(*C_START, "outer", "heavy")
    recording.assert_path(*C_START, "outer", "inner", "medium")
    recording.assert_path(*C_START, "outer", "inner", "light")
    assert recording.summary["weight"] == pytest.approx(sum(truth.values()) * 1e9, rel=0.25)
    assert recording.summary["cpu_time_ns"] == pytest.approx(recording.summary["weight"], rel=0.25)


@pytest.mark.parametrize("make", workloads.ALL)
def test_stacks_reach_the_entry_point(make, sampler, build):
    workload = make(build)
    recording = record("--sampler", sampler, "-F", 999, "--", *workload.command)
    whole, samples = recording.completeness(*workload.programs)
    if sampler == "perf":
        # It cannot see beyond 64 KiB, or past a page that was never touched, and says so.
        cuts = ("[incomplete: stack too deep]", "[incomplete: stack not readable]")
        assert_at_least(whole, samples, 0.8)
        whole += sum(recording.count(cut) for cut in cuts)

    assert samples > 100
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
def test_shares_of_unsteady_work(sampler, profile, build, pause_us):
    recording = profile(build("bursts.c"), 3 * os.cpu_count(), 1.3 / os.cpu_count(), pause_us)
    truth = summed_truth(recording.done.stdout)

    if sampler == "ptrace":
        assert "ptrace is biased" in recording.done.stderr
        assert recording.count("pauses") / recording.count() < 0.12
        assert recording.count("first") > recording.count("second")
    else:
        recording.assert_shares(truth)
