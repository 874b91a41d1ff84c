"""new_code.py ROUNDS: each round defines a chain of new functions, runs it, and prints a line."""

import sys
import time

CHAIN = 40


def spin():
    deadline = time.thread_time() + 0.0005
    while time.thread_time() < deadline:
        pass


for number in range(int(sys.argv[1])):
    names = [f"step_{link}_of_{number}" for link in range(CHAIN)]
    callees = [*names[1:], "spin"]
    source = "".join(f"def {name}(): {callees[link]}()\n" for link, name in enumerate(names))
    exec(compile(f"{source}{names[0]}()", "made.py", "exec"), {"spin": spin})
    print(number, flush=True)
    time.sleep(0.01)
