"""The README, followed in a minimal Debian that has nothing but a clone of the last commit."""

import os
import re
import shutil

import manual
import pytest
from support import ROOT, Recording, run

SETTINGS = [
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/apt/apt.conf.d",
    "/etc/pip.conf",
    "/etc/npmrc",
    "/etc/ssl/certs",
    "/usr/local/share/ca-certificates",
]
PATH = "PATH=/usr/local/bin:/usr/bin:/usr/sbin"
INSTALLING, (FIRST_RUN,) = manual.blocks_of(manual.README)
DEMO, TEST, INSTALL = (example.command for example in INSTALLING)


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian") / "root"
    address, suite = run(
        *("apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)", "Label: Debian")
    ).stdout.split()[:2]
    run("debootstrap", "--variant=minbase", suite, root, address, timeout=900)
    for path in filter(os.path.exists, SETTINGS):
        run("cp", "-rL", "--parents", "--remove-destination", path, root)
    # The servers that the tests need are not to be started.
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    run("git", "clone", f"file://{ROOT}", root / "srv/takibi")
    yield root
    shutil.rmtree(root)


def inside(root, script, user="root"):
    """With mounts and processes of its own, which end with it. Containers need a real root."""
    network = [
        f"{key}={value}"
        for key, value in os.environ.items()
        if re.search("_proxy$|_cert", key.lower())
    ]
    enter = f"""
        mount --bind {root} {root}; cd {root}
        mount --rbind /dev dev; mount --rbind /sys sys; mount -t proc none proc
        pivot_root . mnt; umount -l mnt; exec chroot --userspec={user} / "$@"
    """
    done = run(
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", enter, "sh"),
        *("env", "-i", PATH, *network, "sh", "-ec", script),
        timeout=3000,
        status=None,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return done


def test_as_root(debian):
    assert not (debian / "usr/bin/cc").exists()
    inside(debian, f"cd /srv/takibi; {DEMO}")
    done = inside(debian, f"export HOME=/root; cd /srv/takibi; {TEST}")

    assert Recording(debian / "srv/takibi/build/demo.tkb").count("main") > 100
    assert "needs root" not in done.stdout

    # A minimal Debian has no sudo, and root needs none.
    inside(debian, f"cd /srv/takibi; {INSTALL.replace('sudo ', '')}")
    done = inside(debian, f"cp -r /srv/takibi/examples /tmp; cd /tmp; {FIRST_RUN.command} 2>&1")
    assert manual.is_as_shown(done.stdout, FIRST_RUN.output)


def test_as_a_user_once_the_packages_are_there(debian):
    inside(debian, "useradd --create-home --uid 1000 tester")
    run("git", "clone", f"file://{ROOT}", debian / "home/tester/takibi")
    run("chown", "-R", "1000:1000", debian / "home/tester")
    done = inside(debian, f"export HOME=/home/tester; cd ~/takibi\n{DEMO}\n{TEST}", "tester")

    assert "missing packages" not in done.stderr
    assert Recording(debian / "home/tester/takibi/build/demo.tkb").count("main") > 100
    assert re.search(r"^SKIPPED .*::test_\w+.*this needs root", done.stdout, re.M)
