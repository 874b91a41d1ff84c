"""serve and top."""

import http.client
import json
import os
import pty
import re
import signal
import urllib.parse
from pathlib import Path

from agents import write_minute
from made import write_shop
from playwright.sync_api import expect
from support import TAKIBI, Recording, takibi, wait_until


def ask(url, body=None):
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request("POST" if body else "GET", url.partition(parts.netloc)[2], body)
    response = connection.getresponse()
    return response.status, response.read().decode(), response.headers


def test_serving_a_file(spawn, browser):
    write_shop()
    Path("other.c").write_text("not in the profile")
    server = spawn(TAKIBI, "serve")
    url, firefox = (server.stdout.readline().split()[-1] for _ in range(2))
    source = str(Path("shop.c").resolve())

    assert re.fullmatch(r"http://127.0.0.1:\d+/[0-9a-f]{32}/", url)
    with browser.new_page() as page:
        page.goto(url)
        expect(page.locator("#facts")).to_contain_text("4,000 samples")
    status, text, headers = ask(urllib.parse.unquote(re.search("from-url/([^/]+)", firefox)[1]))
    assert (status, json.loads(text)["threads"][0]["name"]) == (200, "app")
    assert headers["Access-Control-Allow-Origin"] == "https://profiler.firefox.com"
    assert ask(f"{url}source?file={source}")[1].startswith("line 1;")
    assert json.loads(ask(f"{url}source/v1", json.dumps({"file": source}))[1])["source"].startswith(
        "line 1;"
    )
    for wrong in (
        f"{url}source?file={Path('other.c').resolve()}",
        f"{url}shop.c",
        url[:-33],
        f"{url[:-2]}/",
    ):
        assert ask(wrong)[0] == 404
    assert ask(f"{url}source/v1", "{")[0] == 404
    Path("shop.c").write_text("not what was recorded")
    assert ask(f"{url}source?file={source}")[0] == 404
    assert (
        "cannot listen"
        in takibi("serve", "--port", urllib.parse.urlsplit(url).port, status=1).stderr
    )
    server.send_signal(signal.SIGINT)
    assert server.wait() == 0


def test_a_part_of_a_file_is_read_again_when_that_changes(spawn):
    write_minute(1772334000, {("service=web", "before"): 1}).rename("a.tkb")
    url = spawn(TAKIBI, "serve", "a.tkb@service=web").stdout.readline().split()[-1]
    write_minute(1772334000, {("service=web", "afterwards"): 1}).rename("a.tkb")

    assert "afterwards" in ask(f"{url}profile.json")[1]


def test_serving_a_running_command(spawn, shapes):
    write_shop()
    server = spawn(TAKIBI, "serve", "--", "sh", "-c", f"exec {shapes} plain 600 >/dev/null")
    url = server.stdout.readline().split()[-1]
    seen = wait_until(
        lambda: (
            (text := ask(f"{url}profile.json")[1]) and ('"leaf"' in text or "draw" in text) and text
        )
    )
    server.terminate()

    assert "draw" not in seen
    assert server.wait() == 0
    assert Recording().count("leaf") > 0
    takibi("serve", "--", "./absent", status=127)


def test_top_in_a_pipe(shapes):
    tables = takibi("top", "-i", 0.3, "-n", 40, "--sort", "total", shapes, "plain", 1).stdout

    assert len(re.findall(r"% ±\S+ +main ", tables)) >= 2
    assert "\x1b" not in tables
    assert not os.listdir()


def test_top_in_a_terminal(spawn, shapes):
    target = spawn(shapes, "plain", 600)
    ours, theirs = pty.openpty()
    top = spawn(
        "env",
        "TERM=xterm",
        TAKIBI,
        "top",
        "-i",
        0.2,
        "-n",
        6,
        "-p",
        target.pid,
        stdin=theirs,
        stdout=theirs,
    )

    def read_until(pattern):
        text = ""
        while not re.search(pattern, text):
            text += os.read(ours, 65536).decode(errors="replace")

    read_until(r"Function\s+[^\n]* leaf ")
    os.write(ours, b"t")
    read_until(r" 0.0% ±\S+ +\S+ ±\S+ +main ")
    os.write(ours, b"q")
    read_until(r"\x1b\[\?1049l")
    assert top.wait() == 0
    os.close(ours)
    os.close(theirs)
