#!/usr/bin/env python3
"""Checks the order of the folders in src/, and that only the last prints or exits.

A file includes only from its own folder and from those before it. Within a folder that has
sub-folders, "." stands for the files that lie directly in it. A CPU's `arch` folder belongs to the
folder that it lies in. No two modules may include each other, even by way of others.
"""

import graphlib
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
LAYERS = {
    "base": [],
    "profile": [],
    "object": [],
    "process": [],
    "unwind": [],
    "event": [],
    "runtime": [".", "jit", "hotspot", "ruby", "python", "v8", "go", "ocaml"],
    "hooks": [],
    "source": [".", "alloc", "kernel", "bpf", "perf", "ptrace", "signal", "poll"],
    "format": [],
    "record": [".", "names", "stacks", "cache", "capture", "recorder"],
    "perfdata": [],
    "store": [],
    "report": [],
    "draw": [],
    "standins": [],
    "stat": [],
    "net": [],
    "library": [],
    "cli": [".", "options", "io", "commands", "main"],
}
ORDER = [(layer, part) for layer, parts in LAYERS.items() for part in parts or ["."]]
PRINTS = re.compile(r"\b(stdout|stderr)\b|\b(printf|puts|perror|exit|abort)\(")


def place_of(path: Path) -> tuple[str, str]:
    """A file that is named like a part, such as record/recorder.c, is that part."""
    layer, first, *rest = path.parts
    part = first if rest else Path(first).stem
    return layer, part if (rest and part != "arch") or (layer, part) in ORDER else "."


def faults() -> list[str]:
    found = []
    modules: dict[str, set[str]] = {}
    for file in sorted(SOURCE.rglob("*.[ch]")):
        path, text = file.relative_to(SOURCE), file.read_text()
        if place_of(path) not in ORDER:
            found.append(f"{path} is in no folder that tools/check_layers.py knows")
            continue
        module = str(path.with_suffix(""))
        for included in map(Path, re.findall(r'^#include "(.*)"', text, re.M)):
            if place_of(included) not in ORDER[: ORDER.index(place_of(path)) + 1]:
                found.append(f"{path} includes {included}, which comes after it")
            modules.setdefault(module, set()).update({str(included.with_suffix(""))} - {module})
        if path.parts[0] != "cli" and (call := PRINTS.search(text)):
            found.append(f"{path} has {call[0]}, but only cli may print or exit")
    try:
        graphlib.TopologicalSorter(modules).prepare()
    except graphlib.CycleError as error:
        found.append(f"these modules include each other: {' <- '.join(error.args[1])}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
