"""More samples than takibi can take at once."""

import re
import signal
import subprocess
import time
from pathlib import Path

from support import (
    TAKIBI,
    Recording,
    assert_amount,
    assert_at_most,
    assert_enough,
    cpu_seconds,
    samples_so_far,
    wait_until,
)


def ring_sizes(pid):
    """In MiB."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    spans = re.findall(r"^(\w+)-(\w+) r--s .*bpf-map$", maps, re.MULTILINE)
    return [(int(end, 16) - int(start, 16)) >> 20 for start, end in spans]


def attach(spawn, target):
    words = ["record", "--sampler", "bpf", "-p", target.pid]
    recorder = spawn(TAKIBI, *words, stderr=subprocess.PIPE)
    wait_until(samples_so_far)
    return recorder


def test_no_time_is_lost_while_takibi_stands_still(root, spawn, build):
    target = spawn(build("shares.c"), 600)
    recorder = attach(spawn, target)
    recorder.send_signal(signal.SIGSTOP)
    # At the full rate a MiB holds about 0.15 s.
    until = cpu_seconds(target.pid) + 0.4 * ring_sizes(recorder.pid)[0]
    while cpu_seconds(target.pid) < until:
        time.sleep(0.05)
    recorder.send_signal(signal.SIGINT)
    recorder.send_signal(signal.SIGCONT)
    recorder.communicate()
    facts = Recording().summary

    assert facts["lost_samples"] == 0
    assert_enough(facts["skipped_ticks"], 200)
    assert_amount(facts["weight"], facts["cpu_time_ns"], percent=25)


def test_the_ring_grows_for_deep_stacks_and_breaks_none(root, spawn, build):
    target = spawn(build("shapes.c"), "recursion", 600, 20000)
    recorder = attach(spawn, target)
    wait_until(lambda: max(ring_sizes(recorder.pid)) >= 16)
    recorder.send_signal(signal.SIGINT)
    recorder.communicate()
    recording = Recording()

    assert {path.count("descend") for path in recording.paths_to("leaf")} == {20000}
    assert_at_most(recording.summary["lost_samples"], recording.count(), 0.1)
