"""The JDKs under test: the system's, and those that ./dev has put in build/jdks."""

import dataclasses
import functools
import re
from pathlib import Path

from breadth import BREADTH
from support import PROGRAMS, ROOT, run

SOURCES = sorted((PROGRAMS / "java").glob("*.java"))


@dataclasses.dataclass(frozen=True)
class Jdk:
    name: str

    def __str__(self):
        return self.name

    @property
    def home(self):
        system = Path("/usr/lib/jvm/default-java")
        return (system if self.name == "system" else ROOT / "build/jdks" / self.name).resolve()

    @property
    def java(self):
        return self.home / "bin/java"

    @functools.cached_property
    def version(self):
        return int(re.search(r'"(?:1\.)?(\d+)', run(self.java, "-version").stderr)[1])

    def command(self, classes, *words):
        """JDK 8 has javac in a file of its own."""
        return [self.java, "-cp", f"{classes}:{self.home}/lib/tools.jar", *words]


def compile_programs(folder):
    options = ["--release", 8, "-Xlint:all,-options", "-Werror", "-d", folder]
    run(SYSTEM.home / "bin/javac", *options, *SOURCES)
    return folder


SYSTEM = Jdk("system")
OTHERS = [Jdk(version) for version in ("8", "11", "21", "25")]
ALL = [SYSTEM] if BREADTH == "once" else [SYSTEM, *OTHERS]
