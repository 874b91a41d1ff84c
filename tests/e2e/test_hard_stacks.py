"""Stacks that go on in another place, and code that no file describes."""

import os
import shutil
from pathlib import Path

import pytest
from breadth import BREADTH
from mixed import assert_whole, under
from needs import ROOT, prepare
from perfs import perf, perf_record
from support import (
    C_START,
    PROGRAMS,
    Recording,
    assert_at_least,
    assert_at_most,
    assert_enough,
    assert_share,
    record,
    run,
)

GO_START = ("runtime.goexit", "runtime.main", "main.main")
WHOLE_COPIES = pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
HANDED_OVER = "ptrace for processes whose stacks perf cuts"
# The kernel's copies are cut until takibi has seen some, which takes longer on a busy machine.
WHOLE_AFTER_HANDOVER = 0.9


@pytest.fixture
def as_user(as_nobody):
    """Records a command without root."""

    def record_as_user(*words):
        return Recording(done=run("./takibi", "record", *words, **as_nobody))

    return record_as_user


def assert_callers(recording, *path, share=0.99):
    """Nearly every sample in the last function has these callers, and no other has a wrong one."""
    paths = recording.paths_to(path[-1])
    for other in paths - {path}:
        assert other[0].startswith("[incomplete")
        assert other[1:] == path[1 - len(other) :]
    whole = sum(s.count for s in recording.stacks if tuple(s.frames[: len(path)]) == path)
    assert_enough(whole, 30)
    assert_at_least(whole, recording.count(path[-1]), share)


def remove_maps(recording):
    for pid in recording.done.stdout.split():
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@WHOLE_COPIES
def test_a_stack_that_the_program_has_made(profile, build):
    program = build("other_stacks.c")
    switch = ("switches", "call_on_stack", "leaf")

    profile(program, "switches", 0.2).assert_path(*C_START, *switch)
    paths = profile(program, "on_a_thread", 0.2).paths_to("leaf")
    assert {path[1:] for path in paths} == {("start_thread", *switch)}


@WHOLE_COPIES
def test_cfi_that_reads_below_sp(profile, build):
    recording = profile(build("other_stacks.c"), "red_zone", 0.2)

    recording.assert_path(*C_START, "red_zone", "below_sp")


def assert_go_calls_c(recording, share):
    for caller in ("main.one", "main.other"):
        assert {path[:-1] for path in recording.paths_to(caller)} == {GO_START}
        assert_share(under(recording, caller, "cWorks"), under(recording, "main.main"), 0.5, 10)
    assert_at_least(under(recording, "main.main", "cWorks"), recording.count("cWorks"), share)


@WHOLE_COPIES
def test_go_in_c_code_that_keeps_no_frame_pointer(profile, build):
    assert_go_calls_c(profile(build("calls_c.go", compiler="go")), 0.99)


def test_go_that_sleeps_in_c(build):
    recording = record("--mode", "wall", build("calls_c.go", compiler="go"), "sleeps")

    assert {path[:4] for path in recording.paths_to("cSleeps")} == {(*GO_START, "main.sleeps")}
    assert_enough(recording.count("cSleeps"), 20)


@pytest.fixture(scope="module")
def fibers(build):
    home = ROOT / "build/ocaml"
    path = f"{os.environ['PATH']}:{home}/bin"
    prepare("ocaml")
    shutil.copy(PROGRAMS / "fibers.ml", build.folder)
    environment = os.environ | {"PATH": path, "OCAMLLIB": f"{home}/lib/ocaml"}
    run("ocamlopt", "-g", "fibers.ml", "-o", "fibers", cwd=build.folder, env=environment)
    return build.folder / "fibers"


@pytest.mark.skipif(BREADTH != "cross", reason="only --full installs OCaml")
class TestOcaml:
    @staticmethod
    def callers_of(recording, function):
        """Those of this program, whose symbols end with a number."""
        found = set()
        for stack in recording.stacks:
            own = [n[11:].rpartition("_")[0] for n in stack.frames if n.startswith("camlFibers")]
            if function in own:
                found.add(tuple(n for n in own[: own.index(function)] if n not in ("", "fun")))
        return found

    def assert_is_whole(self, recording):
        assert_whole(recording)
        for function in ("computes", "copies", "formats", "reads"):
            assert ("outermost", "works") in self.callers_of(recording, function)
            assert self.callers_of(recording, function) <= {("outermost", "works"), ("works",), ()}
        assert_enough(recording.count("caml_runstack"), 50)

    @WHOLE_COPIES
    def test_its_fibers_and_its_calls_to_c(self, profile, fibers):
        self.assert_is_whole(profile(fibers))

    def test_without_root(self, as_user, fibers):
        self.assert_is_whole(as_user(fibers))

    def test_stripped(self, root, fibers):
        run("strip", "-o", "stripped", fibers)

        assert_whole(record("./stripped"))

    def test_asleep(self, fibers):
        recording = record("--mode", "wall", fibers, "waits")

        assert_enough(under(recording, "main", "caml_runstack", "caml_sys_system_command"), 20)


