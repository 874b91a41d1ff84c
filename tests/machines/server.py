"""A Debian server under QEMU, and a Kubernetes control plane on this machine's loopback for it."""

import contextlib
import json
import shlex
import socket
import subprocess
import time
from pathlib import Path

from support import ROOT, free_port, run, start, wait_until

FILES = ROOT / "build/server"
KUBERNETES = ROOT / "build/kubernetes/bin"
# Where the server finds the two ports of this machine that are open to it. It reaches nothing else.
OUTSIDE = "10.0.2.100"
PATIENCE = 600


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.ports = {name: free_port() for name in ("ssh", "kubelet", "api", "backend")}

    def qemu(self):
        """It has 2 CPUs of 128 that are possible, as under VMware. Its disk is never changed."""
        network = ["user,model=virtio-net-pci,restrict=on"]
        network += [f"hostfwd=tcp:127.0.0.1:{self.ports['ssh']}-:22"]
        network += ["hostfwd=tcp:127.0.0.1:{0}-:{0}".format(self.ports["kubelet"])]
        for port in (self.ports["api"], self.ports["backend"]):
            network += [f"guestfwd=tcp:{OUTSIDE}:{port}-cmd:busybox nc 127.0.0.1 {port}"]
        return [
            *("nice", "-n", 10, "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", 3072),
            *("-smp", "2,maxcpus=128,sockets=128", "-nodefaults", "-display", "none", "-no-reboot"),
            *("-kernel", FILES / "vmlinuz", "-initrd", FILES / "initrd"),
            *("-append", "root=/dev/vda rw console=ttyS0 panic=-1"),
            *("-drive", f"file={FILES / 'disk'},format=raw,if=virtio,snapshot=on"),
            *("-drive", f"file={self.folder / 'inbox'},format=raw,if=virtio,readonly=on"),
            *("-nic", ",".join(network), "-device", "virtio-rng-pci"),
            *("-serial", f"file:{self.folder / 'console'}"),
            *("-monitor", f"unix:{self.folder / 'monitor'},server,nowait"),
        ]

    def __call__(self, script, **options):
        """Runs a script there as root."""
        settings = {
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "ERROR",
            "ConnectTimeout": 30,
            "BatchMode": "yes",
            # One connection serves all, and ends with the server.
            "ControlMaster": "auto",
            "ControlPath": self.folder / "ssh",
            "ControlPersist": PATIENCE,
        }
        return run(
            *("ssh", "-F", "none", "-i", FILES / "key", "-p", self.ports["ssh"]),
            *(f"-o{key}={value}" for key, value in settings.items()),
            *("root@127.0.0.1", f"sh -ec {shlex.quote(script)}"),
            **{"timeout": PATIENCE, **({} if "input" in options else {"stdin": subprocess.DEVNULL})}
            | options,
        )

    def put(self, source, path):
        """By way of a second disk, since the emulated network is slow."""
        with open(self.folder / "inbox", "r+b") as inbox:
            size = inbox.write(Path(source).read_bytes())
        self(
            f"dd if=/dev/vdb iflag=direct bs=1M count={size // 2**20 + 1} >{path}; "
            f"truncate --size={size} {path}; chmod 755 {path}"
        )

    def get(self, path):
        """Copies a file or a folder here, and returns the copy."""
        path = Path(path)
        packed = self(f"tar -C {path.parent} -c {path.name} || [ $? = 1 ]", text=False, errors=None)
        run("tar", "-x", "-C", self.folder, input=packed.stdout, text=False, errors=None)
        return self.folder / path.name

    def add_cpu(self, number):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self.folder / "monitor"))
            device = f"max-x86_64-cpu,socket-id={number},core-id=0,thread-id=0"
            monitor.sendall(f"device_add {device}\n".encode())
            online = f"/sys/devices/system/cpu/cpu{number}/online"
            self(f"until [ -e {online} ]; do sleep 0.2; done; echo 1 >{online}")


@contextlib.contextmanager
def process(log, *words):
    with open(log, "w") as file, start(*words, stdout=file, stderr=file) as started:
        try:
            yield started
        finally:
            started.kill()


