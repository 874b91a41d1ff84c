"""Debian for arm64 under QEMU, and building programs for it."""

import contextlib
import lzma
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from support import PROGRAMS, ROOT, Builder, Recording, run

BUILD = ROOT / "build/arm64"
SYSROOT = BUILD / "sysroot"
STATIC = BUILD / "takibi-static"
MODULES = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p"]
AS_USER = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
# The checkout and the tests' folder are at the same paths as outside. A line on the console names a
# script to run: in dash, since busybox's shell prefers its own commands to Debian's.
INIT = """#!/busybox sh
/busybox --install -s /
export PATH=/
mount -t devtmpfs none /dev
for module in /modules/*; do insmod $module; done
until mount -t ext4 /dev/vda /root; do sleep 1; done
cd /root
mkdir -p proc sys dev busybox
mount -t proc none proc; mount -t sysfs none sys; mount -t devtmpfs none dev
mount -t cgroup2 none sys/fs/cgroup; mount -t tmpfs none tmp; chmod 755 .
mkdir -p ./{checkout} ./{folder}
mount -t 9p -o trans=virtio,msize=524288,ro,cache=loose checkout ./{checkout}
mount -t 9p -o trans=virtio,msize=524288,cache=mmap folder ./{folder}
exec switch_root . /bin/busybox sh -c '
  /bin/busybox --install -s /busybox
  export PATH=/usr/bin:/usr/sbin:/usr/lib/jvm/default-java/bin:/busybox LANG=C.UTF-8 HOME=/tmp
  sysctl -qw kernel.perf_event_paranoid=2
  ip link set lo up
  cp {takibi} /usr/bin/takibi
  : >{folder}/ready
  while read -r job; do
    (dash $job.sh >$job.out 2>$job.err; echo $? >$job.status) </dev/null &
  done'
"""


class CrossBuilder(Builder):
    @staticmethod
    def command(compiler, source, flags, program):
        if compiler == "go":
            settings = ["GOARCH=arm64", "CGO_ENABLED=1", f"CC={BUILD}/cc"]
            return ["env", *settings, *Builder.command("go", source, flags, program)]
        if compiler == "musl":
            library = SYSROOT / "usr/lib/aarch64-linux-musl"
            headers = SYSROOT / "usr/include/aarch64-linux-musl"
            flags = [
                *flags,
                "-static",
                "-nostdlibinc",
                "-isystem",
                headers,
                f"-B{library}",
                f"-L{library}",
            ]
        return Builder.command(BUILD / "cc", source, flags, program)


class Guest:
    def __init__(self, release, folder):
        self.release = release
        self.folder = Path(folder)
        self.build = CrossBuilder(self.folder)

    def wait_for(self, path, seconds):
        deadline = time.monotonic() + seconds
        while not (path.exists() and (path.suffix != ".status" or path.read_text())):
            console = (self.folder / "console.out").read_text(errors="replace")
            assert time.monotonic() < deadline, console[-3000:]
            assert "Kernel panic" not in console, console[-3000:]
            time.sleep(0.1)

    def shell(self, script, status=0, timeout=600):
        """It starts in an empty folder. The files that it leaves there are then in `done.folder`."""
        job = self.folder / f"job-{time.monotonic_ns()}"
        job.mkdir()
        job.with_suffix(".sh").write_text(
            f"mkdir -m 777 /tmp/{job.name}; cd /tmp/{job.name}\n(\n{script}\n)\n"
            f"status=$?; cp -r . {job}; rm -r $PWD; exit $status\n"
        )
        (self.folder / "console.in").write_text(f"{job}\n")
        self.wait_for(job.with_suffix(".status"), timeout)
        code, out, err = (
            job.with_suffix(end).read_text(errors="replace") for end in (".status", ".out", ".err")
        )
        done = subprocess.CompletedProcess(script, int(code), out, err)
        done.folder = job
        print(err)
        assert status in (None, done.returncode), f"exit {done.returncode}: {err}"
        return done

    def run(self, *words, **options):
        return self.shell(shlex.join(map(str, words)), **options)

    def record(self, *words, as_user=False, **options):
        """It is read outside, on the other CPU."""
        done = self.run(
            *AS_USER * as_user, "takibi", "record", "-o", "takibi.tkb", *words, **options
        )
        return Recording(done.folder / "takibi.tkb", done=done)


def write_initramfs(release, folder):
    boot, root = BUILD / release / "boot", folder / "initramfs"
    (version,) = (path.name for path in (boot / "lib/modules").iterdir())
    for name in ("modules", "dev", "root"):
        (root / name).mkdir(parents=True)
    run("depmod", "-b", boot, version)
    listed = run("modprobe", "-d", boot, "-S", version, "-D", "-a", *MODULES).stdout.splitlines()
    paths = dict.fromkeys(Path(line.split()[1]) for line in listed if line.startswith("insmod"))
    for number, path in enumerate(paths):
        data = path.read_bytes()
        (root / f"modules/{number:02}.ko").write_bytes(
            lzma.decompress(data) if path.suffix == ".xz" else data
        )
    shutil.copy(boot / "usr/bin/busybox", root)
    (root / "init").write_text(INIT.format(checkout=ROOT, folder=folder, takibi=STATIC))
    (root / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio -o -H newc >../initrd", cwd=root)
    return boot / f"boot/vmlinuz-{version}"


@contextlib.contextmanager
def booted(release, folder):
    """Its CPU has pointer authentication, by an algorithm that is quick to emulate."""
    kernel = write_initramfs(release, folder)
    run("mkfifo", folder / "console.in")
    (folder / "console.out").touch()
    shares = {"checkout": f"{ROOT},readonly=on", "folder": folder}
    command = [
        *("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve128=on"),
        *("-smp", "2", "-m", "3072", "-nodefaults", "-display", "none", "-no-reboot"),
        *("-kernel", kernel, "-initrd", folder / "initrd", "-serial", f"pipe:{folder}/console"),
        *("-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests"),
        *("-drive", f"file={BUILD / release}/disk,format=raw,if=virtio,snapshot=on"),
    ]
    for tag, path in shares.items():
        command += [
            "-virtfs",
            f"local,mount_tag={tag},security_model=none,multidevs=remap,path={path}",
        ]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
        try:
            guest = Guest(release, folder)
            guest.wait_for(folder / "ready", 300)
            yield guest
        finally:
            qemu.kill()


def script(language, name):
    return PROGRAMS / language / name
