"""Containers, from the host and from inside."""

import os
import re
import shutil
import socket
from pathlib import Path

import containers
import pytest
import workloads
from breadth import BREADTH
from containers import PODMAN, make_root, run_inside, running
from support import (
    C_START,
    STATIC,
    TAKIBI,
    Recording,
    assert_at_least,
    assert_enough,
    free_port,
    record,
    run,
    samples_so_far,
    summed_truth,
    takibi,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("root")
AS_EACH_USER = pytest.mark.parametrize("user", ["0", "1000"])
NGINX = "/usr/sbin/nginx"
NGINX_CONFIG = """
daemon off; worker_processes 2; pid {folder}/nginx.pid; user nobody nogroup; events {{}}
http {{
  access_log off; gzip on; gzip_min_length 1; gzip_types *;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{ listen 127.0.0.1:{port}; location / {{ return 200 "hello hello hello hello"; }} }}
}}
"""


def put_load(spawn, port):
    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)
    return spawn(
        "wrk", "-t1", "-c8", "-d600s", "-H", "Accept-Encoding: gzip", f"http://127.0.0.1:{port}/"
    )


def common_names(recording, share):
    """A root has each library under its soname, so the rest of a version is dropped."""
    names = {name for stack in recording.stacks for name in stack.user}
    common = {name for name in names if recording.count(name) > share * recording.count()}
    return {re.sub(r"(\.so\.\d+)[.\d]*\+", r"\1+", name) for name in common}


@pytest.mark.one_sampler
@pytest.mark.thorough
def test_nginx_by_name_until_the_container_is_removed(sampler, spawn, folder):
    """On the host, its path is another program's. A path that the host lacks is in the tests below."""
    path = "/usr/bin/sqlite3"
    port = free_port()
    Path("nginx.conf").write_text(NGINX_CONFIG.format(folder=folder, port=port))
    server = spawn(NGINX, "-e", "stderr", "-c", folder / "nginx.conf")
    load = put_load(spawn, port)
    words = ["--sampler", sampler, "-F", 999]
    on_host = record(*words, "-o", "host.tkb", "-d", 1.5, "-p", server.pid, path="host.tkb")
    load.kill()
    server.terminate()

    port = free_port()
    root = make_root({path: NGINX, "/etc/passwd": "/etc/passwd", "/etc/group": "/etc/group"})
    (root / "nginx.conf").write_text(NGINX_CONFIG.format(folder="/tmp", port=port))
    command = [path, "-e", "stderr", "-c", "/nginx.conf"]
    with containers.image_of(root) as image, running("--network", "host", image, *command) as name:
        shutil.rmtree(root)
        put_load(spawn, port)
        recorder = spawn(TAKIBI, "record", *words, "--container", name)
        wait_until(lambda: samples_so_far() > 1000)
        run(*PODMAN, "rm", "-f", "-t0", name)
        run(*PODMAN, "rmi", image)
    assert recorder.wait() == 0

    inside = Recording()
    seen = as_on_host(path, common_names(inside, 0.01))
    assert {"main"} < common_names(on_host, 0.15) <= seen
    assert as_on_host(path, common_names(inside, 0.15)) <= common_names(on_host, 0.01)
    assert "ngx_process_events_and_timers" in seen
    whole = sum(stack.count for stack in inside.stacks if stack.frames[0] == "_start")
    assert_at_least(whole, inside.completeness()[1], 0.995)
    assert inside.summary["containers"] == {name: inside.count()}


def as_on_host(path, names):
    """Functions without a symbol go by their file's name, which differs."""
    return {re.sub(f"^{Path(path).name}(?=\\+0x)", "nginx", name) for name in names}


