"""A target is untrusted, and takibi may be root. docs/security.md states what these check."""

import os
import re
import shutil
from pathlib import Path

import containers
import pytest
from rubies import SYSTEM
from support import PROGRAMS, TAKIBI, Recording, assert_enough, data_in_viewer, record, run, takibi

pytestmark = pytest.mark.usefixtures("root")
NOBODY = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
SPIN = "for (volatile long i = 0; i < 150000000; i++) {}"


def write_source(path, text, mode=0o644, folder_mode=0o755):
    path = Path(path).resolve()
    path.parent.mkdir(exist_ok=True)
    path.parent.chmod(folder_mode)
    path.write_text(f"{text}\n" * 9)
    path.chmod(mode)
    return path


def compile_naming(paths):
    """A program whose debug information says that it was written in these files."""
    lines = "".join(f'#line 3 "{path}"\n{SPIN}\n' for path in paths)
    Path("liar.c").write_text(f"int main(void) {{\n{lines}}}\n")
    run("gcc", "-g", "liar.c", "-o", "liar")
    return Path("liar").resolve()


@pytest.fixture
def traps():
    """One file that anyone may read, and each way to one that only root may."""
    Path("link.c").symlink_to(write_source("linked.c", "secret", 0o600))
    Path("disguised.c").symlink_to(write_source("passwords", "secret"))
    os.mkfifo("fifo.c")
    return [
        write_source("open.c", "harmless"),
        write_source("private.c", "secret", 0o600),
        write_source("for_group.c", "secret", 0o640),
        write_source("closed/inside.c", "secret", folder_mode=0o700),
        *(Path(name).absolute() for name in ("link.c", "disguised.c", "fifo.c")),
    ]


def assert_only_harmless():
    """Both as it is recorded, and when root reads the recording later."""
    takibi("report", "-o", "later.html", extra_groups=[0])
    for page in ("takibi.html", "later.html"):
        assert "harmless" in str(data_in_viewer(page))
        assert "secret" not in str(data_in_viewer(page))
    listing = takibi("report", "--source", "main>?$").stdout
    assert "private." in listing
    assert "secret" not in listing


@pytest.mark.parametrize(
    "start",
    [["--user", "nobody", "--"], NOBODY, ["sh", "-c", '"$@"; true', "sh", *NOBODY]],
    ids=["--user", "exec", "child"],
)
def test_debug_information_discloses_nothing(traps, start):
    record(*start, compile_naming(traps), extra_groups=[0])

    assert_only_harmless()


def test_nor_does_the_name_of_a_ruby_file():
    paths = [write_source("open.rb", "harmless"), write_source("private.rb", "secret", 0o600)]
    script = "ARGV.each { eval('n = 0; n += 1 while n < 9_000_000', nil, _1, 3) }"
    record(*NOBODY, SYSTEM.program, "-e", script, *paths)

    assert_only_harmless()


def test_what_the_target_may_read_is_shown():
    own = write_source("home/own.c", "harmless", 0o600, 0o700)
    for path in (own, own.parent):
        shutil.chown(path, "nobody")
    record("--user", "nobody", compile_naming([own]))

    assert "harmless" in str(data_in_viewer())


def test_another_user_reads_only_what_all_may(as_nobody):
    """The reader may read more than the target could."""
    own = write_source("own.c", "secret", 0o600)
    shutil.chown(own, "nobody")
    record("--user", "daemon", compile_naming([own, write_source("open.c", "harmless")]))
    listing = run("./takibi", "report", "--source", "main", **as_nobody).stdout

    assert "harmless" in listing
    assert "secret" not in listing


def test_a_container_cannot_name_the_hosts_files():
    outside = write_source("outside.c", "secret")
    root = containers.make_root({"/liar": compile_naming(["/inside.c", "/link.c", outside] * 99)})
    write_source(root / "inside.c", "harmless")
    (root / "link.c").symlink_to(outside)
    with containers.running("--network", "none", "--rootfs", root, "/liar") as name:
        record("--container", name, "-d", 2)

    assert "harmless" in str(data_in_viewer())
    assert "secret" not in str(data_in_viewer())
    listing = takibi("report", "--source", "main").stdout
    assert "outside.c (not found" in listing
    listing = takibi("report", "--source", "main", "--source-dir", root).stdout
    assert "harmless" in listing
    assert "secret" not in listing


