"""Real Python programs, each recorded with the options of `record`. The benchmarks use this too."""

import contextlib
import os
import shutil

from loads import record_under_load
from needs import prepare
from pythons import SCRIPTS, SYSTEM
from support import ROOT, free_port, record

PYTHON = ROOT / "build/python-apps/bin/python"


def under_load(arguments, port, seconds, options):
    prepare("python_apps")
    command = [PYTHON, "-B", *arguments]
    return record_under_load(command, f"http://127.0.0.1:{port}/", seconds, options)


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