@pytest.mark.thorough
def test_processes_that_join_the_container_later(sampler, spawn, build, shapes):
    root = make_root({"/shapes": shapes, "/shares": build("shares.c")})
    with running("--network", "none", "--rootfs", root, "/shapes", "sleepers", 600) as name:
        bystander = spawn(shapes, "plain", 600)
        recorder = spawn(TAKIBI, "record", "--sampler", sampler, "-F", 999, "--container", name)
        wait_until(lambda: os.path.exists("takibi.tkb"))
        run(*PODMAN, "exec", name, "/shares", 1)
        recorder.terminate()
        assert recorder.wait() == 0

    Recording().assert_path(*C_START, "outer", "heavy")
    assert not Recording().count("plain")
    assert bystander.poll() is None


def test_by_pid_by_id_and_by_cgroup(shapes):
    root = make_root({"/only-here": shapes})
    with running("--network", "none", "--rootfs", root, "/only-here", "plain", 600) as name:
        pid, full_id = run("podman", "inspect", "-f", "{{.State.Pid}} {{.Id}}", name).stdout.split()
        cgroup = re.search(f":(/.*{full_id}.*)", Path(f"/proc/{pid}/cgroup").read_text())[1]
        no_engine = {"env": os.environ | {"PATH": ""}}
        for words, options in [
            (["-p", pid], {}),
            (["--container", full_id[:12]], {}),
            (["--container", full_id[:12]], no_engine),
            (["--cgroup", cgroup], {}),
        ]:
            record("-d", 0.4, *words, **options).assert_path(*C_START, "plain", "leaf", samples=30)
        run(*PODMAN, "stop", "-t0", name)
        assert "not running" in takibi("record", "--container", name, status=125).stderr


def test_a_container_of_another_machine_is_refused(spawn):
    """Its engine gives a pid that a local process has too."""
    Path("podman").write_text(f"#!/bin/sh\necho {spawn('sleep', 600).pid} {os.urandom(32).hex()}\n")
    Path("podman").chmod(0o755)
    done = record(
        "--container", "web", "-d", 0.1, status=125, env=os.environ | {"PATH": os.getcwd()}
    ).done

    assert "not running on this machine" in done.stderr


def test_a_container_without_a_cgroup_is_known_by_its_mounts(spawn, shapes):
    full_id = os.urandom(32).hex()
    os.mkdir(full_id)
    script = f"mount --bind {full_id} {full_id}; exec {shapes} plain 600"
    pid = spawn("unshare", "--mount", "sh", "-c", script).stdout.readline().strip()
    Path("podman").write_text(f"#!/bin/sh\necho {pid} {full_id}\n")
    Path("podman").chmod(0o755)
    recording = record("--container", "web", "-d", 0.5, env=os.environ | {"PATH": os.getcwd()})

    assert_enough(recording.count("plain"), 10)


def test_a_container_of_bare_runc(shapes):
    with containers.under_runc(make_root({"/shapes": shapes}), "/shapes", "forks", 600) as name:
        record("-d", 0.5, "--container", name).assert_path(*C_START, "forks", "leaf", samples=30)


def test_the_static_file_reads_the_state_of_runc(spawn, shapes):
    """Only the pid at the top of the state is the container's."""
    pid = spawn(shapes, "plain", 600).stdout.readline().strip()
    state = f'{{"annotations": {{"pid": "none"}}, "pid" : {pid}}}'
    Path("runc").write_text(f"#!/bin/sh\necho '{state}'\n")
    Path("runc").chmod(0o755)
    run(STATIC, "record", "--container", "web", "-d", 0.5, env=os.environ | {"PATH": os.getcwd()})

    assert_enough(Recording().count("plain"), 10)


