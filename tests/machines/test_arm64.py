"""Recording on Debian for arm64, under QEMU. Each recording is read here, on the other CPU.

Debian 12 has pages of 4 KiB. Debian 13 has 16 KiB, and its libraries sign their return addresses.
"""

import json
import re
import tempfile
from pathlib import Path

import arm64
import jdks
import pytest
from arm64 import AS_USER, BUILD, SYSROOT, script
from heaps import OFTEN, assert_truth, bytes_under
from mixed import assert_whole, tails, truth_of, under
from perfs import perf_record
from support import (
    ROOT,
    VERSION,
    Builder,
    Recording,
    assert_at_least,
    assert_enough,
    assert_share,
    run,
    summed_truth,
    takibi,
)
from waits import assert_reason, lock_waited_for_in, names_of, woken_from

GC = "[garbage collection]"
SIGNED = "-mbranch-protection=standard"
QUERY = """with recursive c(x) as (select 1 union all select x + 1 from c where x < 2e5)
select count(distinct printf('%d', x * 7)) from c"""
each_sampler = pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
runtimes_samplers = pytest.mark.parametrize("sampler", ["bpf", "ptrace"])


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def guest(request):
    with tempfile.TemporaryDirectory(prefix="takibi-") as folder:
        Path(folder).chmod(0o755)
        with arm64.booted(request.param, Path(folder)) as guest:
            yield guest


def record(guest, sampler, *words, **options):
    """Only bpf needs root."""
    return guest.record(
        "--sampler", sampler, "-F", 199, *words, as_user=sampler != "bpf", **options
    )


def assert_stacks(recording, share, *ignored):
    """The emulator is so slow that samples of a wait can be lost. That cuts no stack.
    Returns the samples that it has judged."""
    kept = recording.viewed("--ignore", "|".join(["sample lost|in the kernel", *ignored]))
    stacks = kept.summary["stacks"]
    print(f"whole: {stacks['complete']} of {stacks['complete'] + stacks['incomplete']}")
    assert_enough(stacks["complete"], 100)
    assert_whole(kept, share)
    return kept


def assert_shares(recording, seconds):
    samples = sum(map(recording.count, seconds))
    assert_enough(samples, 100)
    for name, own in seconds.items():
        print(f"share: {recording.count(name) / samples:.3f} for {own / sum(seconds.values()):.3f}")
        assert_share(recording.count(name), samples, own / sum(seconds.values()), points=3)


@each_sampler
@pytest.mark.parametrize(
    "command",
    [
        ["sqlite3", ":memory:", QUERY],
        ["sh", "-c", "head -c 1000000 /usr/bin/python3 | xz >/dev/null"],
        [
            "python3",
            "-c",
            "import json\nfor _ in range(150): json.loads(json.dumps([{'a': 1.5}] * 999))",
        ],
    ],
    ids=["sqlite3", "xz", "python3"],
)
def test_debians_stripped_programs(guest, sampler, command):
    assert_stacks(record(guest, sampler, "--", *command), 0.995)


@each_sampler
def test_shares_with_signed_return_addresses(guest, sampler):
    recording = record(guest, sampler, guest.build("shares.c", SIGNED), 4)

    assert_shares(recording, truth_of(recording))
    assert_stacks(recording, 0.995)
    assert tails(recording, "main", "light") == {("main", "outer", "inner", "light")}


@each_sampler
@pytest.mark.parametrize("compiler", ["clang", "musl"])
def test_signal_frames(guest, sampler, compiler):
    flags = (
        [SIGNED]
        if compiler == "clang"
        else ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
    )
    recording = record(
        guest, sampler, guest.build("shapes.c", *flags, compiler=compiler), "in_handler", 1.5
    )

    assert_stacks(recording, 0.995)
    ((*callers, _, handler, leaf),) = tails(recording, "main", "leaf")
    assert (*callers, handler, leaf) == ("main", "in_handler", "interrupted", "handler", "leaf")


