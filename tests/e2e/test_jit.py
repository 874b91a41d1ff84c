"""Generated code that is named by a perf map or a jitdump file."""

import os
import re
import shutil
from pathlib import Path

import containers
import nodes
import pytest
import pythons
from mixed import assert_whole, under
from support import (
    C_START,
    Recording,
    assert_at_least,
    assert_enough,
    cpu_seconds,
    record,
    run,
    wait_until,
)

SCRIPT = """
function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
function outermost(seconds) {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < seconds * 1e6; ) fibonacci(27);
}
console.log(process.pid);
outermost(process.argv[2]);
"""
ONE_BUSY_LINE = """function work(x, n) {
  x = Math.imul(x, 3) ^ 5;
  x = Math.imul(x, 7) ^ 11;
  x = Math.imul(x, 13) ^ 17;
  for (let i = 0; i < n; i++) x = Math.imul(x, x) ^ i;
  x = Math.imul(x, 19) ^ 23;
  return x;
}
for (let x = 1; process.cpuUsage().user < 1e6; ) for (let i = 0; i < 1000; i++) x = work(x, 2000);
"""
PYTHON = """
import os
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def outermost(): return fibonacci(31)
print(os.getpid())
outermost()
"""
ONE_NODE = pytest.mark.parametrize("node", [nodes.SYSTEM], ids=str, indirect=True)


def remove_map(recording):
    Path(f"/tmp/perf-{int(recording.done.stdout)}.map").unlink(missing_ok=True)


def test_a_map_is_reread_as_it_grows(profile, build):
    recording = profile(build("generated.c"), "early")
    remove_map(recording)

    assert_enough(min(under(recording, "runs_first", "first"), recording.count("second")), 100)
    assert under(recording, "runs_first", "second") == 0
    assert recording.count("first") == under(recording, "runs_first", "first")


def test_code_that_is_still_setting_up_its_frame_keeps_its_caller(profile, build):
    recording = profile(build("generated.c"), "early", 2)
    remove_map(recording)

    recording.assert_path(*C_START, "runs_first", "run", "first", samples=30)


def test_a_map_that_is_written_at_the_end(profile, build):
    recording = profile(build("generated.c"), "late")
    remove_map(recording)

    assert_enough(under(recording, "main", "first"), 100)


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("fault", ["stale", "foreign"])
@ONE_NODE
def test_a_map_that_is_not_the_processs_own_is_ignored(spawn, fault, unreadable_node):
    Path("app.js").write_text(SCRIPT)
    target = spawn(*unreadable_node, "--perf-basic-prof", "app.js", 600)
    path = Path(f"/tmp/perf-{target.pid}.map")
    try:
        wait_until(lambda: cpu_seconds(target.pid) > 0.5)
        assert_enough(record("-d", 0.3, "-p", target.pid).count("fibonacci"), 50)
        shutil.copy(path, "copy")
        path.unlink()
        shutil.copy("copy", path)
        os.utime(path, (0, 0)) if fault == "stale" else os.chown(path, 12345, -1)
        assert record("-d", 0.3, "-p", target.pid).count("fibonacci") == 0
    finally:
        path.unlink(missing_ok=True)


def at_line(recording, node, function, line):
    """Debian's Node writes freed memory for a script's name, which makes its lines unreadable."""
    return recording.viewed("--lines").count(function if node.is_debians else f"{function}:{line}")


@ONE_NODE
def test_jitdump(profile, node, unreadable_node):
    Path("app.js").write_text(SCRIPT)
    recording = profile(*unreadable_node, "--perf-prof", "app.js", 1)

    assert_at_least(at_line(recording, node, "fibonacci", 2), recording.count(), 0.6)
    assert recording.viewed("--frames", "managed").count("fibonacci") == recording.count(
        "fibonacci"
    )
    assert not recording.viewed("--frames", "native").count("fibonacci")
    assert_whole(recording)
    assert "warning" not in re.sub(
        r".*(could not preempt|not sampled|libnode.* no name|no JavaScript|were lost).*",
        "",
        recording.done.stderr,
    )


@pytest.mark.parametrize("node", [nodes.SYSTEM, *nodes.ALL[3:]], ids=str, indirect=True)
@pytest.mark.thorough
def test_jitdump_gives_the_line_that_does_the_work(profile, node, unreadable_node):
    Path("app.js").write_text(ONE_BUSY_LINE)
    recording = profile(*unreadable_node, "--perf-prof", "--no-turbo-inlining", "app.js")

    assert_enough(recording.count("work"), 100)
    assert_at_least(at_line(recording, node, "work", 5), recording.count("work"), 0.9)


@pytest.mark.usefixtures("root")
@ONE_NODE
@pytest.mark.thorough
def test_a_map_in_a_container(sampler, unreadable_node):
    Path("app.js").write_text(SCRIPT)
    command = [*unreadable_node, "--perf-basic-prof", "app.js", 600]
    with containers.running_in_view_of_host(*command) as name:
        wait_until(lambda: cpu_seconds(containers.first_pid(name)) > 0.5)
        recording = record("--sampler", sampler, "-d", 0.7, "--container", name)
        run(
            *containers.PODMAN,
            "exec",
            name,
            "/takibi",
            "record",
            "-d",
            0.7,
            "-p",
            1,
            "-o",
            "inside.tkb",
        )

    for each in (recording, Recording("inside.tkb")):
        (row,) = (row for row in each.summary["functions"] if row["name"] == "fibonacci")
        assert_at_least(row["total"], each.count(), 0.85)
        assert row["binary"].endswith("app.js")


@pytest.mark.parametrize("sampler", ["perf"], indirect=True)
@pytest.mark.parametrize("python", [pythons.Python("3.12")], ids=str, indirect=True)
def test_python_where_its_frames_cannot_be_copied(profile, python):
    Path("app.py").write_text(PYTHON)
    recording = profile(python.program, "-X", "perf", "app.py")
    remove_map(recording)

    assert_at_least(under(recording, "<module>", "outermost", "fibonacci"), recording.count(), 0.7)
    assert_whole(recording, 0.95)
