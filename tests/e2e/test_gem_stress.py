"""The gem does no harm at its highest rate."""

import pytest
from rubies import SCRIPTS, WITH_M_N_THREADS
from support import IS_SANITIZED, Recording, assert_enough, run

INSIDE = SCRIPTS / "inside.rb"


@pytest.mark.parametrize("case", ["compaction", "gc_stress"])
@pytest.mark.one_sampler
@pytest.mark.thorough
def test_the_collector(gem, case):
    assert gem.run(INSIDE, case).stderr == ""
    assert_enough(Recording().count("[garbage collection]"), 100)


@pytest.mark.unsanitized
def test_a_steady_stack_is_copied_without_system_calls(gem):
    """A checked copy takes at least 7 reads. Two addresses that happen to share a place in the table
    of those known take 2."""
    reads = int(gem.run(INSIDE, "steady").stdout)
    samples = Recording().count("Inside.steady")

    assert_enough(samples, 150)
    assert reads < 5 * samples


@pytest.mark.parametrize("how", [(), WITH_M_N_THREADS], ids=["native", "M:N"])
@pytest.mark.one_sampler
def test_ten_thousand_short_threads(gem, how):
    assert run(*how, *gem.command(INSIDE, "threads")).stderr == ""
    assert_enough(Recording().count("Inside.threads"), 100)


@pytest.mark.unsanitized
def test_system_and_fork(gem):
    """A fork can catch another thread inside ASan's allocator."""
    assert gem.run(INSIDE, "children").stderr == ""
    assert_enough(Recording().count("Kernel#system"), 10)


def test_exec(gem):
    assert gem.run(INSIDE, "execs", status=7).stderr == ""


@pytest.mark.thorough
def test_an_exit_without_a_stop_still_writes(gem):
    assert gem.run(INSIDE, "never_stops", status=5).stderr == ""
    assert_enough(Recording().count("Inside.first"), 1000)


@pytest.mark.unsanitized
def test_an_exit_that_skips_finalizers_loses_nothing(gem):
    assert gem.run(INSIDE, "exits_at_once", status=6).stderr == ""
    assert_enough(min(map(Recording().count, ("Inside.first", "Inside.second"))), 55)


def test_no_wait_is_interrupted(gem, build):
    assert gem.run(*gem.ruby.extension(build), "-rburner", INSIDE, "interruptions").stdout == "0\n"


def test_a_signal_stack_that_ruby_has_freed_is_not_used(gem, build):
    gem.run(*gem.ruby.extension(build), "-rburner", INSIDE, "freed_signal_stack")
    assert_enough(Recording().count("Burner.without_signal_stack"), 100)


@pytest.mark.everywhere
@pytest.mark.unsanitized
def test_a_machine_stacks_overflow_can_be_rescued(gem, build):
    """On the main thread, another thread and a fiber, three times each."""
    done = gem.run(*gem.ruby.extension(build), "-rburner", INSIDE, "overflows")

    assert done.stdout == "survived\n" * 9
    assert_enough(Recording().count("descend"), 10)


@pytest.mark.unsanitized
@pytest.mark.parametrize("address", ["8", "0x8000000000000000"], ids=["unmapped", "malformed"])
def test_a_real_crash_is_still_reported_by_ruby(gem, build, address):
    options = gem.ruby.extension(build)
    done = gem.run(*options, "-rburner", INSIDE, "crashes", address, status=None)

    assert done.returncode < 0
    assert "[BUG] Segmentation fault" in done.stderr


@pytest.mark.unsanitized
@pytest.mark.thorough
def test_goroutines_stacks_are_not_used(gem, build):
    extension = build("gopher.go", "-buildmode=c-shared", compiler="go", name="gopher.so")

    assert gem.run("-I", extension.parent, INSIDE, "goroutines").stderr == ""
    assert_enough(Recording().count("main.work"), 100)


@pytest.mark.one_sampler
@pytest.mark.thorough
def test_a_thousand_starts_and_stops(gem):
    kib_before, files_before, kib, files = map(int, gem.run(INSIDE, "restarts").stdout.split())

    assert files == files_before
    # ASan holds on to what is freed.
    assert IS_SANITIZED or kib - kib_before < 4096
