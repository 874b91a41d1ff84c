"""The gem's allocations and calls, as `takibi report` shows them."""

import pytest
from rubies import OTHERS, SCRIPTS
from support import Recording

COUNTED = SCRIPTS / "counted.rb"


def made(*options, thread=None):
    """How often Counted.make was called, and how many objects of its class were allocated."""
    calls = Recording("takibi.tkb", "--event", "calls", *options)
    things = Recording(
        "takibi.tkb", "--event", "allocations", "--label", "class=Counted::Thing", *options
    )
    stacks = [stack for stack in calls.stacks if thread in (None, stack.thread)]
    return (
        sum(stack.count for stack in stacks if stack.frames[-1] == "Counted.make"),
        things.count(thread=thread),
    )


def test_a_stack_that_was_seen_before_counts_at_its_true_time(gem):
    between = gem.run(COUNTED, "before_and_after").stdout.strip()

    assert made("--to", between) == (300, 300)
    assert made("--from", between) == (700, 700)


def test_counts_keep_their_labels_and_threads(gem):
    gem.run(COUNTED, "labels_and_threads")

    assert made("--label", "count=3") == (3, 3)
    assert made("--label", "count=5") == (5, 5)
    assert made(thread="a name too long for the kernel") == (7, 7)


@pytest.mark.unsanitized
def test_a_child_counts_only_its_own(gem):
    assert gem.run(COUNTED, "forks").stderr == ""
    assert made() == (123, 123)


@pytest.mark.everywhere
def test_counts_beside_time_threads_and_compaction(gem):
    gem.run(COUNTED, "beside_time")

    assert made() == (20_003, 20_003)
    assert Recording().count("Kernel#sleep") > 20


@pytest.mark.parametrize("ruby", [OTHERS[-1]], ids=str, indirect=True)
def test_only_the_main_ractor_is_counted(gem):
    gem.run(COUNTED, "beside_ractors")

    assert made() == (20_000, 20_000)


@pytest.mark.thorough
def test_counts_stay_exact_with_many_stacks(gem):
    gem.run(COUNTED, "many_stacks")
    rows = {row["name"]: row["self"] for row in Recording().summary["functions"]}

    assert rows["Counted.make"] == 2**16
    assert rows["Counted.left"] + rows["Counted.right"] == 2**17 - 1
