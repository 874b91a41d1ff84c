"""What the viewer works out again in JavaScript must come out as in C. Both are held to the answers
in viewer_cases.json, which has:

profiles     Samples, each one tick of 10 ms unless it says otherwise. A stack starts with its thread.
             A frame that starts with > is inlined into the one before it. One that ends in _[r] is
             Ruby, in _[k] the kernel's, and in _[p] a runtime's plumbing.
trees        The `options` of `takibi report`, the same choices as a `url`, and the folded stacks.
comparisons  The ticks of one function and of the rest, that function's shares in percent, and the
             verdict. With so few functions, the G statistic must be above 9.14: from 100 in 1,000,
             144 gives 9.08 and 145 gives 9.47.
"""

import gzip
import json
import re
from pathlib import Path

import pytest
import tkb as tables
from support import takibi

CASES = json.loads(Path(__file__).with_name("viewer_cases.json").read_text())
MS = 1_000_000
STATES = ["running", "runnable", "blocked"]
PLUMBING_FLAG = 2
READY = "document.body.dataset.ready"
# The page's script is a module, which shows nothing to the outside.
EXPOSE = """
window.model = new Model(await loadProfile(byId("data").textContent), new Address(DEFAULTS, () => {}).state);
window.colourOfShift = colourOfShift;
"""
FOLD = """() => {
  const { tree, functions } = model;
  const nameOf = (node) => functions[tree.func[node]].name.replace(/ \\(\\d+\\)$/, "");
  const leaves = [...Array(tree.length).keys()].filter((node) => tree.self[node]);
  return leaves.map((node) => `${tree.pathTo(node).map(nameOf).join(";")} ${tree.self[node]}`);
}"""
COMPARE = """() => {
  const { tree, functions, profile } = model;
  const node = tree.func.findIndex((func) => functions[func].name === "tested");
  const shift = model.comparison.shiftOfNode(tree, node);
  return { ...shift, colour: colourOfShift(profile.palette, shift) };
}"""


def add_stack(tkb, names):
    stack = 0
    for location in re.split(";(?!>)", names):
        frame = 0
        for text in location.split(";>"):
            name, mark = re.fullmatch(r"(.*?)(_\[.\])?", text).groups()
            kind, flags = tables.KINDS.get(mark, 0), PLUMBING_FLAG * (mark == "_[p]")
            function = tkb.row(tables.FUNCTIONS, tkb.string(name), 0, kind, flags)
            frame = tkb.row(tables.FRAMES, function, 0, 0, frame)
        stack = tkb.row(tables.STACKS, stack, tkb.row(tables.LOCATIONS, 0, 0, frame))
    return stack


def write_profile(path, samples):
    tkb = tables.Tkb()
    for sample in samples:
        thread_name, _, names = sample["stack"].partition(";")
        ticks, labels = sample.get("ticks", 1), 0
        for key, value in sample.get("labels", {}).items():
            labels = tkb.row(tables.LABELS, labels, tkb.string(key), tkb.string(value))
        event = (sample["event"], "events") if "event" in sample else ("cpu-clock", "nanoseconds")
        tkb.tables[tables.SAMPLES].append(
            (
                sample.get("ms", 0) * MS,
                ticks * sample.get("weight", 10 * MS),
                ticks,
                tkb.thread(thread_name),
                add_stack(tkb, names),
                labels,
                tkb.row(tables.METRICS, *map(tkb.string, event)),
                STATES.index(sample.get("state", "running")),
            )
        )
    tkb.add_fact("mode", int(any("state" in sample for sample in samples)))
    tkb.add_fact("exact", int(any("is_exact" in sample for sample in samples)))
    tkb.write(path)


@pytest.fixture(scope="module")
def evaluate(browser):
    with browser.new_page() as page:

        def evaluate(script, url=""):
            path = Path("takibi.html").resolve()
            path.write_text(path.read_text().replace(READY, EXPOSE + READY))
            page.goto(f"{path.as_uri()}#{url}")
            page.wait_for_selector("body[data-ready]")
            return page.evaluate(script)

        yield evaluate


@pytest.mark.parametrize("case", CASES["trees"].values(), ids=CASES["trees"])
def test_trees(evaluate, case):
    write_profile("takibi.tkb", CASES["profiles"][case["profile"]])
    in_c = takibi("report", "--by", "wait", *case.get("options", "").split(), "-o", "-").stdout
    takibi("report", "-o", "takibi.html")

    assert sorted(in_c.splitlines()) == case["tree"]
    assert sorted(evaluate(FOLD, f"group=name&{case.get('url', '')}")) == case["tree"]


@pytest.mark.parametrize("case", CASES["comparisons"].values(), ids=CASES["comparisons"])
def test_comparisons(evaluate, case):
    event = {key: case[key] for key in ("event", "weight", "is_exact") if key in case}
    for side in ("before", "after"):
        parts = zip(("a;main;tested", "a;main;rest"), case[side], strict=True)
        samples = [{"stack": stack, "ticks": ticks, **event} for stack, ticks in parts if ticks]
        write_profile(f"{side}.tkb", samples)
    words = ["diff", "before.tkb", "after.tkb", *case.get("options", "").split()]
    changes = json.loads(takibi(*words, "--json").stdout)["functions"]
    in_c = next(change["total"] for change in changes if change["name"] == "tested")
    takibi(*words, "-o", "takibi.html", "-o", "takibi.svg")
    in_page = evaluate(COMPARE)

    assert [in_c["before"], in_c["after"]] == pytest.approx(case["shares"])
    assert [100 * in_page["before"], 100 * in_page["after"]] == pytest.approx(case["shares"])
    assert in_c["is_noise"] == in_page["isNoise"] == case["is_noise"]
    if case["after"][0]:
        assert f'["tested","{in_page["colour"]}"' in Path("takibi.svg").read_text()


def test_what_is_compressed_in_parts_comes_back_whole(evaluate):
    """Nearly all of it is characters of three bytes, so parts end within some."""
    lines = sorted(f"app;{n}{'火' * 1000} {n}" for n in range(1, 3000))
    Path("in.folded").write_text("\n".join(lines))
    takibi("report", "in.folded", "-o", "takibi.html", "-o", "out.folded.gz")

    assert re.search('<script id="data"[^>]*>[^<,]+,[^<,]+,', Path("takibi.html").read_text())
    assert sorted(evaluate(FOLD, "group=name")) == lines
    assert (
        sorted(gzip.decompress(Path("out.folded.gz").read_bytes()).decode().splitlines()) == lines
    )
