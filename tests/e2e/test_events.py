"""Several events in one profile, on what Go's runtime and perf write."""

import json
import re
import shutil
from pathlib import Path

import pytest
from perfs import perf, perf_record
from support import data_in_viewer, run, takibi

HEAP_TYPES = {
    "inuse_space": ("bytes-held", "bytes"),
    "alloc_objects": ("count", "events"),
    "alloc_space": ("bytes-allocated", "bytes"),
    "inuse_objects": ("count", "events"),
}


@pytest.fixture(scope="module")
def go_folder(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    for name, megabytes in {"small": 10, "large": 900}.items():
        run(build("leak.go", compiler="go"), megabytes, folder / name)
    return folder


@pytest.fixture
def go_profiles(go_folder):
    shutil.copytree(go_folder, ".", dirs_exist_ok=True)


def summary(*words):
    return json.loads(takibi("report", *words, "--json").stdout)


def weights(*words):
    return {event["name"]: event["weight"] for event in summary(*words)["events"]}


def pprof_total(path, sample_type):
    unit = "ns" if sample_type in ("cpu", "delay") else "B"
    options = ["-symbolize=none", "-top", f"-unit={unit}", f"-sample_index={sample_type}"]
    return int(
        re.search(r"of (\d+)\D* total", run("go", "tool", "pprof", *options, path).stdout)[1]
    )


@pytest.mark.usefixtures("go_profiles")
def test_a_heap_profile_has_its_four_types():
    found = summary("large.heap")
    text = takibi("report", "large.heap").stdout

    assert {e["name"]: (e["kind"], e["weight_unit"]) for e in found["events"]} == HEAP_TYPES
    assert weights("large.heap") == {name: pprof_total("large.heap", name) for name in HEAP_TYPES}
    assert (found["event"], found["period"]) == ("inuse_space", 512 << 10)
    assert found["samples"] == pytest.approx(found["weight"] / found["period"], rel=0.01)
    assert summary("large.allocs")["event"] == "alloc_space"
    assert summary("large.heap", "--event", "alloc_objects")["unit"] == "alloc_objects"
    assert re.search(r"Showing +inuse_space;.*--event.* alloc_objects, alloc_space", text)
    assert "inuse_objects" in takibi("report", "large.heap", "--event", "x", status=1).stderr


@pytest.mark.usefixtures("go_profiles")
def test_a_leak_trips_the_gate():
    tripped = takibi("diff", "--fail-above", 5, "small.heap", "large.heap", status=3)

    assert "main.leak has grown" in tripped.stderr
    assert "main.steady" not in tripped.stderr
    takibi("diff", "--fail-above", 5, "large.heap", "small.heap")
    # At 64 KiB an object, about one in eight is sampled.
    for event, rate in {"alloc_space": 1 / (512 << 10), "inuse_objects": 0.118}.items():
        takibi("diff", "--event", event, "small.heap", "large.heap", "-o", "takibi.html")
        (tested,) = data_in_viewer()["events"]
        assert 0 < tested["independentSamples"] / sum(tested["samples"]["value"]) < 1.05 * rate


@pytest.mark.usefixtures("go_profiles")
def test_cpu_time_and_waiting_are_not_added_up():
    apart = weights("small.cpu") | weights("small.block")
    waiting = summary("small.cpu", "small.block", "--event", "delay")

    assert weights("small.cpu", "small.block") == apart
    assert list(apart) == ["cpu", "delay", "contentions"]
    assert summary("small.cpu", "small.block")["functions"] == summary("small.cpu")["functions"]
    assert waiting["states"]["blocked"] == apart["delay"] > 0
    assert "main.spin" not in [function["name"] for function in waiting["functions"]]
    assert "it measures" in takibi("diff", "small.cpu", "small.block", status=1).stderr


@pytest.mark.usefixtures("go_profiles")
@pytest.mark.parametrize("output", ["a.tkb", "a.pprof"])
@pytest.mark.parametrize("names", [["large.heap"], ["small.cpu", "small.block"]], ids=" ".join)
def test_exports_keep_every_event(names, output):
    def amounts(*words):
        keys = ("name", "kind", "weight", "weight_unit")
        return [[event[key] for key in keys] for event in summary(*words)["events"]]

    def samples(*words):
        return [event["samples"] for event in summary(*words)["events"]]

    all_of_them = amounts(*names)
    assert "--event" not in takibi("report", *names, "-o", output).stderr
    assert amounts(output) == all_of_them
    # A heap's samples are rounded for each row, and an export joins the rows of one stack.
    assert samples(output) == pytest.approx(samples(*names), rel=0.01)
    if output == "a.pprof":
        assert weights(output) == {name: pprof_total(output, name) for name in weights(output)}
    takibi("report", *names, "--event", all_of_them[2][0], "-o", output)
    assert amounts(output) == all_of_them[2:3]


@pytest.mark.usefixtures("go_profiles")
def test_other_viewers_get_a_track_for_each_event():
    def exported(name, *words):
        return json.loads(takibi("report", "small.heap", "--format", name, *words).stdout)

    expected = list(weights("small.heap").values())
    threads = exported("firefox")["threads"]

    assert [one["endValue"] for one in exported("speedscope")["profiles"]] == expected
    assert [sum(thread["samples"]["weight"]) for thread in threads] == expected
    assert len({thread["tid"] for thread in threads}) == len(expected)
    assert len(exported("speedscope", "--event", "alloc_space")["profiles"]) == 1
    assert len(exported("firefox", "--event", "alloc_space")["threads"]) == 1
    assert "--event picks another" in takibi("report", "small.heap", "-o", "a.svg").stderr


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("form", ["perf.data", "text"])
def test_every_event_of_perf_is_kept(build, form):
    perf_record("-g", build("shares.c"), 0.1, event="cpu-clock,page-faults/period=1/")
    Path("text").write_text(perf("script", "--header").stdout)
    printed = re.findall(r" (\S+): *$", perf("script").stdout, re.M)
    takibi("report", form, "-o", "a.tkb")
    events = summary("a.tkb")["events"]
    faults = takibi("script", "-i", "a.tkb", "--event", "page-faults").stdout

    assert [event["kind"] for event in events] == ["cpu-time", "count"]
    assert {e["name"]: e["samples"] for e in events} == {e: printed.count(e) for e in printed}
    assert re.findall(r" (\S+): *$", faults, re.M) == [e for e in printed if e != "cpu-clock"]


def test_too_many_events_are_refused():
    text = "".join(f"app 7 1.0: 1 e{n}:\n\t1000 main (/app)\n\n" for n in range(4097))

    assert "4096 events" in takibi("report", "-", input=text, status=1).stderr
