"""The stacks that bpftrace, bcc and DTrace print."""

import re
from pathlib import Path

import pytest
from breadth import BREADTH
from needs import prepare
from perfs import counts, shared
from support import Recording, run, takibi

KERNEL = "    vfs_read+9\n    entry_SYSCALL_64_after_hwframe+118\n"
USER = "    read+14\n    main+9\n"
JOINED = "main;read;entry_SYSCALL_64_after_hwframe_[k];vfs_read_[k]"


def read(text, *options):
    Path("in").write_text(text, newline="")
    return Recording("in", *options)


def stacks_in(text, *options):
    """Without their threads."""
    recording = read(text, *options)
    folded = takibi("report", recording.path, "--annotate", "-o", "-", *options).stdout
    return counts(re.sub("^shop;", "", folded, flags=re.M))


@pytest.mark.parametrize("name", ["bpftrace-stacks.txt", "bcc-profile.txt"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n\n"])
def test_cases(name, ending):
    text = shared(f"cases/inputs/{name}").read_text().replace("\n", ending)

    assert stacks_in(text) == {"main;serve;add_up": 70, "main;parse": 30}


@pytest.mark.parametrize(
    "key",
    [f"shop, \n{KERNEL}, \n{USER}", f"\n{USER}, shop, \n{KERNEL}", f"\n{KERNEL}, \n{USER}, shop"],
)
def test_bpftraces_keys_in_any_order(key):
    text = f"Attaching 2 probes...\n^C\n\n@[{key}]: 3\n"

    assert stacks_in(text, "--thread", "shop") == {JOINED: 3}


def test_a_kernel_stack_that_is_cut_goes_where_the_others_do():
    text = f"@[\n{USER}, \n    copy+1\n]: 1\n@[\n{USER}, \n{KERNEL}]: 2\n"

    assert stacks_in(text) == {"main;read;copy_[k]": 1, JOINED: 2}


def test_each_map_of_stacks_is_an_event():
    text = (
        "@all: 9\n@by_name[shop]: 9\n@bytes[, 7]: 1\n"
        "@bytes[\n\t7fe07711cc43 _ZN4shop4readEv+35 (/lib/libshop.so)\n\t0x401a10\n, 7]: 4096\n"
        f"@calls[\n{USER}]: 2\n"
    )
    summary = read(text).summary

    assert [(e["name"], e["weight"]) for e in summary["events"]] == [("bytes", 4097), ("calls", 2)]
    assert (summary["functions"][0]["name"], summary["functions"][0]["binary"]) == (
        "shop::read",
        "/lib/libshop.so",
    )
    assert read(text, "--label", "key=7").summary["weight"] == 4097


def test_histograms_are_refused():
    Path("in").write_text(f"@[\n{USER}]: \n[4, 8)    3 |@@@@|\n")

    assert "plain count" in takibi("report", "in", status=1).stderr


@pytest.mark.parametrize("between", ["", "    --\n"])
def test_bccs_time_off_the_cpu(between):
    frames = re.sub(r"\+\d+", "", KERNEL + between + USER)
    text = (
        "Tracing off-CPU time (us) of PID 7 by user + kernel stack for 5 secs.\n\n"
        f"{frames}    -                shop (7)\n        2500\n\n"
    )
    summary = read(text, "--process", 7).summary

    assert stacks_in(text) == {JOINED: 2_500_000}
    assert (summary["states"]["blocked"], summary["duration_ns"]) == (2_500_000, 5 * 10**9)


def test_dtrace():
    frame = " " * 14
    text = (
        "CPU     ID                    FUNCTION:NAME\n  0  64091                :tick-60s \n\n"
        f"  shop        \n{frame}zfs`zfs_read+0x1f\n{frame}unix`sys_syscall+0x17a\n\n"
        f"{frame}libc.so.1`read+0xa\n{frame}shop`0x401a10\n{frame}shop`main+0x20\n{frame}  12\n"
    )

    assert stacks_in(text, "--thread", "shop") == {
        "main;shop+0x401a10;read;sys_syscall_[k];zfs_read_[k]": 12
    }


def test_a_last_stack_without_its_count_is_told():
    Path("in").write_text(f"@[\n{USER}]: 2\n@[\n{USER}")

    assert "last stack has no count" in takibi("report", "in").stderr


@pytest.mark.unsanitized
def test_limit():
    Path("in").write_text(f"@[\n{USER}]: 2\n@[\n" + "    f+1\n" * 1_000_001 + "]: 1\n")

    assert "1,000,000 frames" in takibi("report", "in", status=1).stderr


@pytest.mark.skipif(BREADTH != "cross", reason="it needs bpftrace, which only --full installs")
def test_what_bpftrace_counts(root, build, spawn):
    prepare("bpftrace")
    target = spawn(build("shares.c", "-fno-omit-frame-pointer", name="shop"), 60)
    text = run(
        "bpftrace",
        "-e",
        f"profile:hz:499 /pid == {target.pid}/ {{ @[comm, kstack, ustack] = count(); "
        "@total = count(); } interval:s:1 { exit(); }",
    ).stdout
    heavy = re.findall(r"^ +heavy\+\d+\n(?:[^\]].*\n)*\]: (\d+)", text, re.M)
    recording = read(text)

    assert recording.count(thread="shop") == int(re.search(r"@total: (\d+)", text)[1])
    assert recording.count("heavy") == sum(map(int, heavy)) > 0
