"""A plugin that is replaced, and loaded again at the same address."""

import os

import pytest
from mixed import under
from support import Recording, assert_at_least, run

# A command that installs it, and the linker's setting for build-ids. The first three keep the inode.
WAYS = pytest.mark.parametrize(
    "way",
    [("cp", "sha1"), ("cp", "none"), ("cp -p", "sha1"), ("ln -f", "sha1")],
    ids=["in place", "no build-id", "same mtime", "another file"],
)


@pytest.fixture
def arguments(build, way):
    """The two have the same size and the same time."""
    copy, build_id = way
    flags = ["-shared", "-fPIC", f"-Wl,--build-id={build_id}"]
    plugins = [build("plugin.c", *flags, f"-DNAME={name}") for name in ("alpha", "omega")]
    for plugin in plugins:
        os.utime(plugin, (1, 1))
    return [copy, *plugins]


@WAYS
def test_from_outside(profile, build, arguments):
    recording = profile(build("plugin_reload.c"), *arguments)

    assert under(recording, "use_first", "omega") == under(recording, "use_second", "alpha") == 0
    assert min(recording.count("alpha"), recording.count("omega")) > 30


@WAYS
@pytest.mark.alone
def test_from_inside(with_libtakibi, arguments):
    """Samples are read in batches, so those of a few milliseconds can get the other's name."""
    run(with_libtakibi("plugin_reload.c", "-DPROFILES_ITSELF"), *arguments)
    recording = Recording()

    for caller, name in (("use_first", "alpha"), ("use_second", "omega")):
        assert recording.count(caller) > 30
        assert_at_least(under(recording, caller, name), recording.count(caller), 0.8)
