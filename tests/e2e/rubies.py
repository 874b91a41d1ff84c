"""The Rubies under test: the system's, and those that ./dev has put in build/rubies."""

import dataclasses
import functools
import shutil
from pathlib import Path

from breadth import BREADTH
from support import PROGRAMS, ROOT, run

SCRIPTS = PROGRAMS / "ruby"
INSTALLED = ROOT / "build" / "rubies"
# Goes before a command.
WITH_M_N_THREADS = ("env", "RUBY_MN_THREADS=1", f"RUBYOPT=-r{SCRIPTS}/no_teardown")


@dataclasses.dataclass(frozen=True)
class Ruby:
    name: str
    flags: tuple = ()

    def __str__(self):
        return "".join((self.name, *self.flags))

    @property
    def program(self):
        return (
            Path("/usr/bin/ruby") if self.name == "system" else INSTALLED / self.name / "bin/ruby"
        )

    @functools.cache  # noqa: B019
    def config(self, key):
        return run(self.program, "-e", f"print RbConfig::CONFIG['{key}']").stdout

    @property
    def version(self):
        return int(self.config("MAJOR")), int(self.config("MINOR"))

    def command(self, script, *arguments, options=()):
        return [self.program, *self.flags, *options, SCRIPTS / script, *arguments]

    def extension(self, build):
        """The options that let a script require burner.c."""
        folders = [f"-I{self.config(key)}" for key in ("rubyhdrdir", "rubyarchhdrdir")]
        return ["-I", build("ruby/burner.c", "-shared", "-fPIC", *folders, name="burner.so").parent]

    def library(self):
        return (Path(self.config(self.config("libdirname"))) / self.config("LIBRUBY_SO")).resolve()

    def with_library(self, change):
        """The start of a command that runs it with a copy of libruby, after change(copy)."""
        folder = Path("copy").resolve()
        folder.mkdir()
        library = Path(shutil.copy(self.library(), folder / self.config("LIBRUBY_SONAME")))
        change(library)
        paths = [f"LD_PRELOAD={library}", f"LD_LIBRARY_PATH={self.library().parent}"]
        return ["env", *paths, self.program, *self.flags]


SYSTEM = Ruby("system")
OTHERS = [Ruby(version) for version in ("3.2", "3.3", "3.4", "4.0")]
COMPILING = [Ruby(version, ("--yjit",)) for version in ("3.3", "3.4", "4.0")]
INTERPRETING = [SYSTEM] if BREADTH == "once" else [SYSTEM, *OTHERS]
ALL = INTERPRETING if BREADTH == "once" else INTERPRETING + COMPILING
