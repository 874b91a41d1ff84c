"""The agent and its folder. With no target, it only ever runs in a PID namespace of the test's own."""

import json
import os
import re
import shutil
import socket
import time
from pathlib import Path

import containers
import pytest
import rubies
from agents import QUICKLY, Agent, read_counters, recordings, write_minute
from support import (
    C_START,
    PROGRAMS,
    ROOT,
    TAKIBI,
    Recording,
    assert_amount,
    assert_at_least,
    assert_at_most,
    assert_enough,
    run,
    takibi,
    wait_until,
)

ALONE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
UNIT = ROOT / "dist/takibi-agent.service"


def agent(*words, **options):
    return takibi("agent", "--dir", "folder", *words, **options)


def late_recordings():
    """Those that have all of their names from earlier ones' work."""
    assert len(recordings()) >= 4
    return [Recording(path) for path in recordings()[-3:-1]]


def test_recordings_follow_one_another_and_stand_alone(sampler, shapes):
    options = ["--sampler", sampler, "--label", "env=test", "--metrics-file", "agent.prom"]
    agent(*QUICKLY, *options, "--", shapes, "plain", 1.2)
    whole = Recording("folder")
    parts = [Recording(path).summary for path in recordings()]
    counters = read_counters(Path("agent.prom").read_text())

    for recording in late_recordings():
        recording.assert_path(*C_START, "plain", "leaf", samples=1)
    assert whole.count() == sum(part["samples"] for part in parts) == counters["samples_total"]
    assert whole.summary["threads"] == 1
    assert whole.summary["stacks"]["incomplete"] == counters["incomplete_samples_total"]
    assert counters["recordings_total"] == len(parts)
    gaps_ns = whole.summary["duration_ns"] - sum(part["duration_ns"] for part in parts)
    assert abs(gaps_ns) < 0.02e9
    assert_at_least(whole.count("plain"), 1.2 * 499, 0.9)
    labels = ["env=test", "service=shapes", f"host={socket.gethostname()}"]
    assert Recording("@".join(["folder", *labels])).count() == whole.count()


def test_a_sleep_is_in_each_recording_that_it_spans(sampler):
    agent(
        *QUICKLY, "--sampler", sampler, "--mode", "wall", "sh", "-c", "sleep 1.3; exit 3", status=3
    )
    whole = Recording("folder")

    # A process can start or end between two polls, and that time has no stack.
    assert_at_most(whole.count("[incomplete: sample lost]"), whole.count(), 0.005)
    for recording in late_recordings():
        asleep = sum(s.count for s in recording.stacks if "clock_nanosleep" in s.frames)
        assert_amount(asleep, recording.summary["duration_ns"] * 499 / 1e9, percent=30, slack=15)
    assert whole.count(thread="sleep") <= whole.summary["duration_ns"] * 499 / 1e9 + 5


@pytest.mark.thorough
def test_runtimes_keep_their_names(root, classes):
    ruby = "def spin = 9999.times { _1 * 2 }; Thread.current.name = 'mine'; loop { spin }"
    script = f'ruby -e "{ruby}" & java -cp {classes} Phases 1.5; kill $!'
    agent("--interval", 0.4, "-F", 299, "sh", "-c", script)

    for recording in late_recordings():
        assert_at_least(recording.count("Object#spin", "mine"), recording.count(thread="mine"), 0.9)
    # On a busy machine the JVM takes several intervals to start and to end.
    in_java = "".join(
        "J" if Recording(path).count("Phases.round") else " " for path in recordings()
    )
    assert re.fullmatch(" *J{3,} *", in_java)


def test_generated_code_keeps_its_names(root):
    script = f"cd {os.getcwd()}; exec node --perf-basic-prof {PROGRAMS}/busy.js"
    agent("--interval", 0.3, "-F", 499, "sh", "-c", f"echo $$ >pid; {script}")
    Path(f"/tmp/perf-{Path('pid').read_text().strip()}.map").unlink()

    assert sum(Recording(path).count("fibonacci") > 0 for path in recordings()) >= 2


