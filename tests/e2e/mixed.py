"""Judging the stacks of a runtime, whose programs time their own methods."""

import json

from support import assert_at_least, assert_enough, assert_share


def truth_of(recording):
    return json.loads(recording.done.stdout)


def assert_shares_among(recording, seconds):
    samples = sum(map(recording.count, seconds))
    assert_enough(samples, 100)
    for name, own in seconds.items():
        assert_share(recording.count(name), samples, own / sum(seconds.values()))


def assert_whole(recording, share=0.99):
    stacks = recording.summary["stacks"]
    assert_at_least(stacks["complete"], stacks["complete"] + stacks["incomplete"], share)


def tails(recording, first, last):
    """Each different way from the first function to the last."""
    return {path[path.index(first) :] for path in recording.paths_to(last) if first in path}


def under(recording, *names):
    return sum(stack.count for stack in recording.stacks if set(names) <= set(stack.frames))
