"""Python: shares against the program's own clock, and the shape of merged stacks."""

import re
import shutil
from pathlib import Path

import containers
import pytest
import python_apps
from mixed import assert_shares_among, assert_whole, tails, truth_of, under
from pythons import OTHERS, SCRIPTS, SYSTEM
from support import (
    assert_amount,
    assert_at_least,
    assert_at_most,
    assert_enough,
    assert_share,
    cpu_seconds,
    record,
    run,
    wait_until,
)
from waits import assert_mostly_in, assert_reason, blocked_ticks, lock_waited_for_in

GC = "[garbage collection]"
GIL = "[waiting for GIL]"
UNKNOWN = "[unknown Python function]"
LONG_NAME = "a name too long for the kernel"

pytestmark = pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)


def managed(recording, *options):
    return recording.viewed("--frames", "managed", *options)


@pytest.mark.everywhere
def test_python_c_and_the_collector(profile, python, build):
    recording = profile(*python.with_extension(build), *python.command("shares.py", 1))
    truth = truth_of(recording)

    assert_shares_among(recording, truth["cpu"])
    assert_whole(recording, 0.999)
    assert tails(recording, "calls_through_c", "burn") == {
        ("calls_through_c", "call_back", "called_back", "innermost", "burn_with_gil", "burn")
    }
    assert tails(recording, "releases", "burn") == {("releases", "burn_without_gil", "burn")}
    collecting = truth["other"]["collecting"] / truth["cpu"]["collects"]
    assert_share(
        under(recording, "collects", GC), recording.count("collects"), collecting, points=3
    )
    assert under(recording, "computes", GC) == 0


@pytest.mark.alone
@pytest.mark.unsanitized
def test_the_same_in_wall_time(profile, python, build):
    command = [*python.with_extension(build), *python.command("shares.py", 1)]
    recording = profile("--mode", "wall", *command)

    assert_shares_among(recording, truth_of(recording)["wall"])
    assert_whole(recording, 0.999)


@pytest.mark.everywhere
@pytest.mark.alone
def test_threads_and_their_waits(profile, python):
    recording = profile("--mode", "wall", "-F", 499, *python.command("threads.py", 1))

    assert_shares_among(recording, truth_of(recording)["wall"])
    assert_whole(recording, 0.999)
    assert_enough(min(recording.count("long", thread=name) for name in (LONG_NAME, "rival")), 50)
    for function, reason in {"locks": "lock", "takes": "idle", "sleeps": "sleep"}.items():
        assert blocked_ticks(recording, function).most_common(1)[0][0] == reason
    if python.has_gil:
        # How long the rivals also wait for a CPU depends on the machine.
        assert_reason(recording, "count", "interpreter-lock")
        blocked = blocked_ticks(recording, "count").total()
        assert_at_least(under(recording, "count", GIL), blocked, 0.97)
        lock = lock_waited_for_in(recording, "count")
        assert lock["name"] == "GIL"
        assert_mostly_in(recording, lock["holders"], "count", 0.9)
    else:
        assert not recording.count(GIL)


def assert_named_chain(recording, python):
    assert tails(managed(recording), "<module>", "spin") == {
        python.named(
            *("<module>", "Cart.勘定", "Cart.größe", "Cart.__init__"),
            *("Cart.__init__.<locals>.inner", "Cart.__init__.<locals>.inner.<locals>.<lambda>"),
            *("generator", "delegate", "awaits", "awaited", "spin"),
        )
    }
    assert_enough(recording.count("spin"), 100)
    assert_whole(recording, 0.999)


@pytest.mark.everywhere
def test_names_and_lines(profile, python):
    recording = profile(*python.command("names.py", 0.5))
    lines = enumerate((SCRIPTS / "names.py").read_text().splitlines(), 1)
    shares = {f"spin:{n}": int(text[-3:-1]) for n, text in lines if text[-1:] == "%"}

    assert_named_chain(recording, python)
    assert sorted(shares.values()) == [25, 75]
    assert_shares_among(recording.viewed("--lines"), shares)


