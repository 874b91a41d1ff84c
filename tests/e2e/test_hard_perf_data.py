"""perf.data files that need a newer perf, or a CPU's own counters, and those of `perf inject`. The
first two kinds are made from what a real perf has recorded."""

import re
import shutil
import struct
from pathlib import Path

import pytest
from mixed import under
from perfs import counts, perf, perf_record
from support import C_START, Recording, assert_at_least, assert_enough, run, takibi

SAMPLE, DEFERRED = 9, 22
EXACT_IP, USER_MODE = 1 << 14, 2
KERNEL, USER, USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
PIPE_HEADER_SIZE = 16

pytestmark = pytest.mark.usefixtures("root")


def piped_records(*words):
    options = ["-qN", "--no-bpf-event", "-e", "cpu-clock", "-F", 999, "-o", "-"]
    content = perf("record", *options, *words, text=False, errors=None).stdout
    records, at = [bytearray(content[:PIPE_HEADER_SIZE])], PIPE_HEADER_SIZE
    while at < len(content):
        (size,) = struct.unpack_from("<H", content, at + 6)
        records.append(bytearray(content[at : at + size]))
        at += size
    return records


def is_sample(record):
    return struct.unpack_from("<I", record) == (SAMPLE,)


def saved(records, path):
    Path(path).write_bytes(b"".join(records))
    return Recording(path)


def packed(kind, misc, *words):
    return struct.pack(f"<IHH{len(words)}Q", kind, misc, 8 + 8 * len(words), *words)


def test_deferred_call_chains(build):
    program = build("shapes.c", "-fno-omit-frame-pointer")
    records = piped_records("-g", "--", program, "makes_system_calls", 0.3)
    deferred = []
    for cookie, record in enumerate(records, 1):
        if not is_sample(record):
            deferred.append(record)
            continue
        _, misc, _, *words = struct.unpack(f"<IHH{len(record) // 8 - 1}Q", record)
        if USER not in words:
            deferred.append(record)
            continue
        user_at = words.index(USER)
        chain_at = words.index(KERNEL) if KERNEL in words else user_at
        _, ids, time, *event, _ = head = words[: chain_at - 1]
        marked, user = [*words[chain_at:user_at], USER_DEFERRED, cookie], words[user_at + 1 :]
        pair = [
            packed(SAMPLE, misc, *head, len(marked), *marked),
            packed(DEFERRED, USER_MODE, cookie, len(user), *user, ids, time + 1, *event),
        ]
        # Another CPU's ring can be written out first.
        deferred += pair[:: 1 if cookie % 2 else -1]

    def folded(recording):
        return counts(takibi("report", recording.path, "-o", "-").stdout)

    plain = saved(records, "plain.data")
    assert_enough(plain.count("munmap"), 30)
    assert folded(saved(deferred, "deferred.data")) == folded(plain)


def instructions_before(program):
    """For each address in two functions, the instruction that runs just before it."""
    listing = run("objdump", "-d", "--no-show-raw-insn", program).stdout
    code = {}
    for name in ("inner", "outer"):
        body = listing.partition(f"<{name}>:\n")[2].partition("\n\n")[0]
        lines = [(int(at, 16), word) for at, word in re.findall(r"(\w+):\t(\w+)", body)]
        code[name] = lines[: [word for _, word in lines].index("ret") + 1]
    before = {at: last for lines in code.values() for last, (at, _) in zip(lines, lines[1:])}  # noqa: B905, RUF007
    (call,) = (line for line in code["outer"] if line[1] == "call")
    (after_call,) = (at for at, last in before.items() if last == call)
    return before | {code["inner"][0][0]: call, after_call: code["inner"][-1]}, code


def test_precise_samples_have_the_registers_from_after_their_instruction(build):
    program = build("tiny_calls.c", "-no-pie", "-fcf-protection=none")
    before, code = instructions_before(program)
    records = piped_records("--call-graph", "dwarf,1024", "--", program)
    inner = {at for at, _ in code["inner"]}
    expected, kinds = 0, set()
    for record in filter(is_sample, records):
        misc, _, pc = struct.unpack_from("<HHQ", record, 4)
        if pc in before:
            earlier, kind = before[pc]
            record[:] = record.replace(struct.pack("<Q", pc), struct.pack("<Q", earlier), 2)
            struct.pack_into("<H", record, 4, misc | EXACT_IP)
            expected += earlier in inner
            kinds.add(kind)
    recording = saved(records, "precise.data")
    whole = (*C_START, "outer", "inner")

    assert kinds & {"call", "ret"}
    assert_enough(expected, 30)
    assert {path for path in recording.paths_to("inner") if path[0] == "_start"} == {whole}
    assert_at_least(under(recording, *whole), recording.count("inner"), 0.97)
    assert_at_least(*recording.completeness(), 0.98)


@pytest.mark.thorough
def test_the_files_of_perf_inject():
    """Some have CFI outside their segment, and each has its start for an entry point."""
    Path("app.js").write_text("function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2); } f(35);")
    perf_record("-k", 1, "--call-graph", "dwarf", "--", "node", "--perf-prof", "app.js")
    perf("inject", "--jit", "-i", "perf.data", "-o", "jitted.data")

    in_script = [s for s in Recording("jitted.data").stacks if "app.js" in s.frames[-1]]
    count = sum(stack.count for stack in in_script)

    assert "damaged" not in takibi("report", "jitted.data").stderr
    assert_enough(count, 30)
    assert_at_least(sum(s.count for s in in_script if "node::Start" in s.frames), count, 0.95)


def test_the_note_does_not_ask_for_a_symfs_that_was_given(shapes):
    shutil.copy(shapes, "gone")
    perf_record("--", "./gone", "plain", 0.1)
    Path("gone").unlink()
    Path("empty").mkdir()

    notes = takibi("report", "perf.data", "--symfs", "empty").stderr

    assert "under empty matches" in notes
    assert "give --symfs" not in notes
