"""What the commands make of a recording of memory."""

import re

import pytest
from agents import recordings
from backends import Backend
from heaps import MIB, bytes_under, record_memory, trends
from pages import drag
from playwright.sync_api import expect
from support import Recording, assert_amount, run, takibi

ROUNDS = 400
LEAKED = ROUNDS * MIB / 4
OFTEN = ["--alloc-interval", "32K"]


@pytest.fixture(scope="module")
def story(build):
    path = build.folder / "story.tkb"
    return record_memory(*OFTEN, "-o", path, build("memory.c"), "story", ROUNDS, path=path)


def test_the_report_leads_with_what_grew(story):
    told = takibi("report", story.path).stdout
    wanted = {"leak": "growing", "fill_cache": "held", "turn_over": "held", "spike": "churn"}

    assert list(trends(story).items()) == [*wanted.items(), ("churn", "churn")]
    assert re.search(r"Keeps growing\n.*\n +[\d.]+ MiB .* leak < ", told)
    assert re.search(r"GiB ±[\d.]+% allocated, \d+ MiB ±[\d.]+% live at the end, ", told)


def test_live_and_peak(story):
    functions = ["fill_cache", "spike", "turn_over"]

    assert bytes_under(story, "live", *functions) == [300 * MIB, 0, 40 * MIB]
    assert bytes_under(story, "peak", *functions) == [300 * MIB, 1000 * MIB, 11 * MIB]
    assert_amount(*bytes_under(story, "live", "leak"), LEAKED, percent=2)


def test_a_range_has_what_was_allocated_in_it_and_held_at_its_end(story):
    half = story.summary["duration_ns"] / 2e9
    functions = ["fill_cache", "turn_over", "leak"]
    early = bytes_under(story, "live", *functions, options=["--to", half])
    late = bytes_under(story, "live", *functions, options=["--from", half])

    assert (early[0], late[0]) == (300 * MIB, 0)
    assert 0 < early[1] <= 41 * MIB
    assert early[2] + late[2] == bytes_under(story, "live", "leak")[0]


def test_diff_is_in_bytes(story, build):
    record_memory(*OFTEN, build("memory.c"), "story", ROUNDS // 4)
    words = ["diff", "--event", "live", "--fail-above", 5]

    assert re.search(
        r" 2\d\.\d MiB +\S+ MiB +\+7\d\.\d MiB .* leak",
        takibi(*words, "takibi.tkb", story.path, status=3).stdout,
    )
    takibi(*words, story.path, "takibi.tkb")


def test_pprof_has_the_four_types(story):
    takibi("report", story.path, "-o", "heap.pb.gz")
    types = {"alloc_space": "alloc", "inuse_space": "live"}
    types |= {"alloc_objects": "alloc-objects", "inuse_objects": "live-objects"}

    for name, ours in types.items():
        options = [
            "-top",
            "-nodefraction=0",
            f"-sample_index={name}",
            *["-unit=B"] * ("space" in name),
        ]
        table = run("go", "tool", "pprof", *options, "heap.pb.gz").stdout
        found = re.search(r"^ *(\d+)B? .* turn_over$", table, re.MULTILINE)
        assert [int(found[1])] == bytes_under(story, ours, "turn_over")


def test_dragging_over_the_heap_shows_what_is_still_held(story, show):
    takibi("report", story.path, "-o", "story.html")
    page = show("story.html")
    page.get_by_role("tab", name="Functions").click()
    expect(page.locator("#functions")).to_contain_text("spike")

    drag(page, "#overview", (600, 30), (900, 30))
    expect(page.locator("#functions")).not_to_contain_text("spike")
    expect(page.locator("#functions")).not_to_contain_text("churn")
    expect(page.locator("#functions")).to_contain_text(re.compile(r"MiB.*leak"))


def pushed(backend, type_name, function):
    profiles = [profile for profile in backend.profiles if profile["type"] == type_name]
    samples = [sample for profile in profiles for sample in profile["samples"]]
    return sum(sum(sample["values"]) for sample in samples if function in sample["stack"])


@pytest.mark.parametrize("protocol", ["otlp", "pyroscope"])
def test_the_agent_carries_the_heap_from_file_to_file_and_pushes_it(spawn, build, protocol):
    backend = Backend(spawn, protocol)
    options = [
        "-e",
        "alloc",
        *OFTEN,
        "--interval",
        0.3,
        "--push",
        backend.url,
        "--protocol",
        protocol,
    ]
    takibi("agent", "--dir", "folder", *options, build("memory.c"), "story", ROUNDS)
    live = {file: bytes_under(Recording(file), "live", "fill_cache")[0] for file in recordings()}
    # A file can end before the cache is full, or after the program has.
    _first, *_, last = (file for file, size in live.items() if size == 300 * MIB)

    assert bytes_under(Recording("folder"), "alloc", "fill_cache", "turn_over") == [
        300 * MIB,
        400 * MIB,
    ]
    assert re.fullmatch("0*1+0+", "".join(str(int(size == 300 * MIB)) for size in live.values()))
    assert bytes_under(Recording(last), "alloc", "fill_cache") == [0]
    assert pushed(backend, "alloc_space:bytes", "turn_over") == pytest.approx(ROUNDS * MIB)
    assert pushed(backend, "inuse_space:bytes", "fill_cache") == sum(live.values())
    assert len({profile["type"] for profile in backend.profiles}) == 4