@contextlib.contextmanager
def booted(folder):
    server = Server(folder)
    run("truncate", "--size=256M", folder / "inbox")
    with process(folder / "qemu.log", *server.qemu()) as qemu:

        def answers():
            assert qemu.poll() is None, (folder / "qemu.log").read_text()
            return server("true", status=None).returncode == 0

        eventually(answers)
        yield server


def eventually(condition):
    """It asks rarely, since asking takes the CPU from the server."""
    return wait_until(lambda: condition() or time.sleep(3), PATIENCE)


def write_kubeconfig(path, address):
    cluster = {"server": f"https://{address}", "insecure-skip-tls-verify": True}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "tests", "cluster": cluster}],
        "users": [{"name": "tests", "user": {"token": (path.parent / "token").read_text()}}],
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        "current-context": "tests",
    }
    path.write_text(json.dumps(config))
    return path


def kubectl(server, *words, **options):
    own = ["--kubeconfig", server.folder / "kubeconfig", "--cache-dir", server.folder / "cache"]
    return run(KUBERNETES / "kubectl", *own, *words, **{"timeout": PATIENCE} | options)


def control_plane(server):
    """The commands of its parts."""
    folder, store, peer = server.folder, *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "token").write_text(run("openssl", "rand", "-hex", 16).stdout.strip())
    (folder / "users").write_text(f"{(folder / 'token').read_text()},tests,0,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key", 2048)
    config = write_kubeconfig(folder / "kubeconfig", f"127.0.0.1:{server.ports['api']}")
    client = [f"--kubeconfig={config}", "--secure-port=0", "--leader-elect=false"]
    return {
        "etcd": [
            *(f"--data-dir={folder / 'etcd'}", "--unsafe-no-fsync", f"--listen-peer-urls={peer}"),
            *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        ],
        "kube-apiserver": [
            *(f"--etcd-servers={store}", f"--cert-dir={folder}", "--service-account-issuer=tests"),
            *("--bind-address=127.0.0.1", f"--secure-port={server.ports['api']}"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--token-auth-file={folder / 'users'}", "--authorization-mode=RBAC"),
            f"--service-account-key-file={folder / 'accounts.key'}",
            f"--service-account-signing-key-file={folder / 'accounts.key'}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--kubelet-preferred-address-types=Hostname",
        ],
        "kube-controller-manager": [*client, "--controllers=daemonset,deployment,replicaset"],
        "kube-scheduler": client,
    }


def start_kubelet(server):
    """The node is called localhost, since that is where the API server finds its port."""
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "port": server.ports["kubelet"],
        "cgroupDriver": "systemd",
        "resolvConf": "",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    addresses = {"type": "host-local", "subnet": "10.88.0.0/24"}
    network = {
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [{"type": "ptp", "ipam": addresses}],
    }
    server.put(KUBERNETES / "kubelet", "/usr/local/bin/kubelet")
    address = f"{OUTSIDE}:{server.ports['api']}"
    server.put(write_kubeconfig(server.folder / "node-kubeconfig", address), "/etc/kubeconfig")
    server(f"""
        mkdir -p /etc/cni/net.d
        echo '{json.dumps(network)}' >/etc/cni/net.d/pods.conflist
        echo '{json.dumps(kubelet)}' >/etc/kubelet.json
        containerd config dump | sed 's/SystemdCgroup = false/SystemdCgroup = true/
            s|sandbox_image = .*|sandbox_image = "localhost/pause:1"|' >/tmp/config.toml
        mv /tmp/config.toml /etc/containerd/config.toml
        systemctl restart containerd
        systemd-run --unit kubelet kubelet --config /etc/kubelet.json --kubeconfig /etc/kubeconfig \\
            --hostname-override localhost --node-ip 10.0.2.15
    """)


@contextlib.contextmanager
def as_node(server):
    with contextlib.ExitStack() as parts:
        for name, words in control_plane(server).items():
            log = server.folder / f"{name}.log"
            parts.enter_context(process(log, "nice", "-n", 10, KUBERNETES / name, *words))
            if name == "kube-apiserver":
                ready = ["get", "--raw", "/readyz"]
                eventually(lambda r=ready: not kubectl(server, *r, status=None).returncode)
        start_kubelet(server)
        yield
