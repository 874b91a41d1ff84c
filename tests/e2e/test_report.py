"""`report`, the command line as a whole, and recordings that are not as they should be."""

import json
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest
from support import ROOT, Recording, takibi
from tkb import Tkb


@pytest.fixture
def made():
    """Ten samples: main;work;work;leaf 6 times, main;work 3 times, and main;other once."""
    tkb = Tkb()
    tkb.add_samples("app", ["main", "work", "work", "leaf"], 6)
    tkb.add_samples("app", ["main", "work"], 3, tid=8)
    tkb.add_samples("helper", ["main", "other"], 1, tid=9)
    tkb.write("takibi.tkb")


def functions(*options):
    rows = json.loads(takibi("report", "--json", *options).stdout)["functions"]
    return [(row["name"], row["self"], row["total"]) for row in rows]


@pytest.mark.usefixtures("made")
class TestOnAMadeUpRecording:
    def test_self_and_total(self):
        assert functions() == [("leaf", 6, 6), ("work", 3, 9), ("other", 1, 1), ("main", 0, 10)]
        assert functions("--sort", "total", "-n", 2) == [("main", 0, 10), ("work", 3, 9)]
        assert re.search(r"30\.0% ±\S+ +90\.0% ±\S+ +work", takibi("report").stdout)

    @pytest.mark.parametrize(
        ("options", "lines"),
        [
            ("", ["app;main;work 3", "app;main;work;work;leaf 6", "helper;main;other 1"]),
            (
                "--weight time",
                ["app;main;work 3000", "app;main;work;work;leaf 6000", "helper;main;other 1000"],
            ),
            (
                "--by process",
                ["app-7;main;work 3", "app-7;main;work;work;leaf 6", "helper-7;main;other 1"],
            ),
            (
                "--by tid",
                ["app-7/7;main;work;work;leaf 6", "app-7/8;main;work 3", "helper-7/9;main;other 1"],
            ),
        ],
    )
    def test_folded(self, options, lines):
        assert takibi("report", "-o", "-", *options.split()).stdout.splitlines() == lines

    def test_through_pipes_and_back(self):
        copy = takibi("report", "--format", "tkb", text=False, errors=None).stdout
        folded = takibi("report", "-", "-o", "-", input=copy, text=False, errors=None).stdout

        assert folded.decode() == takibi("report", "-o", "-").stdout

    def test_a_failed_write_is_a_failure(self):
        with open("/dev/full", "w") as full:
            done = takibi(
                "report", capture_output=False, stdout=full, stderr=subprocess.PIPE, status=1
            )

        assert "No space left" in done.stderr
        assert "cannot write" in takibi("report", "-o", "missing/a.svg", status=1).stderr


@pytest.mark.parametrize("weight", [[], ["--weight", "samples"]], ids=["default", "samples"])
@pytest.mark.parametrize("via", ["folded", "tkb", "pprof"])
def test_counts_beyond_32_bits(via, weight):
    text = f"app;large {8 * 10**9}\napp;small {2 * 10**9 + 2**32}\n"
    Path("in.folded").write_text(text)
    takibi("report", "in.folded", "-o", f"via.{via}")

    assert takibi("report", f"via.{via}", *weight, "-o", "-").stdout == text
    assert Recording(f"via.{via}", *weight).summary["samples"] == 10**10 + 2**32


def test_counts_beyond_63_bits_are_refused():
    def report(count, status):
        text = f"app;large {4 * count}\napp;small {count}\n"
        return text, takibi("report", "-", "-o", "-", input=text, status=status)

    text, done = report(10**18, 0)
    assert done.stdout == text
    assert "add up to 2^63" in report(2 * 10**18, 1)[1].stderr


def test_hostile_names_stay_inside_their_fields():
    tkb = Tkb()
    tkb.add_samples("a;b\nc", [b'\x1b[2J\xff]]></script>"<&'], 1)
    tkb.write("takibi.tkb")

    assert takibi("report", "-o", "-").stdout == 'a:b\ufffdc;\ufffd[2J\ufffd]]></script>"<& 1\n'
    assert functions()[0][0] == '\ufffd[2J\ufffd]]></script>"<&'
    assert "\x1b" not in takibi("report").stdout


