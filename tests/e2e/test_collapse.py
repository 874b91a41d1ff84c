"""perf script text, as `collapse` and `report` read it."""

import collections
import gzip
import os
import pty
import re
import time
from pathlib import Path

import pytest
from perfs import collapse, counts, perf, perf_record, shared
from support import TAKIBI, run, start, takibi

CASES = {
    "one-letter-thread": "t;main;f 250000\n",
    "thread-name-with-number": "worker_1;f 1\nworker_2;f 1\n",
    "parentheses-in-template": "app;main;std::function<int (int, int)>::operator() 1\n",
    "arrow-in-name": "app;main;call<fn() -> u8>;Ptr::operator-> 1\n",
    "anonymous-namespace": "app;main;(anonymous namespace)::hot 1\n",
    "deleted-module": "app;[t];hot;hot 1\n",
    "no-final-blank-line": "app;a 1\napp;b 1\n",
    "no-call-graph": "app;hot 500000\n",
    "hybrid-cpu": "app;a 1\napp;b 1000\n",
    "crlf": "app;a 1\n",
    "semicolon-in-thread": "a:b;a 1\n",
}
STALE = re.compile(r"perf-(java-faults-01|java-stacks-0[12]|vertx-stacks-01)-collapsed-[pt]id")
TEXT = (
    "app 7/8 [001] 10.000100:          3 cycles: \n\t  400 hot+0x1 (/t)\n\t  500 main+0x2 (/t)\n\n"
    "app 7/9 [000] 10.000200:          4 cycles: \n\t  410 火𝄞 (/t)\n\t  500 main+0x2 (/t)\n\n"
)
FOLDED = "app;main;hot 3\napp;main;火𝄞 4\n"
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "trailing-spaces": lambda text: text.replace("\n", "  \t\n").encode(),
    "double-spacing": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no-blank-lines": lambda text: text.replace("\n\n", "\n").rstrip().encode(),
    "tabs-expanded": lambda text: text.expandtabs().encode(),
    "comments": lambda text: f"# ========\n# nrcpus online : 8\n#\n{text}".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip-members": lambda text: b"".join(gzip.compress(c.encode()) for c in text),
    "gzipped-utf-16": lambda text: gzip.compress(text.encode("utf-16")),
}


def one_sample(*symbols, thread="app", module="/t"):
    frames = "".join(f"\t400 {symbol} ({module})\n" for symbol in symbols)
    return f"{thread} 1 10.0: 1 cpu-clock: \n{frames}\n"


def with_rust_names(folded):
    """The script leaves rustc's escapes and hashes in."""
    named = dict(zip(["LT", "GT", "RF", "BP", "LP", "RP", "C"], "<>&*(),", strict=True))
    result = collections.Counter()
    for stack, count in counts(folded).items():
        text = re.sub(r"::h[0-9a-f]{16}\b|(?<=[;:])_(?=\$)", "", stack).replace("..", "::")
        text = re.sub(r"\$(\w+?)\$", lambda m: named.get(m[1]) or chr(int(m[1][1:], 16)), text)
        result[text] += count
    return result


@pytest.mark.parametrize("name", CASES)
def test_what_the_script_gets_wrong(name):
    done = takibi("collapse", shared(f"cases/{name}.perf"))

    assert done.stdout == CASES[name]
    assert ("no call graphs" in done.stderr) == (name == "no-call-graph")


def test_public_results():
    results = sorted(shared("data/flamegraph/results").iterdir())
    assert len(results) == 78
    for result in results:
        name, option = result.stem.split("-collapsed-")
        text = (result.parents[1] / f"{name}.txt").read_text()
        # The script drops a last sample that no blank line follows.
        whole, _, last = text.rpartition("\n\n")
        ours, theirs = collapse(f"{whole}\n\n", f"--{option}"), result.read_text()
        if "rust" in name:
            assert counts(ours) == with_rust_names(theirs), result.name
        elif STALE.match(result.name):
            # These date from before the script took the L off the classes of a thread "java-PID".
            theirs = re.sub(r";L(?=[^;\n]*/)", ";", theirs)
            assert counts(ours) == counts(theirs), result.name
        else:
            assert ours == theirs, result.name
        if last.strip() and option == "all":
            extra = counts(collapse(text, "--all")) - counts(ours)
            assert extra == counts(collapse(last, "--all"))


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("ns::f(int, char const*) const+0x1f", "ns::f"),
        ("A::operator<<(int)", "A::operator<<"),
        ("A::operator>(A const&)", "A::operator>"),
        ("A::operator->*(int)", "A::operator->*"),
        ("A::operator()(int)", "A::operator()"),
        ("f(int)::{lambda(int)#1}::operator()(int) const", "f::{lambda(int)#1}::operator()"),
        ("a::(anonymous namespace)::b(int)", "a::(anonymous namespace)::b"),
        ("<([u8; 4], T) as core::fmt::Debug>::fmt", "<([u8: 4], T) as core::fmt::Debug>::fmt"),
        ("net/http.(*Client).Do", "net/http.(*Client).Do"),
        ("block (2 levels) in Shop#total", "block (2 levels) in Shop#total"),
        ("(garbage collector)", "(garbage collector)"),
        ("outer(I)V->inner(I)V", "outer;inner_[i]"),
    ],
)
def test_names(symbol, name):
    assert collapse(one_sample(symbol)) == f"app;{name} 1\n"