def test_a_whole_machine_with_the_units_privileges(root, shapes):
    """Another user's program, short processes, and a container that comes later than the agent."""
    caps = re.search("AmbientCapabilities=(.*)", UNIT.read_text())[1].lower().replace("cap_", "+")
    caps = ",".join(["-all", *caps.split()])
    user = f"--reuid 61999 --regid 61999 --clear-groups --no-new-privs --bounding-set {caps}"
    name = containers.unique_name()
    containers.write_runc_config(
        containers.make_root({"/shapes": shapes}), "/shapes", "recursion", 0.6, 5
    )
    os.mkdir("private", 0o700)
    shutil.copy(shapes, "private/secret")
    shutil.copy(TAKIBI, "takibi")
    os.mkdir("folder")
    os.chown("folder", 61999, 61999)
    script = f"""
        setpriv {user} --inh-caps {caps} --ambient-caps {caps} \\
            ./takibi agent --dir folder --interval 0.5 -F 99 2>log & agent=$!
        until grep -q recording log; do kill -0 $agent || exit; sleep 0.05; done
        private/secret plain 0.6
        for i in $(seq 100); do {shapes} plain 0.004; done
        runc --root state run {name} </dev/null
        kill $agent; wait $agent
    """
    run(*ALONE, "sh", "-c", script)

    assert "all processes to folder, with the bpf sampler" in Path("log").read_text()
    secret = Recording("folder@service=secret")
    secret.assert_path(*C_START, "plain", "leaf", samples=20)
    Recording("folder@service=shapes").assert_path(*C_START, "plain", "leaf", samples=10)
    assert_enough(Recording(f"folder@service={name}@container={name}").count("recursion"), 20)
    assert_enough(Recording("folder").count("do_syscall_64"), 3)
    run("systemd-analyze", "verify", "--man=no", copy_unit())


def copy_unit():
    Path(UNIT.name).write_text(UNIT.read_text().replace("=takibi agent", f"={TAKIBI} agent"))
    return f"./{UNIT.name}"


def test_units_and_late_containers_name_services(root, shapes):
    """The cgroup files are made up, and so is the engine, which knows the name only later.
    The first program is older than the agent."""
    container = "c0ffee" * 10 + "beef"
    cgroups = {
        "one": "0::/system.slice/system-web.slice/shop@1.service/worker",
        "two": "0::/user.slice/user-1.slice/user@1.service/app.slice/terminal.scope",
        "three": f"0::/system.slice/docker-{container}.scope",
    }
    Path("podman").write_text(f"#!/bin/sh\n[ ! -e began ] || echo {container} basket\n")
    Path("podman").chmod(0o755)
    script = f"""
        . ./one.sh
        until [ "$(cat /proc/$!/comm)" = one ]; do sleep 0.05; done
        PATH=$PWD {TAKIBI} agent --dir folder --interval 0.3 -F 99 2>log & agent=$!
        until grep -q recording log; do kill -0 $agent || exit; sleep 0.05; done
        touch began
        . ./two.sh; . ./three.sh
    """
    for name, line in cgroups.items():
        Path(f"{name}.cgroup").write_text(line + "\n")
        shutil.copy(shapes, name)
        Path(f"{name}.sh").write_text(
            f"sh -c 'mount --bind {name}.cgroup /proc/$$/cgroup; exec ./{name} plain 60' &"
        )
    script += f"""
        for i in $(seq 300); do
            {TAKIBI} report folder@container=basket >/dev/null 2>&1 && break; sleep 0.2
        done
        kill $agent; wait $agent
    """
    run(*ALONE, "sh", "-c", script)

    for service, thread in {"shop@1": "one", "two": "two", "basket": "three"}.items():
        assert Recording(f"folder@service={service}").count("plain", thread)


