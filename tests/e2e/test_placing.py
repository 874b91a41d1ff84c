"""A file that takibi says it wrote is there, and is its own."""

import os
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
from agents import Agent, recordings
from support import TAKIBI, Recording, assert_enough, data_in_viewer, run, takibi, wait_until


def written(said):
    return re.findall(r"^Wrote (\S+)", said, re.M)


@pytest.mark.parametrize(
    ("meddling", "place", "status"),
    [
        ("rm -r d", "./a.tkb", 125),
        ("rm -r d; echo mine >a.tkb", "./a-2.tkb", 125),
        ("rm d/a.tkb", "d/a.tkb", 0),
        ("rm d/a.tkb; echo mine >d/a.tkb", "d/a-2.tkb", 0),
        ("mv d e", "{}/e/a.tkb", 0),
    ],
)
def test_a_recording_that_is_taken_away_meanwhile(shapes, folder, meddling, place, status):
    os.mkdir("d")
    script = f"{shapes} plain 0.2; until test -e d/a.tkb; do sleep 0.1; done; {meddling}"
    done = takibi("record", "-o", "d/a.tkb", "sh", "-c", script, status=status)

    assert written(done.stderr) == [place.format(folder)]
    assert_enough(Recording(place.format(folder)).count("plain"), 10)
    assert sum(path.read_bytes() == b"mine\n" for path in folder.rglob("a.tkb")) == (
        "mine" in meddling
    )


def test_a_working_folder_that_is_removed(shapes, folder):
    os.mkdir("d")
    script = f"{shapes} plain 0.2; until test -e takibi.tkb; do sleep 0.1; done; rm -r ../d"
    spare = os.environ | {"TMPDIR": str(folder)}
    done = takibi("record", "sh", "-c", script, status=125, cwd="d", env=spare)

    assert written(done.stderr) == [f"{folder}/takibi.tkb"]
    assert_enough(Recording().count("plain"), 10)
    assert os.stat("takibi.tkb").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("outputs", [[], ["-o", "x.html"]], ids=["usual", "named"])
def test_three_at_once(spawn, outputs):
    Path("takibi-2.tkb").write_text("mine")
    names = ["first", "second", "third"]
    recorders = [
        spawn(
            TAKIBI,
            "record",
            "--arguments",
            *outputs,
            "sh",
            "-c",
            "read _",
            name,
            stdin=subprocess.PIPE,
        )
        for name in names
    ]
    wait_until(lambda: len(list(Path().glob("*.tkb"))) == 4)

    said = [recorder.communicate("\n")[1] for recorder in recorders]
    for name, (page, recording) in zip(names, map(written, said), strict=True):
        assert data_in_viewer(page)["title"].endswith(name)
        assert Recording(recording).summary["target"].endswith(name)
        assert outputs or Path(page).stem == Path(recording).stem
    assert Path("takibi-2.tkb").read_text() == "mine"
    assert len(os.listdir()) == 7


def test_serve_shows_its_own_command_beside_another_recorder(spawn):
    spawn(TAKIBI, "record", "sleep", 600)
    wait_until(lambda: os.path.exists("takibi.tkb"))
    server = spawn(TAKIBI, "serve", "--arguments", "--", "echo", "served")
    url = next(line for line in server.stdout if line.startswith("Viewer")).split()[1]
    next(line for line in server.stderr if line.startswith("Wrote takibi-2.tkb"))

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=60) as response:
        assert "<title>echo served" in response.read().decode()


def test_a_page_elsewhere_from_a_folder_that_is_not_writable(as_nobody, folder):
    os.mkdir("closed")
    done = run(
        folder / "takibi", "record", "-o", folder / "x.html", "true", cwd="closed", **as_nobody
    )

    assert written(done.stderr) == [f"{folder}/x.html", f"{folder}/takibi.tkb"]
    assert data_in_viewer("x.html")["title"] == Recording().summary["target"] == "true"


@pytest.mark.parametrize("how", ["removed", "moved", "emptied"])
def test_the_agents_folder_is_made_again(spawn, shapes, how):
    os.mkdir("folder", 0o700)
    agent = Agent(spawn, "-F", 199, "-p", spawn(shapes, "plain", 600).pid)
    wait_until(lambda: agent.counters["samples_total"] > 50)
    if how == "emptied":
        for path in list(Path("folder").iterdir()):
            path.unlink()
    elif how == "moved":
        os.rename("folder", "moved")
    else:
        wait_until(lambda: run("rm", "-r", "folder", status=None).returncode == 0)
    wait_until(recordings)
    counted = re.search(r"recorded (\S+) samples", agent.stop())[1]

    assert Recording("folder").count() == int(counted.replace(",", ""))
    assert_enough(int(counted.replace(",", "")), 50)
    assert os.stat("folder").st_mode & 0o777 == 0o700
    assert len(list(Path("folder").glob(".takibi-*"))) == 1
