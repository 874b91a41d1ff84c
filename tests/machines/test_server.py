"""The .deb and the image on a Debian server with its default settings: under systemd, in Docker and
in Kubernetes. It boots once, so the tests run in this order, and each leaves it as it found it."""

import contextlib
import json
import re

import containers
import pytest
import server as servers
from server import OUTSIDE, eventually, kubectl
from support import ROOT, VERSION, Builder, Recording, run, takibi, wait_until

IMAGE = f"localhost/takibi:{VERSION}"
SYS_ADMIN = 1 << 21
AS_USER = "setpriv --reuid 1000 --regid 1000 --clear-groups"


def make_images(folder, shapes):
    """The program of `shop` has no symbols but in a debug file, which lies behind a link."""
    root = containers.make_root({"/shapes": shapes}, folder / "shop")
    run("objcopy", "--only-keep-debug", "shapes", "tmp/symbols", cwd=root)
    build_id = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", shapes).stdout)
    link = root / "usr/lib/debug/.build-id/{}/{}.debug".format(*build_id.groups())
    link.parent.mkdir(parents=True)
    link.symlink_to("/tmp/symbols")
    run("strip", root / "shapes")
    pause = containers.make_root({"/sleep": "/bin/busybox"}, folder / "pause")
    pack = ROOT / "tools/oci_image.py"
    run(pack, root, "amd64", "localhost/shop:1", folder / "shop.tar", "/shapes", "plain", 3600)
    run(pack, pause, "amd64", "localhost/pause:1", folder / "pause.tar", "/sleep", "inf")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    shapes = Builder(folder)("shapes.c")
    make_images(folder, shapes)
    with servers.booted(folder) as server:
        server.put(shapes, "/usr/local/bin/shapes")
        server.put(ROOT / f"build/takibi_{VERSION}_amd64.deb", "/tmp/takibi.deb")
        server.put(ROOT / f"build/takibi-{VERSION}-oci.tar", "/tmp/takibi.tar")
        server.put(folder / "shop.tar", "/tmp/shop.tar")
        server.put(folder / "pause.tar", "/tmp/pause.tar")
        server("cd /tmp; apt install -y ./takibi*.deb")
        server(
            "systemctl start docker; docker load -i /tmp/shop.tar; docker load -i /tmp/takibi.tar"
        )
        yield server


@contextlib.contextmanager
def afterwards(server, script):
    try:
        yield
    finally:
        server(script, status=None)


def paranoia_of_2(server):
    server("sysctl kernel.perf_event_paranoid=2")
    return afterwards(server, "sysctl kernel.perf_event_paranoid=3")


@contextlib.contextmanager
def shop(server, name="web", options=""):
    server(f"docker run -d --network none --user 1000 --name {name} {options} localhost/shop:1")
    with afterwards(server, f"docker rm -f {name}"):
        yield


def with_samples(server, folder, selection):
    """The agent's folder, once it has 30 of those samples in the program's function."""

    def copy():
        found = f"{server.get(folder)}@{selection}"
        folded = takibi("report", found, "--focus", "^leaf$", "-o", "-", status=None).stdout
        return sum(int(line.split()[-1]) for line in folded.splitlines()) >= 30 and Recording(found)

    return eventually(copy)


def recorded(server, command, sampler):
    server(f"cd /tmp; rm -f out.tkb; {command}")
    recording = Recording(server.get("/tmp/out.tkb"))
    assert recording.summary["sampler"] == sampler
    return recording


def assert_named(recording):
    """The server has no debug file for libc, whose own function before main has no symbol."""
    paths = {(*path[:2], *path[3:]) for path in recording.paths_to("leaf")}
    assert paths == {("_start", "__libc_start_main", "main", "plain", "leaf")}


def capabilities_of_agent(server):
    script = "grep CapPrm /proc/$(systemctl show -P MainPID takibi-agent)/status"
    return int(server(script).stdout.split()[1], 16)


def test_the_settings_are_debians_own(server):
    said = server("cat /proc/sys/kernel/perf_event_paranoid /sys/devices/system/cpu/possible")

    assert said.stdout.split() == ["3", "0-127"]


