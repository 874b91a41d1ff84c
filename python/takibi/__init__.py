"""Profile a block or a test with takibi, the sampling profiler that this package installs.

with takibi.profile("slow.html"):
    slow()
"""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import importlib.metadata
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

__all__ = ["Error", "Profile", "profile"]

_PR_SET_PTRACER = 0x59616D61


class Error(Exception):
    """takibi could not record or write a profile. The message is its own."""


@dataclasses.dataclass
class Profile:
    """What profile() yields. It is filled in when the block ends."""

    summary: dict[str, Any] = dataclasses.field(default_factory=dict)
    """What `takibi report --json -n 0` prints."""
    text: str = ""
    """What `takibi record` prints: the hottest functions, and any warnings."""


def _program() -> Path:
    files = importlib.metadata.files("takibi") or []
    paths = (Path(str(file.locate())) for file in files if file.name == "takibi")
    # `pip install --target` moves the program without correcting its record.
    return next(filter(Path.is_file, paths), Path(__file__).parents[1] / "bin/takibi")


@contextlib.contextmanager
def _traceable_by_children() -> Iterator[None]:
    """Where Yama is on, a child may otherwise not trace its parent. Elsewhere this does nothing."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()), 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_PTRACER, ctypes.c_ulong(0), 0, 0, 0)


def _start(arguments: list[str], recording: Path, log: Path) -> subprocess.Popen[bytes]:
    """Returns once it samples. In a session of its own, it outlasts a Ctrl-C."""
    command = [str(_program()), "record", "-p", str(os.getpid()), "-o", str(recording), *arguments]
    with log.open("wb") as file:
        recorder = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
        )
    try:
        while not recording.exists() and recorder.poll() is None:
            time.sleep(0.002)
    except BaseException:
        recorder.terminate()
        recorder.wait()
        raise
    return recorder


@contextlib.contextmanager
def profile(
    *outputs: str | os.PathLike[str],
    mode: Literal["cpu", "wall", "offcpu"] = "cpu",
    frequency: int | None = None,
    options: Sequence[str] = (),
) -> Iterator[Profile]:
    """Samples this process and its children while the block runs. It is a decorator too.

    `outputs` are files of any kind that `takibi record -o` writes; the default is takibi.html and
    takibi.tkb. They are written even if the block raises. `options` are more for `takibi record`.
    """
    arguments = [f"--mode={mode}", *options]
    arguments += [] if frequency is None else [f"--frequency={frequency}"]
    arguments += [
        f"--output={os.fspath(each)}" for each in outputs or ("takibi.html", "takibi.tkb")
    ]
    folder = Path(tempfile.mkdtemp(prefix="takibi-"))
    recording, log = folder / "takibi.tkb", folder / "log"
    result, pid = Profile(), os.getpid()

    with _traceable_by_children():
        recorder = _start(arguments, recording, log)
        if not recording.exists():
            message = log.read_text(errors="replace").strip()
            shutil.rmtree(folder)
            raise Error(message)
        try:
            yield result
        finally:
            # A process that was forked in the block leaves all this to its parent.
            if os.getpid() == pid:
                recorder.terminate()
                _finish(recorder, recording, log, result)


def _finish(recorder: subprocess.Popen[bytes], recording: Path, log: Path, result: Profile) -> None:
    status = recorder.wait()
    result.text = log.read_text(errors="replace").strip()
    if status:
        raise Error(f"{result.text}\nThe recording is {recording}.")
    lines = result.text.splitlines()
    result.text = "\n".join(line for line in lines if str(recording) not in line)
    report = [str(_program()), "report", str(recording), "--json", "-n", "0"]
    result.summary = json.loads(subprocess.run(report, capture_output=True, check=True).stdout)
    shutil.rmtree(recording.parent)