@pytest.mark.everywhere
def test_no_wrong_name_while_code_comes_and_goes(profile, python):
    recording = profile("-F", 4999, *python.command("stress.py", 0.5, "churn"))
    paths = [path for n in range(3) for path in tails(managed(recording), "churn", f"marker_{n}")]

    assert_enough(sum(recording.count(f"marker_{n}") for n in range(3)), 100)
    for _, made, marker in paths:
        assert made == UNKNOWN or re.fullmatch(rf"made_\d\d_calls_{marker[-1]}", made)
    for row in recording.viewed("-n", 0).summary["functions"]:
        assert not row["name"].startswith("made_") or row["binary"].endswith(f"/{row['name']}")


@pytest.mark.everywhere
def test_no_torn_stack_where_the_callers_are_known(profile, python):
    recording = profile("-F", 4999, *python.command("stress.py", 0.5, "alternate"))
    chains = [
        ("left", "left_generator", "left_leaf"),
        python.named("right", "Right.__init__", "right_leaf"),
        ("turns",),
    ]
    possible = {chain[:length] for chain in chains for length in range(4)}

    for stack in managed(recording).stacks:
        frames = [name for name in stack.frames if name != GC]
        if "alternate" in frames or set(frames) & {*chains[0], *chains[1][::2]}:
            assert frames[:2] == ["<module>", "alternate"]
            assert tuple(frames[2:]) in possible
    assert_enough(min(recording.count("left"), recording.count("right")), 50)
    assert_whole(recording, 0.995)


def test_a_deep_stack(profile, python):
    recording = profile("-F", 499, *python.command("stress.py", 0.3, "deep"))

    assert tails(managed(recording), "<module>", "count") == {
        ("<module>", "deep", *["descend"] * 901, "count")
    }


def test_forked_and_spawned_workers(profile, python):
    recording = profile(*python.command("workers.py", 0.2)).viewed("--by", "process")
    names = ("forked", "spawned", "in_subprocess")
    owners = [{each.thread for each in recording.stacks if name in each.frames} for name in names]

    assert [len(each) for each in owners] == [1, 1, 1]
    assert len(set.union(*owners)) == 3
    assert_enough(min(map(recording.count, names)), 100)
    assert_whole(recording)


@pytest.mark.everywhere
@pytest.mark.one_sampler
def test_suspended_tasks(profile, python):
    recording = profile("--mode", "wall", "-F", 199, *python.command("tasks.py", 1))
    tasks = managed(recording, "--thread", "asyncio tasks")

    assert tasks.paths_to("naps") == {("napper", "naps")}
    assert tasks.paths_to(*python.named("StreamReader.readline")) == {
        python.named("listener", "lines", "StreamReader.readline")
    }
    assert_amount(tasks.count("napper"), 3 * tasks.count("taker"), percent=10)
    reasons = {"napper": "sleep", "taker": "idle", "locker": "lock", "listener": "network"}
    for function, reason in reasons.items():
        assert_reason(recording, function, reason)
    assert not tasks.count("computes")
    assert under(recording, "<module>", "worker", "computes") == recording.count("computes") > 0


def test_embedded_in_a_c_program(profile, python, build):
    script = "def embedded():\n  for n in range(80_000_000): n + 1\nembedded()"
    recording = profile(*python.embedder(build), script)

    assert tails(recording, "main", "embedded") == {("main", "run_script", "<module>", "embedded")}
    assert_enough(recording.count("embedded"), 50)
    assert_whole(recording)


@pytest.mark.parametrize("python", [OTHERS[3], OTHERS[4]], ids=str, indirect=True)
def test_code_from_the_jit(profile, python):
    recording = profile("env", "PYTHON_JIT=1", *python.command("names.py", 0.5))

    assert_enough(recording.viewed("--frames", "all").count("[jit]"), 100)
    assert_named_chain(recording, python)


