"""Our own readers of binaries against other people's, on real libraries."""

import re

import pytest
from breadth import BREADTH
from support import BUILD, ROOT, need, prepare, run

ORACLE = BUILD / "tests" / "oracle"
ARM64_LIBRARIES = ROOT / "build/arm64/sysroot/usr/lib/aarch64-linux-gnu"

on_each_cpu = pytest.mark.parametrize("cpu", ["host", "arm64"])


def library(name, cpu="host"):
    if cpu == "host":
        return run("gcc", f"-print-file-name={name}").stdout.strip()
    need(BREADTH != "once" or ARM64_LIBRARIES.exists(), "only --ci installs arm64's libraries")
    prepare("arm64_compiler")
    return ARM64_LIBRARIES / name


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libpthread.so.0"])
@on_each_cpu
def test_unwind_rules_agree_with_libdw(name, cpu):
    compared = int(run(ORACLE, "cfi", library(name, cpu)).stdout)

    assert compared > (0 if "pthread" in name else 10000)


def test_debug_frame_agrees_with_libdw(build):
    program = build("shapes.c", "-fno-asynchronous-unwind-tables", "-g")

    assert int(run(ORACLE, "cfi", program).stdout) > 100


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6"])
def test_instruction_lengths_agree_with_objdump(name):
    listing = run("objdump", "-d", "-w", "-j", ".text", library(name)).stdout
    # objdump joins fwait, an instruction of its own, to the one that follows.
    codes = {
        c
        for c in re.findall(r"^ +\w+:\t([0-9a-f ]+?) *\t(?!\(bad)", listing, re.M)
        if c[:2] != "9b"
    }
    # AMD's retired XOP set, which libm still has a few routines for, is not decoded.
    codes = sorted(code for code in codes if not code.startswith("8f e"))
    lengths = run(ORACLE, "decode", input="\n".join(codes) + "\n").stdout.split()

    assert len(codes) > 10000
    assert [c for c, n in zip(codes, lengths, strict=True) if len(c.split()) != int(n)] == []


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6"])
@on_each_cpu
def test_rules_from_machine_code_agree_with_the_compilers(name, cpu):
    right, wrong, unknown = map(int, run(ORACLE, "analysis", library(name, cpu)).stdout.split())

    assert wrong < right / 200
    assert unknown < right / 10


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlines_and_lines_agree_with_llvm(build, compiler):
    program = build("libc_user.c", "-g", "-O3", compiler=compiler)
    addresses = re.findall(
        r"^ +([0-9a-f]+):\t", run("objdump", "-d", "-j", ".text", program).stdout, re.M
    )
    text = "".join(f"0x{address}\n" for address in addresses)
    ours = run(ORACLE, "names", program, input=text).stdout.split("\n\n")
    theirs = run("llvm-symbolizer", "-e", program, input=text).stdout.split("\n\n")
    theirs = [re.sub(r"^/.*/|:\d+$", "", answer, flags=re.M) for answer in theirs]
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if re.search(r"\.[ch]:[1-9]", b)]
    # Padding between functions has a line but no function.
    pairs = [(a, b) for a, b in pairs if "??" not in a]

    assert len(pairs) > 100
    assert [(a, b) for a, b in pairs if a != b] == []


@pytest.mark.everywhere
@pytest.mark.unsanitized
def test_lines_agree_with_python(python, build):
    sources = [ROOT / "src" / name for name in ("runtime/python/lines.c", "base/vec.c")]
    decoder = build("python/line_at.c", "-shared", "-fPIC", f"-I{ROOT}/src", *sources)

    assert int(run(*python.command("lines.py", decoder)).stdout) > 1000
