"""The manual, held to the program. CONTRIBUTING.md says what a page must look like for that."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess

import manual
import pytest
from manual import GUIDES, PAGES, README, name_of
from support import BUILD, ROOT, run, takibi

pytestmark = pytest.mark.unsanitized
# With Debian's Python, whose frames the pages show.
PATH = f"{BUILD}:/usr/bin:/bin"


@functools.cache
def help_of(command):
    return takibi(command, "--help").stdout


def run_example(example, spawn):
    command = example.command.removeprefix("sudo ")
    if "-p 1234" in command:
        target = spawn("sh", "-c", "while :; do head -c 9M /dev/zero | md5sum; done >/dev/null")
        attached = re.sub(r"-p 1234 -d \d+", f"-p {target.pid} -d 0.5", command)
        command = f"{attached} && kill {target.pid}"
    merged = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = run("sh", "-c", command, status=None, env=os.environ | {"PATH": PATH}, **merged)

    assert done.returncode == 0, f"$ {command}\n{done.stdout}"
    if example.output is not None:
        assert manual.is_as_shown(done.stdout, example.output), f"$ {command}\n{done.stdout}"


@pytest.mark.parametrize("page", [README, *GUIDES], ids=name_of)
def test_the_examples_do_what_the_page_shows(page, spawn):
    """Only root can follow the blocks that use sudo or attach. tests/machines installs."""
    shutil.copytree(ROOT / "examples", "examples")
    shown = 0
    for block in manual.blocks_of(page):
        needs_root = any(re.search("^sudo |-p 1234", example.command) for example in block)
        if block[0].installs or (needs_root and os.geteuid() != 0):
            continue
        for example in block:
            run_example(example, spawn)
            shown += bool(example.output)

    assert shown


@pytest.mark.parametrize(
    ("output", "is_same"),
    [
        ("  81.2%  616 ms  a.c:24  find\n  1.0%  2 ms  a.c:9  main\n   24  x = y;\n", True),
        ("\n  7.0%  1.50 s  a.c:24  find\n  3.5%  24  x = y;\n", True),
        ("  81.2%  616 ms  a.c:25  find\n   24  x = y;\n", False),
        ("  81.2%  616 ms  a.c:24  find\n   25  x = y;\n", False),
        ("  81.2%  616 ms  a.c:9  main\n  1.0%  2 ms  a.c:24  find\n   24  x = y;\n", False),
        ("  81.2%  616 ms  a.c:24  find\n   24  x = y;\ntakibi: warning\n", False),
    ],
)
def test_only_figures_may_differ_from_the_page(output, is_same):
    shown = "  80.0%  600 ms  a.c:24  find\n...\n  8.6%  24  x = y;\n"

    assert manual.is_as_shown(output, shown) == is_same


def options_of(words, usage):
    """The parser looks a process or a container up at once, so those cannot stay as they are."""
    words = iter(words)
    for word in words:
        if not word.startswith("-"):
            continue
        if not re.search(rf"^ +(-\w, )?{word}(, --\S+)? [^ -]", usage, re.M):
            yield word
        elif (value := next(words, None)) and word not in ("--container", "--cgroup"):
            yield from (word, os.getpid() if word == "-p" else value)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_command_passes_the_parser(page):
    """--help ends a command once the options before it have been taken."""
    for command in manual.commands_in(page):
        name, *words = shlex.split(command)
        done = takibi(name, *options_of(words, help_of(name)), "--help", status=None)
        is_for_root = os.geteuid() != 0 and "only root may" in done.stderr

        assert done.stdout.startswith("Usage: takibi") or is_for_root, (
            f"takibi {command}\n{done.stderr}"
        )


def test_every_option_is_in_the_manual():
    text = (ROOT / "docs/commands.md").read_text()
    commands = re.findall(r"^  (\w+)  +\w", takibi("--help").stdout, re.M)

    assert {"record", "report"} <= set(commands)
    for command in commands:
        options = set(re.findall(r"--[a-z][a-z-]+", help_of(command))) - {"--help"}
        assert f"\n## takibi {command}\n" in text
        assert {option for option in options if option not in text} == set()


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_every_key_of_json_is_in_the_manual():
    listings = ["lines", "stacks", "threads", "processes", "labels", "binaries", "packages"]
    commands = [
        *(f"report waits --list {listing}" for listing in [*listings, "waits", "locks"]),
        *("report waits --by thread", "report waits --tree", "report waits --callers main"),
        *("report memory --list memory", "report labels --list markers"),
        *("report node --asm Order.total", "diff events events"),
        "diff --before events events --after events events",
    ]
    recordings = ROOT / "tests/recordings"
    for path in recordings.glob("release-0.2.0-*.tkb"):
        os.symlink(path, path.stem.rpartition("-")[2])
    outputs = [takibi(*command.split(), "--json").stdout for command in commands]
    outputs.append(takibi("stat", "--json", "-e", "task-clock", "true").stdout)
    words = set(re.findall(r"`(\w+)`", (ROOT / "docs/json.md").read_text()))
    keys = keys_in([json.loads(output) for output in outputs]) - {"task-clock", ""}

    assert "culprits" in keys
    assert " ".join(sorted(keys - words)) == ""


def test_every_kind_of_incomplete_stack_is_explained():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    explained = re.findall(
        r"^\| `(\[incomplete: .*?)`", (ROOT / "docs/stacks.md").read_text(), re.M
    )

    assert set(re.findall(r'"(\[incomplete: [^]"]+\])"', sources)) == set(explained)


def test_each_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{name_of(page)}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in manual.links_in(page)
        if not path.exists() or (anchor and anchor not in manual.anchors_of(path))
    ]

    assert broken == []


def test_each_page_can_be_reached_from_the_readme():
    reached = [README]
    for page in reached:
        reached += {path for path, _ in manual.links_in(page)} & set(PAGES) - set(reached)

    assert sorted(reached) == PAGES


def test_the_pages_that_the_source_names_exist():
    files = [
        path for part in ("src", "ruby", "bench", "tools") for path in (ROOT / part).rglob("*")
    ]
    texts = (path.read_text(errors="replace") for path in files if path.is_file())
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}

    assert "docs/format.md" in named
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_changelog_has_this_version():
    version = takibi("--version").stdout.split()[1]

    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
