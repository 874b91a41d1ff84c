"""The gem: its minitest suite, and its figures against programs that time themselves."""

import json
import os
import re
import shutil
import subprocess
import urllib.error
from pathlib import Path

import gems
import pytest
import rails
from mixed import assert_shares_among, assert_whole, tails, truth_of, under
from rubies import SCRIPTS, SYSTEM, WITH_M_N_THREADS
from support import (
    Recording,
    assert_amount,
    assert_enough,
    assert_share,
    data_in_viewer,
    need_perf_events,
    run,
)

INSIDE = SCRIPTS / "inside.rb"
GC = "[garbage collection]"
on_one_ruby = pytest.mark.parametrize("ruby", [SYSTEM], ids=str, indirect=True)


def run_minitest(gem, pattern, *options, settings=()):
    files = sorted(map(str, (gems.SOURCE / "test").glob(pattern)))
    command = gem.command("-w", *options, "-e", "ARGV.each { require _1 }.clear", *files)
    done = run("env", "MT_NO_PLUGINS=1", *settings, *command, status=None)

    assert re.search(r"^[1-9]\d* runs, .* 0 failures, 0 errors, 0 skips", done.stdout, re.M), (
        done.stdout + done.stderr
    )
    assert str(gems.SOURCE / "lib") not in done.stderr
    for count, samples, truth in re.findall(
        r"^share: (\S+) of (\S+) for (\S+)$", done.stdout, re.M
    ):
        assert_share(float(count), int(samples), float(truth))


@pytest.mark.alone
def test_minitest(gem):
    run_minitest(gem, "*_test.rb")


@on_one_ruby
def test_minitest_with_rack_and_checked_by_the_signatures(gem):
    checked = "Takibi,Takibi::Profile,Takibi::Middleware,Pf2"
    settings = [f"RBS_TEST_TARGET={checked}", f"RBS_TEST_OPT=-I {gems.SOURCE}/sig"]
    run_minitest(
        gem, "**/[mp]*_test.rb", "-rrbs/test/setup", settings=[*settings, "RBS_TEST_LOGLEVEL=error"]
    )


@pytest.mark.everywhere
@pytest.mark.alone
def test_one_thread_with_gc(gem):
    recording = gem.profile("cpu", "single.rb", 2.5)

    assert_shares_among(recording, truth_of(recording)["cpu"])
    assert_whole(recording)
    assert under(recording, "Single#allocates", GC) > 0 == under(recording, "Single#computes", GC)


@pytest.mark.alone
def test_threads_in_wall_time(gem):
    recording = gem.profile("wall", "threads.rb", 2)

    assert_shares_among(recording, truth_of(recording)["wall"])
    assert_whole(recording)
    assert_enough(recording.count("Work.long", thread="a name too long for the kernel"), 100)
    assert_enough(under(recording, "Work.count", "[waiting for GVL]"), 100)


@pytest.mark.alone
@pytest.mark.thorough
def test_c_and_ruby_interleave(gem, build):
    recording = gem.profile("cpu", "extension.rb", 2.5, options=gem.ruby.extension(build))

    assert_shares_among(recording, truth_of(recording)["cpu"])
    assert_whole(recording)
    assert tails(recording, "Caller#yields_through_c", "burn") == {
        (
            *("Caller#yields_through_c", "Burner.call_back", "call_back", "call_block"),
            *("block in Caller#yields_through_c", "Caller#innermost"),
            *("Burner.with_gvl", "burn_with_gvl", "burn"),
        )
    }


@on_one_ruby
def test_one_long_c_call_counts_in_full(gem, build):
    done = gem.run(*gem.ruby.extension(build), "-rburner", INSIDE, "long_call")

    assert_amount(Recording().count("burn") * 0.004, float(done.stdout), percent=3)


@pytest.mark.alone
@pytest.mark.thorough
def test_fibers(gem):
    recording = gem.profile("cpu", "concurrency.rb", 2.5, "fibers")

    assert_shares_among(recording, {"Ways.in_first": 3, "Ways.in_second": 1})
    assert_whole(recording)


def test_ractors(gem):
    gem.run(INSIDE, "ractors")
    recording = Recording()

    assert_enough(min(recording.count("Inside.first"), recording.count("Inside.second")), 50)
    labelled = recording.viewed("--label", "part=first")
    assert labelled.count("Inside.first") == recording.count("Inside.first")
    assert labelled.count("Inside.second") == 0