def test_without_root_an_untouched_page_needs_no_ptrace(as_user, build):
    recording = as_user(build("other_stacks.c"), "untouched", 0.5)

    assert_callers(recording, *C_START, "untouched", "leaf", share=WHOLE_AFTER_HANDOVER)
    assert recording.summary["sampler"] == "perf"


@pytest.mark.parametrize(
    "path",
    [("deep", "leaf"), ("switches", "call_on_stack", "leaf"), ("red_zone", "below_sp")],
    ids=lambda path: path[0],
)
def test_without_root_ptrace_takes_over_where_perf_cuts(as_user, build, path):
    recording = as_user(build("other_stacks.c"), path[0], 0.6)

    assert_callers(recording, *C_START, *path, share=WHOLE_AFTER_HANDOVER)
    assert HANDED_OVER in recording.done.stderr


def test_without_root_go_in_c_code(as_user, build):
    assert_go_calls_c(as_user(build("calls_c.go", compiler="go")), WHOLE_AFTER_HANDOVER)


def test_a_process_that_is_handed_over_counts_once_and_in_the_same_ticks(as_user, build, shapes):
    script = f"{build('other_stacks.c')} deep 0.6 & {shapes} plain 0.6; wait"
    recording = as_user("sh", "-c", script)

    assert HANDED_OVER in recording.done.stderr
    assert_share(recording.count("deep"), recording.count("leaf"), 0.5, 12)
    assert_at_most(recording.summary["weight"] // 10**6, 2 * 1200, 0.55)


def test_an_ordinary_program_is_not_handed_over(as_user, shapes):
    assert "ptrace" not in as_user(shapes, "plain", 0.2).done.stderr


def test_a_sampler_that_was_asked_for_is_kept(as_user, build):
    recording = as_user("--sampler", "perf", build("other_stacks.c"), "deep", 0.2)

    assert recording.paths_to("leaf") == {("[incomplete: stack too deep]", "deep", "leaf")}


def test_without_root_python_that_a_script_starts(as_user):
    Path("app.py").write_text("def work(): sum(i * i for i in range(4000000))\nwork()\n")
    Path("start").write_text("/usr/bin/python3 app.py\n")
    recording = as_user("sh", "start")

    assert_at_least(under(recording, "<module>", "work"), recording.count(), 0.6)
    assert "no Python frames" not in recording.done.stderr


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.one_sampler
def test_generated_code_with_no_frame_pointer(profile, build, flag):
    recording = profile(build("no_frame_pointer.c", flag), "calls")

    assert_callers(recording, *C_START, "calls", "[jit]")
    assert_callers(recording, *C_START, "calls", "[jit]", "leaf")


@pytest.mark.one_sampler
def test_generated_code_that_an_interpreter_jumps_to(profile, build):
    assert_callers(profile(build("no_frame_pointer.c"), "jumps"), *C_START, "jumps", "[jit]")


@pytest.mark.one_sampler
def test_the_regular_expressions_of_grep(profile):
    """At the start, perf's copies end at the untouched pages under PCRE's large frame."""
    Path("text").write_text("some words of text here\n" * 400_000)
    pattern = r"(\w+) (\w+).*\2x|\bte+xt\b.*\1|e$"
    recording = profile("grep", "-cP", pattern, "text").viewed("--from", 0.25)

    assert_enough(recording.count("[jit]"), 50)
    assert_at_least(under(recording, "pcre2_jit_match_8", "[jit]"), recording.count("[jit]"), 0.99)
    assert_at_least(*recording.completeness("grep"), 0.99)


@pytest.mark.parametrize("names", ["map", "dump"])
def test_a_child_has_the_names_of_its_parents_code(profile, build, names):
    recording = profile(build("no_frame_pointer.c"), f"forks with a {names}")
    remove_maps(recording)

    assert_callers(recording, *C_START, "calls", "inherited", "leaf")
    assert not recording.count("[jit]")


@pytest.mark.one_sampler
def test_a_map_names_code_from_a_file_that_is_not_elf(profile, build):
    recording = profile(build("no_frame_pointer.c"), "file")
    remove_maps(recording)

    assert_callers(recording, *C_START, "calls", "from_file", "leaf", share=0.9)


@pytest.mark.parametrize(
    ("shape", "name"), [("forks with a map", "inherited"), ("file", "from_file")]
)
def test_the_same_two_in_perf_data(root, build, shape, name):
    options = ["-qN", "-e", "cpu-clock", "-F", 999, "-o", "perf.data"]
    recording = Recording(
        "perf.data", done=perf("record", *options, "--", build("no_frame_pointer.c"), shape)
    )
    count = recording.count(name)
    remove_maps(recording)

    assert_enough(count, 50)


def test_generated_code_that_cannot_be_read_has_no_stale_callers(root, build):
    """The return address of an earlier call lies in its frame."""
    perf_record("--call-graph", "dwarf", "--", build("no_frame_pointer.c"), "calls")

    paths = Recording("perf.data").paths_to("[jit]")

    assert {tuple(n for n in path if n != "[unknown]") for path in paths} == {
        (*C_START, "calls", "[jit]")
    }


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_code_that_is_moved_to_anonymous_memory(profile, build, linker):
    recording = profile(build("lost_files.c", f"-fuse-ld={linker}"), "moved")

    recording.assert_path(*C_START, "moves_its_code", "leaf")


def test_code_that_was_moved_in_perf_data(root, build):
    perf_record("--call-graph", "dwarf", "--", build("lost_files.c"), "moved")

    Recording("perf.data").assert_path(*C_START, "moves_its_code", "leaf")


def plugin(build, name, *flags):
    return build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags, name=f"{name}.so")