@runtimes_samplers
@pytest.mark.parametrize("shape", ["in_handler", "generated_code", "threads", "calls_libc"])
def test_awkward_stacks(guest, sampler, shape):
    """QEMU's ticks mostly land after a jump to another page, so the PLT gets one of its own."""
    program = guest.build("shapes.c", SIGNED, "-fno-builtin", "-falign-functions=16384")
    recording = record(guest, sampler, program, shape, 2, 1)

    assert_stacks(recording, 0.995)
    assert_enough(recording.count("worker" if shape == "threads" else shape), 50)
    if shape == "calls_libc":
        assert_enough(recording.count("labs@plt"), 20)


def test_the_loader_binds_a_function_for_its_caller(guest):
    program = guest.build("shapes.c", "-fno-builtin", "-Wl,-z,lazy")
    recording = record(guest, "bpf", "env", "LD_BIND_NOT=1", program, "calls_libc", 1)
    in_loader = [stack for stack in recording.stacks if "ld-linux" in " ".join(stack.user)]

    assert_enough(sum("calls_libc" in stack.user for stack in in_loader), 3)
    assert_stacks(recording, 0.995)
    assert tails(recording, "main", "calls_libc") == {("main", "calls_libc")}


@each_sampler
def test_go(guest, sampler):
    """perf's copy and the kernel's chain do not reach from Go's own stacks to a goroutine's."""
    recording = record(guest, sampler, guest.build("busy.go", compiler="go"))
    kept = assert_stacks(
        recording, 0.995, *[r"runtime\.(systemstack|sigtramp)"] * (sampler == "perf")
    )

    assert {path[0] for path in kept.paths_to("main.(*Ledger).Balance")} == {"runtime.goexit"}


def test_goroutines_and_sleeping_leaves(guest):
    recording = record(
        guest, "bpf", "--mode", "wall", guest.build("parked.go", compiler="go"), 3, 2
    )

    assert_stacks(recording, 0.99)
    assert_reason(recording, "sync.(*Mutex).Lock", "lock")
    assert {path[-2].removesuffix(".abi0") for path in recording.paths_to("runtime.futex")} <= {
        "runtime.futexsleep",
        "runtime.futexwakeup",
    }


@runtimes_samplers
def test_go_calls_c(guest, sampler):
    """In the emulator, takibi can take most of one run to read the program."""
    program = guest.build("calls_c.go", compiler="go")
    recording = record(guest, sampler, "sh", "-c", '"$0"; "$0"; "$0"', program)

    assert {path[:3] for path in recording.paths_to("cWorks")} == {
        ("runtime.goexit", "runtime.main", "main.main")
    }


@each_sampler
def test_reasons_and_the_holder_of_a_lock(guest, sampler):
    waits = record(guest, sampler, "--mode", "wall", guest.build("reasons.c", SIGNED), 3)
    locks = record(guest, sampler, "--mode", "wall", guest.build("locks.c"), "asleep", 2)
    reasons = {row["name"] for row in waits.viewed("--list", "waits").summary["waits"]}

    assert reasons >= set(summed_truth(waits.done.stdout))
    assert_stacks(waits, 0.995)
    assert "holds" in names_of(lock_waited_for_in(locks, "waits")["holders"][0])


def test_wakers(guest):
    recording = record(guest, "bpf", "--wakers", guest.build("handover.c"), 3)
    right, whole = woken_from(recording, "awaits_first", "server", "ends_first")

    assert_enough(right, 20)
    assert_at_least(right, whole, 0.99)


def test_ptrace_breaks_no_call(guest):
    words = ["--sampler", "ptrace", "-F", 1999]
    done = guest.record(*words, guest.build("touchy.c"), 4, status=7).done

    assert done.stdout == "0 interrupted, 0 signals missed, 0 wrong statuses\n"
    for kind, calls in {"write": 300, "sendmsg": 300, "getrandom": 10, "zero": 1000}.items():
        recording = guest.record(*words, guest.build("whole_calls.c"), kind, calls)
        assert recording.done.stdout == "0 short, intact\n"
        assert tails(recording, "main", "transfer") == {("main", "transfer")}


