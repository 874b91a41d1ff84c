"""A pytest plugin that measures a missed share again, once, and keeps a run within its budget.

The second measurement has twice the samples: it runs the test twice, and judges the sum of each
share. Any other failure, in either measurement, is final.
"""

import collections
import os
from pathlib import Path

import chance
import pytest
from _pytest.runner import runtestprotocol
from breadth import BREADTH

RUNS_OF_SECOND_MEASUREMENT = 2
# A file with a number on each line, through which several runs of pytest share one budget.
TALLY = os.environ.get("TAKIBI_TALLY")
MEASUREMENT = pytest.StashKey()


class Measurement:
    """The shares of some runs of one test."""

    def __init__(self, runs):
        self.runs_left = runs
        self.shares = {}
        self.missed = None

    def add_run(self, shares):
        seen = collections.Counter()
        for share in shares:
            seen[share.place] += 1
            key = share.place, seen[share.place]
            self.shares[key] = self.shares[key] + share if key in self.shares else share
        self.runs_left -= 1


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    measurement = item.stash[MEASUREMENT]
    with chance.collecting() as shares:
        yield
    measurement.add_run(shares)
    if not measurement.runs_left:
        try:
            chance.assert_none_missed(measurement.shares.values())
        except chance.MissedShare as missed:
            measurement.missed = str(missed)
            raise


def measure(item, nextitem, runs):
    """Returns the measurement, and the reports of its last run."""
    measurement = item.stash[MEASUREMENT] = Measurement(runs)
    for _ in range(runs):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not all(report.passed for report in reports):
            break
    return measurement, reports


def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    first, reports = measure(item, nextitem, 1)
    notes = [("shares", sum(isinstance(one, chance.Share) for one in first.shares.values()))]
    teardown = reports[-1]
    if first.missed and teardown.passed:
        _, reports = measure(item, nextitem, RUNS_OF_SECOND_MEASUREMENT)
        notes.append(("missed", first.missed))
    reports[-1].user_properties += notes
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


class Summary:
    """It works from the reports, since those are all that xdist's workers send back."""

    def __init__(self):
        self.shares = 0
        self.measured_again = {}

    def pytest_runtest_logreport(self, report):
        notes = dict(report.user_properties)
        self.shares += notes.get("shares", 0)
        if "missed" in notes:
            self.measured_again[report.nodeid] = notes["missed"]

    @property
    def is_over_budget(self):
        """The budget is CI's, and CI does not try every combination."""
        return self.shares > chance.MOST_SHARES_PER_RUN and BREADTH != "cross"

    def pytest_sessionfinish(self, session):
        if TALLY:
            with open(TALLY, "a") as tally:
                print(self.shares, file=tally)
            self.shares = sum(map(int, Path(TALLY).read_text().split()))
        if self.is_over_budget:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        say = terminalreporter.line
        for test, missed in self.measured_again.items():
            say(f"MEASURED AGAIN {test}\n{missed}", yellow=True)
        if self.shares:
            say(f"{self.shares} shares judged, of the {chance.MOST_SHARES_PER_RUN} in the budget")
        if self.is_over_budget:
            say("FAILED: judge fewer, or raise MOST_SHARES_PER_RUN in chance.py", red=True)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Summary())
