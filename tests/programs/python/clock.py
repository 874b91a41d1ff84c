"""Lets a program time its own functions, by both clocks."""

import atexit
import collections
import json
import sys
import time

SECONDS = float(sys.argv[1])
totals = collections.defaultdict(collections.Counter)


def timed(function, *arguments):
    """Wall time is read closest to the work: a thread can lose the GIL at any call."""
    cpu_before = time.thread_time()
    wall_before = time.monotonic()
    function(*arguments)
    wall_after = time.monotonic()
    totals["cpu"][function.__name__] += time.thread_time() - cpu_before
    totals["wall"][function.__name__] += wall_after - wall_before


def turns(clock=time.thread_time):
    """By default for so much CPU time, so that a busy machine gives as many samples."""
    deadline = clock() + SECONDS
    while clock() < deadline:
        yield


def count(limit):
    number = 0
    while number < limit:
        number += 1


atexit.register(lambda: totals and print(json.dumps(totals)))
