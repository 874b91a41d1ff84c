"""Comparisons in the viewer and as pictures."""

import json
import re
from pathlib import Path

import pytest
from made import MS
from pages import expect_box, names, press, rows
from playwright.sync_api import expect
from support import record, takibi
from tkb import Tkb


def write(path, counts):
    """`counts` is by a thread and the frames under main."""
    tkb = Tkb()
    for tid, (stack, count) in enumerate(counts.items(), 7):
        thread, *frames = stack.split()
        tkb.add_samples(thread, ["main", *frames], count, tid=tid, period_ns=MS)
    tkb.write(path)


@pytest.fixture
def compared():
    write("a.tkb", {"app grows": 3000, "app shrinks read_[k]": 6900, "side went": 100})
    write("b.tkb", {"app grows": 8000, "app shrinks read_[k]": 11780, "side came": 220})
    takibi("diff", "a.tkb", "b.tkb", "-o", "diff.html", "-o", "diff.svg")


def test_shares_amounts_and_the_swap(show, compared):
    page = show("diff.html")

    expect_box(page, "30.00% → 40.00% (+10.00)", 0.2, 2)
    expect_box(page, "within noise", 0.2, 1)
    press(page, "Widths before")
    expect_box(page, "went · 100 ms", 0.995, 2)
    press(page, "Functions", "tab")
    assert ["1.10%", "+1.10", "+1.10", "new", "came"] in rows(page, "functions")
    press(page, "Amounts")
    assert ["3.00 s", "8.00 s", "+50.00%", "+50.00%"] in [
        row[:4] for row in rows(page, "functions")
    ]
    press(page, "Swap")
    assert ["220 ms", "−1.10%", "−1.10%", "gone", "came"] in rows(page, "functions")  # noqa: RUF001


def test_the_table_obeys_the_filters(show, compared):
    page = show("diff.html", "view=functions")
    assert "read" in names(page)

    press(page, "My code")
    assert sorted(names(page)) == ["came", "grows", "main", "shrinks", "went"]
    page.select_option("#thread", "side")
    assert sorted(names(page)) == ["came", "main", "went"]


def test_a_function_whose_callees_take_its_time_comes_first(show, build):
    for factor in (1, 3):
        record("-F", 499, "-o", f"{factor}.tkb", build("slower.c"), factor)
    takibi("diff", "1.tkb", "3.tkb", "-o", "diff.html")
    listed = json.loads(takibi("diff", "1.tkb", "3.tkb", "--json").stdout)["functions"]
    page = show("diff.html")

    expect(page.locator(".finding").nth(1)).to_contain_text("changes")
    page.locator(".finding").nth(1).click()
    assert names(page)[:2] == [row["name"] for row in listed[:2]]
    assert rows(page, "functions")[0][-2:] == ["to blame", "changesslower"]


def test_several_runs_are_ranked_and_tested_as_in_the_terminal(show):
    words = []
    for side, slow in (("before", 300), ("after", 400)):
        for run, noisy in enumerate((200, 500, 350, 280)):
            counts = {"a slow": slow + run, "a noisy": noisy + slow // 2, "a same": 900 - run}
            write(f"{side}{run}.tkb", counts)
        words += [f"--{side}", *(f"{side}{run}.tkb" for run in range(4))]
    listed = json.loads(takibi("diff", *words, "--json").stdout)["functions"]
    takibi("diff", *words, "-o", "diff.html")
    verdicts = {row[-1]: row[-2] for row in rows(show("diff.html", "view=functions"), "functions")}

    assert list(verdicts) == [row["name"] for row in listed]
    assert verdicts == {"slow": "to blame", "noisy": "noise", "same": "noise", "main": "noise"}


def test_threads_of_other_names_do_not_hide_a_change(show):
    write("a.tkb", {"app-old slow": 3000, "app-old same": 7000})
    write("b.tkb", {"app-new slow": 4000, "app-new same": 6000})
    takibi("diff", "a.tkb", "b.tkb", "-o", "diff.svg", "-o", "diff.folded")
    page = show("diff.svg")
    page.locator(".frame", has_text="slow").hover()

    assert "main;slow 3000 4000\n" in Path("diff.folded").read_text()
    assert re.search(r'\["slow","#f', Path("diff.svg").read_text())
    expect(page.locator("#details")).to_contain_text("30.00% → 40.00%")
    expect(page.locator("#details")).to_contain_text("+10.00")
