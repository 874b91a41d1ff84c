"""What is slow to compile, kept in the build folder for other workers and later runs."""

import fcntl
import shutil

from support import BUILD


def compiled_once(name, inputs, make):
    """The folder that make(folder) filled, which it does again if any of these files has changed.
    Other users may not be able to reach it, so tests work with a copy."""
    folder = BUILD / "artifacts" / name
    folder.parent.mkdir(exist_ok=True)
    stamp = folder / "inputs"
    state = "\n".join(f"{path} {path.stat().st_mtime_ns}" for path in sorted(inputs))
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != state:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            stamp.write_text(state)
    return folder
