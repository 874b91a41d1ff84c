"""The viewer's address, and Back."""

import functools
import json
import random

import pytest
from breadth import BREADTH
from made import MS, write_shop
from pages import NEXT_FRAME, drag, go, page_of, place, press, reload, samples, state
from support import takibi
from tkb import Tkb

ACTIONS = 200 if BREADTH == "cross" else 50
# Browsers keep 50 steps.
STRETCH = 40
FUNCTIONS = ["parse", "render", "lookup", "store"]
LOOKS = """() => {
  const all = (selector, text) => [...document.querySelectorAll(selector)].map(text);
  return [
    location.hash,
    all("header, nav, #filters, main", (part) => part.innerText),
    all("input, select", (control) => control.value),
    all("[aria-pressed=true], [aria-selected=true]", (chosen) => chosen.textContent),
    all("canvas", (canvas) => canvas.offsetWidth && canvas.toDataURL().length),
  ];
}"""
FIGURES = """async (hash) => {
  location.replace(`#${hash}`);
  await new Promise((done) => setTimeout(done));
  dispatchEvent(new Event("popstate"));
  return [...document.querySelectorAll("#functions tbody tr")].map(({ cells }) =>
    [cells[3].textContent, parseFloat(cells[0].textContent || 0), parseFloat(cells[2].textContent)]);
}"""


def test_each_action_is_one_step_of_back(show):
    write_shop()
    takibi("report", "-o", "takibi.html")
    page = show("takibi.html")
    length = page.evaluate("history.length")
    page.mouse.click(*place(page, 0.9, 2))
    page.mouse.click(*place(page, 0.9, 2))
    press(page, "Flame graph", "tab")
    page.keyboard.press("/")
    page.keyboard.type("draw")
    drag(page, "#overview", (300, 30), (600, 30))

    assert page.evaluate("history.length") == length + 3
    for left in (["search", "zoom"], ["zoom"], []):
        go(page, -1)
        assert sorted(state(page)) == left
    assert samples(page) == 4000


def varied_profile():
    dice, tkb = random.Random(1), Tkb()
    for tid, thread in enumerate(["web", "jobs", "mail"], 7):
        tkb.time_ns = 0
        while tkb.time_ns < 4000 * MS:
            calls = [
                (name, "/a/app.c", dice.randint(1, 3)) for name in dice.choices(FUNCTIONS, k=3)
            ]
            stack = ["main", *calls, *dice.choice([[], ["each_[r]"], ["read_[k]", "copy_[k]"]])]
            if dice.random() < 0.3:
                labels = {"wait": dice.choice(["lock", "disk"]), "route": dice.choice("ab")}
                tkb.add_wait(thread, stack, dice.randint(1, 90), labels, tid=tid, period_ns=MS)
            else:
                tkb.add_samples(thread, stack, dice.randint(1, 30), tid=tid, period_ns=MS)
    for key, number in {"mode": 1, "frequency_hz": 1000, "duration_ns": 4100 * MS}.items():
        tkb.add_fact(key, number)
    return tkb


def act(page, dice):
    """Does one of the things that the page now offers."""

    def click_any(selector):
        if found := page.locator(f"{selector} >> visible=true").all():
            dice.choice(found).click()

    def choose():
        menu = page.locator(dice.choice(["#wait", "#label", "#thread", "#group"]))
        values = menu.evaluate("({ options }) => [...options].map(({ value }) => value)")
        menu.select_option(dice.choice(["", *values]))

    def click_the_picture():
        if state(page).get("view", "flame") != "flame":
            press(page, "Flame graph", "tab")
        elif page.locator("main canvas").count():
            share, row = dice.random() / 2, dice.randint(1, 3)
            page.mouse.click(*place(page, share, row, state(page).get("layout") == "icicle"))

    def transform():
        row = page.locator("#functions tr", has_text=dice.choice(FUNCTIONS)).first
        if row.count() and not page.locator("#steps button").count():
            row.click(button="right")
            press(page, dice.choice(["Focus on it", "Drop its samples"]))

    def search():
        page.locator("#search").focus()
        page.fill("#search", dice.choice(["", "", "re", "^s"]))

    dice.choice(
        [
            *[lambda: click_any("[role=tab]")] * 2,
            lambda: press(page, "Functions", "tab"),
            lambda: click_any(
                "#states button, .kind:not(:has-text('Libraries')), #kinds :text('By line')"
            ),
            lambda: click_any("main button:enabled:not(:text-matches('Save|Actions'))"),
            lambda: click_any("main tr[tabindex]"),
            lambda: drag(page, "#overview", *((dice.randint(5, 900), 30) for _ in "ab")),
            lambda: press(page, "All"),
            *[choose, click_the_picture, transform] * 2,
            click_the_picture,
            search,
        ]
    )()
    page.mouse.move(600, 2)
    page.evaluate("document.activeElement.blur()")
    page.evaluate(NEXT_FRAME)


