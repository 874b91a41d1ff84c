"""Ruby: no wrong name and no harm, where names are hard to get."""

import re
import shutil
from pathlib import Path

import containers
import pytest
from rubies import SCRIPTS, SYSTEM
from support import Recording, assert_at_least, assert_enough, record, run

UNKNOWN = "[unknown Ruby method]"
FOLLOWING = pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)


def stress(profile, ruby, case, seconds=1, **options):
    command = ruby.command("stress.rb", seconds, case)
    return profile(*command, **options).viewed("--frames", "managed")


def numbers(pattern, stack):
    return {int(n) for name in stack.frames for n in re.findall(pattern, name)}


@FOLLOWING
@pytest.mark.parametrize(
    ("case", "collector"), [("compaction", "GC.compact"), ("old_age", "GC.start")]
)
@pytest.mark.thorough
def test_discarded_classes(profile, ruby, case, collector):
    recording = stress(profile, ruby, case, 2)
    doomed = [stack for stack in recording.stacks if numbers(r"Doomed(\d+)#", stack)]

    for stack in doomed:
        (number,) = numbers(r"(?:Doomed|outer_|inner_)(\d+)", stack)
        assert numbers(r"via_(\d)", stack) <= {number % 7}, stack.frames
    for path in recording.paths_to("Stress.spin"):
        assert re.fullmatch(rf"Doomed\d+#inner_\d+|{re.escape(UNKNOWN)}", path[-2]), path
    assert_enough(recording.count("Stress.spin"), 200)
    assert_at_least(sum(stack.count for stack in doomed), recording.count("Stress.spin"), 0.7)
    assert_enough(recording.count(collector), 50)


@FOLLOWING
def test_ten_thousand_short_threads(profile, ruby):
    recording = stress(profile, ruby, "short_threads")
    named = [stack for stack in recording.stacks if stack.thread.startswith("thread ")]

    for stack in named:
        assert numbers(r"via_(\d)", stack) <= {int(stack.thread[-1])}
    assert_enough(recording.count("Stress.short_threads"), 10)
    assert_enough(sum(stack.count for stack in named if numbers(r"via_(\d)", stack)), 10)


@FOLLOWING
def test_a_thousand_frames_with_two_hundred_callbacks(profile, ruby):
    recording = stress(profile, ruby, "deep").viewed("--frames", "all")
    spinning = [stack for stack in recording.stacks if "Stress.spin" in stack.frames]

    assert_enough(recording.count("Stress.spin"), 100)
    for stack in spinning:
        order = [n for n in stack.frames if n in ("Array#each_index", "block in Stress.descend")]
        assert stack.frames[0] == "_start"
        assert stack.frames.count("Stress.descend") == 600
        assert order == ["Array#each_index", "block in Stress.descend"] * 199
        between = ";".join(stack.frames).split("Array#each_index")[1:]
        assert all(re.match(r";[^#]*rb_yield[^#]*;block in", part) for part in between)


@FOLLOWING
def test_procs_and_bindings(profile, ruby):
    recording = stress(profile, ruby, "closures")
    start = ("<main>", "Kernel#public_send", "Stress.closures", "Clock.repeat")
    end = (
        *("block (3 levels) in Stress.closures", "Stress.captures"),
        *("Kernel#then", "block in Stress.captures", "Stress.spin"),
    )
    unsure = {UNKNOWN, "[incomplete: process exited]"}
    named = {path for path in recording.paths_to("Stress.spin") if not unsure & set(path)}

    assert {(path[:4], path[-5:]) for path in named} == {(start, end)}
    assert_at_least(recording.count() - recording.count(UNKNOWN), recording.count(), 0.97)


@FOLLOWING
def test_exit_bang(profile, ruby):
    recording = stress(profile, ruby, "quits", 0.3, status=7)

    assert_enough(recording.count("Stress.busy"), 100)
    assert {path[2] for path in recording.paths_to("Stress.spin")} == {"Stress.quits"}


@FOLLOWING
def test_exec(profile, ruby):
    recording = stress(profile, ruby, "execs", 0.3)

    assert_enough(min(recording.count("Stress.execs"), recording.count("Stress.busy")), 100)
    assert {path[2] for path in recording.paths_to("Stress.spin")} == {
        "Stress.execs",
        "Stress.busy",
    }


@FOLLOWING
def test_a_script_of_50_ms(profile, ruby):
    command = ruby.command("lines.rb", 0.05, options=["--disable-gems"])
    recording = profile(*command).viewed("--frames", "managed")

    assert recording.paths_to("Object#two_lines") == {
        ("<main>", "Clock.repeat", "block in <main>", "Object#two_lines")
    }


@FOLLOWING
def test_bundle_exec(profile):
    Path("Gemfile").write_text("")
    recording = profile("/usr/bin/bundle", "exec", *SYSTEM.command("lines.rb", 0.5))

    assert_enough(recording.count("Object#two_lines"), 100)
    assert any(name.startswith("Bundler") for stack in recording.stacks for name in stack.frames)


def test_without_root_auto_passes_over_perf(as_nobody):
    for script in ("lines.rb", "clock.rb"):
        shutil.copy(SCRIPTS / script, ".")
    done = run("./takibi", "record", SYSTEM.program, "lines.rb", 0.7, **as_nobody)

    assert "not perf: it cannot see Ruby's frames" in done.stderr
    assert_enough(Recording().count("Object#two_lines"), 50)


@pytest.mark.usefixtures("root")
def test_perf_says_that_it_misses_the_frames():
    recording = record("--sampler", "perf", *SYSTEM.command("lines.rb", 0.2))

    assert "no Ruby frames for" in recording.done.stderr
    assert "--sampler ptrace" in recording.done.stderr
    assert_enough(recording.count("rb_vm_exec"), 50)


@pytest.mark.usefixtures("root")
def test_inside_a_container_without_privileges():
    containers.run_in_view_of_host(
        "/takibi", "record", *SYSTEM.command("lines.rb", 0.7), user="65534"
    )

    assert_enough(Recording().count("Object#two_lines"), 50)
