"""How far chance may move a share of samples, so that a run of CI rarely fails a right product.

The budget for false failures is divided equally over the shares that a run may judge. Each share is
held to the exact tails of the binomial distribution at its part of the budget.
"""

import bisect
import contextlib
import dataclasses
import math
import traceback
from pathlib import Path

# The chance that a run of CI fails by bad luck is under this.
FALSE_FAILURES_PER_RUN = 1 / 50
# A run that judges more shares than this fails. Raising it widens every tolerance.
MOST_SHARES_PER_RUN = 2000
FALSE_FAILURES_PER_SHARE = FALSE_FAILURES_PER_RUN / MOST_SHARES_PER_RUN


class MissedShare(AssertionError):
    """The only failure for which a test is measured again."""


def chance_of_at_most(count, samples, share):
    """The lower tail of the binomial distribution, for a count that is not above the mean."""
    if share >= 1 or share <= 0:
        return float(share <= 0 or count >= samples)
    ways = math.lgamma(samples + 1) - math.lgamma(count + 1) - math.lgamma(samples - count + 1)
    term = math.exp(ways + count * math.log(share) + (samples - count) * math.log1p(-share))
    total = 0.0
    while term > total * 1e-12:
        total += term
        term *= count * (1 - share) / ((samples - count + 1) * share)
        count -= 1
    return total


def fewest(samples, share):
    """The lowest count that chance explains. Each of the two tails has half of a share's budget."""
    return bisect.bisect_left(
        range(int(samples * min(share, 1))),
        FALSE_FAILURES_PER_SHARE / 2,
        key=lambda count: chance_of_at_most(count, samples, share),
    )


@dataclasses.dataclass(frozen=True)
class Share:
    """`count` of `samples`, where the truth is known to be from `low` to `high`."""

    count: int
    samples: int
    low: float
    high: float
    place: str = ""

    def __add__(self, other):
        samples = self.samples + other.samples
        low = (self.low * self.samples + other.low * other.samples) / samples
        high = (self.high * self.samples + other.high * other.samples) / samples
        return Share(self.count + other.count, samples, low, high, self.place)

    @property
    def allowed(self):
        return fewest(self.samples, self.low), self.samples - fewest(self.samples, 1 - self.high)

    @property
    def is_missed(self):
        least, most = self.allowed
        return self.count < least or (self.count > most and self.high < 1)

    def __str__(self):
        least, most = self.allowed
        found = f"{self.count} of {self.samples} ({self.count / self.samples:.1%})"
        return f"{self.place}: {found}, where chance allows {least} to {most}"


@dataclasses.dataclass(frozen=True)
class Amount:
    """A count or a time that is held against a clock. It is a share of the ticks that were due,
    which a stall of the machine moves more than chance does, so the test gives its bounds."""

    found: float
    least: float
    most: float
    place: str = ""

    def __add__(self, other):
        bounds = self.least + other.least, self.most + other.most
        return Amount(self.found + other.found, *bounds, self.place)

    @property
    def is_missed(self):
        return not self.least <= self.found <= self.most

    def __str__(self):
        return f"{self.place}: {self.found:g}, where {self.least:g} to {self.most:g} is right"


def assert_none_missed(shares):
    if missed := [str(share) for share in shares if share.is_missed]:
        raise MissedShare("\n".join(missed))


_collections = []


@contextlib.contextmanager
def collecting():
    """Yields a list that takes the shares, for the caller to judge. So a test goes on past a missed
    share, which then cannot hide a crash or a wrong name in the same recording."""
    _collections.append([])
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def place_in_test():
    frames = [(Path(frame.filename).name, frame.lineno) for frame in traceback.extract_stack()]
    return " > ".join(f"{name}:{line}" for name, line in frames if name.startswith("test_"))


def submit(measured, found):
    assert found or not measured.is_missed, f"the name is missing or wrong: {measured}"
    if _collections:
        _collections[-1].append(measured)
    else:
        assert_none_missed([measured])


def judge(count, samples, low, high):
    assert round(samples) > 0, "there are no samples to take a share of"
    share = Share(round(count), round(samples), max(low, 0), min(high, 1), place_in_test())
    submit(share, share.count)


def assert_amount(found, truth, percent=0, slack=0):
    """It is within the wider of these two of the truth."""
    margin = max(truth * percent / 100, slack)
    submit(Amount(found, truth - margin, truth + margin, place_in_test()), found)


def assert_enough(count, least):
    submit(Amount(count, least, math.inf, place_in_test()), count)


def assert_share(count, samples, truth, points=1):
    """The share is within these percentage points of the truth, plus chance."""
    judge(count, samples, truth - points / 100, truth + points / 100)


def assert_at_least(count, samples, share):
    judge(count, samples, share, 1)


def assert_at_most(count, samples, share):
    judge(count, samples, 0, share)


def tolerance(share, samples):
    """One point plus chance, for a comparison that the assertions above cannot make. It takes a part
    of the budget as they do, but a test that fails by it is not measured again."""
    assert_share(share * samples, samples, share)
    least, most = Share(0, round(samples), share - 0.01, share + 0.01).allowed
    return max(share - least / samples, most / samples - share)