@pytest.mark.parametrize(
    "thread", ["t", "7", "worker 1", "a 1/2 b", "tmux: server", "dd", "#1", "[x] 2"]
)
def test_thread_names(thread):
    expected = f"{thread.replace(' ', '_')}-?/1;f 1\n"

    assert collapse(one_sample("f", thread=thread), "--tid") == expected


def test_modules():
    assert collapse(one_sample("[unknown]", module="/my (old) app")) == "app;[my (old) app] 1\n"
    assert collapse(one_sample("f(int)", module="/a b/c (deleted)")) == "app;f 1\n"
    assert collapse(one_sample("[unknown]"), "--addrs") == "app;[t <400>] 1\n"
    assert collapse(one_sample("f", module="/tmp/perf-1.map"), "--jit") == "app;f_[j] 1\n"


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(way):
    for text, commands in ((TEXT, [["collapse"]]), (FOLDED, [])):
        for command in (*commands, ["report", "-", "-o", "-"]):
            done = takibi(*command, input=SAVED[way](text), text=False, errors=None)

            assert (done.stdout.decode(), done.stderr) == (FOLDED, b"")


def test_skipped_lines_are_counted_and_the_first_is_quoted():
    warning = "Failed to open /lib/x.so, continuing without symbols\n"
    ending = "Warning:\nProcessed 12 events and lost 2 chunks!\n\nCheck IO/CPU overload!\n"
    text = TEXT.replace("\t  500", f"{warning}\t  500", 1) + ending
    for command in (["collapse"], ["report", "-", "-o", "-"]):
        done = takibi(*command, input=text)

        assert done.stdout == FOLDED
        assert re.search(f"skipped 4 lines .* line 3: '{warning.strip()}'", done.stderr)


def test_the_frames_of_a_garbled_heading_join_no_other_sample():
    done = takibi("collapse", input=f"{TEXT}garbled\n\t  600 stray (/t)\n\n")

    assert done.stdout == FOLDED
    assert "skipped 2 lines" in done.stderr


def test_events():
    text = TEXT + TEXT.replace("cycles", "cpu_atom/instructions/u").replace("hot", "other")
    first = takibi("collapse", input=text)

    assert first.stdout == FOLDED
    assert "instructions:u" in first.stderr
    assert "other 3" in collapse(text, "--event-filter=instructions")
    assert (
        "other 3" in takibi("report", "-", "--event", "instructions", "-o", "-", input=text).stdout
    )
    assert "cycles, instructions:u" in takibi("collapse", "--event=x", input=text, status=1).stderr


def test_options_are_spelt_as_for_the_script():
    Path("stackcollapse-perf.pl").symlink_to(TAKIBI)
    Path("in").write_text(TEXT)

    assert run("./stackcollapse-perf.pl", "in", "-T", "in").stdout.startswith(
        "app-7/8;main;hot 6\n"
    )
    assert collapse(TEXT, "--p").startswith("app-7;")
    assert "--all, --addrs" in takibi("collapse", "--a", status=2).stderr


def test_threads_give_the_same_result():
    samples = [one_sample(f"f{i % 997}", f"g{i % 13}", "main") for i in range(120_000)]
    samples[100_000] += "stray\n"
    samples[0] = samples[0].replace("cpu-clock", "cpu-clock:u")
    Path("in").write_text("".join(samples))
    one, four = (takibi("collapse", "--workers", n, "--event=cpu-clock", "in") for n in (1, 4))

    assert counts(one.stdout).total() == len(samples)
    assert (one.stdout, one.stderr) == (four.stdout, four.stderr)
    assert "line 500,006: 'stray'" in four.stderr
    assert takibi("collapse", "--workers", 4, "in").stdout == "app;main;g0;f0 1\n"


@pytest.mark.parametrize("flags", [["-g"], []], ids=["call graphs", "flat"])
def test_any_list_of_fields(root, build, flags):
    program = build("shares.c", "-fno-omit-frame-pointer", "-g", name="my app")
    perf_record(
        *flags, "-d", "--sample-cpu", "--user-regs=ax,sp", program, 0.1, event="cpu-clock:u"
    )
    usual = counts(collapse(perf("script").stdout))
    assert any(stack.endswith(";heavy") for stack in usual)
    plain = counts(collapse(perf("script", "-F", "-period").stdout))

    for fields in (
        "+pid,+misc",
        "+addr",
        "+uregs",
        "+srcline",
        "-time",
        "-event",
        "-tid,-cpu",
        "-symoff",
    ):
        done = takibi("collapse", input=perf("script", "-F", fields).stdout)
        assert (counts(done.stdout), "skipped" in done.stderr) == (usual, False), fields
    for fields in ("comm,pid,tid,event", "comm,tid", "comm,event", "comm,cpu", "comm"):
        done = takibi("collapse", input=perf("script", "-F", f"{fields},ip,sym,dso").stdout)
        assert (counts(done.stdout), "skipped" in done.stderr) == (plain, False), fields
    for fields in ("ip,sym", "time,ip,sym", "ip", "comm,time", "tid,ip,dso"):
        assert counts(collapse(perf("script", "-F", fields).stdout)).total() == plain.total(), (
            fields
        )
    assert (
        counts(collapse(perf("script", "--show-mmap-events", "--show-task-events", "--ns").stdout))
        == usual
    )
    assert re.search(
        r"heavy:shares.c:\d+ ", collapse(perf("script", "-F", "+srcline").stdout, "--srcline")
    )


