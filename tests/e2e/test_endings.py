"""However a recording ends, the result is there and the target is unharmed."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from support import (
    C_START,
    TAKIBI,
    Recording,
    assert_enough,
    cpu_seconds,
    is_running,
    names_in_viewer,
    record,
    run,
    samples_so_far,
    takibi,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("root")


def assert_full_result():
    assert "unfinished" not in takibi("report").stderr
    assert "leaf" in names_in_viewer()
    assert_enough(Recording().count("leaf"), 100)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.one_sampler
def test_a_signal_reaches_the_command_and_ends_the_recording(sampler, spawn, shapes, number):
    def accept():
        signal.signal(number, signal.SIG_DFL)

    recorder = spawn(
        TAKIBI, "record", "--sampler", sampler, "--", shapes, "plain", 600, preexec_fn=accept
    )
    wait_until(lambda: samples_so_far() > 200)
    recorder.send_signal(number)

    assert recorder.wait() == 128 + number
    assert_full_result()


def test_a_signal_leaves_an_attached_process_alone(spawn, shapes):
    target = spawn(shapes, "plain", 600)
    recorder = spawn(TAKIBI, "record", "-p", target.pid)
    wait_until(lambda: samples_so_far() > 200)
    recorder.send_signal(signal.SIGINT)

    assert recorder.wait() == 0
    assert is_running(target.pid)
    assert_full_result()


def test_a_command_that_ignores_the_signal_does_not_hold_up_the_result(spawn, shapes):
    recorder = spawn(TAKIBI, "record", "sh", "-c", f"trap '' TERM; exec {shapes} plain 600")
    pid = int(recorder.stdout.readline())
    wait_until(lambda: samples_so_far() > 200)
    recorder.terminate()
    wait_until(lambda: os.path.exists("takibi.html"))

    assert_full_result()
    os.kill(pid, signal.SIGKILL)
    assert recorder.wait() == 128 + signal.SIGKILL


def test_a_closed_standard_error(spawn, shapes):
    recorder = spawn(TAKIBI, "record", "--", shapes, "plain", 0.3)
    recorder.stderr.close()

    assert recorder.wait() == 0
    assert_full_result()


def test_a_failing_command(shapes):
    record("sh", "-c", f"{shapes} plain 0.3; exit 3", status=3)
    assert_full_result()


def test_a_crashing_command(shapes):
    record("sh", "-c", f"ulimit -c 0; exec {shapes} crashes 0.3", status=128 + signal.SIGSEGV)
    assert_full_result()


def test_kill_9(sampler, spawn, shapes):
    recorder = spawn(TAKIBI, "record", "--sampler", sampler, "--", shapes, "plain", 600)
    pid = int(recorder.stdout.readline())
    wait_until(lambda: cpu_seconds(pid) > 3)
    recorder.kill()
    recorder.wait()
    used = cpu_seconds(pid)

    assert "unfinished" in takibi("report").stderr
    assert Recording().summary["weight"] > (used - 1.3) * 1e9
    Recording().assert_path(*C_START, "plain", "leaf")
    assert os.listdir() == ["takibi.tkb"]
    wait_until(lambda: cpu_seconds(pid) > used + 0.1)


def on_small_disk(script):
    os.mkdir("disk")
    mount = "mount -t tmpfs -o size=256k none disk; cd disk"
    return run("unshare", "--mount", "sh", "-c", f"{mount}; {script}; cp takibi.* ..", status=None)


@pytest.mark.thorough
def test_a_disk_that_fills_up(shapes):
    os.mkdir("spare")
    command = f"{shapes} plain 1.5; cat /dev/zero >filler; {shapes} recursion 2 50; touch ../ran"
    done = on_small_disk(
        f"TMPDIR=../spare {TAKIBI} record -F 3999 sh -c '{command}'; echo status $?"
    )

    assert "Wrote ../spare/takibi.tkb" in done.stderr
    assert_enough(Recording("spare/takibi.tkb").count("recursion"), 1000)
    assert "status 125" in done.stdout
    assert os.path.exists("ran")
    assert "cannot finish takibi.tkb: No space left" in done.stderr
    assert "unfinished" in takibi("report").stderr
    assert_enough(Recording().count("plain"), 1000)


def test_a_disk_that_was_full_for_a_while_loses_nothing(shapes):
    command = f"cat /dev/zero >filler; {shapes} plain 1.5; rm filler"
    done = on_small_disk(f"{TAKIBI} record -F 3999 sh -c '{command}'; echo status $?")

    assert "status 0" in done.stdout
    assert_full_result()


def test_a_full_disk_is_refused_before_the_command_starts():
    done = on_small_disk(f"cat /dev/zero >filler; {TAKIBI} record touch ../ran; echo status $?")

    assert "status 125" in done.stdout
    assert not os.path.exists("ran")


def test_an_earlier_recording_is_kept(shapes):
    record("--", shapes, "plain", 0.1)
    first = Path("takibi.tkb").read_bytes()
    record("--", "true")

    assert Path("takibi.tkb.old").read_bytes() == first != Path("takibi.tkb").read_bytes()


@pytest.mark.parametrize(("command", "status"), [("./missing", 127), ("./data", 126), (".", 126)])
def test_a_command_that_cannot_run_disturbs_nothing(command, status):
    Path("data").write_text("data")
    Path("takibi.tkb").write_text("earlier")

    assert f"cannot run {command}" in takibi("record", "--", command, status=status).stderr
    assert sorted(os.listdir()) == ["data", "takibi.tkb"]
    assert Path("takibi.tkb").read_text() == "earlier"


@pytest.mark.parametrize(
    "output", ["missing/a.tkb", "missing/a.svg", "folder.svg", "full.svg", "/proc/a.svg"]
)
def test_an_output_that_cannot_be_written_is_refused_first(output):
    os.mkdir("folder.svg")
    os.symlink("/dev/full", "full.svg")
    done = takibi("record", "-o", output, "--", "touch", "ran", status=125)

    assert f"cannot write {output}" in done.stderr
    assert sorted(os.listdir()) == ["folder.svg", "full.svg"]


def section_span(path, name):
    line = next(
        line for line in run("readelf", "-SW", path).stdout.splitlines() if f" {name} " in line
    )
    _, _, _, offset, size, *_ = line.partition("]")[2].split()
    return int(offset, 16), int(size, 16)


@pytest.mark.parametrize(
    "part", ["section headers", ".symtab", ".eh_frame", ".eh_frame_hdr", ".debug_info"]
)
def test_a_damaged_binary_that_still_runs(build, part):
    shutil.copy(build("shapes.c", "-g"), "program")
    offset, size = (0x28, 8) if part == "section headers" else section_span("program", part)
    with open("program", "r+b") as file:
        file.seek(offset)
        file.write(b"\x7f" * size)
    recording = record("--", "./program", "plain", 0.2)

    assert_enough(recording.count(), 100)
    assert re.search("program: .* damaged", recording.done.stderr)