def test_all_processes_of_a_pid_namespace(sampler, spawn, build, shapes):
    """The container is started inside the namespace, and the bystander outside."""
    bystander = spawn(build("shares.c"), 600)
    name = containers.unique_name()
    containers.write_runc_config(make_root({"/shapes": shapes}), "/shapes", "recursion", 1, 3)
    script = f"""
        {shapes} plain 600 &
        {TAKIBI} record -a --sampler {sampler} -F 999 & recorder=$!
        while [ ! -e takibi.tkb ]; do sleep 0.05; done
        runc --root state run {name} </dev/null
        kill $recorder; wait $recorder
    """
    run("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script)
    recording = Recording().viewed("--by", "container")

    assert {s.thread for s in recording.stacks if "plain" in s.frames} == {"[host]"}
    assert {s.thread for s in recording.stacks if "recursion" in s.frames} == {f"[{name}]"}
    takibi("report", "-o", "takibi.svg")
    assert f"[{name}]" in Path("takibi.svg").read_text()
    assert not recording.count("heavy")
    assert bystander.poll() is None


class TestInside:
    @AS_EACH_USER
    def test_shares_in_an_empty_container(self, build, user):
        root = make_root({"/shares": build("shares.c", "-static")})
        done = run_inside(
            root, "/takibi", "record", "-F", 999, "/shares", 4, options=["--user", user]
        )
        recording = Recording(root / "tmp" / "takibi.tkb")

        assert recording.summary["sampler"] == "ptrace"
        assert "not perf: a seccomp filter forbids perf_event_open" in done.stderr
        recording.assert_shares(summed_truth(done.stdout))
        recording.assert_path(*C_START, "outer", "inner", "light")

    @pytest.mark.parametrize("make", workloads.ALL[:: 1 if BREADTH == "cross" else 4])
    def test_stacks_reach_the_entry_point(self, build, make):
        workload = make(build)
        containers.run_in_view_of_host(
            "/takibi", "record", "-F", 999, "--", *workload.command, user="1000"
        )
        whole, samples = Recording().completeness(*workload.programs)

        assert_enough(samples, 100)
        assert_at_least(whole, samples, workload.share)

    @AS_EACH_USER
    @pytest.mark.alone
    @pytest.mark.thorough
    def test_wall_mode(self, build, user):
        root = make_root({"/waits": build("waits.c", "-static", compiler="musl-gcc")})
        command = ["/takibi", "record", "--mode", "wall", "-F", 499, "/waits", 2]
        done = run_inside(root, *command, options=["--user", user])

        Recording(root / "tmp" / "takibi.tkb").assert_shares(
            summed_truth(done.stdout), thread="waits"
        )


def test_doctor_and_stat_in_a_default_container(shapes):
    root = make_root({"/shapes": shapes})
    verdict = run_inside(root, "/takibi", "doctor").stdout
    refusal = run_inside(
        root, "/takibi", "record", "--sampler", "perf", "/shapes", status=125
    ).stderr

    assert re.search(
        r"^bpf +no: a seccomp filter.*^perf +no: a seccomp.*^ptrace +works", verdict, re.M | re.S
    )
    assert all(line.removeprefix("takibi:").strip() in verdict for line in refusal.splitlines())
    assert re.search(
        r"user +0\.[23]", run_inside(root, "/takibi", "stat", "/shapes", "plain", 0.3).stdout
    )
    assert re.search(
        "^perf +works",
        run_inside(root, "/takibi", "doctor", options=["--cap-add", "SYS_ADMIN"]).stdout,
        re.M,
    )


def test_a_worker_that_dropped_its_uid_needs_a_capability(shapes):
    root = make_root({"/shapes": shapes})
    command = ["/takibi", "record", "--user", 1234, "/shapes", "plain", 0.3]

    assert "--cap-add SYS_PTRACE" in run_inside(root, *command, status=125).stderr
    run_inside(root, *command, options=["--cap-add", "SYS_PTRACE"])
    assert Recording(root / "tmp" / "takibi.tkb").count("leaf")


def test_utf16_in_an_empty_container():
    Path("in").write_bytes("app;火 1\n".encode("utf-16"))
    root = make_root({"/in": Path("in")})

    assert run_inside(root, "/takibi", "report", "/in", "-o", "-").stdout == "app;火 1\n"


def test_the_static_file_needs_no_libraries():
    assert "INTERP" not in run("readelf", "-l", STATIC).stdout
    assert re.search("^bpf +works", run(STATIC, "doctor").stdout, re.M)