def test_setuid_programs_keep_their_privileges(guest):
    program = guest.build("privileged.c")
    words = " ".join([*AS_USER, "takibi record --sampler ptrace -F 4999"])
    done = guest.shell(f"cp {program} setuid; chmod 4755 setuid; {words} {program} 100 ./setuid")

    assert done.stdout == "0\n"


def test_memory(guest):
    recording = guest.record("-e", "alloc", *OFTEN, guest.build("allocs.c"), 20)

    assert_truth(recording, recording.done.stdout)
    assert recording.summary["stacks"]["incomplete"] == 0


@runtimes_samplers
def test_ruby(guest, sampler):
    recording = record(guest, sampler, "ruby", "--disable-gems", script("ruby", "single.rb"), 4)

    assert_shares(recording, truth_of(recording)["cpu"])
    assert_stacks(recording, 0.99)
    assert_enough(under(recording, "Single#allocates", GC), 5)


def test_rubys_locks_and_memory(guest):
    code = """m = Mutex.new; def holds = sleep(0.02)
    3.times.map { Thread.new { 40.times { m.synchronize { holds } } } }.each(&:join)"""
    waits = guest.record("--mode", "wall", "ruby", "--disable-gems", "-e", code)
    memory = guest.record("-e", "alloc", "ruby", "--disable-gems", "-e", "def big = 'x' * 9e7; big")

    assert "holds" in json.dumps(waits.viewed("--list", "locks").summary["locks"][0]["holders"])
    assert bytes_under(memory, "alloc", "Object#big") == [pytest.approx(9e7, rel=0.01)]


@runtimes_samplers
def test_python(guest, sampler):
    code = """import time
def count(n):
    while n: n -= 1
def key(n): return count(n) or n
def sorts(): sorted([2000] * 30, key=key)
def loops(): count(30000)
spent = {"sorts": 0, "loops": 0}
while sum(spent.values()) < 4:
    for each in (sorts, loops):
        began = time.thread_time(); each(); spent[each.__name__] += time.thread_time() - began
print(str(spent).replace("'", '"'))"""
    recording = record(guest, sampler, "python3", "-c", code)

    assert_shares(recording, truth_of(recording))
    assert_stacks(recording, 0.99)
    managed = recording.viewed("--frames", "managed")
    assert tails(managed, "sorts", "count") == {("sorts", "key", "count")}


@each_sampler
def test_java(guest, sampler):
    classes = guest.folder / "classes"
    if not classes.exists():
        jdks.compile_programs(classes)
    recording = record(guest, sampler, "java", "-Xmx64m", "-cp", classes, "Phases", 8)
    seconds = {
        name: own for name, own in truth_of(recording)["cpu"].items() if "sleeps" not in name
    }

    assert_shares(recording, seconds)
    assert_stacks(recording, 0.99)
    assert {
        path[-4:] for path in recording.viewed("--frames", "managed").paths_to("Phases.copies")
    } == {("Phases.round", "Clock.time", "Phases$$Lambda.run", "Phases.copies")}


@each_sampler
def test_node(guest, sampler):
    recording = record(guest, sampler, "node", script("node", "shares.js"), 5)
    managed = recording.viewed("--frames", "managed")
    seconds = json.loads(recording.done.stdout.splitlines()[-1])["cpu"]

    assert_shares(recording.viewed("--focus", "^timed$"), seconds)
    assert_stacks(recording, 0.99)
    assert {tail for tail in tails(managed, "timed", "compare") if "[" not in "".join(tail)} == {
        ("timed", "sorts", "compare")
    }


def test_instructions(guest):
    recording = record(guest, "bpf", guest.build("shares.c", "-g"), 1)
    rows = recording.viewed("--asm", "heavy").summary["asm"]
    hottest = max(rows, key=lambda row: row["weight"])

    assert re.match(r"\w+ +[xw]\d", hottest["name"]) or "jumps_to" in hottest
    assert any(row["name"].startswith("b.") and "jumps_to" in row for row in rows)


