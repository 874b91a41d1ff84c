"""Two threads that fight for the GIL, one that sleeps, and one that waits for a lock."""

import random
import threading
import time

from clock import SECONDS, count, timed, turns

lock = threading.Lock()


def long():
    count(random.randrange(600_000))


def short():
    count(random.randrange(200_000))


def sleeps():
    time.sleep(0.15)


def locks():
    with lock:
        pass


def repeat(*functions):
    for _ in turns(time.monotonic):
        for each in functions:
            timed(each)


threads = [
    threading.Thread(name="a name too long for the kernel", target=repeat, args=(long, short)),
    threading.Thread(name="rival", target=repeat, args=(long, short)),
    threading.Thread(name="sleeper", target=repeat, args=(sleeps,)),
    threading.Thread(name="locker", target=timed, args=(locks,)),
]
with lock:
    for thread in threads:
        thread.start()
    time.sleep(SECONDS / 2)
for thread in threads:
    thread.join()
