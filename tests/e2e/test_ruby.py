"""Ruby: shares against the program's own clock, and the shape of merged stacks."""

import shutil
from pathlib import Path

import containers
import pytest
import rails
import rubies
from mixed import assert_shares_among, assert_whole, tails, truth_of, under
from rubies import SCRIPTS, SYSTEM, WITH_M_N_THREADS
from support import (
    CPU_AND_FINE_WALL,
    TAKIBI,
    Recording,
    assert_amount,
    assert_at_least,
    assert_at_most,
    assert_enough,
    assert_share,
    cpu_seconds,
    record,
    run,
    samples_so_far,
    wait_until,
)

GC = "[garbage collection]"
GVL = "[waiting for GVL]"
UNKNOWN = "[unknown Ruby method]"
LONG_NAME = "a name too long for the kernel"

pytestmark = pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)


@pytest.mark.parametrize("mode", CPU_AND_FINE_WALL)
def test_one_thread_with_gc(profile, ruby, mode):
    recording = profile("--mode", mode, *ruby.command("single.rb", 1.5))
    truth = truth_of(recording)

    assert_shares_among(recording, truth[mode])
    assert_whole(recording)
    samples = sum(map(recording.count, truth[mode]))
    collecting = sum(under(recording, name, GC) for name in truth[mode])
    # Ruby counts the collector's time on the CPU, and waits for a CPU fall on all work alike.
    assert_share(collecting, samples, truth["other"]["collecting"] / sum(truth["cpu"].values()))
    assert_at_least(under(recording, "Single#allocates", GC), collecting, 0.9)
    assert under(recording, "Single#computes", GC) == 0


def test_threads_on_the_cpu(profile, ruby):
    recording = profile(*ruby.command("threads.rb", 1.5))

    assert_shares_among(recording, truth_of(recording)["cpu"])
    assert_whole(recording)
    assert_enough(recording.count("Work.long", thread=LONG_NAME), 100)
    assert_enough(recording.count("Work.long", thread="rival"), 100)


@pytest.mark.everywhere
@pytest.mark.alone
def test_waiting_for_the_gvl_is_told_from_sleep_and_io(profile, ruby):
    recording = profile("--mode", "wall", *ruby.command("threads.rb", 2))
    truth = truth_of(recording)
    wall = truth["wall"]

    assert_shares_among(recording, wall)
    assert_whole(recording)
    samples = sum(map(recording.count, wall))
    asleep = recording.count("Work.sleeps") - under(recording, "Work.sleeps", GVL)
    assert_share(asleep, samples, truth["other"]["asleep"] / sum(wall.values()))
    assert recording.count("Work.reads") > under(recording, "Work.reads", GVL) > 0
    # One of the two rivals holds the lock, whether or not it also has a CPU.
    assert_share(under(recording, "Work.count", GVL), recording.count("Work.count"), 0.5, points=5)


@pytest.mark.alone
@pytest.mark.thorough
def test_new_threads_have_their_frames_in_their_first_sleep(profile, ruby):
    recording = profile(
        "--mode", "wall", "-F", 199, *ruby.command("concurrency.rb", 1, "newcomers")
    )

    assert recording.count("Kernel#sleep") > 0.9 * 40 * 199


@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.alone
def test_time_in_c(profile, ruby, build, mode):
    command = ruby.command("extension.rb", 1.5, options=ruby.extension(build))
    recording = profile("--mode", mode, *command)

    assert_shares_among(recording, truth_of(recording)[mode])
    assert_whole(recording)
    assert tails(recording, "Caller#yields_through_c", "burn") == {
        (
            *("Caller#yields_through_c", "Burner.call_back", "call_back", "call_block"),
            *("block in Caller#yields_through_c", "Caller#innermost"),
            *("Burner.with_gvl", "burn_with_gvl", "burn"),
        )
    }
    assert {tail[1:3] for tail in tails(recording, "Caller#releases", "burn")} == {
        ("Burner.without_gvl", "burn_without_gvl")
    }


@pytest.mark.parametrize("ruby", rubies.INTERPRETING, ids=str, indirect=True)
def test_two_hot_lines(profile, ruby):
    recording = profile(*ruby.command("lines.rb", 1.5)).viewed("--lines")
    lines = enumerate((SCRIPTS / "lines.rb").read_text().splitlines(), 1)
    shares = {f"Object#two_lines:{n}": int(text[-3:-1]) for n, text in lines if text[-1:] == "%"}

    assert sorted(shares.values()) == [25, 75]
    assert_shares_among(recording, shares)


