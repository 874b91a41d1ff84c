"""HotSpot: shares against the program's own clock, and the shape of its stacks."""

import collections
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import containers
import jdks
import pytest
from jdks import SOURCES, SYSTEM
from mixed import assert_shares_among, tails, truth_of, under
from support import (
    CPU_AND_FINE_WALL,
    NO_USER_STACK,
    PROGRAMS,
    TAKIBI,
    Recording,
    assert_at_least,
    assert_at_most,
    assert_enough,
    cpu_seconds,
    record,
    run,
    takibi,
    wait_until,
)

WORKER = "a name too long for the kernel 火 🔥"
UNKNOWN = "[unknown Java method]"
HEAP = "-Xmx64m"
ONE_JDK = pytest.mark.parametrize("jdk", [SYSTEM], ids=str, indirect=True)


def assert_whole(recording, share=0.99):
    """perf cannot copy past the untouched pages of the large frames that start a JVM."""
    stacks = [stack for stack in recording.stacks if stack.frames[0] != NO_USER_STACK]
    if recording.summary["sampler"] == "perf":
        stacks = [
            s
            for s in stacks
            if s.frames[0] != "[incomplete: stack not readable]" or s.thread == WORKER
        ]
    whole = sum(stack.count for stack in stacks if not stack.frames[0].startswith("[incomplete"))
    assert_at_least(whole, sum(stack.count for stack in stacks), share)


def assert_phases(recording, truth, mode, share=0.995):
    """A sampler cannot see all of the work of going to sleep, so that phase counts only in wall time."""
    seconds = {
        name: own for name, own in truth[mode].items() if mode == "wall" or "sleeps" not in name
    }
    assert_shares_among(recording, seconds)
    assert_whole(recording, share)
    start = (
        "Clock.repeat",
        "Phases$$Lambda.run",
        "Phases.round",
        "Clock.time",
        "Phases$$Lambda.run",
    )
    for name in seconds:
        assert tails(recording, "Clock.repeat", name) == {(*start, name)}


@pytest.mark.parametrize("mode", CPU_AND_FINE_WALL)
def test_launched(profile, jdk, classes, mode):
    """Sleeps of under a tick are partly missed, by as much as the machine is slow to wake. The
    benchmark measures that."""
    words = ["-Dnap.us=4000", "Phases", 1] if mode == "wall" else ["Phases", 1.5]
    recording = profile("--mode", mode, *jdk.command(classes, HEAP, *words))
    threads = {stack.thread for stack in recording.stacks}
    lines = enumerate((PROGRAMS / "java/Phases.java").read_text().splitlines(), 1)
    (line,) = (number for number, text in lines if "the line of a call" in text)

    assert_phases(recording, truth_of(recording), mode)
    assert_at_least(recording.count("Phases.calls", WORKER), recording.count("Phases.calls"), 0.95)
    assert any(name.endswith("CompilerThread0") for name in threads)
    assert any(re.search("GC Thread|VM Thread", name) for name in threads)
    assert any(
        "arraycopy" in name
        for s in recording.stacks
        if "Phases.copies" in s.frames
        for name in s.user
    )
    in_jni = [
        s.frames
        for s in recording.viewed("--lines").stacks
        if re.search(";deflate[:;]", ";".join(s.frames))
    ]
    assert in_jni
    assert all(
        f"Phases.compresses:{line}" in frames or "[incomplete" in frames[0] for frames in in_jni
    )
    assert "does not tell" not in recording.done.stderr


@pytest.mark.everywhere
def test_attached(sampler, spawn, jdk, classes):
    flags = [HEAP, "-XX:+DisableAttachMechanism"]
    target = spawn(*jdk.command(classes, *flags, "Phases", 1.5, "attached"), stdin=subprocess.PIPE)
    target.stdout.readline()
    recorder = spawn(TAKIBI, "record", "--sampler", sampler, "-F", 999, "-p", target.pid)
    wait_until(Path("takibi.tkb").exists)
    truth = json.loads(target.communicate("\n")[0])
    assert recorder.wait() == 0

    assert_phases(Recording(), truth, "cpu")
    assert "-XX:+DebugNonSafepoints" in recorder.stderr.read()


