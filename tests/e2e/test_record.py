"""The options of `record`, and what it tells the user."""

import json
import os
import pty
import pwd
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    C_START,
    KERNEL_SAMPLERS,
    TAKIBI,
    Recording,
    assert_amount,
    assert_enough,
    assert_share,
    cpu_seconds,
    is_running,
    record,
    run,
    takibi,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("root")
NOBODY = pwd.getpwnam("nobody")


def test_defaults_and_summary(shapes):
    done = takibi("record", "--", shapes, "plain", 0.3)

    assert sorted(os.listdir()) == ["takibi.html", "takibi.tkb"]
    assert re.fullmatch(r"\d+\n", done.stdout)
    for line in [
        r"Sampler +bpf \(.*\), cpu-clock at 999 Hz",
        r"Samples +\d+ in [\d.]+ s, from 1 thread of 1 process; none lost",
        r"CPU time +0\.3\d s used, [\d.]+ s sampled",
        r"Stacks +[\d.]+% complete; [\d.]+% of frames named.*",
        r" +[\d.]+% ±[\d.]+ +[\d.]+% ±[\d.]+ +leaf +\[shapes\]",
        r"Wrote takibi\.html .*",
        r"Wrote takibi\.tkb .*",
    ]:
        assert re.search(f"^{line}$", done.stderr, re.M), done.stderr
    assert "\x1b" not in done.stderr
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("options", "files"),
    [
        ("-o a.folded", ["a.folded", "takibi.tkb"]),
        ("-o a.tkb", ["a.tkb"]),
        ("-o a.tkb -o ./a.tkb", ["a.tkb"]),
        ("-o a.tkb -o b.tkb -o c.svg", ["a.tkb", "b.tkb", "c.svg"]),
        ("-o a.txt -o b.tkb --format folded", ["a.txt", "b.tkb"]),
    ],
)
def test_outputs(shapes, options, files):
    takibi("record", *options.split(), "--", shapes, "plain", 0.1)

    assert sorted(os.listdir()) == files
    for name in files:
        text = takibi("report", name).stdout if name.endswith(".tkb") else Path(name).read_text()
        assert "leaf" in text


def test_frequency(sampler, shapes):
    summary = record("--sampler", sampler, "-F", 200, "--", shapes, "plain", 0.5).summary

    assert (summary["sampler"], summary["frequency_hz"]) == (sampler, 200)
    # The period varies around that of the rate.
    assert_amount(summary["weight"] / summary["samples"], 5_000_000, percent=25)
    assert 75 <= summary["samples"] <= 150


def test_delay_skips_the_warm_up(sampler, shapes):
    script = f"{shapes} phases 0 100; sleep 3; {shapes} plain 0.3"
    recording = record("--sampler", sampler, "-F", 999, "--delay", 2.5, "--", "sh", "-c", script)

    assert not recording.count("warm_up")
    recording.assert_path(*C_START, "plain", "leaf")


def test_after_the_duration_the_outputs_are_there_and_the_command_runs_on(sampler, spawn, shapes):
    script = f"{shapes} plain 1.5; read line; exit 7"
    recorder = spawn(
        TAKIBI,
        "record",
        "--sampler",
        sampler,
        "-d",
        0.5,
        "--",
        "sh",
        "-c",
        script,
        stdin=subprocess.PIPE,
    )
    wait_until(lambda: os.path.exists("takibi.html"))

    assert 0 < Recording().summary["weight"] < 1.4e9
    assert recorder.poll() is None
    recorder.communicate("\n")
    assert recorder.returncode == 7


@pytest.mark.parametrize("sampler", KERNEL_SAMPLERS)
def test_counting_page_faults(sampler, shapes):
    command = ["--sampler", sampler, "-e", "page-faults", "-c", 10]
    recording = record(*command, "--", shapes, "touches_pages", 0, 5000)

    assert recording.summary["unit"] == "page-faults"
    # They come in one burst, which a ring of whole stacks does not hold if takibi has to wait.
    lost = 10 * recording.summary["lost_samples"]
    assert 4900 - lost <= recording.count("touches_pages") <= 5100
    assert_enough(recording.count("touches_pages"), 1000)


@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.parametrize("sampler", KERNEL_SAMPLERS)
def test_several_events_at_once(sampler, build, mode):
    words = ["--sampler", sampler, "--mode", mode, "-F", 999, "-e", "cpu-clock,page-faults"]
    recording = record(*words, build("faults.c"), 1)
    times, faults = map(json.loads, recording.done.stdout.splitlines())
    by_time = recording.viewed("--mode", "cpu")
    by_faults = recording.viewed("--event", "page-faults")
    # Each of its samples stands for many faults.
    trials = by_faults.summary["samples"] / by_faults.count()

    assert (recording.summary["event"], by_faults.summary["event"]) == ("cpu-clock", "page-faults")
    by_time.assert_shares({name: own / sum(times.values()) for name, own in times.items()})
    assert_amount(by_faults.count(), sum(faults.values()), percent=10)
    for name, own in faults.items():
        share = own / sum(faults.values())
        assert_share(by_faults.count(name) * trials, by_faults.count() * trials, share, points=3)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["-e", "cpu-clock,task-clock"], "are the same event"),
        (["-e", "page-faults", "-e", "page-faults:u"], "are the same event"),
        (["-e", "cpu-clock,"], "no event"),
        (["-e", "page-faults,minor-faults", "--mode", "wall"], "are about time"),
        (["-e", "cpu-clock,page-faults", "--sampler", "ptrace"], "only time, not page-faults"),
    ],
)
def test_a_wrong_list_of_events(words, complaint):
    assert complaint in takibi("record", *words, "true", status=125).stderr