@pytest.mark.everywhere
def test_the_first_start_can_be_beside_a_ractor(gem):
    assert gem.run(INSIDE, "beside_a_ractor").stderr == ""
    viewer = data_in_viewer()

    assert {"Inside.first", "Inside.second"} <= {row["name"] for row in viewer["functions"]}
    if gem.ruby.version >= (3, 2):
        assert "waiting for GVL" in {marker["name"] for marker in viewer["markers"]}


def test_a_start_that_fails_leaves_nothing_running(gem):
    assert gem.run(INSIDE, "failed_start").stderr == ""
    assert_enough(Recording().count("Inside.first"), 50)


@pytest.mark.alone
@pytest.mark.thorough
def test_threads_of_a_millisecond(gem):
    seconds = json.loads(gem.run(INSIDE, "short_threads", 1).stdout)

    assert_shares_among(Recording(), seconds)


@on_one_ruby
@pytest.mark.alone
@pytest.mark.thorough
def test_work_in_step_with_the_kernels_tick(gem):
    need_perf_events()
    seconds = json.loads(gem.run(INSIDE, "in_step", "CLOCK_MONOTONIC", 1000).stdout)

    assert_shares_among(Recording(), seconds)


@pytest.mark.unsanitized
def test_forked_children_are_in_the_parents_profile(gem, folder):
    """A fork can catch another thread inside ASan's allocator."""
    run("env", f"TMPDIR={folder}", *gem.command(INSIDE, "forks"))
    recording = Recording().viewed("--by", "process")
    names = ("Inside.first", "Inside.second", "Inside.third")

    assert_enough(min(map(recording.count, names)), 50)
    assert len({s.thread for s in recording.stacks if set(names) & set(s.frames)}) == 3
    assert list(folder.iterdir()) == [folder / "takibi.tkb"]


@pytest.mark.unsanitized
@on_one_ruby
def test_only_a_killed_parents_folder_is_cleared_away(gem, folder, spawn):
    def start():
        before = set(folder.glob("takibi-*"))
        command = gem.command(INSIDE, "forks_and_waits")
        process = spawn("env", f"TMPDIR={folder}", *command, stdin=subprocess.PIPE)
        assert process.stderr.readline() == "forked\n"
        (made,) = set(folder.glob("takibi-*")) - before
        return process, made

    (killed, abandoned), (living, in_use) = start(), start()
    killed.kill()
    killed.wait()
    for path in (abandoned, in_use):
        os.utime(path, (0, 0))
    _, latest = start()

    assert set(folder.glob("takibi-*")) == {in_use, latest}
    shutil.rmtree(in_use)
    assert "forked children are left out" in living.communicate("")[1]
    assert_enough(Recording().count("Inside.first"), 50)


@pytest.mark.unsanitized
@on_one_ruby
def test_a_daemon_takes_the_profile_over(gem):
    assert gem.run(INSIDE, "daemon").stderr == ""
    assert_enough(Recording().count("Inside.first"), 50)


def test_labels_follow_their_threads(gem):
    run(*WITH_M_N_THREADS, *gem.command(INSIDE, "labels"))
    recording = Recording()
    first, second, outer = (
        recording.viewed("--label", label)
        for label in ("part=first", "part=second", "outer=before")
    )

    assert first.count("Inside.first") == recording.count("Inside.first")
    assert_enough(recording.count("Inside.first"), 50)
    assert second.count("Inside.second") == recording.count("Inside.second")
    assert_enough(recording.count("Inside.second"), 50)
    assert second.count("Kernel#sleep") == recording.count("Kernel#sleep")
    assert_enough(recording.count("Kernel#sleep"), 20)
    assert outer.count("Inside.first") == recording.count("Inside.first")
    assert first.count("Inside.second") == outer.count("Inside.second") == 0


def test_a_label_does_not_overtake_the_samples_that_wait_for_a_poll(gem):
    gem.run(INSIDE, "changing_labels")
    recording = Recording()
    count = recording.count("Inside.briefly")

    assert_enough(count, 200)
    assert recording.viewed("--label", "part=first").count("Inside.briefly") == count


def assert_continuous():
    recording = Recording("folder", "--label", "service=shop")

    assert len(list(Path("folder").glob("*.tkb"))) >= 3
    assert_enough(recording.count("Inside.second"), 40)
    assert_enough(recording.count("Inside.third"), 350)
    assert recording.viewed("--label", "job=long").count() >= recording.count("Inside.third")


@pytest.mark.unsanitized
def test_continuous(gem):
    gem.run(INSIDE, "continuous")

    assert_continuous()


