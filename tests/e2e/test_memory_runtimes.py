"""Memory in Ruby, Python, Java and Go."""

import functools
import json
import re
from pathlib import Path

import containers
import jdks
import pytest
from heaps import KIB, MIB, OFTEN, assert_truth, bytes_under, event, record_memory
from mixed import tails
from rubies import COMPILING, OTHERS, SCRIPTS, SYSTEM
from support import TAKIBI, Recording, assert_amount, assert_enough, cpu_seconds, wait_until

HEAP = "-Xmx512m"
ONE_JDK = pytest.mark.parametrize("jdk", [jdks.SYSTEM], ids=str, indirect=True)
# A sample of an object's slot can come on top of its body.
about = functools.partial(pytest.approx, abs=200 * KIB)


@pytest.fixture(params=["launched", pytest.param("gem", marks=pytest.mark.unsanitized)])
def ruby_memory(request, ruby, build):
    """Records a way of memory.rb."""

    def record_way(name):
        options = ruby.extension(build)
        if request.param == "launched":
            return record_memory(*OFTEN, *ruby.command("memory.rb", name, options=options))
        gem = request.getfixturevalue("gem")
        return Recording(done=gem.run(*options, "-rtakibi", SCRIPTS / "memory.rb", name))

    return record_way


def has_objects(ruby):
    return not re.match(r"3\.2\.[012]$", ruby.config("RUBY_PROGRAM_VERSION"))


def of_class(recording, name, class_name, function=None):
    return event(recording, name, "--label", f"class={re.escape(class_name)}").count(function)


@pytest.mark.unsanitized
@pytest.mark.parametrize("ruby", [SYSTEM, COMPILING[-1]], ids=str, indirect=True)
def test_ruby_agrees_with_its_own_sizes(gem):
    assert_truth(Recording(), gem.run(SCRIPTS / "allocs.rb", 40, "gem", 16 * KIB).stdout)
    recording = record_memory(*OFTEN, *gem.ruby.command("allocs.rb", 40))
    assert_truth(recording, recording.done.stdout)


@pytest.mark.everywhere
def test_ruby_has_classes_and_what_extensions_allocate(ruby, ruby_memory):
    recording = ruby_memory("classes")
    native = event(recording, "live", "--frames", "all").paths_to("hoard")

    assert of_class(recording, "alloc", "String", "Memory.drop") == about(30 * MIB)
    assert of_class(recording, "live", "String", "Memory.keep") == about(10 * MIB)
    assert bytes_under(recording, "live", "Memory.drop", "Memory.things") == about([0, 0])
    assert bytes_under(recording, "live", "Burner.hoard") == about([20 * MIB])
    assert ["Memory.hoard" in path for path in native] == [True]
    if has_objects(ruby):
        assert of_class(recording, "live", "Array", "Memory.classes") == about(8 * MIB)
        assert_amount(of_class(recording, "alloc-objects", "Memory::Thing"), 100000, percent=30)
    else:
        assert "a hook on them crashes Ruby 3.2.0" in str(recording.summary["warnings"])


def test_a_forked_ruby_counts_only_its_own(ruby_memory):
    recording = ruby_memory("forks")

    assert bytes_under(recording, "alloc", "Memory.keep") == about([13 * MIB])
    assert bytes_under(recording, "live", "Memory.keep", "Memory.drop") == about([13 * MIB, 0])


def test_ruby_with_threads_fibers_and_compaction(ruby_memory):
    recording = ruby_memory("beside_time")

    assert bytes_under(recording, "live", "Memory.keep", "Memory.things") == about([10 * MIB, 0])


@pytest.mark.parametrize("ruby", [SYSTEM, OTHERS[-1]], ids=str, indirect=True)
def test_ractors_are_not_harmed_and_bring_no_false_leak(ruby_memory):
    recording = ruby_memory("ractors")

    assert bytes_under(recording, "live", "Memory.keep", "Memory.things") == about([10 * MIB, 0])
    assert any("made a Ractor" in warning for warning in recording.summary["warnings"])


