"""A plugin that is replaced, and loaded again at the same address.

On a busy machine the first can be overwritten before its names are read, and then it has none.
"""

import pytest
from mixed import under
from support import Recording, assert_at_least, assert_enough, run

# How it is installed, and the linker's setting for build-ids. The first three keep the inode.
WAYS = pytest.mark.parametrize(
    "way",
    [("write", "sha1"), ("write", "none"), ("backdate", "sha1"), ("link", "sha1")],
    ids=["in place", "no build-id", "same mtime", "another file"],
)


@pytest.fixture
def arguments(build, way):
    """The two have the same size."""
    how, build_id = way
    flags = ["-shared", "-fPIC", f"-Wl,--build-id={build_id}"]
    plugins = [build("plugin.c", *flags, f"-DNAME={name}") for name in ("alpha", "omega")]
    return [how, *plugins]


@WAYS
def test_from_outside(profile, build, arguments):
    recording = profile(build("plugin_reload.c"), *arguments)

    assert under(recording, "use_first", "omega") == under(recording, "use_second", "alpha") == 0
    assert_enough(recording.count("omega"), 30)


@WAYS
@pytest.mark.alone
def test_from_inside(with_libtakibi, arguments):
    """Samples are read in batches, so those of a few milliseconds can get the other's name."""
    run(with_libtakibi("plugin_reload.c", "-DPROFILES_ITSELF"), *arguments)
    recording = Recording()

    assert_enough(recording.count("use_second"), 30)
    assert_at_least(under(recording, "use_second", "omega"), recording.count("use_second"), 0.8)
    assert under(recording, "use_first", "omega") < 0.2 * recording.count("omega")
