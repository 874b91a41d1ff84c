"""Recording memory, and reading the result."""

import json

from support import assert_amount, assert_share, record

KIB = 1 << 10
MIB = 1 << 20
EXACT = ["--alloc-interval", 0]
OFTEN = ["--alloc-interval", "16K"]


def record_memory(*words, **options):
    return record("-e", "alloc", *words, **options)


def event(recording, name, *options):
    return recording.viewed("--event", name, *options)


def bytes_under(recording, name, *functions, options=()):
    viewed = event(recording, name, *options)
    return [viewed.count(function) for function in functions]


def trends(recording, *options):
    """The trend of each site, in the order of the report."""
    rows = recording.viewed("--list", "memory", *options).summary["memory"]
    return {row["name"]: row["trend"] for row in rows}


def assert_truth(recording, printed, events=("alloc", "live")):
    """Against what one of the `allocs` programs says of itself. Samples weigh different amounts,
    so chance is judged on as many equal ones as would give the same margin."""
    truths = json.loads(printed)
    for name in events:
        truth = truths[name]
        found = dict(zip(truth, bytes_under(recording, name, *truth), strict=True))
        margin = recording.summary["memory_totals"][f"{name}_margin"]
        samples = (196 / margin) ** 2
        for function, size in truth.items():
            share = found[function] / sum(found.values())
            assert_share(share * samples, samples, size / sum(truth.values()), points=2)
        assert_amount(sum(found.values()), sum(truth.values()), percent=5 + 2 * margin)
