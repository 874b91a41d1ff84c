"""What is installed: each package outside the checkout, the manual page and the completions."""

import os
import pty
import re
import select
import shlex
import shutil
from pathlib import Path

import containers
import pytest
from breadth import BREADTH
from needs import prepare
from support import BUILD, ROOT, VERSION, Recording, assert_enough, run, takibi

pytestmark = pytest.mark.unsanitized


def package(pattern):
    prepare("packages")
    (path,) = (ROOT / "build").glob(pattern.format(VERSION))
    return path


def help_of_each():
    commands = re.findall(r"^  (\w+)  +\w", takibi("--help").stdout, re.M)
    return {command: takibi(command, "--help").stdout for command in commands}


def options_in(text):
    return set(re.findall(r"^(?:  -\w,|     ) (--[a-z-]+)", text, re.M))


def assert_installed(prefix, shapes):
    assert run(prefix / "bin/takibi", "--version").stdout == f"takibi {VERSION}\n"
    run(prefix / "bin/takibi", "record", "-F", 999, shapes, "plain", 0.3)
    assert Recording().paths_to("leaf")
    for part in ("man/man1/takibi.1*", "*/*/takibi", "zsh/*/_takibi", "fish/*/takibi.fish"):
        assert list(prefix.glob(f"share/{part}"))
    assert (prefix / "lib/systemd/system/takibi-agent.service").exists()
    for page in ("CHANGELOG.md", "docs/commands.md", "docs/guides/cpu.md", "examples/words.c"):
        assert (prefix / "share/doc/takibi" / page).exists()


def test_meson_install(folder, shapes):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)

    assert_installed(folder / "usr/local", shapes)


@pytest.mark.skipif(BREADTH != "cross", reason="it builds takibi afresh, so only --full runs it")
def test_a_clone_of_the_last_commit(folder, shapes):
    """What it installs must work once the clone is gone."""
    run("git", "clone", f"file://{ROOT}", "clone")
    run("./dev", "build", cwd="clone", timeout=3000)
    run("meson", "install", "-C", "clone/build", "--destdir", folder)
    shutil.rmtree("clone")

    assert_installed(folder / "usr/local", shapes)


def test_the_tarball(folder, shapes):
    run("tar", "--strip-components=1", "-xf", package("takibi-{}-linux-*.tar.gz"))

    assert_installed(folder, shapes)
    assert "not a dynamic" in run("ldd", "bin/takibi", status=1).stderr
    assert "GNU LESSER GENERAL" in Path("share/doc/takibi/NOTICES").read_text()


def test_the_image(root, shapes):
    name = f"localhost/takibi:{VERSION}"
    podman = [*containers.PODMAN, "--root", Path("storage").resolve(), "--storage-driver", "vfs"]
    run(*podman, "pull", f"oci-archive:{package('takibi-{}-oci.tar')}")
    shutil.copy(shapes, "shapes")
    inside = [*podman, "run", "--rm", "--network=none", *containers.LIMITS, "-v", ".:/tmp", name]
    run(*inside, "record", "./shapes", "plain", 0.3)
    refusal = run(*inside, "push", "--retry-for", 0, "takibi.tkb", "http://127.0.0.1:1", status=1)

    assert Recording().paths_to("leaf")
    assert "giving up: cannot push" in refusal.stderr


BLOCK = """
import os, sys, takibi
def spin(): sum(n * n for n in range(4_000_000))
def outside(): spin()
def inside(): spin()
outside()
try:
    with takibi.profile("block.tkb", "block.svg", frequency=999) as profile:
        inside()
        if not os.fork(): sys.exit()
        os.wait()
        raise KeyError
except KeyError:
    outside()
print(*(row["name"] for row in profile.summary["functions"]))
try:
    takibi.profile(frequency=0)(inside)()
except takibi.Error as error:
    print(error, file=sys.stderr)
"""


