"""The Pythons under test: the system's, and those that ./dev has put in build/pythons."""

import dataclasses
import functools
from pathlib import Path

from breadth import BREADTH
from support import PROGRAMS, ROOT, run

SCRIPTS = PROGRAMS / "python"
INSTALLED = ROOT / "build" / "pythons"


@dataclasses.dataclass(frozen=True)
class Python:
    name: str

    def __str__(self):
        return self.name

    @property
    def program(self):
        folder = Path("/usr") if self.name == "system" else INSTALLED / self.name
        return folder / "bin/python3"

    @functools.cache  # noqa: B019
    def config(self, key):
        code = f"import sysconfig; print(sysconfig.get_config_var('{key}'), end='')"
        return run(self.program, "-c", code).stdout

    @property
    def minor(self):
        return int(self.config("py_version_short").partition(".")[2])

    @property
    def has_gil(self):
        return self.config("Py_GIL_DISABLED") != "1"

    def named(self, *qualified):
        """Before 3.11 code does not know its class."""
        return tuple(name.rpartition(".")[2] if self.minor < 11 else name for name in qualified)

    def command(self, script, *arguments):
        return [self.program, "-B", SCRIPTS / script, *arguments]

    def with_extension(self, build):
        """The start of a command that lets a script import burner.c."""
        flags = ["-shared", "-fPIC", f"-I{self.config('INCLUDEPY')}"]
        return ["env", f"PYTHONPATH={build('python/burner.c', *flags, name='burner.so').parent}"]

    def embedder(self, build):
        folder = self.config("LIBDIR")
        library = [f"-L{folder}", f"-Wl,-rpath,{folder}", f"-lpython{self.config('LDVERSION')}"]
        flags = [f"-I{self.config('INCLUDEPY')}", "-Wl,--no-as-needed", *library]
        return ["env", f"PYTHONHOME={self.config('prefix')}", build("python/embedder.c", *flags)]


SYSTEM = Python("system")
OTHERS = [Python(name) for name in ("3.9", "3.10", "3.12", "3.13", "3.14", "3.13t", "3.14t")]
ALL = [SYSTEM] if BREADTH == "once" else [SYSTEM, *OTHERS]