def assert_named_chain(recording):
    assert tails(recording.viewed("--frames", "managed"), "<main>", "Object#spin") == {
        (
            *("<main>", "Clock.repeat", "block in <main>", "Shop::Base#inherited_method"),
            *("Shop::Mixin#mixed_in", "Shop::Cart.singleton", "Shop::Cart#overridden"),
            *("Array#each_index", "block in Shop::Cart#overridden", "Shop::Base#overridden"),
            *("Shop::Cart#defined_by_block", "Shop::Cart#original", "Shop::Cart#勘定"),
            *("rescue in Shop::Cart#勘定", "nameless", "Object#spin"),
        )
    }
    assert_enough(recording.count("Object#spin"), 100)


@pytest.mark.everywhere
@pytest.mark.thorough
def test_names_with_libruby_stripped(profile, ruby):
    start = ruby.with_library(lambda library: run("strip", library))
    recording = profile(*start, SCRIPTS / "names.rb", 1)

    assert_named_chain(recording)
    assert_whole(recording)
    assert any("/copy/" in function["binary"] for function in recording.summary["functions"])


def test_fibers(profile, ruby):
    recording = profile(*ruby.command("concurrency.rb", 1, "fibers"))

    assert_shares_among(recording, {"Ways.in_first": 3, "Ways.in_second": 1})
    assert_whole(recording)
    assert under(recording, "Ways.spin", "<main>") == 0


def test_ractors(profile, ruby):
    recording = profile(*ruby.command("concurrency.rb", 0.7, "ractors"))

    assert_enough(min(recording.count("Ways.in_first"), recording.count("Ways.in_second")), 30)
    assert under(recording, "Ways.in_first", "Ways.in_second") == 0
    assert_whole(recording)


def test_forked_workers(profile, ruby):
    recording = profile(*ruby.command("concurrency.rb", 0.7, "forks")).viewed("--by", "process")
    first, second = (
        {stack.thread for stack in recording.stacks if name in stack.frames}
        for name in ("Ways.in_first", "Ways.in_second")
    )

    assert len(first) == len(second) == 1
    assert first != second
    assert_enough(min(recording.count("Ways.in_first"), recording.count("Ways.in_second")), 100)
    assert_whole(recording)


@pytest.mark.everywhere
@pytest.mark.alone
@pytest.mark.thorough
def test_m_n_threads_even_while_parked(profile, ruby):
    """Before 3.3 the setting does nothing, and the figures are the same."""
    command = ruby.command("concurrency.rb", 2, "threads")
    recording = profile("--mode", "wall", "-F", 199, *WITH_M_N_THREADS, *command)

    assert_amount(recording.count("Ways.in_first", thread="worker"), 2 * 199, percent=20)
    assert_amount(recording.count("Ways.naps", thread="napper"), 3 * 2 * 199, percent=20)
    assert_whole(recording)


