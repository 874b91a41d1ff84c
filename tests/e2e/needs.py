"""What a test needs beyond the build, installed when it is first used.

`./dev test ARGUMENTS` sets TAKIBI_ON_DEMAND, so that a few tests do not wait for all that the suite
needs. Without it nothing is installed here: a whole run has done that before its first test.
"""

import fcntl
import functools
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Its value is a descriptor for the installers' messages, since pytest captures the usual ones.
# xdist's workers do not inherit it.
ON_DEMAND = os.environ.get("TAKIBI_ON_DEMAND")
# As it was before any test changed it.
ENVIRONMENT = dict(os.environ)
# The arguments of `./dev prepare`, and the words of a command or a script that call for each.
WORDS = {
    "allocators": r"heaptrack|\S*lib(je|tc)malloc\S*",
    "compilers": r"g\+\+|clang\+\+|musl-gcc|-m32|-fuse-ld=\w+|llvm-symbolizer",
    "containers": r"podman|runc",
    "go": r"go",
    "java": r"java|javac",
    "node": r"node",
    "perf": r"^perf|perf (record|script|stat|list)",
    "rails": r"puma|mariadb-install-db",
    "ruby": r"ruby|gem|bundle",
    "rust": r"rustc",
    "servers": r"nginx|wrk|redis-server|sqlite3",
    "shells": r"fish|zsh|man|systemd-analyze",
    "static": r"takibi-static",
}


@functools.cache
def prepare(*what):
    if not ON_DEMAND:
        return
    # xdist's workers take turns.
    with (ROOT / "build/prepare.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        output = None if "PYTEST_XDIST_WORKER" in ENVIRONMENT else int(ON_DEMAND)
        command = [ROOT / "dev", "prepare", *what]
        subprocess.run(command, env=ENVIRONMENT, stdout=output, stderr=output, check=True)


def prepare_for(words):
    """Installs the programs that a command names."""
    if ON_DEMAND:
        text = " ".join(words)
        for what, pattern in WORDS.items():
            if re.search(rf"(?<![\w.+-])({pattern})(?![\w./+-])", text):
                prepare(what)
