"""Verdicts: of compare, of diff over several runs, and of a plain diff."""

import json
import random
import re
from pathlib import Path

import pytest
from support import takibi
from tkb import Tkb

USUAL = {"hash": 650, "lookup": 450, "sorter": 330, "format": 360}


def write_run(path, dice=None, slower=None, thread="app", seconds=2, **facts):
    """Each function spends half of its time in a library. The machine's speed varies by 3%."""
    tkb = Tkb()
    speed = dice.gauss(1, 0.03) if dice else 1
    for name, count in USUAL.items():
        ticks = count * speed * (dice.gauss(1, 0.02) if dice else 1) * (slower or {}).get(name, 1)
        for leaf in ([], ["memcpy"]):
            stack = ["_start", "main", "serve", name, *leaf]
            tkb.add_samples(thread, stack, 1, ticks=round(ticks / 2), period_ns=10**6)
    for key, number in {"duration_ns": seconds * 10**9, **facts}.items():
        tkb.add_fact(key, number)
    tkb.write(path)
    return path


def verdict_of(*words, status=0):
    return json.loads(takibi("diff", "--json", *words, status=status).stdout)


def runs(dice, slower=None, count=10):
    before = [write_run(f"a{n}.tkb", dice) for n in range(count)]
    after = [write_run(f"b{n}.tkb", dice, slower) for n in range(count)]
    return ["--before", *before, "--after", *after]


@pytest.mark.unsanitized
def test_runs_of_the_same_work_seldom_differ():
    dice = random.Random(1)
    verdicts = [verdict_of(*runs(dice, count=count))["verdict"] for count in (2, 5, 10) * 30]

    assert verdicts.count("slower") + verdicts.count("faster") <= 2
    assert "same" in verdicts


@pytest.mark.parametrize(
    ("slower", "verdict", "culprits"),
    [
        ({"hash": 1.2}, "slower", ["hash"]),
        ({"hash": 0.7}, "faster", []),
        (dict.fromkeys(USUAL, 1.5), "slower", ["hash", "lookup", "format", "sorter"]),
    ],
)
def test_several_runs(slower, verdict, culprits):
    words = runs(random.Random(2), slower)
    found = verdict_of(*words, "--fail-above", 3, status=3 if culprits else 0)
    truth = sum(USUAL[name] * (times - 1) for name, times in slower.items()) / sum(USUAL.values())

    assert (found["verdict"], found["culprits"], found["runs"]) == (verdict, culprits, [10, 10])
    assert found["change"] == pytest.approx(100 * truth, abs=4)
    assert 2 < found["smallest_change"] < 12
    assert verdict_of(*words, "--fail-above", 70)["verdict"] == verdict


def test_work_that_only_moved_is_no_slowdown():
    words = runs(random.Random(3), {"format": 0.01, "sorter": 2.08})

    assert verdict_of(*words, "--fail-above", 3)["verdict"] in ("same", "inconclusive")


def test_sides_with_unequal_counts_of_runs():
    dice = random.Random(4)
    before = [write_run(f"a{n}.tkb", dice) for n in range(8)]
    found = verdict_of("--after", write_run("b.tkb", dice, {"hash": 2}), "--before", *before)

    assert found["culprits"] == ["hash"]
    assert found["functions"][0]["total"]["change"] == pytest.approx(36, abs=6)
    assert "give both" in takibi("diff", "--before", *before, status=2).stderr


def test_a_plain_diff_does_not_pass_a_slowdown_of_everything():
    everything = dict.fromkeys(USUAL, 1.5)
    write_run("a.tkb")
    write_run("b.tkb", slower=everything)

    assert verdict_of("a.tkb", "a.tkb", "--fail-above", 3)["verdict"] == "same"
    assert verdict_of("a.tkb", "b.tkb", "--fail-above", 3, status=3)["culprits"][0] == "hash"
    assert verdict_of("a.tkb", "b.tkb", "--fail-above", 3, "-n")["verdict"] == "same"
    assert verdict_of("b.tkb", "a.tkb", "--fail-above", 3)["verdict"] == "faster"
    write_run("longer.tkb", slower=everything, seconds=3, time_limited=1)
    assert verdict_of("a.tkb", "longer.tkb", "--fail-above", 3)["verdict"] == "same"


def test_a_plain_diff_ranks_the_cause_first_and_merges_threads():
    write_run("a.tkb", thread="old")
    write_run("b.tkb", thread="new", slower={"sorter": 3})
    rows = verdict_of("a.tkb", "b.tkb")["functions"]
    is_real = [not (row["self"]["is_noise"] and row["total"]["is_noise"]) for row in rows]

    assert rows[0]["name"] == "sorter"
    assert is_real == sorted(is_real, reverse=True)
    assert "_start;main;serve;hash 325 325\n" in takibi("diff", "a.tkb", "b.tkb", "-o", "-").stdout
    assert "new;_start" in takibi("diff", "a.tkb", "b.tkb", "-o", "-", "--by", "thread").stdout


@pytest.mark.one_sampler
def test_compare(build, sampler):
    program = build("slower.c")
    commands = [f"echo old >>order; {program} 0.1 4", f"echo new | tee -a order; {program} 6 4"]
    outputs = ["-o", "verdict.md", "-o", "verdict.html"]
    done = takibi(
        "compare", "--sampler", sampler, "-F", 999, "--fail-above", 3, *outputs, *commands, status=3
    )

    assert Path("order").read_text().split()[:6] == ["old", "new", "new", "old", "old", "new"]
    assert re.match(r"Before .*\nAfter .*\nVerdict slower, by .*\nBlame .*  changes\n", done.stdout)
    assert "| `changes` **to blame** |" in Path("verdict.md").read_text()
    assert not list(Path().glob("*.tkb"))


@pytest.mark.unsanitized
def test_compare_sees_time_that_is_not_on_the_cpu():
    done = takibi("compare", "--json", "--fail-above", 50, "true", "sleep 0.4", status=3)

    assert json.loads(done.stdout)["verdict"] == "slower"


def test_compare_refuses():
    assert "two commands" in takibi("compare", "true", status=2).stderr
    assert "exited with 7" in takibi("compare", "true", "exit 7", status=1).stderr
    assert "not pprof" in takibi("compare", "-o", "x.pprof", "true", "true", status=2).stderr
