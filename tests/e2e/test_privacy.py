"""What outputs hold, and who may read them."""

import base64
import ctypes
import gzip
import hashlib
import os
import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from agents import recordings
from made import write_shop
from rubies import SYSTEM
from support import Recording, data_in_viewer, need, record, run, takibi
from tkb import Tkb

SECRET = "hunter2"
EXTENSIONS = ["html", "svg", "json", "speedscope.json", "pprof", "folded", "perf", "tkb"]
EVERY_FORMAT = [word for extension in EXTENSIONS for word in ("-o", f"out.{extension}")]
SPIN = "n = 0; n += 1 while n < 5_000_000"


def unpack_recording(packed):
    at, payloads = 12, b""
    while at < len(packed):
        stored_len, length, codec = struct.unpack_from("<IIH", packed, at)
        stored = packed[at + 20 : at + 20 + stored_len]
        if codec == 1:
            room = ctypes.create_string_buffer(length)
            sizes = ctypes.c_size_t(length), stored, ctypes.c_size_t(stored_len)
            assert ctypes.CDLL("libzstd.so.1").ZSTD_decompress(room, *sizes) == length
            stored = room.raw
        payloads += zlib.decompress(stored) if codec == 2 else stored
        at += 20 + stored_len
    return payloads


def unpacked(path):
    data = Path(path).read_bytes()
    if data.startswith(b"\x89TKB"):
        data = unpack_recording(data)
    elif data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    elif found := re.search(b'<script id="data"[^>]*>([^<]*)', data):
        data += gzip.decompress(base64.b64decode(found[1]))
    return data.decode(errors="replace")


def outputs_with(text):
    return {name for name in EXTENSIONS if text in unpacked(f"out.{name}")}


def mode_of(path):
    return os.stat(path).st_mode & 0o777


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def command():
    """It has the secret in its environment, its code, its arguments and its title."""
    Path("input.txt").touch()
    code = f"$0 = 'app --password={SECRET}'; {SPIN}"
    return ["env", f"TOKEN={SECRET}", SYSTEM.program, "-e", code, "input.txt", f"--key={SECRET}"]


def test_only_arguments_that_name_files_are_kept(command):
    done = takibi("record", *EVERY_FORMAT, "--", *command, env=os.environ | {"KEY": SECRET})

    assert Recording("out.tkb").summary["target"] == f"env … {SYSTEM.program} … input.txt …"
    assert outputs_with(SECRET) == set()
    assert SECRET not in done.stderr


def test_all_arguments_on_request(command):
    takibi("record", "--arguments", *EVERY_FORMAT, "--", *command)

    assert outputs_with(SECRET) == set(EXTENSIONS)


def test_a_title_of_ones_own_keeps_the_arguments_out(command):
    command[4] = SPIN
    takibi("record", "--arguments", *EVERY_FORMAT, "--", *command)
    takibi("report", "out.tkb", "--title", "mine", *EVERY_FORMAT[:-2])
    assert outputs_with(SECRET) == {"tkb"}


@pytest.mark.parametrize(
    "words",
    [["stat", "--json"], ["top", "-i", 0.1], ["agent", "--dir", "folder"]],
    ids=lambda words: words[0],
)
def test_the_other_commands_keep_the_same(command, words):
    def all_that_it_wrote(*options):
        done = takibi(*words, *options, "--", *command, "0.3")
        return done.stdout + done.stderr + "".join(map(unpacked, recordings()))

    command[4] += "; sleep 0.3"
    usual = all_that_it_wrote()
    assert "input.txt" in usual
    assert SECRET not in usual
    assert SECRET in all_that_it_wrote("--arguments")


def test_a_command_line_in_one_word_is_cut():
    takibi("agent", "--dir", "folder", "--", f"./app --password={SECRET}", status=127)

    (recording,) = recordings()
    assert "./app" in unpacked(recording)
    assert SECRET not in unpacked(recording)


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("dashes", [["--"], []], ids=["dashes", "none"])
def test_the_command_line_of_perf(shapes, dashes):
    need(shutil.which("perf"), "this needs perf")
    run(
        "perf",
        "record",
        "-o",
        "perf.data",
        "-N",
        "-g",
        "-e",
        "cpu-clock",
        *dashes,
        shapes,
        "plain",
        0.1,
        SECRET,
    )
    Path("text").write_text(run("perf", "script", "-i", "perf.data", "--header").stdout)

    assert SECRET in Path("text").read_text()
    for source in ("text", "perf.data"):
        takibi("report", source, *EVERY_FORMAT)
        assert outputs_with(SECRET) == set()
    assert Recording("out.tkb").summary["target"] == f"{shapes} …"
    assert {mode_of(f"out.{name}") for name in EXTENSIONS} == {mode_of("perf.data")} == {0o600}
    assert SECRET in Recording("perf.data", "--arguments").summary["target"]