def test_the_wheel_in_a_fresh_environment_without_root(as_nobody, folder):
    wheel = shutil.copy(package("takibi-{}-*.whl"), folder)
    options = as_nobody | {"env": {"PATH": "/usr/bin", "HOME": folder, "TMPDIR": folder / "tmp"}}
    run("mkdir", "tmp", **options)
    run("python3", "-m", "venv", "venv", **options)
    run("venv/bin/pip", "install", "--no-index", wheel, **options)
    Path("block.py").write_text(BLOCK)
    done = run("venv/bin/python", "block.py", **options)

    assert {"inside", "outside"} & set(done.stdout.split()) == {"inside"}
    assert_enough(Recording("block.tkb").count("inside"), 50)
    assert "inside" in Path("block.svg").read_text()
    assert "--frequency" in done.stderr
    assert not list(Path("tmp").iterdir())

    Path("script.py").write_text("def spin(): sum(n * n for n in range(9_000_000))\nspin()")
    run("venv/bin/takibi", "record", "venv/bin/python", "script.py", **options)
    assert_enough(Recording().count("spin"), 20)


@pytest.mark.usefixtures("root")
def test_the_deb(folder, shapes):
    """dpkg installs it into a root of its own, which has this machine's list of packages."""
    (folder / "root/var/lib/dpkg/info").mkdir(parents=True)
    status = Path("/var/lib/dpkg/status").read_text()
    (folder / "root/var/lib/dpkg/status").write_text(status)
    (folder / "root/var/lib/dpkg/info/format").write_text("1\n")
    deb = package("takibi_{}_*.deb")
    apart = [f"--root={folder}/root", "--log=log", "--no-triggers", "--force-script-chrootless"]
    run("dpkg", *apart, "--install", deb)

    assert_installed(folder / "root/usr", shapes)
    assert "libdw1" in run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "prefix=/usr\n" in next(folder.rglob("takibi.pc")).read_text()


def test_the_manual_page_has_every_option_and_example():
    settings = os.environ | {"MANWIDTH": "300", "LC_ALL": "C"}
    done = run("man", "--warnings", "-l", BUILD / "dist/takibi.1", env=settings)
    sections = dict(re.findall(r"^   (\w+)\n(.*?)(?=^ {0,3}\S)", done.stdout, re.M | re.S))

    assert done.stderr == ""
    for command, text in help_of_each().items():
        assert all(option in sections[command] for option in options_in(text))
        assert text.splitlines()[-1].strip() in sections[command]


def test_examples_have_only_real_options():
    for text in help_of_each().values():
        examples = text.partition("\nExamples:\n")[2].splitlines()
        assert examples
        for example in examples:
            own = shlex.split(example.partition(" -- ")[0])
            assert all(
                f" {word}" in text.partition("\nExamples:")[0] for word in own if word[0] == "-"
            )


def complete_in_bash(line):
    words = " ".join(map(shlex.quote, line.split(" ")))
    script = f"COMP_WORDS=({words}); COMP_CWORD={line.count(' ')}; _takibi; echo ${{COMPREPLY[@]}}"
    return set(run("bash", "-c", f"source {BUILD}/dist/takibi; {script}").stdout.split())


def complete_in_fish(line):
    script = f"source {BUILD}/dist/takibi.fish; complete -C '{line}'"
    lines = run("fish", "--no-config", "-c", script, env=os.environ | {"HOME": os.getcwd()}).stdout
    return {found.split("\t")[0] for found in lines.splitlines()}


def complete_in_zsh(line):
    """It completes only at a terminal, where this notes each word that is offered."""
    prepare("shells")
    Path(".zshrc").write_text(f"""
        fpath=({BUILD}/dist $fpath); autoload compinit; compinit -u
        compadd() {{
            local -a found; builtin compadd -O found "$@"; print -l -- $found >>offered
            builtin compadd "$@"
        }}
        finish() {{ zle complete-word; exit }}; zle -N finish; bindkey '^I' finish
        unsetopt auto_list; PS1='ready>'
    """)
    Path("offered").write_text("")
    pid, terminal = pty.fork()
    if not pid:
        os.execvpe("zsh", ["zsh", "-d"], {"ZDOTDIR": ".", "TERM": "xterm", "PATH": os.defpath})
    shown = b""
    while b"ready>" not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096)
    os.write(terminal, f"{line}\t".encode())
    os.waitpid(pid, 0)
    os.close(terminal)
    return set(Path("offered").read_text().split())


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completions(complete):
    helps = help_of_each()
    Path("mine.tkb").touch()

    assert complete("takibi ") >= set(helps)
    for command, text in helps.items():
        assert complete(f"takibi {command} --") == options_in(text)
    assert complete("takibi record --mode ") == {"cpu", "wall", "offcpu"}
    assert "mine.tkb" in complete("takibi report mi")