def test_the_unit_names_a_docker_container(server):
    with afterwards(server, "systemctl disable --now takibi-agent"), shop(server, "before"):
        server("systemctl enable --now takibi-agent")
        before = with_samples(server, "/var/lib/private/takibi", "service=before@container=before")
        server("docker pause before")
        with shop(server, "after"):
            after = with_samples(server, "/var/lib/private/takibi", "service=after")
        capabilities = capabilities_of_agent(server)
        restarts = server("systemctl show -P NRestarts takibi-agent").stdout

    assert_named(before)
    assert_named(after)
    assert (before.summary["sampler"], restarts) == ("bpf", "0\n")
    assert capabilities.bit_count() == 5
    assert Recording(server.folder / "takibi").count("do_syscall_64") > 0


def test_the_unit_keeps_sys_admin_only_where_the_kernel_wants_it(server):
    without = f"{AS_USER} --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon takibi doctor"
    refusal = server(without).stdout
    with paranoia_of_2(server), afterwards(server, "systemctl stop takibi-agent"), shop(server):
        server("systemctl start takibi-agent")
        recording = with_samples(server, "/var/lib/private/takibi", "service=web")
        capabilities = capabilities_of_agent(server)

    assert re.search("^bpf +no: kernel.perf_event_paranoid is 3", refusal, re.M)
    assert_named(recording)
    assert not capabilities & SYS_ADMIN


def test_the_capability_that_doctor_names_is_enough(server):
    server("cp /usr/bin/takibi /tmp/capable")
    advice = re.search(r"sudo (setcap .*)", server(f"{AS_USER} /tmp/capable doctor").stdout)[1]
    command = f"{advice}; {AS_USER} /tmp/capable record -F 99 -o out.tkb shapes plain 1"

    assert_named(recorded(server, command, "bpf"))


def test_a_user_samples_with_128_possible_cpus(server):
    command = f"{AS_USER} takibi record -F 99 -o out.tkb shapes plain 1"
    with paranoia_of_2(server):
        assert_named(recorded(server, command, "perf"))


@pytest.mark.parametrize(("sampler", "new_cpu"), [("bpf", 2), ("perf", 3)])
def test_cpus_that_come_back_or_are_added(server, sampler, new_cpu):
    """The program runs under a name for each CPU. On the new one it is also started there."""
    server(f"""
        cd /tmp; rm -f out.tkb go; mkfifo go
        cp /usr/local/bin/shapes returned; cp returned added
        systemd-run --unit recording --same-dir takibi record --sampler {sampler} -F 99 -o out.tkb \\
            sh -c 'read a <go; taskset -c 1 ./returned plain 2
                   read a <go; taskset -pc {new_cpu} $$$$; ./added plain 2'
        until [ -e out.tkb ]; do sleep 0.2; done
        echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online
        sleep 1; echo >go
    """)
    server.add_cpu(new_cpu)
    server(f"""
        sleep 1; echo >/tmp/go
        while systemctl is-active recording; do sleep 0.2; done
        echo 0 >/sys/devices/system/cpu/cpu{new_cpu}/online
    """)
    recording = Recording(server.get("/tmp/out.tkb"))

    assert_named(recording)
    assert min(recording.count("leaf", thread) for thread in ("returned", "added")) > 100


def test_docker_from_the_host(server):
    with shop(server):
        recording = recorded(server, "takibi record -F 99 -d 3 -o out.tkb --container web", "bpf")

    assert_named(recording)
    assert list(recording.summary["containers"]) == ["web"]


def inside_docker(options, words):
    mounts = "-v /tmp:/tmp -v /usr/local/bin/shapes:/shapes"
    return f"docker run --rm --network none {mounts} {options} {IMAGE} {words}"


def advice_inside(server):
    """What doctor says first that a default container needs."""
    verdict = server(inside_docker("", "doctor")).stdout
    return re.search(r"with ((?:--cap-add \w+ ?)+)", verdict)[1].strip()


def test_docker_from_inside_and_with_what_doctor_advises(server):
    record = "record -F 99 -o out.tkb /shapes plain 1"
    plain = recorded(server, inside_docker("", record), "ptrace")

    assert_named(plain)
    assert advice_inside(server) == "--cap-add SYS_ADMIN"
    assert_named(recorded(server, inside_docker("--cap-add SYS_ADMIN", record), "bpf"))
    # These are for a later Docker: Debian 12's does not know them.
    with paranoia_of_2(server):
        assert advice_inside(server) == "--cap-add BPF --cap-add PERFMON"