@pytest.mark.unsanitized
@pytest.mark.alone
@pytest.mark.thorough
def test_an_unknown_ruby_gets_its_frames_from_the_public_api(gem):
    def age(library):
        version = gem.ruby.config("RUBY_PROGRAM_VERSION").encode()
        data = library.read_bytes()
        library.write_bytes(data.replace(b"\0" + version + b"\0", b"\0009" + version[1:] + b"\0"))

    paths = [f"-I{gem.ruby.config(key)}" for key in ("rubylibdir", "rubyarchdir")]
    ruby = ["env", *gem.settings, *gem.ruby.with_library(age), "--disable-gems", *paths]
    Path("profiled.rb").write_text("Takibi.start(interval_ms: 4, out: 'takibi.tkb')")
    done = run(*ruby, "-rtakibi", "-r./profiled.rb", SCRIPTS / "single.rb", 2.5)
    recording = Recording(done=done)

    assert_shares_among(recording, truth_of(recording)["cpu"])
    assert {row["kind"] for row in recording.summary["functions"]} == {"ruby"}
    assert any("no C frames" in text for text in recording.summary["warnings"])
    run(*ruby, INSIDE, "labels")
    assert_enough(Recording().viewed("--label", "part=first").count("Inside.first"), 50)
    run(*ruby, INSIDE, "sleeps")
    by_state = Recording().viewed("--by", "state")
    blocked = [stack for stack in by_state.stacks if "[blocked]" in stack.frames]
    asleep, working = (
        sum(stack.count for stack in blocked if name in stack.frames)
        for name in ("Kernel#sleep", "Inside.first")
    )
    assert asleep > 0.9 * by_state.count("Kernel#sleep") > 50
    assert_enough(by_state.count("Inside.first") - working, 50)
    run(*ruby, INSIDE, "continuous")
    assert_continuous()


@on_one_ruby
class TestTheCommand:
    def test_report_and_annotate(self, gem):
        script = [gem.ruby.program, SCRIPTS / "lines.rb", 0.5]
        report = run(*gem.tool("report", "--frames", "managed", "--", *script))
        annotated = run(*gem.tool("annotate", "--", "sh", "-c", " ".join(map(str, script))))
        run(*gem.tool("report", "--mode", "calls", "-o", "takibi.html", "--", *script))
        both = ["--mode", "time,allocations", "--event", "allocations"]

        assert "allocations, one in 100" in run(*gem.tool("report", *both, "--", *script)).stdout
        assert "Object#two_lines" in report.stdout
        # Half a second at the default rate.
        percent = re.search(r"^ +([\d.]+)% .*75%$", annotated.stdout, re.M)[1]
        assert_share(float(percent) / 100 * 55, 55, 0.75)
        assert "Object#two_lines" in {row["name"] for row in data_in_viewer()["functions"]}

    def test_statuses(self, gem):
        run(*gem.tool("report", "--", gem.ruby.program, "-e", "exit 7"), status=7)
        assert "ran no Ruby" in run(*gem.tool("report", "--", "true"), status=1).stderr
        assert "none.tkb" in run(*gem.tool("report", "none.tkb"), status=1).stderr
        for words in ([], ["report"], ["draw", "a"], ["report", "-o", "a.doc", "--", "true"]):
            assert "--help" in run(*gem.tool(*words), status=2).stderr

    def test_serve(self, gem, spawn, browser):
        server = spawn(*gem.tool("serve", "--", gem.ruby.program, SCRIPTS / "lines.rb", 0.3))
        url = server.stdout.readline().split()[-1]
        page = browser.new_page()
        page.goto(url)

        page.wait_for_selector("canvas")
        assert "lines.rb" in page.title()
        assert json.loads(rails.get(f"{url}profile.json"))["threads"]
        with pytest.raises(urllib.error.HTTPError, match="404"):
            rails.get(url.rsplit("/", 2)[0] + "/profile.json")
        server.terminate()
        assert server.wait() == 0

    def test_a_script_for_pf2(self, gem):
        Path("script.rb").write_text(
            "require 'pf2'\n"
            "def work = 5_000_000.times { nil }\n"
            "Pf2.start(interval_ms: 1, time_mode: :wall)\n"
            "work\n"
            "File.binwrite('my.pf2prof', Marshal.dump(Pf2.stop))\n"
        )
        gem.run("-rtakibi/pf2", "script.rb")
        run(*gem.tool("report", "-o", "firefoxprofiler.json", "my.pf2prof"))

        assert json.loads(Path("firefoxprofiler.json").read_text())["threads"]
        assert "Object#work" in Path("firefoxprofiler.json").read_text()
        assert_enough(Recording("my.pf2prof").count("Object#work"), 20)