@pytest.mark.parametrize("ruby", [SYSTEM], ids=str, indirect=True)
class TestOnOneRuby:
    def test_views_and_origins(self, profile, ruby, build):
        gem = Path("gems/gems/stove-1.2.3/lib")
        gem.mkdir(parents=True)
        (gem / "stove.rb").write_text("def stove = Set[1].each { Burner.with_gvl(500_000_000) }")
        Path("app.rb").write_text("%w[set stove burner].each { require _1 }; def app = stove; app")
        recording = profile(ruby.program, "-I", gem, *ruby.extension(build), "app.rb")
        functions = recording.viewed("-n", 1000).summary["functions"]
        origins = {row["name"]: (row["origin"], row["package"]) for row in functions}

        assert origins["Object#app"] == ("app", "")
        assert origins["Object#stove"] == ("gem", "stove")
        assert origins["Set#each"] == ("stdlib", "")
        assert origins["Hash#each_key"] == ("vm", "Ruby")
        assert origins["Burner.with_gvl"] == origins["burn"] == ("extension", "")
        (everything,) = recording.viewed("--frames", "all").paths_to("burn")
        (usual,) = recording.paths_to("burn")
        (native,) = recording.viewed("--frames", "native").paths_to("burn")
        (managed,) = recording.viewed("--frames", "managed").paths_to("Burner.with_gvl")
        assert "rb_vm_exec" in set(everything) - set(usual)
        assert "rb_hash_foreach" in usual
        assert native == tuple(name for name in everything if name not in managed)
        assert managed[:4] == ("<main>", "Object#app", "Object#stove", "Set#each")

    def test_an_unknown_version_gets_native_frames_and_a_message(self, profile, ruby):
        def age(library):
            version = ruby.config("RUBY_PROGRAM_VERSION").encode()
            data = library.read_bytes()
            library.write_bytes(
                data.replace(b"\0" + version + b"\0", b"\0009" + version[1:] + b"\0")
            )

        recording = profile(*ruby.with_library(age), "--disable-gems", SCRIPTS / "lines.rb", 0.3)

        assert "takibi knows Ruby 3.1 to 4.0, and this is 9." in recording.done.stderr
        assert "ruby" not in {row["kind"] for row in recording.summary["functions"]}
        assert_enough(recording.count("rb_vm_exec"), 100)

    @pytest.mark.thorough
    def test_a_ruby_that_does_not_fit_its_layout_is_refused(self, profile, ruby):
        def disguise(library):
            version = ruby.config("RUBY_PROGRAM_VERSION").encode()
            other = b"4.0" if ruby.version < (3, 3) else b"3.1"
            data = library.read_bytes()
            library.write_bytes(
                data.replace(b"\0" + version + b"\0", b"\0" + other + version[3:] + b"\0")
            )

        recording = profile(
            *ruby.with_library(disguise), "--disable-gems", SCRIPTS / "lines.rb", 1.5
        )

        assert "did not fit the layout of Ruby" in recording.done.stderr
        assert "ruby" not in {row["kind"] for row in recording.summary["functions"]}

    @pytest.mark.usefixtures("root")
    def test_in_a_container_from_the_host(self, sampler, ruby):
        root = containers.make_root({"/ruby": ruby.program})
        for script in ("names.rb", "clock.rb"):
            shutil.copy(SCRIPTS / script, root)
        command = ["/ruby", "--disable-gems", "/names.rb", 600]
        with containers.running("--network", "none", "--rootfs", root, *command) as name:
            pid = containers.first_pid(name)
            wait_until(lambda: cpu_seconds(pid) > 0.2)
            recording = record("--sampler", sampler, "-F", 999, "-d", 0.7, "--container", name)

        assert_named_chain(recording)
        assert_whole(recording)

    @pytest.mark.usefixtures("root", "ruby")
    @pytest.mark.alone
    @pytest.mark.thorough
    def test_rails_under_load(self, sampler, spawn):
        puma, url = rails.start_app(spawn)
        loads = [spawn("wrk", "-t1", "-c2", "-d600s", f"{url}/{to}") for to in ("index", "bulk")]
        attach = ["--sampler", sampler, "-p", puma.pid]
        recording = record(*attach, "-F", 499, "-d", 3)
        for load in loads:
            load.kill()
        functions = recording.viewed("-n", 100000).summary["functions"]
        library = {row["name"] for row in functions if "libmariadb" in row["binary"]}
        packages = {row["name"]: row["package"] for row in functions}

        assert_whole(recording)
        # At first all of the code is new, and takibi is busy opening files.
        settled = recording.viewed("--from", 1)
        assert_at_most(settled.count(UNKNOWN), settled.count(), 0.015)
        assert "mysql_store_result" in library
        assert_enough(under(recording, "OrdersController#bulk", "mysql_store_result"), 10)
        for tail in tails(recording, "OrdersController#bulk", "mysql_store_result"):
            assert "Mysql2::Client#query" in tail or UNKNOWN in tail
        assert_enough(under(recording, "Mysql2::Client#query", "mysql_store_result"), 10)
        assert packages["ActionController::Metal#dispatch"] == "actionpack"
        assert any(stack.thread.startswith("puma srv tp") for stack in recording.stacks)

        recorder = spawn(TAKIBI, "record", *attach, "--mode", "wall", "-F", 199, "-o", "wall.tkb")
        wait_until(lambda: samples_so_far("wall.tkb"))
        seconds = sum(float(rails.get(f"{url}/slow")) for _ in range(6))
        recorder.terminate()
        assert recorder.wait() == 0
        waiting = under(Recording("wall.tkb"), "OrdersController#slow", "Mysql2::Client#query")
        assert_amount(waiting, seconds * 199, percent=5)