def test_the_nodes_files_name_pods_and_containers(root, shapes):
    """The cgroups and the files are made up, one for each runtime. tests/machines has real ones."""

    def pod(name, keys="pod.namespace pod.name container.name"):
        values = zip(keys.split(), ["store", name, "app"], strict=True)
        return {f"io.kubernetes.{key}": value for key, value in values}

    cri = "cri.sandbox-namespace cri.sandbox-name cri.container-name"
    tasks = "containerd/io.containerd.runtime.v2.task"
    cut = "a" * 52
    cases = {
        "basket": (f"run/{tasks}/k8s.io/ID/config.json", pod("basket-7d9f8b6c5-x2x4z", cri)),
        "db": (f"run/k3s/{tasks}/k8s.io/ID/config.json", pod("db-0", cri)),
        "tidy": (
            "run/containers/storage/overlay-containers/ID/userdata/config.json",
            pod("tidy-29012345-x2x4z"),
        ),
        cut: (f"run/{tasks}/k8s.io/ID/config.json", pod(f"{cut}-7d9f8x2x4z", cri)),
        "log-shipper": ("var/lib/docker/containers/ID/config.v2.json", pod("log-shipper-x2x4z")),
        "web-nginx": ("var/log/containers/web-nginx_store_app-ID.log", {}),
        "swarmed": ("var/lib/docker/containers/ID/config.v2.json", {}),
    }
    script = "for top in run var/lib var/log; do mount --bind $top /$top; done\n"
    for number, (place, labels) in enumerate(cases.values()):
        container = f"{number}" * 64
        path = Path(place.replace("ID", container))
        path.parent.mkdir(parents=True, exist_ok=True)
        docker = {"Name": f"/swarmed.1.{'k' * 25}", "Config": {"Labels": labels}}
        path.write_text(json.dumps({"annotations": labels, **docker}))
        Path(f"{number}.cgroup").write_text(f"0::/kubepods.slice/crio-{container}.scope\n")
        script += (
            f"sh -c 'mount --bind {number}.cgroup /proc/$$/cgroup; exec {shapes} plain 60' &\n"
        )
        script += 'until [ "$(cat /proc/$!/comm)" = shapes ]; do sleep 0.05; done\n'
    script += f"""
        export PATH=/none
        {TAKIBI} agent --dir folder -F 199 -d 1
        {TAKIBI} record -d 0.5 --container db-0
        ! {TAKIBI} record --container app 2>refusal
    """
    run(*ALONE, "sh", "-ec", script)

    for service in cases:
        pods = "" if service == "swarmed" else "@namespace=store@container=app"
        assert Recording(f"folder@service={service}{pods}").count("plain")
    assert Recording("takibi.tkb", "--label", "pod=db-0").count("plain")
    assert "store/db-0/app" in Path("refusal").read_text()


def test_only_its_own_files_are_deleted(shapes):
    now = int(time.time())
    work = {("service=web", "work"): 1}
    old, kept = (write_minute(now - age, work) for age in (7200, 600))
    others = [
        write_minute(now - 7200, work, folder_id="ffffffff"),
        Path(shutil.copy(old, "folder/incident.tkb")),
        Path(shutil.copy(old, f"{old}.copy")),
        Path(shutil.copy(old, "folder/notes.txt")),
        write_minute(now - 9000, work),
    ]
    others[-1].unlink()
    others[-1].symlink_to("incident.tkb")
    agent("--max-age", "1h", "true")

    assert not old.exists()
    assert kept.exists()
    agent("--max-size", "12K", "--interval", 0.1, shapes, "plain", 0.8)
    own = [path for path in recordings() if path not in others]
    assert not kept.exists()
    assert 0 < sum(path.stat().st_blocks * 512 for path in own) <= 12 * 1024
    assert all(path.exists() for path in others)


def test_a_full_disk(root, spawn, shapes):
    os.mkdir("folder")
    holder = spawn(
        "unshare",
        "--mount",
        "sh",
        "-c",
        "mount -t tmpfs -o size=512k none folder; echo; exec sleep 600",
    )
    holder.stdout.readline()
    disk = Path(f"/proc/{holder.pid}/cwd/folder")
    target = spawn(shapes, "plain", 600)
    inside = ["nsenter", "--mount", "--wd", "--target", holder.pid]
    running = Agent(
        lambda *words, **options: spawn(*inside, *words, **options),
        "--interval",
        0.1,
        "-p",
        target.pid,
        "-F",
        499,
    )
    wait_until(lambda: running.counters["recordings_total"] >= 3)
    run("sh", "-c", f"cat /dev/zero >{disk}/filler", status=1)
    stored = {path: path.read_bytes() for path in recordings(disk)[:3]}
    wait_until(lambda: running.counters['lost_samples_total{cause="disk"}'])
    (disk / "filler").unlink()
    wait_until(lambda: "can be written again" in running.log.read_text())
    log = running.stop()

    assert log.count("No space left on device") == 1
    assert stored == {path: path.read_bytes() for path in stored}
    recorded = int(re.search(r"recorded ([\d,]+)", log)[1].replace(",", ""))
    assert json.loads(takibi("report", disk, "--json").stdout)["samples"] == recorded


