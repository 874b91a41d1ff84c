"""How many of a test's combinations of sampler, Ruby and JDK are run."""

import collections
import os
import zlib

AXES = ("sampler", "ruby", "jdk")
# "once" tries one combination, and "cross" all. "each" tries a few or, for a test that is marked
# `everywhere`, enough of them to try each value.
BREADTH = os.environ.get("TAKIBI_BREADTH", "once")
# So that CI runs no combination twice, the sanitizers take each test's "first", and leave the "rest".
PART = os.environ.get("TAKIBI_PART", "")
FEW = 3


def place(item):
    """A name for the test apart from the axes, and where it stands on those."""
    params = item.callspec.params if hasattr(item, "callspec") else {}
    others = [str(value) for name, value in params.items() if name not in AXES]
    point = tuple(params[axis] for axis in AXES if axis in params)
    return " ".join([item.nodeid.partition("[")[0], *others]), point


def diagonal(name, points, is_everywhere):
    """Each test starts at a place of its own, so that together they cover more."""
    axes = [list(dict.fromkeys(values)) for values in zip(*points, strict=True)]
    steps = 1 if BREADTH == "once" else max(map(len, axes), default=1)
    steps = steps if is_everywhere else min(steps, FEW)
    start = zlib.crc32(name.partition(" at 0x")[0].encode())
    return [tuple(axis[(start + step) % len(axis)] for axis in axes) for step in range(steps)]


def is_in_part(item, is_first):
    if item.get_closest_marker("unsanitized"):
        return PART != "first"
    return not PART or is_first == (PART == "first")


def select(items):
    points = collections.defaultdict(list)
    for name, point in map(place, items):
        points[name].append(point)
    everywhere = {place(item)[0] for item in items if item.get_closest_marker("everywhere")}
    chosen = {name: diagonal(name, found, name in everywhere) for name, found in points.items()}
    return [
        item
        for item, (name, point) in zip(items, map(place, items), strict=True)
        if (BREADTH == "cross" or point in chosen[name])
        and is_in_part(item, point == chosen[name][0])
    ]