def write_strangers(path):
    """It claims to be of the reader's own processes."""
    tkb = Tkb()
    tkb.add_samples("app", [("main", path, 1)], 1)
    for key, number in {"users": 1, "uid": os.getuid(), "gid": os.getgid()}.items():
        tkb.add_fact(key, number)
    return tkb


@pytest.mark.parametrize("has_digest", [False, True])
def test_a_strangers_recording_gets_none_of_my_files(has_digest):
    settings = Path("settings.py").resolve()
    settings.write_text("a guess\n")
    tkb = write_strangers(settings)
    if has_digest:
        tkb.add_digest(settings)
    tkb.write("takibi.tkb")
    settings.write_text(f"{SECRET}\n")
    said = takibi("report", "-o", "takibi.html").stderr

    assert SECRET not in unpacked("takibi.html")
    assert re.search("embeds 0 source files.*left out 1 source file.*--source-dir", said, re.S)
    assert SECRET in takibi("report", "--source", "main").stdout
    assert (
        "embeds 1 source file:" in takibi("report", "-o", "takibi.html", "--source-dir", ".").stderr
    )
    assert data_in_viewer()["files"][1]["changed"] == has_digest


def test_digests_of_every_length_are_sha256():
    tkb = Tkb()
    for size in [*range(1, 131), 100_000]:
        path = Path(f"{size}.c").resolve()
        path.write_bytes(os.urandom(size))
        tkb.add_samples("app", [("main", path, 1)], 1)
        tkb.add_digest(path)
    tkb.write("a.tkb")

    assert "embeds 131 source" in takibi("report", "a.tkb", "-o", "a.html").stderr
    write_strangers(Path("1.c").resolve()).write("c.tkb")
    assert "embeds 131 source" in takibi("report", "c.tkb", "a.tkb", "-o", "a.html").stderr


@pytest.mark.parametrize(
    "recorder",
    [["record", "-o", "folder/a.tkb"], ["agent", "--dir", "folder", "-F", 99, "--interval", 0.2]],
    ids=lambda words: words[0],
)
def test_a_page_embeds_a_file_while_it_is_as_recorded(recorder):
    os.mkdir("folder")
    script = Path("work.rb").resolve()
    script.write_text(f"{SPIN} # as recorded\n" * 8)
    takibi(*recorder, "--", SYSTEM.program, "--disable-gems", script)
    takibi("report", "folder", "-o", "takibi.html")

    assert "as recorded" in str(data_in_viewer()["files"])
    digest = hashlib.sha256(script.read_bytes()).hexdigest()[:32]
    naming = [text for text in map(unpacked, recordings()) if "\0<main>\0" in text]
    assert naming
    assert all(digest in text for text in naming)
    script.write_text(f"{SECRET}\n" * 8)
    takibi("report", "folder", "-o", "takibi.html")
    assert SECRET not in unpacked("takibi.html")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644], ids=oct)
def test_an_output_is_no_more_readable_than_what_it_replaces(mode):
    for name in ("takibi.tkb", "takibi.html", "stat.txt"):
        Path(name).touch(mode)
    record("true")
    takibi("stat", "-o", "stat.txt", "true")

    assert {mode_of(name) for name in os.listdir()} == {mode}
    Path("takibi.tkb").chmod(0o644)
    record("true")
    assert mode_of("takibi.tkb.old") == mode


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644], ids=oct)
def test_nor_than_what_it_is_made_from(mode):
    os.mkdir("folder")
    write_shop("open.tkb")
    write_shop("folder/a.tkb")
    Path("folder/a.tkb").chmod(mode)
    takibi("report", "open.tkb", "folder/a.tkb", *EVERY_FORMAT)
    takibi("report", "folder", "-o", "out.folder.svg")
    takibi("diff", "folder/a.tkb", "open.tkb", "-o", "out.diff.html")
    with open("folder/a.tkb") as redirected:
        takibi("report", "-", "-o", "out.input.svg", stdin=redirected)
    takibi("flamegraph", "--cp", "out.folded")
    Path("shop.c").chmod(mode)
    takibi("report", "open.tkb", "--source-dir", ".", "-o", "out.source.html", "-o", "open.svg")

    assert [path for path in [*Path().glob("out.*"), "palette.map"] if mode_of(path) != mode] == []
    assert mode_of("open.svg") == 0o644


@pytest.mark.usefixtures("root")
def test_a_groups_access_does_not_pass_to_another_group():
    for name, group in {"a.tkb": 41, "b.tkb": 42}.items():
        write_shop(name)
        os.chown(name, -1, group)
        os.chmod(name, 0o640)
    takibi("report", "a.tkb", "-o", "a.svg")
    takibi("report", "a.tkb", "b.tkb", "-o", "both.svg")
    takibi("report", "a.tkb", "-o", "masked.svg", umask=0o077)

    assert (mode_of("a.svg"), os.stat("a.svg").st_gid) == (0o640, 41)
    assert mode_of("both.svg") == mode_of("masked.svg") == 0o600
