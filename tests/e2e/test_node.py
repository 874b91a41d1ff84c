"""Node.js: shares against the program's own clock, and the shape of merged stacks."""

import re
import shutil
from pathlib import Path

import containers
import node_apps
import pytest
from loads import record_on_request, record_under_load
from mixed import assert_shares_among, assert_whole, tails, truth_of, under
from nodes import SCRIPTS, SYSTEM
from support import (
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
from waits import assert_reason, blocked_ticks, record_wall

GC = "[garbage collection]"
UNKNOWN = "[unknown JavaScript function]"
CHAIN = (
    *("Cart.勘定", "Cart.größe", "Cart", "Old.inferred", "(anonymous:30)", "generator"),
    *("repeat", "turn", "spin"),
)
ONE_NODE = pytest.mark.parametrize("node", [SYSTEM], ids=str, indirect=True)


def managed(recording, *options):
    return recording.viewed("--frames", "managed", *options)


def named_tails(recording, first, last):
    return {tail for tail in tails(recording, first, last) if UNKNOWN not in tail}


def assert_mostly_named(recording):
    """At first all of the code is new, and takibi is busy opening files."""
    settled = recording.viewed("--from", 0.4)
    assert_at_most(settled.count(UNKNOWN), settled.count(), 0.02)


def assert_named_chain(recording):
    assert named_tails(managed(recording), CHAIN[0], "spin") == {CHAIN}
    assert_enough(recording.count("spin"), 100)
    assert_whole(recording, 0.995)


@pytest.mark.everywhere
def test_shares_in_a_running_process(sampler, node):
    recording = record_on_request(node.command("shares.js", 1), "--sampler", sampler, "-F", 999)

    assert_shares_among(recording, truth_of(recording)["cpu"])
    assert_whole(recording, 0.995)
    assert_mostly_named(recording)
    assert_enough(under(recording, "deflates", "deflate"), 20)
    assert named_tails(managed(recording), "timed", "compare") == {("timed", "sorts", "compare")}
    assert_at_least(
        under(recording, "matches", "[regular expression]"), recording.count("matches"), 0.7
    )
    if not node.is_debians:
        assert_enough(under(recording, "sorts", "Builtins_ArrayTimSort"), 20)


@pytest.mark.everywhere
@pytest.mark.parametrize(
    ("options", "mark"),
    [
        (["--no-opt", "--no-sparkplug", "--no-maglev"], "_[0]"),
        (["--no-opt", "--always-sparkplug", "--no-maglev"], "_[1]"),
        (["--no-maglev"], "_[j]"),
    ],
    ids=["interpreted", "baseline", "optimised"],
)
def test_names_lines_and_tiers(profile, node, options, mark):
    options = [each for each in options if node.major > 20 or "maglev" not in each]
    recording = profile(*node.command("names.js", 0.5, options=options))
    lines = enumerate((SCRIPTS / "names.js").read_text().splitlines(), 1)
    shares = {f"spin:{n}": int(text[-3:-1]) for n, text in lines if text[-1:] == "%"}
    marked = sum(stack.count for stack in recording.stacks if f"spin{mark}" in stack.annotated)

    assert_named_chain(recording)
    assert sorted(shares.values()) == [25, 75]
    assert_shares_among(recording.viewed("--lines"), shares)
    assert_at_least(recording.viewed("--lines").count("turn:20"), recording.count("spin"), 0.97)
    assert_at_least(marked, recording.count("spin"), 0.7)
    assert named_tails(managed(recording), "turn", "mix") == {("turn", "spin", "mix")}
    assert mark != "_[j]" or any("mix_[i]" in stack.annotated for stack in recording.stacks)


@pytest.mark.everywhere
@pytest.mark.parametrize(
    ("way", "options"),
    [
        ("closures", ["--max-semi-space-size=1", "--no-turbo-inlining"]),
        ("made", ["--expose-gc", "--compact-on-every-full-gc"]),
    ],
)
@pytest.mark.thorough
def test_no_wrong_name_while_functions_come_and_go(profile, node, way, options):
    recording = managed(profile(*node.command("stress.js", 1, way, options=options)))
    judged = 0

    for stack in recording.stacks:
        names = [name for name in stack.frames if re.search(r"(calls|marker)_\d$", name)]
        assert len({name[-1] for name in names}) <= 1, names
        assert len(names) <= 2, stack.frames
        judged += stack.count * (len(names) == 2)
    assert_enough(judged, 20)
    # If all were named, takibi would have missed the collections.
    assert way != "made" or recording.count(UNKNOWN)
    assert_whole(recording)


def test_threads_and_processes(profile, node):
    recording = profile(*node.command("places.js", 0.2)).viewed("--by", "tid")
    names = ("inThread", "inCluster", "inChild")
    owners = [{each.thread for each in recording.stacks if name in each.frames} for name in names]

    assert [len(each) for each in owners] == [1] * 3
    assert len(set.union(*owners)) == 3
    assert_enough(min(map(recording.count, names)), 100)
    assert_enough(under(recording, "start_thread", "deflate"), 20)
    assert_whole(recording)


@pytest.mark.everywhere
def test_the_collector_webassembly_and_an_addon(profile, node, build):
    addon = build("node/addon.c", "-shared", "-fPIC", name="addon.node")
    recording = profile(*node.command("beyond.js", 0.25, addon))

    assert_at_least(under(recording, "allocates", GC), recording.count("allocates"), 0.1)
    assert_at_least(under(recording, "runsWasm", "[WebAssembly]"), recording.count("runsWasm"), 0.9)
    assert "generated code of WebAssembly has no names" in recording.done.stderr
    assert named_tails(recording, "callsAddon", "burn") == {
        ("callsAddon", "call_back", "napi_call_function", "calledBack", "burn")
    }
    assert_whole(recording, 0.995)


@ONE_NODE
def test_a_perf_map_names_webassembly(node, build):
    addon = build("node/addon.c", "-shared", "-fPIC", name="addon.node")
    recording = record(*node.command("beyond.js", 0.2, addon, options=["--perf-basic-prof"]))
    Path(f"/tmp/perf-{int(recording.done.stdout)}.map").unlink()

    assert "generated code" not in recording.done.stderr
    assert under(managed(recording), "[WebAssembly]") > 0
    assert not any(stack.frames[-1] == "[WebAssembly]" for stack in managed(recording).stacks)


def test_an_idle_loop_and_a_blocked_one(sampler, node):
    recording = record_wall(sampler, *node.command("waits.js", 0.3))

    for function, reason in {"spawns": "child", "locks": "lock", "reads": "pipe"}.items():
        assert_reason(recording, function, reason)
    assert_enough(blocked_ticks(recording, "uv_run")["idle"], 200)
    assert not blocked_ticks(recording, "uv_run")["network"]


@pytest.mark.one_sampler
@pytest.mark.thorough
def test_express_and_tsc(sampler, node):
    options = ["--sampler", sampler, "-F", 499]
    server = record_under_load(*node_apps.express(node), 1, options)
    packages = {row["name"]: row["package"] for row in server.viewed("-n", 0).summary["functions"]}

    assert_enough(under(server, "uv_run", "parserOnHeadersComplete", "listOrders"), 50)
    assert packages["json"] == "express"
    assert_mostly_named(server)
    assert_whole(server)
    Path("app.ts").write_text("export const one: number = 1;")
    checker = record(*options, *node_apps.tsc(node, "--noEmit", "--lib", "es2022", "app.ts"))
    assert_enough(under(checker, "executeCommandLine", "createSourceFile"), 10)
    assert_at_most(checker.count(UNKNOWN), checker.count(), 0.05)
    assert_whole(checker)


TYPESCRIPT = """interface Unused {
  field: number;
}

class Größe {
  spin(limit: number): number {
    let sum = 0;
    for (let n = 0; n < limit; n++) sum = (sum * 31 + n) | 0; // here
    return sum;
  }
}
for (let turn = 0; turn < 200; turn++) new Größe().spin(1e6);
"""


@ONE_NODE
@pytest.mark.parametrize("how", ["--sourceMap", "--inlineSourceMap"])
def test_a_source_map_leads_back_to_typescript(node, how):
    Path("my src").mkdir()
    Path("my src/app.ts").write_text(TYPESCRIPT)
    flags = [how, "--target", "es2020", "--lib", "es5", "--removeComments", "--outDir", "dist"]
    run(*node_apps.tsc(node, *flags, "my src/app.ts"))
    recording = record("-F", 999, node.program, "dist/app.js")
    (row,) = (row for row in recording.summary["functions"] if row["name"] == "Größe.spin")

    assert row["binary"] == str(Path("my src/app.ts").resolve())
    assert_at_least(recording.viewed("--lines").count("Größe.spin:8"), row["total"], 0.9)
    assert re.search(r"\d%.*// here", takibi("report", "--source", "Größe.spin").stdout)


@ONE_NODE
def test_whose_code_in_modules_of_both_kinds(node):
    package = Path("node_modules/@fire/stove")
    package.mkdir(parents=True)
    (package / "index.js").write_text(
        "exports.stove = function stove() { for (let n = 0; n < 3e3; n++) "
        "require('util').inspect(process.versions); };"
    )
    Path("my app.mjs").write_text(
        "import fire from '@fire/stove';\nfunction app() { fire.stove(); }\napp();"
    )
    recording = record("-F", 999, node.program, "my app.mjs")
    rows = {row["name"]: row for row in recording.viewed("-n", 0).summary["functions"]}

    assert (rows["app"]["origin"], rows["app"]["binary"]) == (
        "app",
        str(Path("my app.mjs").resolve()),
    )
    assert (rows["stove"]["origin"], rows["stove"]["package"]) == ("gem", "@fire/stove")
    assert rows["inspect"]["origin"] == "stdlib"
    assert recording.viewed("--kind", "mine").summary["functions"][0]["name"] == "app"


@ONE_NODE
def test_an_unknown_v8_gets_native_frames_and_a_hint(unreadable_node):
    recording = record("-F", 999, *unreadable_node, SCRIPTS / "names.js", 0.3)

    assert re.search("no JavaScript frames for .*does not export v8dbg_", recording.done.stderr)
    assert re.search(r"generated code of Node.js .*\n.*--perf-basic-prof", recording.done.stderr)
    assert_enough(recording.count("[jit]"), 100)


@ONE_NODE
def test_a_heap_that_does_not_fit_gets_a_warning(node, folder):
    """Another type passes for that of scripts."""
    swaps = {b"v8dbg_type_Script__": b"v8dbg_type_Xcript__"}
    swaps |= {b"v8dbg_type_Symbol__": b"v8dbg_type_Script__"}
    recording = record("-F", 999, *node.changed(folder / "copy", swaps), SCRIPTS / "names.js", 0.5)

    assert "most JavaScript frames could not be read" in recording.done.stderr
    assert not recording.count("spin")
    assert_whole(recording)


@ONE_NODE
@pytest.mark.usefixtures("root")
def test_in_a_container_from_the_host(sampler, node):
    shutil.copytree(SCRIPTS, "scripts")
    with containers.running_in_view_of_host(node.program, "scripts/names.js", 600) as name:
        pid = containers.first_pid(name)
        wait_until(lambda: cpu_seconds(pid) > 0.3)
        recording = record("--sampler", sampler, "-F", 999, "-d", 0.8, "--container", name)

    assert_named_chain(recording)


@ONE_NODE
def test_without_root(node, as_nobody):
    shutil.copytree(SCRIPTS, "scripts")
    run("./takibi", "record", "-F", 999, node.program, "scripts/names.js", 0.4, **as_nobody)

    assert_named_chain(Recording())