def test_inline(root, build):
    perf_record("-g", build("inlined.c", "-g", "-fno-omit-frame-pointer"), event="cpu-clock:u")
    text = perf("script").stdout

    assert ";solid " in collapse(text)
    assert ";solid;dissolved;innermost " in collapse(text, "--inline")
    assert ";dissolved:inlined.c:11;innermost:inlined.c:6 " in collapse(
        text, "--inline", "--context"
    )
    assert "innermost" not in collapse(text.replace("solid", "another"), "--inline")


@pytest.mark.parametrize(
    ("content", "looks_like"),
    [
        (b"", "empty"),
        (b"a;b 1\n", "folded stacks"),
        (b"PERFILE2" + bytes(100), "a perf.data file"),
        (b"\x7fELF" + bytes(100), "binary data"),
        (TEXT.encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (f"p{TEXT}".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (b'<?xml version="1.0"?>\n<svg height="1">\nx 1\n', "starts with '<?xml"),
        (b'{"nodes": 1\n}', "JSON"),
        (b"# ========\n# captured on: today\n", "without any sample"),
        (b"# Samples: 4K\n# Overhead  Command\n  9.00%  app  [.] f\n", "perf report"),
        (b"bash: perf: command not found\n", "starts with 'bash: perf: command not found'"),
    ],
)
def test_nothing_usable(content, looks_like):
    Path("in").write_bytes(content)
    done = takibi("collapse", "in", status=1)

    assert looks_like in done.stderr
    assert not done.stdout


def test_utf16_whose_characters_straddle_the_blocks():
    folded = "".join(f"{'火𝄞' * (n % 7)};f{n} 1\n" for n in range(1, 200_000) if n % 7)
    Path("in").write_bytes(folded.encode("utf-16"))

    assert counts(takibi("report", "in", "-o", "-").stdout) == counts(folded)


@pytest.mark.parametrize(("end", "cause"), [(b"a", "cut short"), (b"\0\xdca\0", "damaged")])
def test_broken_utf16(end, cause):
    Path("in").write_bytes(FOLDED.encode("utf-16") + end)
    done = takibi("report", "in", "-o", "-", status=1)

    assert f"UTF-16 text is {cause}" in done.stderr
    assert done.stdout == FOLDED


def test_a_gzip_file_that_is_cut_short():
    Path("in").write_bytes(gzip.compress((TEXT * 5000).encode())[:-100])
    for command in (["collapse", "in"], ["report", "in", "-o", "-"]):
        done = takibi(*command, status=1)

        assert "cut short" in done.stderr
        assert set(counts(done.stdout)) == set(counts(FOLDED))


@pytest.mark.parametrize(
    ("command", "start_", "filling", "limit"),
    [
        ("collapse", TEXT, "x" * (65 << 20), "64 MiB"),
        ("flamegraph", "", "x" * (65 << 20), "64 MiB"),
        # ASan checks all the rest of a text at each search in it.
        pytest.param(
            *("collapse", TEXT.rstrip(), "\n\t1 f (/t)" * 1_000_001, "1,000,000 frames"),
            marks=pytest.mark.unsanitized,
        ),
        ("flamegraph", "", "a;" * 1_000_001 + "b 1", "1,000,000 frames"),
    ],
    ids=["long sample", "long line", "deep sample", "deep line"],
)
def test_limits(command, start_, filling, limit):
    Path("in").write_text(start_ + filling)
    done = takibi(command, "in", status=None)

    assert done.returncode in (1, 2)
    assert f"{limit}, which is takibi's limit" in done.stderr


def test_a_bomb_is_refused():
    Path("in").write_bytes(
        gzip.compress(b"a;b 1\n") + gzip.compress((b" " * (1 << 20) + b"\n") * 8) * 500
    )

    assert "more than 600 times its size" in takibi("report", "in", status=1).stderr


def test_progress_is_shown_on_a_terminal():
    terminal, side = pty.openpty()
    with start(
        TAKIBI, "collapse", stdin=-1, stderr=side, env=os.environ | {"TERM": "xterm"}
    ) as process:
        for _ in range(2):
            process.stdin.write(TEXT * 10_000)
            time.sleep(0.6)
        folded, _ = process.communicate()

    assert b"MB so far" in os.read(terminal, 4096)
    assert counts(folded).total() == 140_000
    os.close(terminal)
    os.close(side)