@pytest.mark.unsanitized
def test_the_gem_starts_afresh(gem):
    printed = gem.run("-rtakibi", SCRIPTS / "memory.rb", "twice").stdout

    assert re.search(r"10\.\d MiB .* String#\*", printed)
    assert bytes_under(Recording(), "alloc", "Memory.keep") == about([10 * MIB])
    assert bytes_under(Recording(), "live", "Memory.keep") == about([10 * MIB])


def assert_java(recording, printed):
    assert_truth(recording, printed)
    assert of_class(recording, "alloc", "byte[]", "Allocs.huge") == 315 * MIB
    assert bytes_under(recording, "live", "Allocs.direct") == about([64 * MIB])


@pytest.mark.everywhere
def test_java_launched(jdk, classes):
    recording = record_memory(*OFTEN, *jdk.command(classes, HEAP, "Allocs", 100))

    if jdk.version == 8:
        assert "JDK 11 or later" in " ".join(recording.done.stderr.split())
    else:
        assert_java(recording, recording.done.stdout)


def attach_to_java(spawn, target, *choice):
    """The agent is in place once the JVM has made its ring."""
    assert target.stdout.readline() == "ready\n"
    recorder = spawn(TAKIBI, "record", "-e", "alloc", *OFTEN, *choice)
    wait_until(lambda: "takibi-alloc" in Path(f"/proc/{recorder.pid}/maps").read_text())
    wait_until(Path("takibi.tkb").exists)
    printed = target.communicate("\n")[0]
    assert recorder.wait() == 0
    assert_java(Recording(), printed)


def test_java_attached(spawn, jdk, classes):
    if jdk.version > 8:
        target = spawn(*jdk.command(classes, HEAP, "Allocs", 100, "waits"), stdin=-1)
        attach_to_java(spawn, target, "-p", target.pid)


@ONE_JDK
@pytest.mark.parametrize("flag", ["-XX:+DisableAttachMechanism", "-Xrs"])
def test_attaching_neither_kills_a_jvm_nor_makes_it_print(root, spawn, jdk, classes, flag):
    target = spawn(*jdk.command(classes, HEAP, flag, "Allocs", 20, "waits"), stdin=-1)
    assert target.stdout.readline() == "ready\n"
    recording = record_memory("-d", 1, "-p", target.pid, status=None)
    printed, complaints = target.communicate("\n")

    assert (target.returncode, len(printed.splitlines()), complaints) == (0, 1, "")
    assert (flag in recording.done.stderr) == (flag != "-Xrs")


@ONE_JDK
@pytest.mark.thorough
def test_java_in_a_container_from_its_host(root, jdk, classes):
    command = [jdk.java, "-cp", classes, "-Xmx64m", "Phases", 600]
    with containers.running_in_view_of_host(*command) as name:
        wait_until(lambda: cpu_seconds(containers.first_pid(name)) > 0.5)
        recording = record_memory(*OFTEN, "-d", 1.5, "--container", name)

    assert_enough(recording.count("Phases.round"), 10 * MIB)
    assert recording.summary["warnings"] == []


@pytest.mark.thorough
def test_go_is_told_how_to_turn_its_profile_on(build):
    program = build("allocs.go", compiler="go")

    assert "--go-heap-profile" in record_memory(program, 10).done.stderr
    recording = record_memory("--go-heap-profile", *OFTEN, program, 100)
    assert_truth(recording, recording.done.stdout)


@pytest.mark.everywhere
def test_python_has_callers_and_its_own_small_objects(python, build):
    command = [*python.with_extension(build), *python.command("memory.py", 100)]
    recording = record_memory(*OFTEN, *command)
    truth = json.loads(recording.done.stdout)

    assert bytes_under(recording, "live", *truth) == pytest.approx(list(truth.values()), rel=0.15)
    assert bytes_under(recording, "live", "drops_small") == about([0])
    assert event(recording, "alloc").count("drops_small") > 100 * 3000 * 300
    assert tails(event(recording, "live"), "<module>", "leak") == {
        ("<module>", "leaks_in_c", "leak")
    }
