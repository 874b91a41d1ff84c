"""Recording a program that is already running. The benchmarks use this too."""

import contextlib
import os
import signal
import subprocess
import urllib.request
from pathlib import Path

from support import TAKIBI, Recording, record, start, wait_until


@contextlib.contextmanager
def running(*command, **options):
    options = {"start_new_session": True, "stderr": subprocess.DEVNULL} | options
    with start(*command, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def answers(url):
    with contextlib.suppress(OSError), urllib.request.urlopen(url) as response:
        return response.read()


@contextlib.contextmanager
def serving(command, url):
    with running(*command) as server:
        wait_until(lambda: answers(url))
        with running("wrk", "-t1", "-c8", "-d600s", url):
            yield server


def record_under_load(command, url, seconds, options):
    with serving(command, url) as server:
        return record(*options, "-d", seconds, "-p", server.pid)


def record_on_request(command, *options):
    """Attaches to a program that says "ready", and then waits for a line."""
    Path("takibi.tkb").unlink(missing_ok=True)
    with running(*command, stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with running(TAKIBI, "record", *options, "-p", target.pid, stderr=-1) as recorder:
            wait_until(Path("takibi.tkb").exists)
            printed = target.communicate("\n")[0]
            told = recorder.communicate()[1]
    assert recorder.returncode == 0, told
    return Recording(done=subprocess.CompletedProcess(command, 0, printed, told))