def test_generated_code_does_not_get_the_names_of_a_library_that_was_there(profile, build):
    recording = profile(build("lost_files.c"), "reused", plugin(build, "first"))

    assert_callers(recording, *C_START, "reuses_its_place", "[jit]")
    assert not recording.count("run")


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
class TestWithoutRoot:
    @pytest.mark.parametrize("how", ["memfd", "renamed"])
    @pytest.mark.one_sampler
    def test_a_library_that_has_lost_its_path(self, as_user, build, sampler, how):
        recording = as_user(
            "--sampler", sampler, build("lost_files.c"), how, plugin(build, "first")
        )

        recording.assert_path(*C_START, "uses", "run", "first", samples=10)

    def test_deleted_libraries_that_take_turns_at_one_path(self, as_user, build, sampler):
        plugins = plugin(build, "first"), plugin(build, "second")
        recording = as_user("--sampler", sampler, build("lost_files.c"), "deleted", *plugins)

        for name in ("first", "second"):
            recording.assert_path(*C_START, "uses", "run", name, samples=10)
            assert_share(recording.count(name), recording.count("run"), 0.5, 10)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_library_without_section_headers(build, style):
    image = bytearray(plugin(build, "first", f"-Wl,--hash-style={style}").read_bytes())
    image[0x28:0x30] = bytes(8)
    Path("bare.so").write_bytes(image)

    recording = record(build("lost_files.c"), "kept", "bare.so")

    recording.assert_path(*C_START, "uses", "run", "first", samples=10)


def test_symbols_without_a_size_cover_their_own_code_and_no_more(build):
    library = build("unsized.c", "-DLIBRARY", "-shared", "-s", name="unsized.so")
    recording = record(build("unsized.c", "-Wl,--no-as-needed", library))

    recording.assert_path(*C_START, "exported", samples=20)
    assert_share(recording.count("exported"), recording.count("main"), 0.5, 10)
    assert_share(recording.count("calls_hidden"), recording.count("main"), 0.5, 10)


@pytest.mark.parametrize(
    ("compiler", "version", "packer"),
    [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")],
)
def test_split_dwarf_in_a_package(compiler, version, packer):
    flags = ["-O2", "-gsplit-dwarf", f"-gdwarf-{version}", "-D_GNU_SOURCE", "-c"]
    prepare("compilers")
    Path("before.c").write_text("struct other { int member; } other;\nvoid before(void) {}\n")
    run(compiler, *flags, "before.c", PROGRAMS / "inlined.c")
    run(compiler, "-o", "inlined", "before.o", "inlined.o")
    run(packer, "-o", "package", "before.dwo", "inlined.dwo")
    Path("inlined.dwo").unlink()

    without = record("./inlined")
    assert not without.count("dissolved")
    assert "its split DWARF was not found" in without.done.stderr

    Path("package").rename("inlined.dwp")
    recording = record("./inlined")
    recording.assert_path(*C_START, "solid", "dissolved", "innermost")
    assert "split DWARF" not in recording.done.stderr
