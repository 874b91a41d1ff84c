"""The viewer, beside that of release 0.1 and speedscope."""

import random
import statistics
import time
from pathlib import Path

from measure import Figure, show
from pages import NEXT_FRAME
from playwright.sync_api import sync_playwright
from support import READERS, ROOT, launch_browser, run, takibi
from tkb import METRICS, SAMPLES, Tkb

RELEASE = "f5a8c46"
OPENING = "#layout=icicle&sort=width"
# It is timed in the page, up to the frame that shows it, so the driver's delay is left out.
TIME_ACTION = """async ([selector, text, value]) => {
  const all = [...document.querySelectorAll(selector)];
  const control = all.find(({ textContent }) => textContent.startsWith(text));
  const [before, began] = [location.hash, performance.now()];
  if (value === null) control.click();
  else for (const type of ["input", "change"]) Object.assign(control, { value }).dispatchEvent(new Event(type));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (location.hash === before && !menu.open) throw new Error(`${selector} did nothing`);
  return (performance.now() - began) / 1000;
}"""
ACTIONS = {
    "search": ("#search", "", "function_1"),
    "clear the search": ("#search", "", ""),
    "choose a range": ("#to", "", "600"),
    "all of the time": ("#all-time", "", None),
    "bottom-up": ("button", "Bottom-up", None),
    "in time order": ("button", "In time", None),
    "top-down": ("button", "Top-down", None),
    "timeline": ("[role=tab]", "Timeline", None),
    "heat map": ("[role=tab]", "Heat map", None),
    "source": ("[role=tab]", "Source", None),
    "functions": ("[role=tab]", "Functions", None),
    "choose a function": ("#functions tr:nth-child(3)", "", None),
    "rank by total": ("th button", "Total", None),
    "a function's menu": ("button", "Actions", None),
    "merge it": ("#menu button", "Merge", None),
    "undo that": ("#steps button", "", None),
    "group": ("#group", "", "thread"),
}


def write_large_profile():
    """Each stack is a part of an earlier one, and a few calls more."""
    dice, tkb, paths = random.Random(1), Tkb(), {("main",): None}
    listed = list(paths)
    while len(listed) < 100_000:
        base = dice.choice(listed)
        path = (
            *base[: dice.randint(max(len(base) - 3, 1), len(base))][:60],
            *(f"function_{dice.randrange(20000)}" for _ in range(dice.randint(1, 6))),
        )
        if path not in paths:
            paths[path] = None
            listed.append(path)
    stacks = [tkb.stack([(name, f"{name[:11]}.c", len(name)) for name in path]) for path in listed]
    chosen = stacks + dice.choices(
        stacks, [1 / (rank + 10) for rank in range(len(stacks))], k=900_000
    )
    dice.shuffle(chosen)
    threads = [tkb.thread(f"worker-{n}", 7 + n) for n in range(4)]
    metric = tkb.row(METRICS, tkb.string("cpu-clock"), tkb.string("nanoseconds"))
    tkb.tables[SAMPLES] = [
        (n * 10**6, 10**6, 1, threads[n // 1000 % 4], stack, 0, metric, 0)
        for n, stack in enumerate(chosen)
    ]
    tkb.write("takibi.tkb")


def seconds_for(page, action):
    began = time.monotonic()
    action()
    page.evaluate(NEXT_FRAME)
    return time.monotonic() - began


def time_opening(page, path):
    def load():
        page.goto(Path(path).resolve().as_uri() + OPENING, timeout=600000)
        page.wait_for_selector("body[data-ready]", timeout=600000)

    return seconds_for(page, load)


def time_ours(page, path="large.html"):
    opening = time_opening(page, path)
    top = page.locator("main canvas").bounding_box()["y"]
    zooms = [
        seconds_for(page, lambda row=row: page.mouse.click(20, top + 19 * row + 10))
        for row in (2, 3, 4, 1, 3)
    ]
    assert "zoom=" in page.url
    return opening, statistics.median(zooms)


def time_speedscope(page):
    """It gets the stacks summed up: with the samples in time order, its page crashes."""

    def load():
        page.set_input_files("#file", "large.folded")
        page.get_by_text("Left Heavy").click(timeout=600000)

    page.goto((READERS / "speedscope/dist/release/index.html").as_uri())
    opening = seconds_for(page, load)
    return opening, statistics.median(
        seconds_for(page, lambda row=row: page.mouse.dblclick(20, 170 + 20 * row))
        for row in (2, 3, 4)
    )


def build_release():
    folder = ROOT / "build" / RELEASE
    if not (folder / "build/takibi").exists():
        folder.mkdir(exist_ok=True)
        run(
            "tar",
            "-xC",
            folder,
            input=run("git", "-C", ROOT, "archive", RELEASE, text=False, errors=None).stdout,
            text=False,
            errors=None,
        )
        run("./dev", "build", cwd=folder, timeout=1800)
    return folder / "build/takibi"


def by_turns(timers, rounds):
    """Each run has a new browser. For each timer, it gives a figure for each of its times."""
    runs = {timer: [] for timer in timers}
    with sync_playwright() as playwright:
        for timer in [*runs] * rounds:
            browser = launch_browser(playwright, webgl=timer is time_speedscope)
            runs[timer].append(timer(browser.new_page()))
            browser.close()
    return [[*map(Figure, zip(*times, strict=True))] for times in runs.values()]


def viewer(_build):
    """Seconds to open 1,000,000 samples of 100,000 stacks, and to zoom: takibi, 0.1 and speedscope."""
    write_large_profile()
    takibi("report", "-o", "large.html", "-o", "large.folded")
    run(build_release(), "report", "-o", "release.html")
    timers = [time_ours, lambda page: time_ours(page, "release.html"), time_speedscope]
    for label, *times in zip(("open", "zoom"), *by_turns(timers, 5), strict=True):
        for name, seconds in zip(("takibi", "0.1", "speedscope"), times, strict=True):
            show(
                f"{label}: {name}", f"{seconds:.3f}", f"takibi takes {times[0] / seconds:.2f} of it"
            )
    sizes = [Path(name).stat().st_size / 1e6 for name in ("large.html", "large.folded")]
    show("MB", f"{sizes[0]:.1f} / {sizes[1]:.1f}")


def viewer_actions(_build):
    """Seconds for each action on those samples, and to open ten times as many."""

    def time_actions(page):
        time_opening(page, "large.html")
        return [page.evaluate(TIME_ACTION, action) for action in ACTIONS.values()]

    write_large_profile()
    takibi("report", "-o", "large.html")
    assert (
        '"samples": 10000000,'
        in takibi("report", *["takibi.tkb"] * 10, "--json", "-o", "huge.html").stdout
    )
    actions, [opening] = by_turns([time_actions, lambda page: [time_opening(page, "huge.html")]], 5)
    for label, seconds in zip(ACTIONS, actions, strict=True):
        show(label, f"{seconds:.3f}", "under 0.1")
    show("open 10,000,000 samples", f"{opening:.1f}", "under 10")


BENCHES = (viewer, viewer_actions)
