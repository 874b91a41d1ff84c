"""Whose code each frame is, the first screen that follows from it, and names for people."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest
import rails
from breadth import BREADTH
from needs import prepare
from perfs import shared
from support import PROGRAMS, Recording, free_port, record, run, takibi, wait_until
from tkb import Tkb

SORTS = {
    "c++": ("sorts.cpp", "g++", "-g"),
    "c++ with no lines": ("sorts.cpp", "g++"),
    "rust": ("sorts.rs", "rustc", "-g"),
    "rust with no lines": ("sorts.rs", "rustc"),
    "go": ("sorts.go", "go"),
}
STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"


def functions(*words):
    return json.loads(takibi("report", "--json", *words).stdout)["functions"]


def first_screen(*words):
    return "\n".join(takibi("report", *words).stdout.splitlines()[:24])


@pytest.mark.unsanitized
@pytest.mark.parametrize("case", SORTS)
def test_a_sort_is_its_callers(build, case):
    source, compiler, *flags = SORTS[case]
    record(build(source, *flags, compiler=compiler))
    lines = (PROGRAMS / source).read_text().splitlines()
    line = 1 + next(n for n, text in enumerate(lines) if "// the sort" in text)
    mine = [row["name"] for row in functions("--kind", "mine")]

    assert "arrange" in mine[0]
    assert not [name for name in mine if re.match(r"<?(std::|core::|runtime\.|sort\.)", name)]
    if "no lines" not in case:
        assert re.search(rf"calls\n.* {source}:{line}  \S*arrange.* → .*[sS]ort", first_screen())
    if compiler == "g++":
        assert [name.partition(",")[0] for name in mine[:2]] == [
            "arrange(std::vector<unsigned int",
            "arrange(std::vector<double",
        ]
        assert "arrange(std::vector<double, …>&)" in takibi("report", "--sort", "total").stdout
        assert Recording().count("arrange")


@pytest.mark.unsanitized
def test_overloads_in_java(jdk, classes):
    record(*jdk.command(classes, "Overloads"))

    assert [row["name"] for row in functions("--kind", "mine") if "mix" in row["name"]] == [
        "Overloads.mix(String[], long)",
        "Overloads.mix(int)",
    ]


def test_two_static_functions_of_one_name():
    body = "{ for (volatile long i = 0; i < n; i = i + 1); }"
    for name, rest in {"a": "", "b": "void a(long); int main() { a(5e7); b(2e8); }"}.items():
        Path(f"{name}.c").write_text(
            f"static void process(long n) {body}\nvoid {name}(long n) {{ process(n); }}\n{rest}"
        )
    run("gcc", "-g", "a.c", "b.c")
    record("./a.out")

    assert [row["short_name"] for row in functions()[:2]] == ["process (b.c)", "process (a.c)"]
    assert "b.c" not in takibi("report", "--source", "process (a.c)").stdout
    assert "process (b.c:1)" in takibi("report", "--lines").stdout


@pytest.mark.parametrize(
    ("name", "file", "origin", "package"),
    [
        ("core::Engine::run", "/src/engine.cpp", "app", ""),
        ("Index<std::string>::add", "/src/index.h", "app", ""),
        ("std::__introsort_loop<int*>", None, "stdlib", ""),
        ("operator<", "/usr/include/c++/12/bits/stl_pair.h", "stdlib", ""),
        ("run", "/usr/include/boost/asio/io.hpp", "gem", "boost"),
        ("inflate", "/src/build/_deps/zlib-src/inflate.c", "gem", "zlib"),
        ("a::b", "/rustc/59807616e/library/core/src/slice/mod.rs", "stdlib", ""),
        (
            "a::b",
            "/u/.cargo/registry/src/index-6f17/tokio-util-0.7.1/src/a.rs",
            "gem",
            "tokio-util",
        ),
        ("x.F", "/u/go/pkg/mod/github.com/lib/pq@v1.10.9/conn.go", "gem", "github.com/lib/pq"),
        ("x.F", "golang.org/x/net@v0.1.0/http2/frame.go", "gem", "golang.org/x/net"),
        ("net/http.(*conn).serve", "/opt/go/src/net/http/server.go", "stdlib", ""),
        ("shop/internal/cart.Add", "/src/shop/internal/cart/cart.go", "app", ""),
        ("go.example.com/shop.Run", "/src/shop/run.go", "app", ""),
        ("org.eclipse.jetty.server.Server.handle_[J]", None, "gem", "org.eclipse.jetty"),
        ("com.acme.cart.Cart.add_[J]", None, "app", ""),
        ("io.acme.Util.trim_[J]", None, "app", ""),
        ("net.other.Parser.parse_[J]", None, "gem", "net.other"),
        ("Helper.run_[J]", None, "app", ""),
    ],
)
def test_whose_code(name, file, origin, package):
    tkb = Tkb()
    root = "com.acme.Shop.main_[J]" if name.endswith("_[J]") else "runtime.goexit"
    tkb.add_samples("app", [root, (name, file, 1)], 1)
    tkb.write("takibi.tkb")
    row = functions()[0]

    assert (row["origin"], row["package"]) == (origin, package)


def test_mine_can_be_said():
    tkb = Tkb()
    tkb.add_samples("app", [("main", "/src/main.c", 3), ("scan", "/src/vendor/lex/lex.c", 9)], 10)
    tkb.write("takibi.tkb")

    assert "main.c:3  main → scan\n" in first_screen()
    assert "lex.c:9  scan\n" in first_screen("--mine", "/lex/")
    assert [row["name"] for row in functions("--kind", "mine", "--mine", "^lex$")] == ["scan"]


def on_a_terminal(columns, *words):
    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    takibi(*words, capture_output=False, stdout=writer, stderr=subprocess.DEVNULL)
    text = os.read(reader, 65536).decode()
    os.close(reader)
    os.close(writer)
    return text


def test_names_are_folded_but_stay_apart():
    names = {
        f"std::_Rb_tree<{STRING}, std::less<int> >::find": "std::_Rb_tree<…, std::less<int>>::find",
        f"std::_Rb_tree<{STRING}, std::less<long> >::find": "std::_Rb_tree<…, std::less<long>>::find",
        f"std::vector<{STRING}>::operator[]": "std::vector<…>::operator[]",
        f"{STRING}::append": "std::string::append",
        "std::operator<< <std::char_traits<char> >": "std::operator<< <…>",
        "Ptr<Node>::operator->": "Ptr<…>::operator->",
        "f<int>": "f<int>",
        "f<int, int>": "f<int, …>",
        "<alloc::vec::Vec<T,A> as core::ops::Drop>::drop": "<alloc::vec::Vec<…> as core::ops::Drop>::drop",
        "core::slice::<impl [T]>::sort::<fn(u8) -> u8>": "core::slice::<impl [T]>::sort::<…>",
        "main.Map[go.shape.int,go.shape.struct { a, b int }]": "main.Map[…]",
        "Outer.<init>": "Outer.<init>",
        "broken<int": "broken<int",
        "start" + "_" * 200 + "end": "start" + "_" * 200 + "end",
    }
    tkb = Tkb()
    for name in names:
        tkb.add_samples("app", [name], 1)
    tkb.write("takibi.tkb")
    narrow = on_a_terminal(80, "report")

    assert {row["name"]: row["short_name"] for row in functions()} == names
    assert all(f"  {short}\n" in takibi("report").stdout for short in names.values())
    assert {stack.frames[0] for stack in Recording().stacks} == set(names)
    assert re.search(r" start_+…_+end\r", narrow)
    assert max(len(line) for line in narrow.splitlines()) <= 80
    assert "called by" in takibi("report", "--callers", "std::vector<…>::operator[]").stdout
    assert Recording("takibi.tkb", "--focus", "Ptr<…>::operator->").count() == 1


@pytest.mark.skipif(BREADTH != "cross", reason="it is slow, so it is for --full")
@pytest.mark.unsanitized
@pytest.mark.usefixtures("root")
class TestPlantedLines:
    def test_cxx(self):
        run("g++", "-O2", "-g", "-pthread", shared("cases/questions/cxx-names.cpp"))
        record("./a.out")

        assert {"3", "4", "5", "9"} <= set(re.findall(r"cxx-names.cpp:(\d+)", first_screen()))

    @staticmethod
    def record_under_load(spawn, server, url, paths):
        wait_until(lambda: run("ab", "-q", f"{url}/{paths[0]}", status=None).returncode == 0)
        for path in paths:
            spawn("ab", "-q", "-t", 60, "-n", 1000000, f"{url}/{path}")
        time.sleep(4)
        record("-p", server.pid, "-d", 4)

    def test_rails(self, spawn):
        prepare("shops")
        run("cp", "-r", shared("cases/questions/rails-shop"), "shop")
        run("sqlite3", "shop/db.sqlite3", ".read shop/schema.sql")
        url = f"127.0.0.1:{free_port()}"
        puma = spawn(
            "env", "RAILS_ENV=production", "/usr/bin/puma", "-b", f"tcp://{url}", cwd="shop"
        )
        self.record_under_load(spawn, puma, f"http://{url}", ["orders", "report", "show"])
        source = takibi("report", "--source", "Stats.tally").stdout

        assert "customer" in rails.get(f"http://{url}/orders")
        assert set(re.findall(r"(\w+\.rb:\d+)  ", first_screen())[:2]) == {
            "orders_controller.rb:5",
            "stats.rb:5",
        }
        assert re.search(r"% +5 +acc = acc.merge", source)

    def test_jetty(self, spawn):
        prepare("shops")
        parts = ["server", "util", "http", "io"]
        jars = [*(f"jetty9-{part}" for part in parts), "h2", "servlet-api"]
        path = ":".join([".", *(f"/usr/share/java/{jar}.jar" for jar in jars)])
        source = shared("cases/questions/Svc.java").read_text()
        port = free_port()
        Path("Svc.java").write_text(
            source.replace("jakarta.", "javax.").replace("18732", str(port))
        )
        run("javac", "-cp", path, "Svc.java")
        flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
        java = spawn("java", *flags, "-cp", path, "Svc")
        self.record_under_load(spawn, java, f"http://127.0.0.1:{port}", ["work"])
        mine = [row["name"] for row in functions("--kind", "app")]

        assert "Svc.java:10  Svc.makeBuffers" in first_screen()
        assert re.search(r"Svc.java:1[12]  Svc.(mix|checksum)", first_screen())
        assert all(name.startswith(("Svc.", "[")) for name in mine)