def options_for(page):
    """Those of `report` that do what the page's controls say."""
    now = state(page)
    words = [f"--{end}={now[end]}" for end in ("from", "to") if end in now]
    words += {"cpu": ["--mode=cpu"], "waiting": ["--mode=offcpu"]}.get(now.get("states"), [])
    words += [f"--label=wait={now['wait']}"] if "wait" in now else []
    words += [f"--label={now['label']}"] if "label" in now else []
    if "thread" in now:
        words.append(f"--thread={page.locator('#thread :checked').text_content().split()[0]}")
    kinds = {"library", "app", "kernel"} - set(now.get("hide", "").split(","))
    words += [f"--kind={','.join(sorted(kinds))}", *["--lines"] * ("lines" in now)]
    for step in page.locator("#steps button").all_text_contents():
        words.append(f"--{'focus' if step.startswith('Only') else 'ignore'}={step.split()[-2]}")
    return tuple(words)


def assert_figures(page, table, report):
    """`table` is another page, which lists the functions for the same choices."""
    options = options_for(page)
    listed = report(options)
    choices = page.evaluate("location.hash.slice(1)")
    shown = table.evaluate(FIGURES, f"view=functions&search=&{choices}")

    assert samples(page) == listed["samples"], options
    ours = {name: own for name, own, _ in shown if own}
    theirs = {row["short_name"]: row["self_percent"] for row in listed["functions"] if row["self"]}
    assert ours == pytest.approx(theirs, abs=0.011), options
    # A focus in the page also takes the callers away.
    if not any(word.startswith("--focus") for word in options):
        totals = {row["short_name"]: row["total_percent"] for row in listed["functions"]}
        assert {name: total for name, _, total in shown} == pytest.approx(totals, abs=0.011), (
            options
        )


@pytest.mark.thorough
def test_a_random_walk(show):
    path, dice = page_of(varied_profile()), random.Random(21)
    page, table = show(path), show(path)

    @functools.cache
    def report(options):
        done = takibi("report", "--json", *options, status=None)
        is_empty = "leave no sample" in done.stderr
        return {"samples": 0, "functions": []} if is_empty else json.loads(done.stdout)

    steps, seen = [page.evaluate(LOOKS)], set()
    for number in range(1, ACTIONS + 1):
        act(page, dice)
        looks = page.evaluate(LOOKS)
        if looks == steps[-1]:
            continue
        steps.append(looks)
        seen |= set(state(page))
        assert_figures(page, table, report)
        reload(page)
        assert page.evaluate(LOOKS) == looks, f"after action {number}"
        if len(steps) == STRETCH:
            steps = retrace(page, steps)
    retrace(page, steps)

    assert len(seen) > 5
    assert ACTIONS < 200 or seen >= {
        "view",
        "from",
        "label",
        "thread",
        "wait",
        "group",
        "hide",
        "steps",
        "zoom",
        "func",
    }


def retrace(page, steps):
    """Goes back to the first step, and returns to the last."""
    for looks in reversed(steps[:-1]):
        go(page, -1)
        assert page.evaluate(LOOKS) == looks
    if steps[1:]:
        go(page, len(steps) - 1)
    assert page.evaluate(LOOKS) == steps[-1]
    return steps[-1:]
