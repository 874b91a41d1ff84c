"""Real containers, made from this machine's own programs, with no image registry."""

import contextlib
import json
import os
import re
import shutil
import uuid
from pathlib import Path

from needs import prepare
from support import STATIC, run

PODMAN = ["podman", "--runtime", "runc"]
LIMITS = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096"]


def unique_name():
    return f"takibi-test-{uuid.uuid4().hex[:8]}"


def make_root(programs, folder="root"):
    """A root file system that has each program at the path it is listed under, and its libraries."""
    root = Path(folder).resolve()
    for path, source in programs.items():
        libraries = re.findall(r"/\S+(?= \()", run("ldd", source, status=None).stdout)
        for inside, outside in {path: source, **{name: name for name in libraries}}.items():
            (root / inside.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(outside, root / inside.lstrip("/"))
    (root / "tmp").mkdir(exist_ok=True)
    os.chmod(root / "tmp", 0o1777)
    return root


def remove(name):
    run(*PODMAN, "rm", "-f", "-t0", name, status=None)


@contextlib.contextmanager
def image_of(root):
    image = f"localhost/{unique_name()}"
    run("sh", "-c", f"tar -C {root} -c . | podman import - {image}")
    try:
        yield image
    finally:
        run(*PODMAN, "rmi", "-f", image, status=None)


@contextlib.contextmanager
def running(*words):
    """Yields the name of a podman container."""
    name = unique_name()
    try:
        run(*PODMAN, "run", "-d", "--name", name, *LIMITS, *words)
        yield name
    finally:
        remove(name)


def run_inside(root, *command, options=(), **run_options):
    """With the default seccomp profile and capabilities, and takibi-static at /takibi."""
    prepare("static")
    shutil.copy(STATIC, root / "takibi")
    words = ["run", "--rm", "--network", "none", *LIMITS, "-w", "/tmp", *options, "--rootfs", root]
    return run(*PODMAN, *words, *command, **run_options)


def view_of_host(*paths):
    """A root and options for a container that sees this machine's programs, the folders that these
    paths are in, and the working folder."""
    prepare("node")
    root = make_root({"/takibi": STATIC})
    here = os.getcwd()
    os.chmod(here, 0o777)
    folders = {"/usr", "/etc/alternatives", *map(str, Path("/etc").glob("java-*"))}
    folders |= {str(Path(path).resolve().parent) for path in (*paths, shutil.which("node"))}
    for link in ("bin", "lib", "lib64"):
        if not (root / link).is_symlink():
            (root / link).symlink_to(f"usr/{link}")
    mounts = [word for folder in sorted(folders) for word in ("-v", f"{folder}:{folder}:ro")]
    return root, [*mounts, "-v", f"{here}:{here}", "-w", here, "-e", f"PATH={os.environ['PATH']}"]


def run_in_view_of_host(*command, user):
    root, options = view_of_host(*(word for word in command if isinstance(word, Path)))
    return run_inside(root, *command, options=[*options, "--user", user])


def running_in_view_of_host(*command):
    root, options = view_of_host(*(word for word in command if isinstance(word, Path)))
    return running("--network", "none", *options, "--rootfs", root, *command)


def first_pid(name):
    return int(run(*PODMAN, "inspect", "-f", "{{.State.Pid}}", name).stdout)


def write_runc_config(root, *command):
    run("runc", "spec")
    config = json.loads(Path("config.json").read_text())
    config["root"]["path"] = str(root)
    config["process"] |= {"args": [str(word) for word in command], "terminal": False}
    Path("config.json").write_text(json.dumps(config))


@contextlib.contextmanager
def under_runc(root, *command):
    name = unique_name()
    write_runc_config(root, *command)
    try:
        run("sh", "-c", f"runc run -d {name} </dev/null >/dev/null 2>&1")
        yield name
    finally:
        run("runc", "delete", "-f", name, status=None)
