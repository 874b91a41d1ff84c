"""takibi lets go of the code that its target has done with."""

import growth
import pytest
from support import Recording, assert_at_least, assert_enough


@pytest.mark.parametrize("words", [["record"], growth.AGENT], ids=["record", "agent"])
@pytest.mark.one_sampler
@pytest.mark.thorough
def test_unloaded_libraries_are_closed(sampler, build, words):
    looks = growth.watch(
        [*words, "--sampler", sampler], growth.with_plugins(build, 700), range(500, 650, 10)
    )
    recording = Recording("folder" if "agent" in words else "takibi.tkb")

    assert min(look.descriptors for look in looks) < 300
    assert_enough(recording.count("alpha"), 20)
    assert_at_least(recording.count("alpha"), recording.count("run"), 0.95)


@pytest.mark.unsanitized
@pytest.mark.parametrize("language", growth.LANGUAGES)
@pytest.mark.thorough
def test_the_agent_forgets_code_that_is_no_longer_run(root, request, language):
    """To keep it all would take over 9 MB. A slow machine only makes less code in a generation."""
    command = growth.in_language(language, 1100, lambda: request.getfixturevalue("classes"))
    first, last = growth.watch(growth.AGENT, command, (200, 1050))
    stacks = [s for s in Recording("folder").stacks if any("spin" in name for name in s.frames)]
    named = [s for s in stacks if any("step2of" in name.replace("_", "") for name in s.frames)]

    assert last.megabytes - first.megabytes < 7
    assert_enough(len(stacks), 300)
    assert_at_least(len(named), len(stacks), 0.8)
