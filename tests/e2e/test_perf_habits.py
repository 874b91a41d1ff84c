"""What perf's users type: it works as in perf, or is answered with takibi's way."""

import os
import re
import sys
from pathlib import Path

import pytest
from support import ROOT, TAKIBI, Recording, need, record, run, takibi, wait_until

CALLS = [
    sys.executable,
    "-c",
    "import os, time\nfor _ in range(100): os.getppid(); time.sleep(0.001)",
]
GETPPID = "syscalls:sys_enter_getppid"
WITH_TRACEFS = "mount -t tracefs none /sys/kernel/tracing 2>/dev/null"
WITHOUT_TRACEFS = "mount -t tmpfs none /sys/kernel/tracing; mount -t tmpfs none /sys/kernel/debug"
# Both kinds of core get the number of the software PMU, on which r2 counts page faults.
HYBRID = """
    cd /sys/bus/event_source/devices; mount -t tmpfs none .; cd "$PWD"; mkdir cpu_core cpu_atom
    echo 1 | tee cpu_core/type >cpu_atom/type; echo 0 >cpu_core/cpus; echo 1-9999 >cpu_atom/cpus
"""


def with_mounts(script, *command, **options):
    """In a mount namespace of its own. perf mounts tracefs wherever it finds none."""
    return run(
        "unshare", "--mount", "sh", "-c", f'({script}); exec "$@"', "sh", *command, **options
    )


def fields(text):
    return [line.split(",") for line in text.splitlines() if line and not line.startswith("#")]


def test_quiet(shapes):
    recording = record("-q", shapes, "plain", 0.1)

    assert recording.done.stderr == ""
    assert recording.count("plain") > 0
    assert Path("takibi.html").exists()
    assert "no-such" in takibi("record", "--quiet", "./no-such", status=127).stderr


def test_the_highest_frequency(sampler):
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    recording = record("--sampler", sampler, "-F", "max", "sh", "-c", "sleep 0.05; ls -R /usr/bin")

    assert recording.summary["frequency_hz"] == (10000 if sampler == "ptrace" else min(limit, 1e5))


@pytest.mark.parametrize("mounts", [WITH_TRACEFS, WITHOUT_TRACEFS], ids=["mounted", "unmounted"])
def test_a_tracepoint_is_counted_and_sampled_as_by_perf(root, mounts):
    (theirs,) = fields(
        with_mounts(WITH_TRACEFS, "perf", "stat", "-x,", "-e", GETPPID, *CALLS).stderr
    )
    (ours,) = fields(with_mounts(mounts, TAKIBI, "stat", "-x,", "-e", GETPPID, *CALLS).stderr)
    with_mounts(mounts, TAKIBI, "record", "-e", GETPPID, *CALLS)
    summary = Recording().summary

    assert ours[:3] == theirs[:3] == ["100", "", GETPPID]
    assert (summary["event"], summary["exact"]) == (GETPPID, True)
    assert summary["samples"] == 100
    assert all(any("getppid" in name for name in stack.user) for stack in Recording().stacks)


def test_a_tracepoint_that_fires_in_a_stranger_does_not_record_it(root, spawn):
    os.mkfifo("pipe")
    spawn("sh", "-c", "exec >pipe; for n in 1 2 3 4 5; do sleep 0.1; echo; done")
    events = "sched:sched_wakeup,syscalls:sys_enter_read"
    with_mounts(WITH_TRACEFS, TAKIBI, "record", "-e", events, "cat", "pipe")
    names = takibi("script", "-F", "comm").stdout.split()

    assert set(names) == {"cat"}


def test_a_wrong_tracepoint(root):
    for name in ("sched:no_such", "sched:*", "../..:x"):
        said = with_mounts(WITH_TRACEFS, TAKIBI, "record", "-e", name, "true", status=125).stderr
        assert f"there is no tracepoint called '{name}'" in said


def test_a_user_is_told_that_tracepoints_need_root(as_nobody):
    said = run("./takibi", "record", "-e", GETPPID, "true", status=125, **as_nobody).stderr

    assert "only root may read the list of tracepoints" in said
    assert "page-faults" in run("./takibi", "list", **as_nobody).stdout


