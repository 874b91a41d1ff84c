"""One thread that spends its time in Python, in C, and in the collector."""

import gc
import random
import time

import burner
from clock import count, timed, totals, turns

kept = [[] for _ in range(20_000)]


def computes():
    count(random.randrange(100_000))


def holds():
    burner.with_gil(random.randrange(4_000_000))


def releases():
    burner.without_gil(random.randrange(6_000_000))


def innermost():
    burner.with_gil(random.randrange(3_000_000))


def called_back():
    innermost()


def calls_through_c():
    burner.call_back(called_back)


def collects():
    gc.collect()


def sleeps():
    time.sleep(random.random() / 400)


def note_collection(phase, _):
    totals["other"]["collecting"] += time.thread_time() * (1 if phase == "stop" else -1)


gc.disable()
gc.callbacks.append(note_collection)
for _ in turns():
    for each in (computes, holds, releases, calls_through_c, collects, sleeps):
        timed(each)
gc.callbacks.clear()
