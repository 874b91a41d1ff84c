"""Watches the clock for interruptions, 100 frames deep. For each tenth of a second it writes the
time lost to them to the file "gaps", in microseconds a second."""

import time
from pathlib import Path

SHORTEST_GAP = 2e-6
DEPTH = 100


def lost_in(seconds):
    before = time.monotonic()
    deadline = before + seconds
    lost = 0.0
    while before < deadline:
        now = time.monotonic()
        if now - before > SHORTEST_GAP:
            lost += now - before
        before = now
    return lost


def level_0():
    return list(map(lost_in, [0.1] * 10))


# Each frame has a function of its own, as in a real program.
for level in range(1, DEPTH - 2):
    exec(f"def level_{level}(): return level_{level - 1}()")
time.sleep(0.2)  # for a profiler to find us
Path("gaps").write_text("\n".join(str(lost * 1e7) for lost in globals()[f"level_{DEPTH - 3}"]()))
