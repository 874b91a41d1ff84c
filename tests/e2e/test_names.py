"""Names, from every place that they can be kept in."""

import os
import re
import resource
import shutil
import socket
import struct
from pathlib import Path

import pytest
from support import (
    C_START,
    PROGRAMS,
    TAKIBI,
    Recording,
    assert_enough,
    entry_frame,
    record,
    run,
    samples_so_far,
    takibi,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("root")
INLINED_PATH = (*C_START, "solid", "dissolved", "innermost")


def line_of(mark):
    lines = (PROGRAMS / "inlined.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


@pytest.fixture
def stripped(build):
    """./program without symbols, and its debug information in ./kept/program.debug."""
    shutil.copy(build("inlined.c", "-g"), "program")
    os.mkdir("kept")
    run("objcopy", "--only-keep-debug", "program", "kept/program.debug")
    run("strip", "program")
    return "./program"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-gdwarf-5"),
        ("gcc", "-gdwarf-4"),
        ("gcc", "-g -gz=zlib"),
        ("gcc", "-g -flto"),
        ("gcc", "-g -gsplit-dwarf"),
        ("gcc", "-g -Wl,--compress-debug-sections=zstd"),
        ("clang", "-gdwarf-5"),
        ("clang", "-gdwarf-4"),
        ("clang", "-gline-tables-only"),
    ],
)
def test_inlined_frames_and_lines(build, compiler, flags):
    recording = record("--", build("inlined.c", *flags.split(), compiler=compiler))
    lines = [
        f"{name}:{line_of(mark)}"
        for name, mark in [
            ("main", "calls solid"),
            ("solid", "calls dissolved"),
            ("dissolved", "calls innermost"),
            ("innermost", "spins"),
        ]
    ]

    recording.assert_path(*INLINED_PATH)
    hottest = max(recording.stacks, key=lambda stack: stack.count)
    assert hottest.annotated[-3:] == ["solid", "dissolved_[i]", "innermost_[i]"]
    assert max(recording.viewed("--lines").stacks, key=lambda s: s.count).frames[-4:] == lines


def test_stripped_code_is_named_by_where_its_functions_start(stripped):
    addresses = {
        name: int(address, 16)
        for address, _, name in re.findall(
            r"^(\w+) (\w) (\w+)$", run("nm", "kept/program.debug").stdout, re.M
        )
    }
    recording = record("--", stripped)

    recording.assert_path(
        entry_frame(stripped),
        *C_START[1:3],
        *(f"program+{addresses[name]:#x}" for name in ("main", "solid")),
    )
    assert "--debug-dir" in recording.done.stderr


def test_debug_dir_names_a_recording_later(stripped, build):
    recording = record("--", stripped)
    os.unlink("program")
    os.mkdir("other")
    shutil.copy(build("shares.c", "-g"), "other/program.debug")

    recording.viewed("--debug-dir", ".").assert_path(*INLINED_PATH)
    assert "no file in other" in takibi("report", "--debug-dir", "other").stderr
    assert "cannot read the folder" in takibi("report", "--debug-dir", "nowhere", status=1).stderr
    takibi("report", "--debug-dir", "kept", "-o", "takibi.tkb")
    recording.viewed().assert_path(*INLINED_PATH)


@pytest.mark.parametrize("place", ["program.debug", ".debug/program.debug"])
def test_debuglink(stripped, place):
    os.renames("kept/program.debug", place)
    run("objcopy", f"--add-gnu-debuglink={place}", stripped)

    record("--", stripped).assert_path(*INLINED_PATH)


def test_a_debug_file_of_another_build_is_not_believed(stripped, build):
    run("objcopy", "--add-gnu-debuglink=kept/program.debug", stripped)
    shutil.copy(build("shares.c", "-g"), "program.debug")

    hottest = max(record("--", stripped).stacks, key=lambda stack: stack.count)
    assert hottest.frames[-1].startswith("program+0x")


def test_a_debug_file_that_the_target_may_not_read_is_left_alone(stripped):
    os.rename("kept/program.debug", "program.debug")
    run("objcopy", "--add-gnu-debuglink=program.debug", stripped)
    os.chmod("program.debug", 0o600)

    assert not record("--user", "nobody", "--", stripped).count("solid")
    os.chmod("program.debug", 0o644)
    assert record("--user", "nobody", "--", stripped).count("solid")


def test_debug_file_by_build_id(stripped):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", stripped).stdout)[1]
    os.renames("kept/program.debug", f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    script = f"mount --bind debug /usr/lib/debug && exec {stripped}"
    recording = record("--", "unshare", "--mount", "sh", "-c", script)

    recording.assert_path(*INLINED_PATH)


def test_gnu_debugdata(stripped):
    run("objcopy", "--strip-debug", "kept/program.debug", "symbols")
    run("xz", "symbols")
    run("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", stripped)

    record("--", stripped).assert_path(*C_START, "solid")


def test_dwz(build):
    for name in ("program", "twin"):
        shutil.copy(build("inlined.c", "-g"), name)
    run("dwz", "-m", "common.debug", "program", "twin")

    record("--", "./program").assert_path(*INLINED_PATH)


def test_debuginfod(stripped, spawn, folder):
    """A server on loopback that answers as debuginfod does, which itself listens everywhere."""
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", stripped).stdout)[1]
    os.renames("kept/program.debug", f"served/buildid/{build_id}/debuginfo")
    server = spawn("python3", "-um", "http.server", "-b", "127.0.0.1", "-d", "served", 0)
    url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
    settings = {
        "DEBUGINFOD_URLS": url,
        "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
        "no_proxy": "*",
    }

    record("--", stripped, env=os.environ | settings).assert_path(*INLINED_PATH)


@pytest.mark.parametrize(("compiler", "flags"), [("g++", "-g0"), ("g++", "-g"), ("clang++", "-g")])
def test_cxx(build, compiler, flags):
    recording = record("--", build("mangled.cpp", flags, compiler=compiler))

    recording.assert_path(*C_START, "shop::Till::operator()", "shop::Basket<long>::total")


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)], ids=["default", "v0"])
def test_rust(build, flags):
    recording = record("--", build("busy.rs", *flags, compiler="rustc"))
    names = {name for stack in recording.stacks for name in stack.frames}

    assert names & {"busy::ledger::Ledger::balance", "<busy::ledger::Ledger>::balance"}
    assert not [name for name in names if re.search(r"^_ZN|^_R[A-Z]|::h[0-9a-f]{16}$", name)]


