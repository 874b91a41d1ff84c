"""The gem, from the checkout, with its extension built for one Ruby over the core of ./dev."""

import dataclasses
import functools
import os
import shutil
from pathlib import Path

import rubies
from artifacts import compiled_once
from support import BUILD, IS_SANITIZED, ROOT, Recording, run

SOURCE = ROOT / "ruby"
CORE = BUILD / "tests/libplain-core.a"
SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def compiler_settings(ruby, folder):
    """conda-forge's Rubies ask for the compiler by the name that built them."""
    name = ruby.config("CC").split()[0]
    if not shutil.which(name) and not (folder / name).exists():
        (folder / name).symlink_to(shutil.which("gcc"))
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


def compile_extension(ruby, folder):
    options = [f"--with-core={CORE}"]
    if IS_SANITIZED:
        options += [f"--with-cflags={SANITIZE} -fPIC", f"--with-dldflags={SANITIZE}"]
    how = {"cwd": folder, "env": compiler_settings(ruby, folder)}
    run(ruby.program, SOURCE / "ext/extconf.rb", *options, **how)
    assert "warning" not in run("make", **how).stderr


@functools.cache
def extension_for(name, parent):
    ruby = rubies.Ruby(name)
    inputs = [CORE, ruby.program, Path(__file__), *SOURCE.glob("ext/*"), *ROOT.glob("src/**/*.h")]
    built = compiled_once(f"gem-{name}", inputs, functools.partial(compile_extension, ruby))
    folder = parent / f"gem-{name}"
    (folder / "takibi").mkdir(parents=True)
    shutil.copy(built / "takibi.so", folder / "takibi")
    return folder


@dataclasses.dataclass(frozen=True)
class Gem:
    ruby: rubies.Ruby
    folder: Path

    @property
    def settings(self):
        """For `env`. Ruby frees nothing at its exit, and has signal handlers of its own."""
        found = [f"RUBYLIB={SOURCE}/lib:{self.folder}"]
        if IS_SANITIZED:
            found += [
                f"LD_PRELOAD={run('gcc', '-print-file-name=libasan.so').stdout.strip()}",
                "ASAN_OPTIONS=detect_leaks=0:handle_segv=0:use_sigaltstack=0",
            ]
        return found

    def command(self, *words):
        return ["env", *self.settings, self.ruby.program, *self.ruby.flags, *words]

    def run(self, *words, **options):
        return run(*self.command(*words), **options)

    def tool(self, *words):
        return self.command(SOURCE / "exe/takibi-rb", *words)

    def profile(self, mode, script, *arguments, options=()):
        """Runs a program that knows nothing of the gem. 4 ms is the tick of most kernels."""
        start = f"Takibi.start(time_mode: :{mode}, interval_ms: 4, out: 'takibi.tkb')"
        Path("profiled.rb").write_text(f"require 'takibi'; {start}")
        words = [*options, "-r./profiled.rb", rubies.SCRIPTS / script, *arguments]
        return Recording(done=self.run(*words))


def built_for(ruby, parent):
    return Gem(ruby, extension_for(ruby.name, parent))
