"""Node.js, beside its own --cpu-prof."""

import collections
import json
import re
import shutil
import time
from pathlib import Path

import node_apps
import nodes
from loads import record_on_request, serving
from measure import beyond_alone, in_rounds, show, watch
from support import ROOT, TAKIBI, record

from ruby import error_and_wholeness

EVERY = [nodes.OTHERS[0], nodes.SYSTEM, *nodes.OTHERS[1:]]
CPU_PROF = ["--cpu-prof", "--cpu-prof-interval=1001", "--cpu-prof-name=node.cpuprofile"]
TOP = 20


def node_shares(_build):
    """Attached to shares.js: the worst error of a share in points, and the percent of whole stacks."""
    for node in EVERY:
        for sampler in ("bpf", "perf", "ptrace"):
            command = node.command("shares.js", 5)
            recording = record_on_request(command, "--sampler", sampler, "-F", 999)
            error, whole = error_and_wholeness("cpu", recording)
            figures = f"{error:.2f}  {whole:.2f}"
            show(f"Node {node.major}, {sampler}", figures, "at most 1.5; at least 99.5")


def plain(name):
    """Without the class, and without the line of an anonymous function."""
    return "" if name.startswith("(") else name.rpartition(".")[2]


def hottest_for_node():
    """A native function's time goes to the JavaScript that called it, as in our managed view."""
    profile = json.loads(Path("node.cpuprofile").read_text())
    owners = {}
    for each in profile["nodes"]:
        frame = each["callFrame"]
        if frame["url"]:
            owners[each["id"]] = plain(frame["functionName"]), Path(frame["url"]).name
        owners |= dict.fromkeys(each.get("children", []), owners.get(each["id"]))
    return collections.Counter(filter(None, map(owners.get, profile["samples"])))


def judge(label, recording):
    rows = recording.viewed("--frames", "managed", "-n", 0).summary["functions"]
    ours = collections.Counter()
    for row in rows:
        if row["kind"] == "javascript" and row["binary"]:
            ours[plain(row["name"]), Path(row["binary"]).name] += row["self"]
    # That is where --cpu-prof writes its file.
    del ours["exit", "per_thread"]
    theirs = hottest_for_node()
    top = [{key for key, _ in each.most_common(TOP)} for each in (ours, theirs)]
    wider = {key for key, _ in ours.most_common(2 * TOP)}
    frames = collections.Counter()
    for stack in recording.viewed("--frames", "managed").stacks:
        for name in stack.frames:
            frames[re.match(r"\[unknown|\[|", name)[0]] += stack.count
    named = 100 * frames[""] / (frames[""] + frames["[unknown"])
    apart = max(
        abs(ours[key] / ours.total() - theirs[key] / theirs.total()) for key in top[0] | top[1]
    )
    figures = f"{named:.2f}  {len(top[0] & top[1])}  {len(wider & top[1])}  {100 * apart:.1f}"
    show(label, figures, f"at least 99; {TOP}")


def node_programs(_build):
    """Percent of JavaScript frames named. Of --cpu-prof's top 20 in the same run, those in our top
    20 and 40; and the most points that a share in either top 20 differs by."""
    shutil.copytree(ROOT / "viewer", "viewer")
    shutil.copy(ROOT / "tsconfig.json", ".")
    for node in EVERY:
        with serving(*node_apps.express(node, *CPU_PROF)) as server:
            recording = record("-F", 999, "-d", 8, "-p", server.pid)
            server.terminate()
            server.wait()
        judge(f"Express, Node {node.major}", recording)
        judge(f"tsc, Node {node.major}", record(*node_apps.tsc(node, options=CPU_PROF)))


def node_overhead(_build):
    """Percent of its time that a 100-frame stack loses at 999 Hz."""
    ours = [TAKIBI, "record", "-F", 999, "-o", "takibi.tkb", "--sampler"]
    profilers = {f"takibi, {name}": [*ours, name, "--"] for name in ("bpf", "perf", "ptrace")}
    profilers["node --cpu-prof"] = ["sh", "-c", f'exec "$0" {" ".join(CPU_PROF)} "$@"']
    command = nodes.SYSTEM.command("gaps.js", options=["--min-semi-space-size=16"])
    lost = beyond_alone(in_rounds(profilers, *command, rounds=9))
    for name, value in lost.items():
        show(name, f"{value.per(1e4):.2f}", f"{value / lost['node --cpu-prof']:.2f} of --cpu-prof")


def node_own_cost(_build):
    """Percent of a core that takibi takes at 999 Hz, from its start to its end, and its megabytes."""
    ours = [TAKIBI, "record", "-F", 999, "-o", "takibi.tkb"]
    with serving(*node_apps.express(nodes.SYSTEM)) as server:
        time.sleep(2)
        for seconds in (10, 30):
            used = watch(*ours, "-d", seconds, "-p", server.pid)
            figures = f"{100 * used.cpu_seconds / used.seconds:.1f}  {used.peak_mb:.0f}"
            show(f"Express, for {seconds} s", figures, "under 10")


BENCHES = (node_shares, node_programs, node_overhead, node_own_cost)
