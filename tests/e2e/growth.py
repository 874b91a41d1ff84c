"""Programs that keep making code, and what takibi holds as they go on."""

import dataclasses
import os
import re
from pathlib import Path

import jdks
import nodes
import pythons
import rubies
from support import TAKIBI, start

LANGUAGES = ("Ruby", "Python", "Node.js", "Java")
AGENT = ["agent", "--dir", "folder", "--interval", 0.5]


def in_language(language, rounds, classes):
    """A round takes at least 10 ms, and has about 40 new functions."""
    return {
        "Ruby": lambda: rubies.SYSTEM.command("new_code.rb", rounds),
        "Python": lambda: pythons.SYSTEM.command("new_code.py", rounds),
        "Node.js": lambda: nodes.SYSTEM.command("new_code.js", rounds),
        "Java": lambda: jdks.SYSTEM.command(
            classes(), "-XX:TieredStopAtLevel=1", "NewCode", rounds
        ),
    }[language]()


def with_plugins(build, rounds):
    plugin = build("plugin.c", "-shared", "-fPIC", "-DNAME=alpha")
    return [build("new_plugins.c", "-D_GNU_SOURCE"), rounds, plugin]


@dataclasses.dataclass
class Look:
    megabytes: float
    descriptors: int


def watch(words, command, at_rounds):
    """Runs takibi on the command, and looks at it after each of those rounds."""
    looks = []
    with start(TAKIBI, *words, "-F", 1999, "--", *command) as process:
        for line in process.stdout:
            if int(line) in at_rounds:
                status = Path(f"/proc/{process.pid}/status").read_text()
                kilobytes = int(re.search(r"RssAnon:\s*(\d+)", status)[1])
                looks.append(Look(kilobytes / 1000, len(os.listdir(f"/proc/{process.pid}/fd"))))
        errors = process.stderr.read()
    assert process.returncode == 0, errors
    return looks
