"""Folded stacks, as `flamegraph`, `diff` and `report` read them."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made import write_shop
from perfs import shared
from playwright.sync_api import expect
from support import TAKIBI, run, takibi

FOLDED = "app;main 100\napp;main;parse;read_[k] 300\napp;main;render 600\n"


class Picture:
    def __init__(self, *options, folded=FOLDED):
        self.done = takibi("flamegraph", *options, input=folded)
        self.root = ElementTree.fromstring(self.done.stdout.encode())
        self.boxes = list(self.root.find("{*}g[@id='frames']"))
        self.tooltips = [box.findtext("{*}title") for box in self.boxes]

    def all(self, name):
        return [box for box in self.boxes if box.findtext("{*}title").startswith(f"{name} (")]

    def rect(self, name, *keys):
        (box,) = self.all(name)
        return " ".join(box.find("{*}rect").get(key) for key in keys)

    def text(self, name):
        return self.root.findtext(f".//*[@id='{name}']")


def case(name):
    return shared(f"cases/{name}.folded").read_text()


def test_the_defaults_are_the_scripts():
    picture = Picture()

    assert (picture.root.get("width"), picture.root.get("height")) == ("1200", "150")
    assert picture.text("title") == "Flame Graph"
    assert picture.tooltips[:2] == ["all (1,000 samples, 100%)", "app (1,000 samples, 100.00%)"]
    assert picture.rect("parse", "x", "y", "width", "height") == "128.0 53.0 354.0 15.0"
    assert picture.rect("render", "x", "width") == "482.0 708.0"
    assert picture.all("read")[0].findtext("{*}text") == "read"


@pytest.mark.parametrize(
    ("options", "fills"),
    [
        ("", "rgb(254,227,54) rgb(234,136,32) rgb(208,16,3)"),
        ("--hash", "rgb(230,126,28) rgb(237,104,35) rgb(236,184,34)"),
        ("--color=java", "rgb(229,229,69) rgb(85,232,85) rgb(194,94,0)"),
        ("--colors js", "rgb(229,229,69) rgb(85,232,85) rgb(194,94,0)"),
        ("--colors perl --hash", "rgb(205,205,61) rgb(224,86,86) rgb(242,142,0)"),
        ("--colors mem", "rgb(0,239,207) rgb(0,219,124) rgb(0,193,14)"),
        ("--colors io", "rgb(139,139,244) rgb(115,115,222) rgb(84,84,193)"),
        ("--colors chain", "rgb(139,139,254) rgb(115,115,234) rgb(89,200,200)"),
        ("--colors wakeup", "rgb(109,219,219) rgb(85,197,197) rgb(54,168,168)"),
        ("--colors purple", "rgb(254,139,254) rgb(228,115,228) rgb(194,84,194)"),
    ],
)
def test_the_colours_are_the_scripts(options, fills):
    picture = Picture(*options.split(), folded="a::b;java/Cé_[j];--;read_[k] 1\n")

    assert " ".join(picture.rect(name, "fill") for name in ("a::b", "java/Cé", "read")) == fills
    assert picture.rect("--", "fill") == "rgb(160,160,160)"


def test_sizes_and_words():
    picture = Picture(
        *("--width=620", "--height", 20, "-FontSize", 10, "--subt", "sub &amp; more", "--count=ms"),
        *("--inverted", "--factor", 2, "--total", 2000, "--bgcolors=#102030", "--notes", "a --b"),
    )

    assert picture.root.get("height") == "180"
    assert (picture.text("title"), picture.text("subtitle")) == ("Icicle Graph", "sub & more")
    assert picture.rect("render", "x", "y", "width", "height") == "130.0 110.0 180.0 19.0"
    assert "render (1,200 ms, 30.00%)" in picture.tooltips
    assert 'stop-color="#102030"' in picture.done.stdout
    assert "NOTES: a - -b" in picture.done.stdout


def test_what_is_drawn_where():
    chart = Picture("--flamechart", folded="m;b 1\nm;a 1\nm 1\nm;b 1\n")

    assert [box.find("{*}rect").get("x") for box in chart.all("b")] == ["10.0", "895.0"]
    assert Picture("--reverse").rect("read", "y", "width") == "85.0 354.0"
    assert not Picture("--minwidth", "31%").all("parse")
    assert Picture("--minwidth", 354).all("parse")
    assert "a (0 samples, 25.00%)" in Picture(folded="a 0.25\nb 0.75\n").tooltips
    assert "only 4 samples" in chart.done.stderr


def test_what_the_script_gets_wrong():
    assert (
        Picture("--title", "a & <b>", folded=case("control-character")).text("title") == "a & <b>"
    )
    assert "worker 7 (100 samples, 50.00%)" in Picture(folded=case("leaf-ends-in-number")).tooltips
    late = Picture(folded="m;worker 7 1\n" * 100_000 + "m;other 100000\n")
    assert "worker 7 (100,000 events, 50.00%)" in late.tooltips
    prefix = Picture("--width", 320, folded=case("name-is-a-prefix"))
    assert prefix.rect("a", "width") == "200.0"


def test_a_comparison():
    picture = Picture(folded=case("differential"))
    changes = json.loads(takibi("diff", shared("cases/differential.folded"), "--json").stdout)

    assert "p (30 samples, 100.00%; 0.00%; total from 60)" in picture.tooltips
    assert "a (30 samples, 100.00%; +66.67%)" in picture.tooltips
    assert picture.rect("a", "fill") == "rgb(255,126,126)"
    assert Picture("--negate", folded=case("differential")).rect("a", "fill") == "rgb(126,126,255)"
    assert {f["name"]: f["note"] for f in changes["functions"]} == {"a": "", "gone": "gone"}


def test_a_palette_is_kept():
    Path("palette.map").write_text("p->q->rgb(1,2,3)\r\n")
    first = Picture("--cp", "--random", folded="p->q;b 1\n")

    assert first.rect("p->q", "fill") == "rgb(1,2,3)"
    assert Picture("--cp", "--colors=mem", folded="b 1\n").rect("b", "fill") == first.rect(
        "b", "fill"
    )


def test_another_encoding():
    picture = Picture("--encoding=ISO-8859-1", folded="火𝄞 1\n")

    assert picture.done.stdout.isascii()
    assert picture.all("火𝄞")
    assert ["火𝄞"] in json.loads(picture.text("data"))["captions"]


@pytest.mark.parametrize(
    "folded", ["", "no counts\n", "a 0\n", "app 1 10.0: cycles: \n\t1 f (/t)\n"]
)
def test_nothing_to_draw(folded):
    done = takibi("flamegraph", input=folded, status=2)

    assert "ERROR" in "".join(ElementTree.fromstring(done.stdout).itertext())
    assert re.search("empty|looks like|add up to 0", done.stderr)


@pytest.mark.parametrize(
    "option", ["--colors=pink", "--width=x", "--notes=<", "--bgcolors=#12", "--font=x"]
)
def test_bad_options(option):
    assert option.partition("=")[0] in takibi("flamegraph", option, input=FOLDED, status=2).stderr


def test_in_a_browser(browser):
    Path("attributes").write_text("render\thref=#linked\tclass=mine\nparse\ttitle=told\n")
    Path("flamegraph.pl").symlink_to(TAKIBI)
    svg = run("./flamegraph.pl", "--nameattr=attributes", "--nametype=Frame:", input=FOLDED).stdout
    Path("graph.svg").write_text(svg)
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path("graph.svg").resolve().as_uri())
        parse = page.locator(".frame", has_text="told").locator("rect")
        parse.hover()
        expect(page.locator("#details")).to_have_text("Frame: told")
        expect(parse).to_have_attribute("x", "128")
        parse.click()
        page.keyboard.press("Control+f")
        page.keyboard.type("READ")
        expect(page.locator("#matched")).to_contain_text("Matched: 0.00%")
        page.keyboard.press("Control+i")
        page.reload()
        expect(page.locator("#matched")).to_contain_text("Matched: 30.00%")
        expect(page.locator(".match rect")).to_have_css("fill", "rgb(230, 0, 230)")
        expect(parse).to_have_attribute("width", "1180")
        page.get_by_text("Reset Zoom").click()
        page.locator("a.mine").click()
        assert page.url.endswith("#linked")
        page.locator("a.mine").click(modifiers=["Control"])
        expect(page.locator("a.mine rect")).to_have_attribute("width", "1180")
    assert not errors


def test_difffolded():
    Path("a").write_text("m;f_[k] 10\nm;0xdead 1\nm;0xbeef 2\nm;gone 0.5\n")
    Path("b").write_text("m;f_[k] 20\nm;0xf00d 7\n")
    Path("difffolded.pl").symlink_to(TAKIBI)

    assert takibi("diff", "-n", "-s", "a", "b").stdout == "m;f_[k] 20 20\nm;0x... 6 7\nm;gone 1 0\n"
    assert run("./difffolded.pl", "a", "b").stdout.endswith("m;gone 0.5 0\nm;0xf00d 0 7\n")
    Path("a").write_text("m;0xdead 3\nm;f 6\n")
    assert (
        takibi("diff", "-ns", "a", "b", "--by=thread", "-o", "-").stdout
        == "m;0x... 9 7\nm;f 18 20\n"
    )


def test_folded_stacks_compare_with_a_recording():
    write_shop()
    folded = takibi("report", "--annotate", "-o", "-").stdout
    Path("old").write_text(folded)
    changes = json.loads(takibi("diff", "old", "takibi.tkb", "--json").stdout)

    assert takibi("report", "-i", "old", "--annotate", "-o", "-").stdout == folded
    assert (changes["before"], changes["after"]) == (4000, 4000)
    assert [f["total"]["change"] for f in changes["functions"] if f["name"] == "render"] == [0]
    assert "app;main;nap 1000 1000\n" in takibi("diff", "-n", "old", "takibi.tkb").stdout


def test_speedscopes_files():
    folder = shared("data/speedscope")
    for name in ("simple", "simple-crlf", "simple-utf16-le", "simple-with-invalids"):
        done = takibi("report", folder / f"{name}.txt", "-o", "-")

        assert done.stdout == "a;b 5\na;b;c 5\na;b;d 4\n"
        assert ("'invalid line'" in done.stderr) == ("invalids" in name)
    for path in folder.glob("*.linux-perf.txt"):
        summary = json.loads(takibi("report", path, "--json").stdout)

        assert summary["samples"] == path.read_text().count(" cpu-clock:")
