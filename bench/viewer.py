"""The viewer, beside speedscope."""

import random
import statistics
import time
from pathlib import Path

from measure import Figure, show
from playwright.sync_api import sync_playwright
from support import READERS, launch_browser, takibi
from tkb import METRICS, SAMPLES, Tkb

NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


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
    stacks = [tkb.stack(path) for path in listed]
    chosen = stacks + dice.choices(
        stacks, [1 / (rank + 10) for rank in range(len(stacks))], k=900_000
    )
    dice.shuffle(chosen)
    thread, metric = (
        tkb.thread("app"),
        tkb.row(METRICS, tkb.string("cpu-clock"), tkb.string("nanoseconds")),
    )
    tkb.tables[SAMPLES] = [
        (n * 10**6, 10**6, 1, thread, stack, 0, metric, 0) for n, stack in enumerate(chosen)
    ]
    tkb.write("takibi.tkb")


def seconds_for(page, action):
    began = time.monotonic()
    action()
    page.evaluate(NEXT_FRAME)
    return time.monotonic() - began


def time_ours(page):
    def load():
        page.goto(Path("large.html").resolve().as_uri() + "#layout=icicle&sort=width")
        page.wait_for_selector("body[data-ready]")

    opening = seconds_for(page, load)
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


def viewer(_build):
    """Seconds to open 1,000,000 samples of 100,000 stacks, and to zoom: takibi, and speedscope."""
    write_large_profile()
    takibi("report", "-o", "large.html", "-o", "large.folded")
    runs = {time_ours: [], time_speedscope: []}
    with sync_playwright() as playwright:
        for timer in [*runs] * 3:
            browser = launch_browser(playwright, webgl=timer is time_speedscope)
            runs[timer].append(timer(browser.new_page()))
            browser.close()
    ours, theirs = (map(Figure, zip(*times, strict=True)) for times in runs.values())
    for label, own, peer, limit in zip(("open", "zoom"), ours, theirs, (2, 0.1), strict=True):
        show(label, f"{own:.3f} / {peer:.3f}", f"ratio {own / peer:.2f}; at most {limit}")
    sizes = [Path(name).stat().st_size / 1e6 for name in ("large.html", "large.folded")]
    show("MB", f"{sizes[0]:.1f} / {sizes[1]:.1f}")


BENCHES = (viewer,)