def test_perf_data_is_unwound_on_the_other_cpu(guest):
    program = guest.build("shares.c", SIGNED, "-static")
    # Left to choose, perf 6.1 asks for a register of SVE, which the kernel refuses with cpu-clock.
    registers = ",".join([*(f"x{number}" for number in range(30)), "lr", "sp", "pc"])
    words = [
        "-N",
        "-e",
        "cpu-clock",
        "-F",
        199,
        "--call-graph",
        "dwarf",
        f"--user-regs={registers}",
    ]
    done = guest.run("perf", "record", *words, program, 1.5)
    wanted = {("main", "outer", "inner", "light")}

    assert tails(Recording(done.folder / "perf.data"), "main", "light") == wanted
    assert_stacks(Recording(done.folder / "perf.data"), 0.9)

    (guest.folder / "host").mkdir()
    program, path = (
        Builder(guest.folder / "host")("shares.c", "-static"),
        guest.folder / "perf.data",
    )
    perf_record("--call-graph", "dwarf", program, 0.3, path=path)
    done = guest.run("takibi", "report", path, "-o", "read.tkb")
    assert tails(Recording(done.folder / "read.tkb"), "main", "light") == wanted


def test_old_recordings_open(guest):
    old = ROOT / "tests/recordings/release-0.1.0.tkb"

    assert (
        guest.run("takibi", "report", old, "-o", "-").stdout
        == takibi("report", old, "-o", "-").stdout
    )


@pytest.mark.parametrize("events", ["allowed", "forbidden"])
def test_the_library(guest, events):
    libraries = BUILD / "core"
    flags = [f"-I{ROOT}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltakibi"]
    done = guest.run(*AS_USER, guest.build("inside.c", *flags), events, "cpu")
    recording = Recording(done.folder / "takibi.tkb")

    assert_whole(recording)
    assert_enough(recording.count("first", "worker"), 20)
    assert {path[-2:] for path in recording.paths_to("first")} == {("worker", "first")}


def test_the_gem(guest):
    if guest.release != "bookworm":
        pytest.skip("the extension is built with Debian 12's headers")
    folder = guest.folder / "gem/takibi"
    folder.mkdir(parents=True)
    headers = [f"-I{path}" for path in SYSROOT.glob("usr/include/**/ruby-3.*")]
    flags = [
        "-shared",
        "-fPIC",
        "-O2",
        "-D_GNU_SOURCE",
        f"-I{ROOT}/src",
        '-DTK_VERSION=""',
        *headers,
    ]
    core = BUILD / "core/src/libcore.a"
    run(BUILD / "cc", *flags, *ROOT.glob("ruby/ext/*.c"), core, "-lm", "-o", folder / "takibi.so")
    code = "def spin = 3_000_000.times { nil }; Takibi.profile(out: 'takibi.tkb') { spin }"
    done = guest.run("ruby", f"-I{ROOT}/ruby/lib", f"-I{folder.parent}", "-rtakibi", "-e", code)
    recording = Recording(done.folder / "takibi.tkb")

    assert_whole(recording)
    assert_enough(under(recording, "Object#spin", "Integer#times"), 20)


def test_the_agent_of_the_image(guest):
    program = guest.build("shapes.c", "-static")
    done = guest.shell(
        f"""out=$PWD; mkdir /tmp/image; cd /tmp/image; tar xf {BUILD}/takibi-{VERSION}-oci.tar
        mkdir root; tar xf blobs/sha256/$(ls -S blobs/sha256 | head -n 1) -C root; cd root
        mkdir -p dev proc sys; for each in dev proc sys; do mount --rbind /$each $each; done
        cp {program} tmp
        chroot . sh -c '/tmp/shapes plain 600 & takibi agent --dir /tmp/folder -F 99 -d 5; kill $!'
        cp -r tmp/folder $out"""
    )

    assert tails(Recording(done.folder / "folder"), "main", "leaf") == {("main", "plain", "leaf")}
