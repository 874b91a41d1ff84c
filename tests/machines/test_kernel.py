"""Debian's own kernel, under QEMU. Its settings are the test's to change."""

import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import containers
import pytest
import pythons
from mixed import assert_whole
from rubies import SCRIPTS, SYSTEM
from support import ROOT, STATIC, VERSION, Builder, Recording, assert_at_least, run
from waits import woken_from

# `try NAME COMMAND...` leaves what it printed and its status in /out/NAME.txt.
INIT = r"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
mount -t cgroup2 none /sys/fs/cgroup
mkdir -m 777 /out; cd /out
try() { echo "$@"; name=$1; shift; timeout -s KILL 60 "$@" >$name.txt 2>&1; echo "status $?" >>$name.txt; }
user="/setpriv --reuid 1000 --regid 1000 --clear-groups"
record="/takibi record -F 199 -o"
sysctl -w kernel.perf_event_paranoid=3 kernel.yama.ptrace_scope=1
try kernel uname -r

try root-doctor /takibi doctor
try root $record root.tkb /shapes makes_system_calls 3
try wall $record wall.tkb --mode wall sleep 2
try wakers $record wakers.tkb --wakers /handover 4
try ruby $record ruby.tkb /ruby --disable-gems /names.rb 4
try python $record python.tkb /usr/bin/python3 /spin.py

mkdir /sys/fs/cgroup/shop
sh -c "echo 0 >/sys/fs/cgroup/shop/cgroup.procs; exec $user /shapes plain 600" & target=$!
/shapes recursion 600 5 & other=$!
sleep 2
try cgroup $record cgroup.tkb --cgroup shop -d 4
try agent /takibi agent --dir folder -F 99 -d 4
kill $other

try user-doctor $user /takibi doctor
try user-doctor-p $user /takibi doctor -p $target
try user-attach $user $record none.tkb -p $target -d 1
sysctl -w kernel.perf_event_paranoid=2
try user-perf $user $record user-perf.tkb -p $target -d 3
try user-wall $user $record none.tkb --mode wall -p $target -d 1
kill $target
sysctl -w kernel.perf_event_paranoid=3
try user $user $record user.tkb /shapes plain 3
try block $user /bin/env TMPDIR=/out PYTHONPATH=/site /usr/bin/python3 /spin.py block.tkb

stty -F /dev/ttyS1 raw; tar c . >/dev/ttyS1; sleep 1; poweroff -f
"""
SPIN = """
import sys
def spin():
    for n in range(10**7): pass
if sys.argv[1:]:
    import takibi
    spin = takibi.profile(sys.argv[1])(spin)
spin()
"""


def add_python(root):
    """With the standard library, and the wheel's package."""
    library = Path(pythons.SYSTEM.config("LIBDEST"))
    (ctypes,) = library.glob("lib-dynload/_ctypes.*")
    shutil.copytree(
        library, root / library.relative_to("/"), ignore=shutil.ignore_patterns("config-*")
    )
    containers.make_root({"/usr/bin/python3": pythons.SYSTEM.program, str(ctypes): ctypes}, root)
    (wheel,) = (ROOT / "build").glob(f"takibi-{VERSION}-*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", root / "site", wheel)
    (root / "spin.py").write_text(SPIN)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    build = Builder(folder)
    programs = {
        "/bin/busybox": "/bin/busybox",
        "/setpriv": shutil.which("setpriv"),
        "/takibi": STATIC,
        "/shapes": build("shapes.c"),
        "/handover": build("handover.c"),
        "/ruby": SYSTEM.program,
        **{f"/{name}": SCRIPTS / name for name in ("names.rb", "clock.rb")},
    }
    root = containers.make_root(programs, folder / "root")
    add_python(root)
    for name in ("proc", "sys", "dev"):
        (root / name).mkdir()
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio -o -H newc >../initramfs", cwd=root)
    run(
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", 2, "-m", 1024),
        *("-nodefaults", "-display", "none", "-no-reboot"),
        *("-kernel", ROOT / "build/kernel/vmlinuz", "-initrd", "initramfs"),
        *(
            "-append",
            "console=ttyS0 panic=-1",
            "-serial",
            "file:console",
            "-serial",
            "file:out.tar",
        ),
        cwd=folder,
        timeout=900,
        stdin=subprocess.DEVNULL,
    )
    assert tarfile.is_tarfile(folder / "out.tar"), (folder / "console").read_text()[-3000:]
    (folder / "out").mkdir()
    run("tar", "-xf", folder / "out.tar", "-C", folder / "out")
    return folder / "out"


def said(out, name, status=0):
    text = (out / f"{name}.txt").read_text()
    assert text.endswith(f"status {status}\n"), text
    return text


def recorded(out, name, sampler):
    said(out, name)
    recording = Recording(out / f"{name}.tkb")
    assert recording.summary["sampler"] == sampler
    return recording


def test_the_verifier_takes_the_bpf_program(out):
    recording = recorded(out, "root", "bpf")

    assert re.match(r"6\.", said(out, "kernel"))
    assert re.search("^bpf +works$", said(out, "root-doctor"), re.M)
    assert recording.count("makes_system_calls") > 100
    assert recording.count("do_syscall_64") > 10
    assert_whole(recording)


def test_wall_time(out):
    assert recorded(out, "wall", "bpf").count("hrtimer_nanosleep") > 300


def test_wakers_by_a_kprobe(out):
    """This kernel has no tracepoint for a thread that gets a CPU back."""
    right, whole = woken_from(
        recorded(out, "wakers", "bpf"), "awaits_first", "server", "ends_first"
    )

    assert right > 20
    assert_at_least(right, whole, 0.99)


def test_ruby(out):
    recording = recorded(out, "ruby", "bpf")

    assert recording.count("Shop::Cart#overridden") > 100


def test_python(out):
    assert recorded(out, "python", "bpf").count("spin") > 100


def test_a_block_of_python_under_yama(out):
    assert recorded(out, "block", "ptrace").count("spin") > 100


def test_cgroup_v2(out):
    recording = recorded(out, "cgroup", "bpf")

    assert recording.count("plain") > 100
    assert recording.count("recursion") == 0
    said(out, "agent")
    assert min(map(Recording(out / "folder").count, ["plain", "recursion"])) > 50


def test_a_user_launches_with_ptrace_under_paranoid_3(out):
    verdict = said(out, "user-doctor")

    assert re.search("^perf +no: kernel.perf_event_paranoid is 3", verdict, re.M)
    assert "will use ptrace" in verdict
    assert recorded(out, "user", "ptrace").count("plain") > 100


def test_yama_forbids_attaching_and_the_advice_is_enough(out):
    for text in (said(out, "user-doctor-p", 1), said(out, "user-attach", 125)):
        assert "kernel.yama.ptrace_scope is 1" in text
        assert "sysctl kernel.perf_event_paranoid=2" in text
    assert recorded(out, "user-perf", "perf").count("plain") > 100
    assert "kernel.yama.ptrace_scope is 1" in said(out, "user-wall", 125)