@pytest.mark.parametrize("flag", ["-Xint", "-XX:+UseZGC"])
@pytest.mark.thorough
def test_other_ways_to_run(profile, jdk, classes, flag):
    """JDK 8 has no ZGC, and so is tried with G1."""
    flags = ["-XX:+UnlockExperimentalVMOptions", "-XX:+IgnoreUnrecognizedVMOptions", flag]
    flags += ["-XX:+UseG1GC"] if jdk.version == 8 else []
    recording = profile(*jdk.command(classes, HEAP, *flags, "Phases", 0.7))

    assert_whole(recording)
    assert_enough(recording.count("Phases.calls", thread=WORKER), 20)
    kinds = {
        name[-4:] for s in recording.stacks for name in s.annotated if name.startswith("Phases.c")
    }
    assert (kinds == {"_[0]"}) == (flag == "-Xint")


def inlined(recording, name):
    return sum(stack.count for stack in recording.stacks if f"{name}_[i]" in stack.annotated)


@pytest.mark.everywhere
def test_inlined_methods_get_their_shares(profile, jdk, classes):
    """With -Xbatch the program waits for its compiler, which a busy machine may hold up."""
    recording = profile(*jdk.command(classes, "-Xbatch", "Inlined", 1.5))

    assert_shares_among(recording, {"Inlined.heavy": 3, "Inlined.light": 1})
    assert_at_least(inlined(recording, "Inlined.step"), recording.count("Inlined.both"), 0.8)
    assert "Unlock" not in recording.summary["target"]


@pytest.mark.everywhere
def test_a_leaf_call_borrows_no_frame_or_line_from_its_neighbours(profile, jdk, classes):
    """With -Xbatch the program waits for the compilers, however busy the machine is."""
    recording = profile(*jdk.command(classes, HEAP, "-Xbatch", "LeafCalls", 1.2)).viewed("--lines")
    source = (PROGRAMS / "java/LeafCalls.java").read_text().splitlines()
    seen = collections.Counter()

    for stack in recording.stacks:
        frames = [name.rpartition(".")[2].partition(":") for name in stack.user]
        for (caller, _, line), callee in zip(frames, stack.user[1:], strict=False):
            if callee.startswith("SharedRuntime::montgomery"):
                assert re.fullmatch("oddModPow|(implM|m)ontgomery(Square|Multiply)", caller), (
                    stack.user
                )
                # No line of oddModPow itself calls those routines.
                assert caller != "oddModPow" or not line, stack.user
                seen["montgomery"] += stack.count
            elif "_arraycopy" in callee and caller in ("main", "both", "copies", "duplicates"):
                assert not line or "the line of the copy" in source[int(line) - 1], stack.user
                seen["arraycopy"] += stack.count
    assert_enough(seen["montgomery"], 30)
    assert seen["arraycopy"] > 3


@ONE_JDK
def test_no_inlined_frame_is_guessed(profile, jdk, classes):
    recording = profile("--no-java-inlining", *jdk.command(classes, "Inlined", 0.7))

    assert_enough(recording.count("Inlined.main"), 50)
    assert inlined(recording, "Inlined.step") == 0
    assert "-XX:+DebugNonSafepoints" in recording.done.stderr


@ONE_JDK
def test_inlining_through_a_wrapper(jdk, classes):
    command = ["timeout", 60, *jdk.command(classes, "-Xbatch", "Inlined", 0.7)]
    recording = record("--java-inlining", *command, env=os.environ | {"JAVA_TOOL_OPTIONS": HEAP})

    assert_enough(inlined(recording, "Inlined.step"), 50)
    assert f"+DebugNonSafepoints {HEAP}" in recording.done.stderr
    assert (
        "keeps its flags"
        in takibi("record", "--java-inlining", "-p", os.getpid(), status=125).stderr
    )