def test_tables_from_a_later_release_are_passed_over():
    tkb = Tkb()
    tkb.add_samples("app", ["main"], 2)
    tkb.tables[99] = [(1, 2, 3)]
    tkb.write("takibi.tkb")

    assert Recording().count("main") == 2


class TestDamage:
    @pytest.fixture
    def whole(self):
        return (ROOT / "tests" / "recordings" / "version-1.tkb").read_bytes()

    def test_cut_anywhere(self, whole):
        counts = []
        for length in [*range(12, len(whole), len(whole) // 40), len(whole) - 1]:
            Path("takibi.tkb").write_bytes(whole[:length])
            done = takibi("report", "--json")
            assert "unfinished" in done.stderr
            counts.append(json.loads(done.stdout)["samples"])

        assert counts == sorted(counts)
        assert counts[0] == 0 < counts[-1]

    def test_any_flipped_byte_is_noticed(self, whole):
        for place in [*range(40), *range(40, len(whole), len(whole) // 40)]:
            damaged = bytearray(whole)
            damaged[place] ^= 0x10
            Path("takibi.tkb").write_bytes(damaged)
            done = takibi("report", status=1)
            assert re.search("damaged|not a takibi recording|format version", done.stderr)

    def test_what_precedes_damage_is_reported(self, whole):
        Path("takibi.tkb").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))

        assert json.loads(takibi("report", "--json", status=1).stdout)["samples"] > 0

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"", "empty"),
            (b"hello\n", "not a takibi recording"),
            (b"\x89TKB\r\n\x1a\n" + struct.pack("<I", 2**20), "newer takibi"),
        ],
    )
    def test_other_files(self, content, message):
        Path("takibi.tkb").write_bytes(content)

        assert message in takibi("report", status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "takibi record"),
        ("frobnicate", 2, "no command called 'frobnicate'"),
        ("report", 1, "cannot read takibi.tkb"),
        ("report .", 1, "has no recordings"),
        ("report --nonsense", 2, "no option --nonsense"),
        ("report --json=1", 2, "takes no value"),
        ("report -o a.png", 2, "cannot tell a format"),
        ("report --json -o -", 2, "standard output"),
        ("report --by colour", 2, "not one of"),
        ("record", 125, "say what to look at"),
        ("record -F", 125, "-F needs a value"),
        ("record -F 0 true", 125, "not a whole number"),
        ("record -F 9x true", 125, "not a whole number"),
        ("record -F 9 -c 9 true", 125, "either -F or -c"),
        ("record -d 0 true", 125, "more than 0"),
        ("record -d nan true", 125, "not a time"),
        ("record --delay -1 true", 125, "not a time"),
        ("record -e moods true", 125, "page-faults"),
        ("record --sampler guess true", 125, "bpf, perf, ptrace"),
        ("record --user nobody-at-all true", 125, "no user called"),
        ("record -o - true", 125, "takibi report -o -"),
        ("record -p 4194305", 125, "no running process"),
        ("record --mode wall -e faults true", 125, "about time"),
        ("record -a -p 1", 125, "only one of"),
        ("record --container no-such-thing", 125, "know no container"),
        ("record --cgroup no/such/thing", 125, "no cgroup"),
        ("stat", 2, "say what to look at"),
        ("stat -e cycles,moods true", 2, "no event called 'moods'"),
        ("stat -r 0 true", 2, "not a whole number"),
        ("stat ./missing", 1, "cannot run ./missing"),
        ("doctor now", 2, "only options"),
        ("record -p one", 125, "not a process id"),
    ],
)
def test_mistakes(words, status, message):
    done = takibi(*words.split(), status=status)

    assert message in done.stderr
    assert (done.stdout, os.listdir()) == ("", [])