def test_a_missing_hardware_counter_is_explained():
    done = takibi("record", "-e", "cycles", "--", "touch", "ran", status=None)

    if done.returncode:
        assert (done.returncode, os.listdir()) == (125, [])
        assert "no such hardware counter" in done.stderr
    else:
        assert Recording().summary["event"] == "cycles"


def test_user():
    done = takibi("record", "--user", "nobody", "--", "sh", "-c", "id -u; id -G; echo $HOME")

    assert done.stdout.split() == [str(NOBODY.pw_uid), str(NOBODY.pw_gid), NOBODY.pw_dir]


def test_under_sudo_the_files_belong_to_the_caller():
    takibi("record", "--", "true", env=os.environ | {"SUDO_UID": "1234", "SUDO_GID": "567"})

    assert {(os.stat(name).st_uid, os.stat(name).st_gid) for name in os.listdir()} == {(1234, 567)}


def test_the_command_inherits_what_it_would_without_takibi():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; env; cat"

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 4096))

    options = {"input": "typed\n", "preexec_fn": lower_limit}
    assert (
        takibi("record", "sh", "-c", script, **options).stdout
        == run("sh", "-c", script, **options).stdout
    )


def test_attaching_to_several_processes_and_their_children(sampler, spawn, build, shapes):
    first = spawn(shapes, "forks", 600)
    second = spawn(shapes, "threads", 0.005, 1000000)
    bystander = spawn(build("shares.c"), 600)
    wait_until(lambda: cpu_seconds(second.pid) > 0.1)
    recording = record("--sampler", sampler, "-p", f"{first.pid},{second.pid}", "--", "sleep", 1)

    assert (*C_START, "forks", "leaf") in recording.paths_to("leaf")
    assert recording.count("worker")
    assert not recording.count("heavy")
    assert recording.summary["processes"] == 2
    assert all(is_running(process.pid) for process in (first, second, bystander))


def test_attached_it_ends_when_the_process_does(spawn, shapes):
    target = spawn("sh", "-c", f"read line; exec {shapes} plain 0.3", stdin=subprocess.PIPE)
    recorder = spawn(TAKIBI, "record", "-p", target.pid)
    wait_until(lambda: os.path.exists("takibi.tkb"))
    target.communicate("\n")

    assert recorder.wait() == 0
    Recording().assert_path(*C_START, "plain", "leaf")


def test_no_samples_is_a_warning(spawn):
    sleeper = spawn("sleep", 600)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text())

    assert "no samples were taken" in takibi("record", "-d", 0.1, "-p", sleeper.pid).stderr
    assert Recording().summary["samples"] == 0


def test_a_setuid_program_keeps_its_stacks(shapes):
    shutil.copy(shapes, "privileged")
    os.chmod("privileged", 0o4755)
    recording = record("--user", "nobody", "--", "./privileged", "plain", 1)

    recording.assert_path(*C_START, "plain", "leaf")


def test_without_root_it_falls_back_and_says_why(shapes, as_nobody):
    done = run("./takibi", "record", "-F", 999, "--", shapes, "plain", 0.3, **as_nobody)

    assert "not bpf: it needs root" in done.stderr
    Recording().assert_path(*C_START, "plain", "leaf")


def test_a_daemon_is_followed_and_pointed_out(sampler, shapes):
    script = f"{shapes} becomes_a_daemon 2 >/dev/null 2>&1; sleep 1"
    recording = record("--sampler", sampler, "-F", 999, "sh", "-c", script)
    pid = int(re.search(r"shapes runs on\n.*takibi record -p (\d+)", recording.done.stderr)[1])

    recording.assert_path(*C_START, "becomes_a_daemon", "leaf")
    wait_until(lambda: not is_running(pid))


def test_a_target_that_ends_during_the_delay():
    assert "Shorten --delay" in takibi("record", "--delay", 60, "true").stderr


def test_a_binary_is_let_go_once_it_has_run(sampler, shapes):
    os.mkdir("mounted")
    script = f"mount -t tmpfs none mounted; cp {shapes} mounted; mounted/shapes plain 0.2; "
    script += "for i in $(seq 600); do umount mounted && exit; sleep 0.1; done; exit 1"
    command = [TAKIBI, "record", "--sampler", sampler, "-F", 999, "sh", "-c", script]
    run("unshare", "--mount", *command)

    Recording().assert_path(*C_START, "plain", "leaf")


def on_terminal(*words):
    pid, terminal = pty.fork()
    if not pid:
        os.execve(TAKIBI, [str(word) for word in (TAKIBI, *words)], os.environ | {"TERM": "xterm"})
    return pid, terminal


def read_until(terminal, pattern):
    text = ""
    while not re.search(pattern, text):
        text += os.read(terminal, 4096).decode(errors="replace")
    return text


def test_progress_and_ctrl_c_on_a_terminal(shapes):
    pid, terminal = on_terminal("record", "--", shapes, "plain", 600)
    try:
        read_until(terminal, r"takibi: [\d.]+ s, \d{3} samples")
        os.write(terminal, b"\x03")
        read_until(terminal, r"Wrote takibi\.tkb")
    except BaseException:
        os.killpg(pid, signal.SIGKILL)
        raise
    finally:
        status = os.waitpid(pid, 0)[1]
        os.close(terminal)

    assert os.waitstatus_to_exitcode(status) == 128 + signal.SIGINT
    assert json.loads(takibi("report", "--json").stdout)["functions"][0]["name"] == "leaf"
