import contextlib
import os
import pwd
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("support", "mixed", "pages", "remeasure")

import breadth  # noqa: E402
import gems  # noqa: E402
import jdks  # noqa: E402
import nodes  # noqa: E402
import pages  # noqa: E402
import pythons  # noqa: E402
import remeasure  # noqa: E402
import rubies  # noqa: E402
import samplers  # noqa: E402
from artifacts import compiled_once  # noqa: E402
from needs import prepare  # noqa: E402
from support import (  # noqa: E402
    BUILD,
    IS_SANITIZED,
    ROOT,
    TAKIBI,
    Builder,
    launch_browser,
    launch_firefox,
    need,
    record,
    start,
)


def pytest_configure(config):
    config.pluginmanager.register(remeasure)
    # A background job ignores these, and so would all that a test starts. A handler is not inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    items[:] = breadth.select(items)


@contextlib.contextmanager
def open_folder():
    """A temporary folder that other users can enter."""
    with tempfile.TemporaryDirectory(prefix="takibi-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    with open_folder() as path:
        monkeypatch.chdir(path)
        monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
        monkeypatch.delenv("SUDO_UID", raising=False)
        yield path


@pytest.fixture(scope="session")
def build():
    with open_folder() as path:
        yield Builder(path)


@pytest.fixture(scope="session")
def shapes(build):
    return build("shapes.c")


@pytest.fixture
def with_libtakibi(build, monkeypatch):
    """Builds a program against the library in the build folder."""
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0", prepend=":")
    flags = [
        f"-I{ROOT}/include",
        f"-Wl,-rpath,{BUILD}",
        "-Wl,--no-as-needed",
        BUILD / "libtakibi.so",
    ]
    flags += ["-fsanitize=address,undefined"] * IS_SANITIZED
    return lambda source, *more: build(source, *more, *flags)


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    """For what needs WebGL, or one browser only."""
    return launch_browser(playwright)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def engine(request, playwright):
    is_firefox = request.param == "firefox"
    started = launch_firefox(playwright) if is_firefox else launch_browser(playwright, webgl=False)
    yield started
    started.close()


@pytest.fixture
def show(engine):
    """Opens a file or a URL in each browser."""
    with pages.opener(engine) as show:
        yield show


@pytest.fixture
def root():
    need(os.geteuid() == 0, "this needs root")


@pytest.fixture(params=samplers.ALL)
def sampler(request):
    need(request.param in samplers.usable(), "this needs root")
    return request.param


@pytest.fixture(params=rubies.ALL, ids=str)
def ruby(request):
    prepare("ruby", request.param.name)
    need(request.param.program.exists(), f"this needs {request.param.program}")
    return request.param


@pytest.fixture
def gem(ruby, build):
    return gems.built_for(ruby, build.folder)


@pytest.fixture(params=pythons.ALL, ids=str)
def python(request):
    prepare("python", request.param.name)
    need(request.param.program.exists(), f"this needs {request.param.program}")
    return request.param


@pytest.fixture(params=nodes.ALL, ids=str)
def node(request):
    prepare("node", request.param.name)
    need(request.param.program, f"this needs Node: {request.param}")
    return request.param


@pytest.fixture
def unreadable_node(node, build):
    """The start of a command for a Node that takibi cannot read."""
    return node.changed(build.folder / f"unreadable-{node}", {b"v8dbg_": b"v8xyz_"})


@pytest.fixture(params=jdks.ALL, ids=str)
def jdk(request):
    prepare("java", request.param.name)
    need(request.param.java.exists(), f"this needs {request.param.java}")
    return request.param


@pytest.fixture(scope="session")
def classes():
    prepare("java")
    with open_folder() as path:
        built = compiled_once("classes", jdks.SOURCES, jdks.compile_programs)
        yield shutil.copytree(built, path / "classes")


@pytest.fixture
def as_nobody(root, folder):
    """Arguments for run(), in a folder that has a copy of takibi and that the user owns."""
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, -1)
    shutil.copy(TAKIBI, folder)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@pytest.fixture
def profile(sampler):
    """Records a command with each sampler. Options of `record` may come before it."""
    return lambda *command, **options: record("--sampler", sampler, "-F", 999, *command, **options)


@pytest.fixture
def spawn():
    """Starts processes, each in a group of its own that is killed when the test ends."""
    started = []

    def spawn(*words, **options):
        started.append(start(*words, start_new_session=True, **options))
        return started[-1]

    yield spawn
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            pass
