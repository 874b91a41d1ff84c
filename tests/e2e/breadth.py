"""How many of a test's combinations of sampler, Ruby, JDK, Python, Node and browser are run."""

import collections
import os

import samplers

AXES = ("sampler", "ruby", "jdk", "python", "node", "engine")
# "once" tries the sampler that `record` would prefer, and "cross" every combination. "each" tries
# each sampler and a few versions, or every version for a test that is marked `everywhere`.
BREADTH = os.environ.get("TAKIBI_BREADTH", "once")
# So that CI runs no combination twice, the sanitizers take each test's "first", and leave the "rest".
# "quick" is the first case of each test that is not marked `thorough`.
PART = os.environ.get("TAKIBI_PART", "")
FEW = 2


def parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def function_of(item):
    return item.nodeid.partition("[")[0]


def case_of(item):
    """A test apart from the axes: its function, and the values of its other parameters."""
    others = (repr(value) for name, value in parameters(item).items() if name not in AXES)
    return function_of(item), *others


def point_of(item):
    return {axis: value for axis, value in parameters(item).items() if axis in AXES}


def axes_of(items):
    """The values of each axis, less the samplers that this user cannot use. If that leaves none,
    one stays, so that the test is reported as skipped."""
    points = [point_of(item) for item in items]
    axes = {axis: list(dict.fromkeys(point[axis] for point in points)) for axis in points[0]}
    if "sampler" in axes:
        usable = [name for name in axes["sampler"] if name in samplers.usable()]
        axes["sampler"] = usable or axes["sampler"][:1]
    return axes


def diagonal(item, axes, turn):
    """The combinations to try. Neighbouring tests take turns, so that together they cover more."""
    if BREADTH == "once":
        return [{axis: values[0] for axis, values in axes.items()}]
    steps = max(map(len, axes.values()), default=1)
    if item.get_closest_marker("one_sampler"):
        steps = 1
    elif not item.get_closest_marker("everywhere"):
        steps = min(steps, max(FEW, len(axes.get("sampler", ()))))
    return [
        {axis: values[(turn + step) % len(values)] for axis, values in axes.items()}
        for step in range(steps)
    ]


def position_in_file(item):
    """It does not depend on which tests were asked for, so a failure can be run again by itself."""
    lines = item.path.read_text().splitlines()[: item.location[1]]
    return sum(line.lstrip().startswith("def test_") for line in lines)


def is_in_part(item, is_first, is_first_case):
    if PART == "quick":
        return is_first_case and not item.get_closest_marker("thorough")
    if item.get_closest_marker("unsanitized"):
        return PART != "first"
    return not PART or is_first == (PART == "first")


def select(items):
    cases = collections.defaultdict(list)
    for item in items:
        cases[case_of(item)].append(item)
    earlier_cases = collections.Counter()
    chosen = set()
    for combinations in cases.values():
        first = combinations[0]
        case_number = earlier_cases[function_of(first)]
        turn = position_in_file(first) + case_number
        earlier_cases[function_of(first)] += 1
        if "engine" in point_of(first):
            turn = 0  # A browser is slow to start, so each part of CI keeps to one.
        points = diagonal(first, axes_of(combinations), turn)
        for item in combinations:
            is_wanted = BREADTH == "cross" or point_of(item) in points
            if is_wanted and is_in_part(item, point_of(item) == points[0], case_number == 0):
                chosen.add(item)
    return [item for item in items if item in chosen]