def test_stripped_go(build):
    recording = record("--", build("busy.go", "-ldflags=-s -w", compiler="go"))
    frames = recording.summary["frames"]

    assert recording.paths_to("main.(*Ledger).Balance") >= {
        ("runtime.goexit", "main.main.func1", "main.(*Ledger).Balance")
    }
    assert any("main.row_[i]" in stack.annotated for stack in recording.stacks)
    assert frames["named"] / frames["total"] > 0.99


@pytest.mark.parametrize(
    "flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold", "-Wl,-z,ibtplt"]
)
def test_plt_stubs(build, flags):
    recording = record("--", build("shapes.c", "-fno-builtin", flags), "calls_libc", 0.4)

    assert recording.paths_to("labs@plt") == {(*C_START, "calls_libc", "labs@plt")}


def test_a_recording_needs_nothing_but_itself(build):
    shutil.copy(build("inlined.c", "-g"), "program")
    recording = record("--", "./program")
    Path("program").unlink()

    recording.assert_path(*INLINED_PATH)


@pytest.mark.thorough
def test_a_server_that_never_answers_holds_nothing_up(build, spawn, folder):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
            "no_proxy": "*",
        }
        script = f"{build('inlined.c', '-g')}; sleep 600"
        recorder = spawn(TAKIBI, "record", "sh", "-c", script, env=os.environ | settings)
        wait_until(lambda: samples_so_far() and Recording().count("innermost") > 100)
        recorder.terminate()
        wait_until(lambda: os.path.exists("takibi.html"))


@pytest.mark.thorough
def test_a_silent_server_is_asked_once_and_named(stripped, folder):
    """The library alone would wait 90 s, three times for each binary."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        settings = {
            "DEBUGINFOD_URLS": f"http://me:hunter2@{address}/t0ken",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
            "no_proxy": "*",
        }
        script = f"{stripped}; ls -R /usr/lib >/dev/null"
        recording = record("sh", "-c", script, env=os.environ | settings, timeout=80)

    assert recording.done.stderr.count(f"gave up on debuginfod at {address},") == 1
    assert not re.search("hunter2|t0ken", str(recording.summary["warnings"]))
    assert len(list(folder.glob("cache/*/"))) <= 1


@pytest.mark.parametrize("temporary", ["here", "none", "limited"])
def test_debug_information_too_large_for_memory(root, temporary):
    """40 MB of strings that nothing refers to come before those that are needed."""
    Path("here").mkdir()
    Path("filler.s").write_text(
        '.section .debug_str,"",@progbits\n.fill 40000000,1,65\n.byte 0\n'
        '.section .note.GNU-stack,"",@progbits\n'
    )
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "filler.s", PROGRAMS / "gaps.c", "-o", "gaps")
    Path("limited").mkdir()
    most = 20 << 20 if temporary == "limited" else resource.RLIM_INFINITY
    recording = record(
        *("./gaps", 0.3, 10),
        env={**os.environ, "TMPDIR": temporary},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
    )

    assert any(
        re.match(r"lost_in:\d", n) for s in recording.viewed("--lines").stacks for n in s.frames
    )
    assert_enough(recording.count("seconds_on"), 20)
    assert os.listdir("here") == []


def test_a_unit_that_the_list_of_ranges_leaves_out():
    """gcc lists its units in .debug_aranges, and clang does not."""
    Path("other.c").write_text("int other(int n) { return n + 1; }")
    run("gcc", "-g", "-c", "other.c")
    run("clang", "-O2", "-g", "-D_GNU_SOURCE", "other.o", PROGRAMS / "inlined.c", "-o", "mixed")

    record("./mixed").assert_path(*INLINED_PATH)


@pytest.mark.parametrize("codec", ["zlib", "zstd"])
def test_a_long_compressed_section(codec):
    Path("filler").write_text(os.urandom(1 << 20).hex())
    Path("filler.s").write_text(
        '.section .debug_str,"",@progbits\n.incbin "filler"\n.byte 0\n'
        '.section .note.GNU-stack,"",@progbits\n'
    )
    flags = ["-O2", "-g", "-D_GNU_SOURCE", f"-Wl,--compress-debug-sections={codec}"]
    run("gcc", *flags, "filler.s", PROGRAMS / "inlined.c", "-o", "whole")
    record("./whole").assert_path(*INLINED_PATH)

    # Its header claims a byte more than there is.
    headers = run("readelf", "-SW", "whole").stdout
    size_at = int(re.search(r"\.debug_str +PROGBITS +\w+ (\w+)", headers)[1], 16) + 8
    data = bytearray(Path("whole").read_bytes())
    struct.pack_into("Q", data, size_at, struct.unpack_from("Q", data, size_at)[0] + 1)
    Path("whole").write_bytes(data)
    damaged = record("./whole")
    damaged.assert_path(*C_START, "solid")
    assert ".debug_str does not decompress" in damaged.done.stderr
