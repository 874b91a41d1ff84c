"""The tests' own statistics, and which failures are measured again."""

import math
import os
import sys
from fractions import Fraction
from pathlib import Path

import chance
import pytest
from support import run

pytestmark = pytest.mark.unsanitized
CASES = """
from pathlib import Path
import pytest
from chance import assert_amount, assert_enough, assert_share

def runs(name):
    with open(name, "a") as file:
        file.write("x")
    return len(Path(name).read_text())

@pytest.fixture
def crashes_at_the_end():
    yield
    raise OSError

def test_unlucky():
    assert_share(400 if runs("unlucky") == 1 else 500, 1000, 0.5)

def test_biased():
    # Chance explains 43% of 1,000 samples, but not of 2,000.
    assert_share(400 if runs("biased") == 1 else 430, 1000, 0.5)

def test_crash():
    assert runs("crash") > 1

def test_crash_after_a_miss():
    assert_share(400, 1000, 0.5)
    assert runs("crash_after_a_miss") > 1

def test_crash_in_teardown(crashes_at_the_end):
    assert_share(400 if runs("crash_in_teardown") == 1 else 500, 1000, 0.5)

def test_crash_when_measured_again():
    run = runs("crash_when_measured_again")
    assert_share(400 if run == 1 else 500, 1000, 0.5)
    assert run != 2

def test_wrong_name():
    assert_share(0 if runs("wrong_name") == 1 else 500, 1000, 0.5)

def test_stalled():
    assert_amount(80 if runs("stalled") == 1 else 95, 100, percent=10)

def test_short():
    assert_enough(80 if runs("short") == 1 else 99, 100)

def test_without_samples():
    assert_enough(0 if runs("without_samples") == 1 else 500, 100)
"""


def run_pytest(text, *options, status):
    Path("test_cases.py").write_text(text)
    settings = {"PYTHONPATH": str(Path(__file__).parent), "TAKIBI_TALLY": "tally"}
    settings |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TAKIBI_BREADTH": "each"}
    command = [sys.executable, "-m", "pytest", "-p", "remeasure", *options]
    return run(*command, env=os.environ | settings, status=status).stdout


@pytest.mark.parametrize(("samples", "percent"), [(10, 50), (40, 99), (300, 2), (1000, 25)])
def test_the_bounds_are_the_tightest_within_the_budget(samples, percent):
    share = Fraction(percent, 100)
    chances = [
        math.comb(samples, count) * share**count * (1 - share) ** (samples - count)
        for count in range(samples + 1)
    ]
    least, most = chance.Share(0, samples, percent / 100, percent / 100).allowed
    tail = chance.FALSE_FAILURES_PER_SHARE / 2

    assert sum(chances[:least]) <= tail < sum(chances[: least + 1])
    assert sum(chances[most + 1 :]) <= tail < sum(chances[most:])


@pytest.mark.parametrize("options", [[], ["-p", "xdist.plugin", "-n", 1]], ids=["plain", "xdist"])
def test_only_a_missed_share_is_measured_again(options):
    said = run_pytest(CASES, *options, status=1)
    runs = {path.name: path.stat().st_size for path in Path().glob("[ubcsw]*")}

    assert runs == {
        **{"unlucky": 3, "biased": 3, "crash_when_measured_again": 2},
        **{"crash": 1, "crash_after_a_miss": 1, "crash_in_teardown": 1, "wrong_name": 1},
        **{"stalled": 3, "short": 3, "without_samples": 1},
    }
    assert "8 failed, 2 passed, 1 error" in said
    assert "MEASURED AGAIN test_cases.py::test_unlucky\ntest_cases.py:17: 400 of 1000" in said
    assert "860 of 2000" in said


def test_a_run_that_judges_too_many_shares_fails():
    case = "import chance\ndef test(): chance.assert_share(5, 10, 0.5)"
    Path("tally").write_text(f"{chance.MOST_SHARES_PER_RUN - 1}\n")
    run_pytest(case, status=0)

    assert "raise MOST_SHARES_PER_RUN" in run_pytest(case, status=1)