def test_the_image_pushes_and_serves(server):
    port = server.ports["backend"]
    log = server.folder / "backend.log"
    image = f"docker run --rm --network host -v /tmp:/tmp {IMAGE}"
    server("cd /tmp; takibi record -F 99 -o out.tkb shapes plain 1")
    with servers.process(log, ROOT / "build/backends/pyroscope", f"127.0.0.1:{port}"):
        wait_until(log.read_text)
        server(f"{image} push out.tkb http://{OUTSIDE}:{port}")
    with afterwards(server, "docker rm -f viewer"):
        server(f"docker run -d --name viewer --network none -v /tmp:/tmp {IMAGE} serve out.tkb")
        url = wait_until(
            lambda: re.search(r"http://127\S+", server("docker logs viewer 2>&1").stdout)
        )
        page = server(f"docker exec viewer wget -qO- {url[0]}").stdout

    assert '"leaf"' in log.read_text()
    assert '<script id="data"' in page


@pytest.fixture(scope="module")
def node(server):
    server("""
        systemctl stop docker.socket docker
        for name in takibi shop pause; do ctr -n k8s.io images import /tmp/$name.tar; done
    """)
    with servers.as_node(server):
        kubectl(server, "create", "namespace", "store")
        kubectl(server, "-n", "store", "create", "deployment", "basket", "--image=localhost/shop:1")
        yield server


def running_pod(node, namespace, other_than=None):
    def find():
        pods = json.loads(kubectl(node, "-n", namespace, "get", "pods", "-o", "json").stdout)
        names = {
            pod["metadata"]["name"] for pod in pods["items"] if pod["status"]["phase"] == "Running"
        }
        return next(iter(names - {other_than}), None)

    return eventually(find)


def test_kubectl_debug_as_the_docs_have_it(node):
    pod = running_pod(node, "store")
    recipe = re.findall(
        r"^kubectl (?:debug|exec POD|cp) .*", (ROOT / "docs/kubernetes.md").read_text(), re.M
    )
    assert len(recipe) == 3
    for line in recipe:
        line = line.replace("POD", pod).replace("IMAGE", IMAGE).replace("CONTAINER", "shop")
        words = line.replace("-d 30", "-d 5").split()[1:]
        kubectl(node, "-n", "store", *words, cwd=node.folder)
        eventually(
            lambda: (
                not kubectl(
                    node, "-n", "store", "exec", pod, "-c", "takibi", "--", "true", status=None
                ).returncode
            )
        )

    assert_named(Recording(node.folder / "takibi.tkb"))


def test_a_pods_container_from_the_node(node):
    pod = running_pod(node, "store")
    recording = recorded(node, f"takibi record -F 99 -d 3 -o out.tkb --container {pod}/shop", "bpf")

    assert_named(recording.viewed("--label", f"pod={pod}"))


def test_the_daemonset_labels_pods_across_a_deploy(node):
    """The API server checks the manifest against its schema, and refuses an unknown field."""
    manifest = (ROOT / "dist/takibi-agent.yaml").read_text().replace("VERSION", VERSION)
    misspelt = manifest.replace("hostPID", "hostPid")
    kubectl(node, "apply", "--validate=strict", "-f", "-", input=manifest)
    refusal = kubectl(node, "apply", "--validate=strict", "-f", "-", input=misspelt, status=1)
    labels = "service=basket@namespace=store@container=shop@host=localhost"
    first = running_pod(node, "store")
    running_pod(node, "takibi")
    before = with_samples(node, "/var/lib/takibi-agent", f"{labels}@pod={first}")
    kubectl(node, "-n", "store", "rollout", "restart", "deployment/basket")
    second = running_pod(node, "store", other_than=first)
    after = with_samples(node, "/var/lib/takibi-agent", f"{labels}@pod={second}")

    assert 'unknown field "spec.template.spec.hostPid"' in refusal.stderr
    assert_named(before)
    assert_named(after)
    assert after.summary["sampler"] == "bpf"
    assert Recording(f"{node.folder}/takibi-agent@service=kubelet").count() > 0


def test_removing_the_package_stops_the_unit(server):
    server("systemctl enable --now takibi-agent; apt remove -y takibi")

    assert server("systemctl is-active takibi-agent", status=None).stdout == "inactive\n"
