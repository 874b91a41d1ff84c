"""The README, followed in a minimal Debian that has nothing but a clone of the last commit."""

import os
import shutil

import pytest
from support import ROOT, Recording, run

SETTINGS = [
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/apt/apt.conf.d",
    "/etc/pip.conf",
    "/etc/ssl/certs",
]
PATH = "PATH=/usr/local/bin:/usr/bin:/usr/sbin"


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian") / "root"
    address, suite = run(
        *("apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)", "Label: Debian")
    ).stdout.split()[:2]
    run("debootstrap", "--variant=minbase", suite, root, address, timeout=900)
    for path in filter(os.path.exists, SETTINGS):
        run("cp", "-rL", "--parents", "--remove-destination", path, root)
    run("git", "clone", f"file://{ROOT}", root / "srv/takibi")
    yield root
    shutil.rmtree(root)


def inside(root, script, user="root"):
    """With mounts and processes of its own, which end with it."""
    proxies = [
        f"{key}={value}" for key, value in os.environ.items() if key.lower().endswith("_proxy")
    ]
    mounts = (
        f"mount --bind {root} {root}; mount --rbind /dev {root}/dev; mount --rbind /sys {root}/sys"
    )
    enter = f'{mounts}; mount -t proc none {root}/proc; exec chroot --userspec={user} {root} "$@"'
    return run(
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", enter, "sh"),
        *("env", "-i", PATH, "HOME=/tmp", *proxies, "sh", "-ec", script),
        timeout=3000,
    )


def test_the_demo_as_root_and_then_as_a_user(debian):
    assert "./dev demo" in (ROOT / "README.md").read_text()
    assert not (debian / "usr/bin/cc").exists()
    inside(debian, "cd /srv/takibi; ./dev demo; meson install -C build; takibi record sleep 0.1")

    assert Recording(debian / "srv/takibi/build/demo.tkb").count("main") > 100
    run("git", "clone", f"file://{ROOT}", debian / "srv/mine")
    run("chown", "-R", "1000:1000", debian / "srv/mine")
    done = inside(debian, "cd /srv/mine; ./dev demo", "1000:1000")
    assert "installing" not in done.stderr
    assert Recording(debian / "srv/mine/build/demo.tkb").count("main") > 100
