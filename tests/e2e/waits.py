"""Reading a recording's reasons, locks and wakers. The benchmarks use this too."""

import collections

from support import assert_at_least, assert_enough, assert_share, record


def record_wall(sampler, *words, **options):
    return record("--sampler", sampler, "--mode", "wall", "-F", 499, *words, **options)


def ticks_by_reason(recording, inside=None):
    """Of the waits, or of those that are inside a function."""
    ticks = collections.Counter()
    for stack in recording.viewed("--by", "wait").stacks:
        if stack.frames[-1].startswith("[wait: ") and inside in (None, *stack.frames):
            ticks[stack.frames[-1].removeprefix("[wait: ").removesuffix("]")] += stack.count
    return ticks


def blocked_ticks(recording, inside):
    """By reason. How long a thread then waits for a CPU depends on the machine."""
    ticks = ticks_by_reason(recording, inside)
    del ticks["cpu"]
    return ticks


def assert_reason(recording, inside, reason):
    ticks = blocked_ticks(recording, inside)
    assert_enough(ticks[reason], 20)
    assert_at_least(ticks[reason], ticks.total(), 0.97)


def assert_reasons(recording, inside, truth):
    ticks = blocked_ticks(recording, inside)
    for reason, share in truth.items():
        assert_share(ticks[reason], ticks.total(), share, points=2)


def lock_waited_for_in(recording, function):
    locks = recording.viewed("--list", "locks", "-n", 0).summary["locks"]
    found = [lock for lock in locks if function in names_of(lock["waiters"][0])]
    assert found, locks
    return found[0]


def names_of(place):
    return [place["name"], *place["callers"]]


def assert_mostly_in(recording, places, function, share=0.97):
    """Of the places of a lock's holders or wakers."""
    tick_ns = 1e9 / recording.summary["frequency_hz"]
    inside = sum(place["weight"] for place in places if function in names_of(place)) / tick_ns
    assert_enough(inside, 20)
    assert_at_least(inside, sum(place["weight"] for place in places) / tick_ns, share)


def wakers_of(recording, function):
    """The ticks of its waits, by the frames from "[woken by ...]" on; by () if there was no waker."""
    ticks = collections.Counter()
    for stack in recording.viewed("--by", "state", "--by", "waker").stacks:
        if "[blocked]" in stack.frames and function in stack.up_to("[blocked]"):
            ticks[tuple(stack.frames[stack.frames.index("[blocked]") + 1 :])] += stack.count
    return ticks


def woken_from(recording, function, thread, waking_function):
    """The ticks of its waits that have this waker, and of all its waits."""
    ticks = wakers_of(recording, function)
    wanted = {f"[woken by {thread}]", waking_function}
    return sum(count for frames, count in ticks.items() if wanted <= set(frames)), ticks.total()