@pytest.mark.one_sampler
@pytest.mark.thorough
def test_javac(profile, jdk, classes):
    recording = profile(*jdk.command(classes, "Compiles", 1.2, "-d", ".", *SOURCES))

    assert_whole(recording)
    assert_enough(
        recording.count("com.sun.tools.javac.main.JavaCompiler.compile", thread="main"), 100
    )
    assert_at_most(recording.count(UNKNOWN), recording.count(), 0.01)


def test_unloaded_classes_never_lend_their_names(profile, jdk, classes):
    recording = profile(*jdk.command(classes, HEAP, "Unloads", 1, classes / "Doomed000000.class"))
    named = 0

    for stack in recording.stacks:
        if numbers := {
            int(n) for name in stack.frames for n in re.findall(r"(?:Doomed|inner)(\d+)", name)
        }:
            (number,) = numbers
            assert ("Unloads.even", "Unloads.odd")[1 - number % 2] not in stack.frames
            named += stack.count
    callers = recording.count("Unloads.even") + recording.count("Unloads.odd")
    assert_enough(callers, 60)
    assert_at_least(named, callers, 0.85)


def test_a_jvm_that_lives_300_ms(profile, jdk, classes):
    recording = profile(*jdk.command(classes, "Inlined", 0.25))

    assert_enough(recording.count("Inlined.main", thread="main"), 10)


@pytest.mark.parametrize(
    "jdk", [each for each in jdks.ALL if each.name in ("21", "25")], ids=str, indirect=True
)
def test_virtual_threads(profile, jdk, classes):
    recording = profile(*jdk.command(classes, "Virtual", 1.5))
    marker = "[frames on the heap]"

    assert_whole(recording, 0.98)
    assert_enough(
        under(
            recording, "Virtual.fresh", "Virtual.lambda$main$0", "jdk.internal.vm.Continuation.run"
        ),
        30,
    )
    assert_enough(
        under(recording, "Virtual.resumed", marker, "jdk.internal.vm.Continuation.run"), 30
    )
    assert_at_most(
        under(recording, "Virtual.fresh", marker), recording.count("Virtual.fresh"), 0.005
    )


@ONE_JDK
def test_a_jvm_that_cannot_be_read_gets_native_frames(profile, jdk, classes):
    home = Path(
        shutil.copytree(
            jdk.home,
            "home",
            ignore=shutil.ignore_patterns("jmods", "src.zip", "man", "docs"),
            ignore_dangling_symlinks=True,
        )
    )
    library = home / "lib/server/libjvm.so"
    library.write_bytes(library.read_bytes().replace(b"\0_constMethod\0", b"\0_constMethoX\0"))
    recording = profile(home.resolve() / "bin/java", "-cp", classes, "Inlined", 1.2)

    assert "its tables lack Method::_constMethod" in recording.done.stderr
    assert "java" not in {row["kind"] for row in recording.summary["functions"]}
    assert_enough(recording.count(), 200)


@ONE_JDK
@pytest.mark.usefixtures("root")
@pytest.mark.thorough
def test_the_first_process_of_a_container(sampler, jdk, classes):
    command = [jdk.java, "-cp", classes, HEAP, "Phases", 600]
    with containers.running_in_view_of_host(*command) as name:
        wait_until(lambda: cpu_seconds(containers.first_pid(name)) > 1)
        outside = record(
            "--sampler",
            sampler,
            "-d",
            1,
            "--container",
            name,
            "-o",
            "outside.tkb",
            path="outside.tkb",
        )
        run(*containers.PODMAN, "exec", name, "/takibi", "record", "-d", 1, "-p", 1)

    for recording in (outside, Recording()):
        assert_enough(recording.count("Phases.round", thread=WORKER), 15)
        assert_whole(recording)