def test_nor_can_one_that_the_command_starts():
    outside = write_source("outside.c", "secret")
    record("chroot", containers.make_root({"/liar": compile_naming([outside])}), "/liar")

    assert "outside.c" in str(data_in_viewer())
    assert "secret" not in str(data_in_viewer())


@pytest.mark.parametrize("trap", ["fifo", "link"])
def test_traps_in_its_root_neither_block_nor_mislead(sampler, build, trap):
    """Each file that takibi looks for there is a FIFO, or a link to the right file on the host."""
    whole = build("shapes.c", "-g")
    run("objcopy", "--only-keep-debug", whole, "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", whole, "program")
    build_id = run("readelf", "-n", "program").stdout.partition("Build ID: ")[2].split()[0]
    write_source("map", "0 7fffffffffff misleading")
    root = containers.make_root({"/program": Path("program").resolve()})
    for inside, outside in {
        "program.debug": "program.debug",
        f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug": "program.debug",
        "tmp/perf-1.map": "map",
    }.items():
        (root / inside).parent.mkdir(parents=True, exist_ok=True)
        if trap == "fifo":
            os.mkfifo(root / inside)
        else:
            (root / inside).symlink_to(Path(outside).resolve())
    command = ["unshare", "--pid", "--fork", "chroot", root, "/program", "generated_code", 0.5]
    recording = record("--sampler", sampler, "-F", 999, *command)

    assert_enough(recording.count("[jit]"), 100)
    assert recording.count("main") == recording.count("misleading") == 0


@pytest.mark.parametrize("mode", [0o644, 0o600, None], ids=["open", "private", "fifo"])
def test_split_debug_information_is_read_in_its_root_with_its_rights(mode):
    run(
        "gcc",
        "-O2",
        "-g",
        "-gsplit-dwarf",
        f"-fdebug-prefix-map={os.getcwd()}=/",
        "-c",
        PROGRAMS / "inlined.c",
    )
    run("gcc", "inlined.o", "-o", "program")
    root = containers.make_root({"/program": Path("program").resolve()})
    if mode:
        Path("inlined.dwo").rename(root / "inlined.dwo").chmod(mode)
    else:
        os.mkfifo(root / "inlined.dwo")
    recording = record("chroot", "--userspec=65534:65534", root, "/program")

    assert_enough(recording.count("solid"), 100)
    assert bool(recording.count("innermost")) == (mode == 0o644)


@pytest.mark.parametrize(
    "link", ["/kept/symbols", "../../../../../../../../../kept/symbols", "HOST", "LOOP"]
)
def test_links_stay_in_the_root_without_openat2(build, link):
    """systemd refuses that call to a unit. Here strace does."""
    program = build("inlined.c", "-g", "-static")
    root = containers.make_root({"/program": program})
    digits = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", program).stdout).groups()
    place = root / "usr/lib/debug/.build-id/{}/{}.debug".format(*digits)
    place.parent.mkdir(parents=True)
    place.symlink_to({"HOST": program, "LOOP": place.name}.get(link, link))
    (root / "real").mkdir()
    (root / "kept").symlink_to("./tmp/../real")
    shutil.copy(program, root / "real/symbols")
    run("strip", root / "program")
    refusing = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        "calls",
        "-e",
        "trace=openat2",
        "-e",
        "inject=openat2:error=ENOSYS",
    ]
    run(
        *refusing,
        TAKIBI,
        "record",
        "chroot",
        root,
        "/program",
        env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},
    )

    assert "INJECTED" in Path("calls").read_text()
    assert bool(Recording().count("innermost")) == link.endswith("symbols")
