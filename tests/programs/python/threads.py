"""Two threads that fight for the GIL, and others that wait for time, a lock and a queue."""

import queue
import random
import threading
import time

from clock import SECONDS, count, timed, turns

lock = threading.Lock()
jobs = queue.SimpleQueue()


def long():
    count(random.randrange(600_000))


def short():
    count(random.randrange(200_000))


def sleeps():
    time.sleep(0.15)


def locks():
    with lock:
        pass


def takes():
    jobs.get()


def repeat(*functions):
    for _ in turns(time.monotonic):
        for each in functions:
            timed(each)


threads = [
    threading.Thread(name="a name too long for the kernel", target=repeat, args=(long, short)),
    threading.Thread(name="rival", target=repeat, args=(long, short)),
    threading.Thread(name="sleeper", target=repeat, args=(sleeps,)),
    threading.Thread(name="locker", target=timed, args=(locks,)),
    threading.Thread(name="taker", target=timed, args=(takes,)),
]
with lock:
    for thread in threads:
        thread.start()
    time.sleep(SECONDS / 2)
jobs.put(None)
for thread in threads:
    thread.join()
