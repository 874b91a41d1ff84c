"""Work in a forked process, in a spawned one, and in a subprocess."""

import multiprocessing
import subprocess
import sys

from clock import count, turns


def spin():
    for _ in turns():
        count(10_000)


def forked():
    spin()


def spawned():
    spin()


def in_subprocess():
    spin()


if __name__ == "__main__" and len(sys.argv) > 2:
    in_subprocess()
elif __name__ == "__main__":
    for how, target in (("fork", forked), ("spawn", spawned)):
        process = multiprocessing.get_context(how).Process(target=target)
        process.start()
        process.join()
    subprocess.run([sys.executable, *sys.argv, "again"], check=True)