def test_nothing_is_downloaded_or_sent(build):
    """One program is stripped, and the other lacks the debug file that it shares."""
    for name in ("program", "twin"):
        shutil.copy(build("shapes.c", "-g"), name)
    run("dwz", "-m", "common.debug", "program", "twin")
    os.unlink("common.debug")
    script = f"{build('shapes.c', '-s', name='stripped')} plain 0.3; ./program plain 0.3"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        agent(*QUICKLY, "sh", "-c", script, env=os.environ | {"DEBUGINFOD_URLS": url})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.thorough
def test_processes_from_outside_leave_no_descriptors(root, spawn):
    """As `docker exec` makes them, so that each must be given events of its own."""
    namespace = spawn(*ALONE, TAKIBI, "agent", "--dir", "folder", "-F", 499)
    assert "recording" in namespace.stderr.readline()
    pid = Path(f"/proc/{namespace.pid}/task/{namespace.pid}/children").read_text().strip()
    for _ in range(16):
        run("nsenter", "--pid", "--target", pid, "sleep", 0.12)
    events = run("find", f"/proc/{pid}/fd", "-lname", "*perf_event*", status=None).stdout.split()

    assert 2 <= len(events) / os.cpu_count() <= 8


def test_a_command_gets_no_credentials_even_with_no_url():
    seen = agent("env", env=os.environ | {"TAKIBI_BEARER_TOKEN": "hush", "OTHER": "kept"}).stdout

    assert "OTHER=kept" in seen
    assert "hush" not in seen


@pytest.mark.thorough
def test_binaries_that_have_gone_are_forgotten(root, shapes):
    """Each runs again after that, and must then be named afresh."""
    script = "for i in $(seq 6); do cp $0 p$i; ./p$i plain 0.1; done"
    script += "; sleep 1.2; for i in $(seq 6); do ./p$i recursion 0.1 3; done"
    agent("--interval", 0.1, "-F", 499, "sh", "-c", script, shapes)
    whole = Recording("folder")

    whole.assert_path(*C_START, "plain")
    assert all(whole.count("recursion", f"p{number}") for number in range(1, 7))


@pytest.mark.thorough
def test_a_c_method_outlives_the_path_of_its_extension(build):
    """Loading a library has the mappings read again."""
    shutil.copy(rubies.SYSTEM.extension(build)[1] / "burner.so", ".")
    burn = "->(seconds) { (stop = Time.now + seconds) && (Burner.with_gvl(10**7) while Time.now < stop) }"
    move = "File.rename('burner.so', 'moved.so'); require 'zlib'"
    script = f"burn = {burn}; burn[0.6]; {move}; burn[2]"
    agent("--sampler", "ptrace", "--interval", 0.1, "-F", 199, "ruby", "-r./burner", "-e", script)

    assert_enough(Recording("folder").count("Burner.with_gvl"), 50)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["true"], "with --dir"),
        (["--dir", "/proc/none", "true"], "cannot make the folder"),
        (["--dir", "d", "--max-size", "5X", "true"], "not a size"),
        (["--dir", "d", "--max-size", "5 B", "true"], "is not a size"),
        (["--dir", "d", "--label", "env", "true"], "not KEY=VALUE"),
        (["--dir", "d", "--tenant", "a", "true"], "need --push"),
        (["--dir", "d", "--push", "localhost:4040", "true"], "not a URL"),
        (["--dir", "d", "--metrics", "nowhere:0", "true"], "no IP address"),
        (["--dir", "d", "--metrics-file", "none/file", "true"], "cannot write none/file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes(words, message):
    assert message in takibi("agent", *words, status=125).stderr
