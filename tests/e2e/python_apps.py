"""Real Python programs, each recorded with the options of `record`. The benchmarks use this too."""

import contextlib
import os
import shutil
import signal
import subprocess
import urllib.request

from needs import prepare
from pythons import SCRIPTS, SYSTEM
from support import ROOT, free_port, record, start, wait_until

PYTHON = ROOT / "build/python-apps/bin/python"


@contextlib.contextmanager
def running(*command):
    with start(*command, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def answers(url):
    with contextlib.suppress(OSError), urllib.request.urlopen(url) as response:
        return response.read()


def under_load(arguments, port, seconds, options):
    prepare("python_apps")
    url = f"http://127.0.0.1:{port}/"
    with running(PYTHON, "-B", *arguments) as server:
        wait_until(lambda: answers(url))
        with running("wrk", "-t1", "-c8", "-d600s", url):
            return record(*options, "-d", seconds, "-p", server.pid)


def django(seconds, *options):
    port = free_port()
    with contextlib.suppress(FileNotFoundError):
        os.remove("shop.db")
    gunicorn = [
        "-m",
        "gunicorn",
        "--preload",
        "-w2",
        "-b",
        f"127.0.0.1:{port}",
        "--no-control-socket",
    ]
    return under_load([*gunicorn, "--pythonpath", SCRIPTS, "shop"], port, seconds, options)


def aiohttp(seconds, *options):
    port = free_port()
    return under_load([SCRIPTS / "server.py", port], port, seconds, options)


def pandas(seconds, *options):
    prepare("python_apps")
    return record(*options, PYTHON, "-B", SCRIPTS / "tables.py", seconds)


def compileall(_seconds, *options):
    shutil.copytree(SYSTEM.config("LIBDEST"), "library", dirs_exist_ok=True)
    return record(*options, SYSTEM.program, "-m", "compileall", "-qf", "library")


ALL = [django, aiohttp, pandas, compileall]
