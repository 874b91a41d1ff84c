"""Programs whose true stacks are known, and that change them as fast as they can."""

import functools
import itertools
import sys

from clock import count, turns

BODY = "def {0}():\n    marker_{1}()\n"


def marker_0():
    count(300)


def marker_1():
    count(300)


def marker_2():
    count(300)


def churn():
    """Each function lives for one call. Its name says which marker it calls."""
    for number, _ in enumerate(turns()):
        name = f"made_{number % 30:02}_calls_{number % 3}"
        scope = dict(globals())
        exec(compile(BODY.format(name, number % 3), f"{'deep/' * 40}{name}", "exec"), scope)
        scope.pop(name)()
        scope.clear()


def left_leaf(number):
    return number + 1


def left_generator():
    yield from map(left_leaf, range(3))


def left():
    return sum(left_generator())


class Right:
    def __init__(self):
        self.value = right_leaf()


def right_leaf():
    return 1


def right():
    return functools.partial(Right)()


def alternate():
    for _ in turns():
        for _ in itertools.repeat(None, 2000):
            left()
            right()


def descend(depth):
    if depth:
        return descend(depth - 1)
    for _ in turns():
        count(10_000)
    return None


def deep():
    descend(900)


globals()[sys.argv[2]]()
