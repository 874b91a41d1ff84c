"""The Nodes under test: the system's, and those that ./dev has put in build/nodes."""

import dataclasses
import functools
import re
import shutil
from pathlib import Path

from breadth import BREADTH
from support import PROGRAMS, ROOT, run

SCRIPTS = PROGRAMS / "node"
INSTALLED = ROOT / "build" / "nodes"


@dataclasses.dataclass(frozen=True)
class Node:
    name: str

    def __str__(self):
        return self.name

    @property
    def program(self):
        folder = None if self.name == "system" else INSTALLED / self.name / "bin"
        found = shutil.which("node", path=folder)
        return found and Path(found)

    @functools.cached_property
    def major(self):
        return int(run(self.program, "-p", "parseInt(process.versions.node)").stdout)

    @functools.cached_property
    def is_debians(self):
        """That is a stripped library."""
        shared = run(self.program, "-p", "process.config.variables.node_shared").stdout
        return shared.strip() == "true" and self.major == 18

    def command(self, script, *arguments, options=()):
        return [self.program, *options, SCRIPTS / script, *arguments]

    def changed(self, folder, replacements):
        """The start of a command that runs a copy of it, with these bytes replaced in V8's file."""
        maps = run(self.program, "-p", "fs.readFileSync('/proc/self/maps', 'utf8')").stdout
        library = re.search(r"/\S+/libnode\.so\S*", maps)
        source = Path(library[0] if library else self.program)
        copy = folder / source.name
        if not copy.exists():
            data = source.read_bytes()
            for old, new in replacements.items():
                data = data.replace(old, new)
            folder.mkdir()
            copy.write_bytes(data)
            copy.chmod(0o755)
        paths = [f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={source.parent}"]
        return ["env", *paths, self.program] if library else [copy]


SYSTEM = Node("system")
OTHERS = [Node(name) for name in ("debian", "22", "24")]
ALL = [SYSTEM] if BREADTH == "once" else [SYSTEM, *OTHERS]
