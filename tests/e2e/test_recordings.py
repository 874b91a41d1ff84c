"""The recordings that each release has made still open, whole.

Beside NAME.tkb, NAME.folded is its output with the options of STACKS. If that cannot show all that
the recording holds, NAME.json maps further options of `report` to their output: a list of folded
lines, or for --json an object with some of the keys.
"""

import json

import pytest
from support import ROOT, takibi

FOLDER = ROOT / "tests/recordings"
STACKS = "--annotate --lines -o -"


def report(path, options):
    done = takibi("report", path, *options.split())
    assert all("note: this is about the event" in line for line in done.stderr.splitlines())
    return done.stdout


def part_like(found, expected):
    """Less the keys that are not expected, since a later release may add some."""
    if isinstance(expected, dict):
        return {key: part_like(found[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [part_like(*pair) for pair in zip(found, expected, strict=True)]
    return found


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.tkb")), ids=lambda path: path.name)
def test_the_stacks(path):
    assert report(path, STACKS) == path.with_suffix(".folded").read_text()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.name)
def test_the_rest(path):
    for options, expected in json.loads(path.read_text()).items():
        output = report(path.with_suffix(".tkb"), options)
        found = json.loads(output) if "--json" in options else output.splitlines()

        assert part_like(found, expected) == expected, options
