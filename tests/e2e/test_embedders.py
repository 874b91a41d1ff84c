"""Finding a runtime in unusual processes: those whose first thread exits, and those that fork a lot."""

import os
import subprocess
from pathlib import Path

import jdks
import pytest
import rubies
from mixed import assert_whole
from support import (
    TAKIBI,
    Recording,
    assert_at_least,
    assert_enough,
    cpu_seconds,
    record,
    run,
    wait_until,
)

WHEN = pytest.mark.parametrize("when", ["before attaching", "while recording"])
WORKERS = """
def work = 400.times { |i| i.to_s }
3.times { fork { loop { work } } }
puts :ready
$stdout.flush
Process.waitall
"""


@pytest.fixture
def embedder(build, ruby):
    folders = [f"-I{ruby.config(key)}" for key in ("rubyhdrdir", "rubyarchhdrdir")]
    library = ["-Wl,--no-as-needed", ruby.library(), f"-Wl,-rpath,{ruby.library().parent}"]
    return build("ruby/embedder.c", *folders, *library)


def record_without_first_thread(spawn, target, when, *options):
    """Its samples all come after that thread has exited."""

    def end_first_thread():
        target.stdin.close()
        wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text())

    if when == "before attaching":
        end_first_thread()
    recorder = spawn(TAKIBI, "record", *options, "-F", 999, "-d", 1.5, "-p", target.pid)
    wait_until(lambda: Path("takibi.tkb").exists() or recorder.poll() is not None)
    end_first_thread()
    assert recorder.wait() == 0, recorder.stderr.read()
    return Recording("takibi.tkb", "--from", 0.5)


@WHEN
@pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
@pytest.mark.thorough
def test_a_ruby_whose_first_thread_exits(sampler, spawn, embedder, when):
    target = spawn(embedder, "thread", stdin=subprocess.PIPE)
    target.stdout.readline()
    recording = record_without_first_thread(spawn, target, when, "--sampler", sampler)

    assert_enough(recording.count(), 30)
    assert_at_least(recording.count("Object#embedded"), recording.count(), 0.95)
    assert_whole(recording)


@WHEN
@pytest.mark.parametrize("jdk", [jdks.SYSTEM], ids=str, indirect=True)
@pytest.mark.thorough
def test_a_jvm_whose_first_thread_exits(sampler, spawn, build, jdk, classes, when):
    preload = {"LD_PRELOAD": build("first_thread_exits.c", "-shared", "-fPIC")}
    command = jdk.command(classes, "Inlined", 600)
    target = spawn(*command, stdin=subprocess.PIPE, env=os.environ | preload)
    wait_until(lambda: cpu_seconds(target.pid) > 0.5)
    recording = record_without_first_thread(spawn, target, when, "--sampler", sampler)

    assert_enough(recording.count(thread="main"), 30)
    assert_at_least(recording.count("Inlined.main"), recording.count(thread="main"), 0.95)


def test_libtakibi_after_the_first_thread_has_exited(with_libtakibi):
    run(with_libtakibi("inside_last_thread.c"))
    recording = Recording()

    assert_enough(recording.count("busy"), 10)
    assert_whole(recording)


@pytest.mark.unsanitized
@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("ruby", [rubies.SYSTEM], ids=str, indirect=True)
def test_more_rubies_than_the_usual_bpf_map_holds(embedder):
    recording = record("--sampler", "bpf", embedder, "forks")

    assert_enough(recording.count("Object#embedded"), 30)


@pytest.mark.alone
@pytest.mark.parametrize("ruby", [rubies.SYSTEM], ids=str, indirect=True)
@pytest.mark.thorough
def test_the_sampler_that_was_passed_over_leaves_no_warning(spawn, as_nobody, ruby):
    target = spawn(ruby.program, "-e", WORKERS, **as_nobody)
    target.stdout.readline()
    done = run("./takibi", "record", "-d", 2, "-p", target.pid, **as_nobody)

    assert_enough(Recording().count("Object#work"), 10)
    assert "no Ruby frames" not in done.stderr


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
@pytest.mark.parametrize("jdk", [jdks.SYSTEM], ids=str, indirect=True)
@pytest.mark.parametrize("ruby", [rubies.SYSTEM], ids=str, indirect=True)
def test_ruby_and_java_in_one_process(profile, ruby, jdk, classes):
    library = jdk.java.resolve().parents[1] / "lib/libjli.so"
    recording = profile(*ruby.command("with_java.rb", library, "-cp", classes, "Phases", 0.5))

    assert recording.summary["processes"] == 1
    assert_enough(recording.count("Object#works_in_ruby"), 50)
    assert_enough(recording.count("Phases.round"), 50)