def test_list_has_what_perf_lists(root):
    def listed(program, *words):
        text = with_mounts(WITH_TRACEFS, program, "list", *words).stdout
        return {" ".join(line.split()) for line in text.splitlines() if line.endswith("event]")}

    assert listed(TAKIBI, "sched:*") == listed("perf", "sched:*") != set()
    assert "page-faults OR faults [Software event]" in listed(TAKIBI, "sw") & listed("perf", "sw")
    assert "no event matches" in with_mounts(WITH_TRACEFS, TAKIBI, "list", "zzz", status=1).stderr


@pytest.mark.parametrize("options", [[], ["-d"], ["-ddd"], ["-d", "-d"], ["-r", 2, "-e", "cs"]])
def test_the_fields_of_stat_are_perfs(root, options):
    theirs = fields(run("perf", "stat", "-x,", *options, "--", "sleep", 0.01).stderr)
    ours = fields(takibi("stat", "-x,", *options, "sleep", 0.01).stderr)
    shape = {row[2]: (len(row), row[1], row[0] == "<not supported>") for row in theirs}

    assert ours[0][2] == theirs[0][2]
    assert len(ours) == {"": 8, "-d": 12, "-d-d": 18, "-ddd": 20}.get("".join(map(str, options)), 1)
    for row in ours:
        # On a hybrid CPU perf's names have the kind of core in them.
        if row[2] in shape or row[2] in ("task-clock", "cs"):
            assert (len(row), row[1], row[0] == "<not supported>") == shape[row[2]]


def test_intervals_add_up(shapes):
    script = f"sleep 0.25; {shapes} touches_pages 0 20000; sleep 0.25"
    rows = fields(takibi("stat", "-x,", "-I", 100, "-e", "faults", "sh", "-c", script).stderr)
    times = [float(row[0]) for row in rows]

    assert len(rows) > 2
    assert times == sorted(times)
    assert times[0] >= 0.1
    assert sum(int(row[1]) for row in rows) == pytest.approx(20000, abs=1500)


def test_intervals_can_be_read_as_they_come(spawn):
    target = spawn("sleep", 600)
    spawn(TAKIBI, "stat", "-I", 50, "-o", "counts", "-p", target.pid)

    wait_until(lambda: os.path.exists("counts") and "task-clock" in Path("counts").read_text())
    assert re.match("# +time +counts unit events\n", Path("counts").read_text())


def test_fields_without_the_right_to_count_in_the_kernel(as_nobody):
    (row,) = fields(run("./takibi", "stat", "-x,", "-e", "cs", "sleep", 0.01, **as_nobody).stderr)

    assert int(row[0]) > 0


def test_each_kind_of_core_gets_its_event(root, shapes):
    cpus = sorted(os.sched_getaffinity(0))
    need(len(cpus) > 1, "this needs two CPUs")
    script = "; ".join(f"taskset -c {cpu} {shapes} touches_pages 0 5000" for cpu in cpus[:2])
    with_mounts(HYBRID, TAKIBI, "record", "-e", "r2", "-c", 100, "sh", "-c", script)
    (row,) = fields(
        with_mounts(HYBRID, TAKIBI, "stat", "-x,", "-e", "r2", "sh", "-c", script).stderr
    )

    assert Recording().count("touches_pages") == pytest.approx(10000, abs=1000)
    assert int(row[0]) == pytest.approx(10000, abs=1500)


@pytest.mark.parametrize(
    ("words", "pointer"),
    [
        ("record -D 100 true", "--delay"),
        ("record --off-cpu true", "--mode offcpu"),
        ("record -d true", "If you meant perf's -d"),
        ("stat --timeout=5 true", "-d SECONDS"),
        ("top -E 5", "--limit"),
        ("script --time 1,2", "--from"),
        ("report --comms a", "--process"),
        ("diff -c ratio a b", "--absolute"),
        ("sched record", "--mode wall"),
    ],
)
def test_what_we_lack_gets_a_pointer(words, pointer):
    done = takibi(*words.split(), status=None)

    assert done.returncode in (2, 125)
    assert pointer in done.stderr


def test_the_pointers_name_only_options_that_there_are():
    source = (ROOT / "src/cli/options/perf_habits.c").read_text()
    commands = ("record", "report", "stat", "script", "top", "diff", "agent")
    helps = "".join(takibi(command, "--help").stdout for command in commands)
    sentences = re.findall(r'"([A-Za-z\'].*\.)"', source)
    options = {
        option
        for text in sentences
        for option in re.findall(r"--[a-z-]+", text.rpartition('", "')[2])
    }

    assert len(options) > 20
    assert {option for option in options if f"{option} " not in helps} == set()
