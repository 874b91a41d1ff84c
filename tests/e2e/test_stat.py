"""`stat` and `doctor`."""

import json
import os
import re
import resource
from pathlib import Path

import pytest
from support import need, run, takibi, wait_until


def means(*words, **options):
    result = json.loads(takibi("stat", "--json", *words, **options).stdout)
    return result | {
        key: value["mean"]
        for key, value in result.items()
        if isinstance(value, dict) and "mean" in value
    }


def test_time_of_a_command_and_its_children(shapes):
    result = means("sh", "-c", f"{shapes} plain 0.3; {shapes} threads 0.1 2; sleep 0.3")

    assert result["cpu_time_ns"] == pytest.approx(0.52e9, abs=0.05e9)
    assert result["user_ns"] + result["system_ns"] == result["cpu_time_ns"]
    assert result["elapsed_ns"] > 0.8e9
    assert result["utilisation"] == pytest.approx(result["cpu_time_ns"] / result["elapsed_ns"])


def test_faults_memory_and_switches(root, shapes):
    touched = means("-e", "faults,cs", shapes, "touches_pages", 0, 25000)
    switched = means(shapes, "threads", 0, 500)

    assert touched["page_faults"] == pytest.approx(25000, abs=1500)
    assert touched["events"]["page-faults"]["mean"] == pytest.approx(25000, abs=500)
    assert touched["peak_memory_bytes"] == pytest.approx(25000 * 4096, rel=0.1)
    assert switched["context_switches"] > 400 > touched["context_switches"]


def test_migrations(root):
    cpus = sorted(os.sched_getaffinity(0))
    need(len(cpus) > 1, "this needs two CPUs")
    script = f"import os\nfor n in range(100): os.sched_setaffinity(0, [{cpus}[n % {len(cpus)}]])"

    assert means("/usr/bin/python3", "-c", script)["migrations"] >= 99


def test_repeats_and_their_spread(shapes):
    script = f"echo >>runs; {shapes} touches_pages 0 $((10000 * $(wc -l <runs))); grep SigBlk /proc/self/status"
    done = takibi("stat", "--json", "-r", 3, "sh", "-c", script)
    faults = json.loads(done.stdout)["page_faults"]

    assert faults["mean"] == pytest.approx(20000, abs=2000)
    assert faults["stddev"] == pytest.approx(10000, abs=500)
    assert faults["max"] - faults["min"] == pytest.approx(20000, abs=1000)
    assert done.stderr.count("SigBlk:\t0000000000000000") == 3
    assert re.search(r"page faults +[\d,]+ +± +[\d.]+%", takibi("stat", "-r", 2, "true").stdout)


def test_a_failing_command_ends_the_repeats():
    takibi("stat", "--json", "-o", "result", "-r", 5, "sh", "-c", "exit 3", status=1)
    result = json.loads(Path("result").read_text())

    assert (result["runs"], result["exit_status"]) == (1, 3)


def test_attached_it_counts_only_the_time_it_watched(spawn, shapes):
    target = spawn(
        "sh",
        "-c",
        f"{shapes} plain 0.5; touch ready; while :; do {shapes} plain 0.05 >/dev/null; done",
    )
    wait_until(lambda: os.path.exists("ready"))
    result = means("-d", 1, "-p", target.pid)

    assert 0.1 < result["utilisation"] < 1.2
    assert result["page_faults"] > 100
    assert result["context_switches"] > 0


def test_a_counter_that_is_missing_is_said_to_be():
    cycles = means("-e", "cycles", "true")["events"]["cycles"]

    assert cycles.get("mean", 0) > 0 or cycles["error"]


def test_doctor_as_root(root):
    verdict = takibi("doctor").stdout

    assert re.findall(r"^(\w+) +works$", verdict, re.M) == ["bpf", "perf"]
    assert "will use bpf" in verdict


def test_the_command_that_doctor_gives_is_enough(as_nobody, shapes):
    verdict = run("./takibi", "doctor", **as_nobody).stdout
    run(*re.search(r"sudo (setcap .*)", verdict)[1].split())
    done = run("./takibi", "record", shapes, "plain", 0.2, **as_nobody)

    assert "CAP_BPF" in verdict
    assert re.search(r"Sampler +bpf.*leaf", done.stderr, re.S)


def test_record_fails_in_doctors_words(as_nobody, spawn, shapes):
    pid = spawn(shapes, "plain", 600).pid
    verdict = run("./takibi", "doctor", "-p", pid, status=1, **as_nobody).stdout
    refusal = run("./takibi", "record", "-p", pid, status=125, **as_nobody).stderr

    assert f"process {pid} belongs to uid 0" in verdict
    for line in refusal.splitlines()[1:]:
        assert re.sub(r"^ *(\w+: )?", "", line) in verdict


@pytest.mark.alone
def test_doctor_names_locked_memory(as_nobody, spawn):
    def lock_nothing():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    def verdict():
        return run("./takibi", "doctor", preexec_fn=lock_nothing, **as_nobody).stdout

    # Each user may lock a little for perf events anyway, so use that up.
    for n in range(4):
        spawn("./takibi", "record", "-o", f"{n}.tkb", "sleep", 600, **as_nobody)
        wait_until(lambda n=n: os.path.exists(f"{n}.tkb"))

    assert re.search(r"^perf +no: the limit on locked memory.*ulimit -l", verdict(), re.M | re.S)


def test_doctor_knows_that_ruby_needs_another_sampler(as_nobody, spawn):
    ruby = spawn("/usr/bin/ruby", "-e", "$stdout.puts; $stdout.flush; sleep", **as_nobody)
    ruby.stdout.readline()
    verdict = run("./takibi", "doctor", "-p", ruby.pid, **as_nobody).stdout

    assert re.search("^perf +works.*will use ptrace", verdict, re.M | re.S)
