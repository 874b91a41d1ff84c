"""-e alloc on native programs that takibi launches."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from containers import run_in_view_of_host
from heaps import (
    EXACT,
    MIB,
    OFTEN,
    assert_truth,
    bytes_under,
    event,
    record_memory,
)
from loads import record_on_request
from needs import prepare
from support import (
    C_START,
    PROGRAMS,
    TAKIBI,
    Recording,
    assert_amount,
    assert_enough,
    is_running,
    record,
    run,
    takibi,
    wait_until,
)

FAMILY = {
    "by_malloc": 1001,
    "by_calloc": 2002,
    "by_realloc": 3003,
    "by_posix_memalign": 4004,
    "by_aligned_alloc": 6400,
    "by_memalign": 7007,
}
NEWS = {
    "by_new": 1000,
    "by_array": 2000,
    "by_nothrow": 3000,
    "by_aligned": 4096,
    "by_aligned_array": 5120,
}
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


@pytest.fixture(scope="session")
def memory(build):
    return build("memory.c")


def assert_twice_and_once(recording, sizes):
    assert bytes_under(recording, "alloc", *sizes) == [2 * size for size in sizes.values()]
    assert bytes_under(recording, "live", *sizes) == list(sizes.values())
    assert bytes_under(recording, "alloc-objects", *sizes) == [2] * len(sizes)


@pytest.mark.parametrize(
    ("source", "compiler"), [("allocs.c", "gcc"), ("allocs.c", "musl-gcc"), ("allocs.rs", "rustc")]
)
def test_shares_and_totals_are_the_programs_own(build, source, compiler):
    recording = record_memory(*OFTEN, build(source, compiler=compiler), 100)

    assert_truth(recording, recording.done.stdout)
    assert recording.summary["stacks"]["incomplete"] == 0


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_each_allocator(build, memory, allocator):
    prepare("allocators")
    start = [*EXACT, "env", f"LD_PRELOAD={ALLOCATORS[allocator]}"]

    family = record_memory(*start, memory, "family")
    assert_twice_and_once(family, FAMILY)
    assert bytes_under(family, "live", "by_growing") == [100000]
    assert family.paths_to("by_calloc") == {(*C_START, "family", "by_calloc")}
    assert_twice_and_once(record_memory(*start, build("news.cpp", compiler="g++")), NEWS)


def test_the_count_of_everything_is_heaptracks(build):
    prepare("allocators")
    command = [build("allocs.c"), 0.5]
    run("heaptrack", "-o", "heap", *command)
    options = ["--flamegraph-cost-type", "allocations", "-F", "heap.folded"]
    run("heaptrack_print", *options, "-f", *Path().glob("heap.*"))
    lines = Path("heap.folded").read_text().splitlines()
    functions = ["tiny", "medium", "huge"]
    counts = [sum(int(line.split()[-1]) for line in lines if name in line) for name in functions]

    assert min(counts) > 0
    assert bytes_under(record_memory(*EXACT, *command), "alloc-objects", *functions) == counts


def test_mappings_are_an_event_of_their_own(memory):
    recording = record_memory(memory, "mappings")
    functions = ["map_and_trim", "map_and_grow"]

    assert bytes_under(recording, "mmap", *functions) == pytest.approx([100 * MIB, 32 * MIB], 1e-3)
    assert bytes_under(recording, "mmap-live", *functions) == pytest.approx(
        [60 * MIB, 24 * MIB], 1e-3
    )


def test_children_and_exec(memory, sampler):
    functions = ["before_fork", "in_child", "before_exec", "after_exec"]
    recording = record_memory("--sampler", sampler, memory, "forks", 1)

    assert bytes_under(recording, "alloc", *functions) == [n * MIB for n in (20, 90, 40, 50)]
    assert bytes_under(recording, "live", *functions) == [n * MIB for n in (0, 90, 0, 50)]


def test_a_daemon_takes_over_what_its_parent_held(memory):
    recording = record_memory(memory, "daemon")

    assert bytes_under(recording, "live", "before_fork", "daemon_frees") == [20 * MIB, 0]


def test_a_stack_beside_a_page_that_cannot_be_read(memory):
    assert record_memory(memory, "coroutines").count("on_other_stack") == 140 * MIB


def test_blocks_that_other_threads_free_are_no_leak(memory):
    recording = record_memory(*OFTEN, memory, "threads", 20000)

    assert_amount(recording.count("swap_blocks"), 8 * 20000 * 2515.5, percent=5)
    assert bytes_under(recording, "live", "swap_blocks") == [0]


def test_beside_cpu_time(build, sampler):
    recording = record("--sampler", sampler, "-e", "cpu-clock,alloc", build("allocs.c"), 2000)

    assert_enough(recording.count("tiny"), 10)
    assert_truth(event(recording, "alloc"), recording.done.stdout, ["alloc"])
    assert "Memory " in recording.done.stderr


def test_without_root(memory, as_nobody, folder):
    words = ["record", "-e", "alloc", *EXACT, memory, "family"]
    run("./takibi", *words, env={**os.environ, "HOME": str(folder)}, **as_nobody)

    assert_twice_and_once(Recording(), FAMILY)


@pytest.mark.unsanitized
def test_in_a_container(root, memory):
    words = ["record", "-e", "alloc", *EXACT, memory, "family"]
    run_in_view_of_host("/takibi", *words, user="65534")

    assert_twice_and_once(Recording(), FAMILY)
    assert Recording().paths_to("by_malloc") == {(*C_START, "family", "by_malloc")}


def hoard(spawn, memory, count):
    recorder = spawn(
        TAKIBI, "record", "-e", "alloc", *EXACT, memory, "free-on-request", count, stdin=-1
    )
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def go_on(recorder):
    recorder.stdin.write("\n")
    recorder.stdin.flush()


@pytest.mark.unsanitized
@pytest.mark.thorough
def test_lost_frees_are_told_and_are_no_leak(spawn, memory):
    # Their frees are more than the ring holds, however empty that is.
    recorder = hoard(spawn, memory, 700000)
    recorder.send_signal(signal.SIGSTOP)
    os.waitpid(recorder.pid, os.WUNTRACED)
    go_on(recorder)
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: "were lost" in str(takibi("report", status=None)))

    assert "some of its frees were lost" in recorder.communicate("\n")[1]
    assert bytes_under(Recording(), "live", "hoard", "after_exec") == [0, 50 * MIB]
    assert Recording().summary["exact"]


def test_the_target_outlives_a_killed_takibi(spawn, memory):
    recorder = hoard(spawn, memory, 1000)
    target = int(run("pgrep", "-P", recorder.pid, "memory").stdout)
    recorder.kill()
    go_on(recorder)

    assert recorder.stdout.readline() == "ready\n"
    go_on(recorder)
    wait_until(lambda: not is_running(target))


@pytest.mark.parametrize(
    ("flags", "way", "cause"),
    [
        (["-static"], "story", "static or setuid.*Link it dynamically"),
        ([PROGRAMS / "own_malloc.c"], "story", "allocator of its own.*as a shared library"),
        ([], "break", "neither malloc nor mmap.*use malloc"),
    ],
    ids=["static", "linked in", "unknown"],
)
def test_page_faults_stand_in_for_an_allocator_without_hooks(root, build, flags, way, cause):
    recording = record_memory(build("memory.c", *flags), way, 200)
    function, size = ("leak", 50 * MIB) if way == "story" else ("move_break", 184 * MIB)

    assert re.search(cause, " ".join(recording.done.stderr.split()))
    assert_amount(recording.count(function), size, percent=15)


def test_setuid_is_refused(memory, as_nobody):
    os.chmod(shutil.copy(memory, "mine"), 0o4755)
    done = run("./takibi", "record", "-e", "alloc", "./mine", "family", status=125, **as_nobody)

    assert "it is setuid" in done.stderr
    assert "Record a plain copy" in done.stderr
    assert not Path("takibi.tkb").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--alloc-interval", "4K"], "--alloc-interval needs -e alloc"),
        (["-e", "alloc", "--alloc-interval", "2G"], "1G at most"),
        (["-e", "alloc", "--alloc-interval", "often"], "often"),
    ],
)
def test_bad_options(words, message):
    assert message in takibi("record", *words, "true", status=None).stderr


def test_a_running_process_shows_where_it_grows(root, memory):
    recording = record_on_request([memory, "story-on-request", 200], "-e", "alloc")

    assert "takibi record -e alloc -- COMMAND" in recording.done.stderr
    assert_amount(Recording().count("leak"), 50 * MIB, percent=15)
    # Of its 400 MB it touches a new page or two in each round, which makes a few samples.
    assert Recording().count("churn") < 8 * MIB


def test_probes_see_what_a_running_process_uses_again(root, memory):
    record_on_request([memory, "story-on-request", 200], "-e", "alloc", "--alloc-probes", *OFTEN)

    assert_amount(Recording().count("churn"), 200 * 200 * 10000, percent=5)
    assert_amount(Recording().count("leak"), 50 * MIB, percent=1)