@pytest.mark.parametrize("python", [OTHERS[2]], ids=str, indirect=True)
def test_trampolines_for_perf_change_nothing(profile, python):
    script = "import os, runpy; print(os.getpid()); runpy.run_module('names')"
    recording = profile(
        "env", f"PYTHONPATH={SCRIPTS}", python.program, "-BXperf", "-c", script, 0.5
    )
    Path(f"/tmp/perf-{int(recording.done.stdout)}.map").unlink()

    assert tails(recording, "awaits", "count") == {("awaits", "awaited", "spin", "count")}
    assert_whole(recording)


@pytest.mark.one_sampler
@pytest.mark.parametrize(
    ("app", "caller", "callee"),
    [
        (python_apps.django, "orders", "sqlite3_step"),
        (python_apps.aiohttp, "RequestHandler._handle_request", "numbers"),
        (python_apps.pandas, "analyse", "svd"),
        (python_apps.compileall, "compile_file", "SourceLoader.source_to_code"),
    ],
)
@pytest.mark.thorough
def test_real_programs(sampler, app, caller, callee):
    recording = app(1, "--sampler", sampler, "-F", 499)

    assert_enough(under(recording, caller, callee), 10)
    assert_at_most(recording.count(UNKNOWN), recording.count(), 0.005)
    assert_whole(recording)


@pytest.mark.parametrize("python", [SYSTEM], ids=str, indirect=True)
class TestOnOnePython:
    def test_views_and_origins_in_a_virtual_environment(self, profile, python, build):
        run(python.program, "-m", "venv", "--without-pip", "venv")
        package = Path(f"venv/lib/python3.{python.minor}/site-packages/stove")
        package.mkdir()
        (package / "__init__.py").write_text(
            "import burner, heapq\ndef stove(): heapq.nsmallest(1, [10**9], key=burner.with_gil)"
        )
        Path("app.py").write_text("import stove\ndef app():\n  stove.stove()  # here\napp()")
        recording = profile(*python.with_extension(build), "venv/bin/python", "app.py")
        functions = recording.viewed("-n", 0).summary["functions"]
        origins = {row["name"]: (row["origin"], row["package"]) for row in functions}

        assert origins["app"] == ("app", "")
        assert origins["stove"] == ("gem", "stove")
        assert origins["nsmallest"] == ("stdlib", "")
        assert origins["burn"] == ("extension", "")
        (everything,) = recording.viewed("--frames", "all").paths_to("burn")
        (usual,) = recording.paths_to("burn")
        assert "_PyEval_EvalFrameDefault" in set(everything) - set(usual)
        mine = recording.viewed("--kind", "mine").summary["functions"]
        assert mine[0]["name"] == "app"
        source = run(recording.done.args[0], "report", "--source", "app").stdout
        assert re.search(r"\d%.* stove\.stove\(\)  # here", source)

    def test_an_unknown_version_gets_native_frames_and_a_message(self, profile, python):
        version = int(run(python.program, "-c", "import sys; print(sys.hexversion)").stdout)
        later = version & ~0xFF0000 | 99 << 16
        data = python.program.read_bytes()
        Path("python3").write_bytes(
            data.replace(*(n.to_bytes(8, "little") for n in (version, later)))
        )
        Path("python3").chmod(0o755)
        recording = profile("./python3", "-B", SCRIPTS / "names.py", 0.3)

        assert "takibi knows Python 3.9 to 3.14, and this is 3.99" in recording.done.stderr
        assert "python" not in {row["kind"] for row in recording.summary["functions"]}
        assert_at_least(recording.count("_PyEval_EvalFrameDefault"), recording.count(), 0.8)

    @pytest.mark.usefixtures("root")
    def test_in_a_container_from_the_host(self, sampler, python):
        shutil.copytree(SCRIPTS, "scripts")
        command = [python.program, "-B", "scripts/names.py", 600]
        with containers.running_in_view_of_host(*command) as name:
            pid = containers.first_pid(name)
            wait_until(lambda: cpu_seconds(pid) > 0.3)
            recording = record("--sampler", sampler, "-F", 999, "-d", 0.5, "--container", name)

        assert_named_chain(recording, python)
