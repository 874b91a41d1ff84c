"""The gem as a user gets it: built from source, outside the checkout."""

import json
import os
import shutil
from pathlib import Path

import containers
import gems
import pytest
from rubies import SCRIPTS, SYSTEM
from support import ROOT, Recording, assert_enough, run

pytestmark = pytest.mark.unsanitized
FORBIDDEN = ["perf_event_open", "ptrace", "process_vm_readv", "bpf"]


@pytest.mark.usefixtures("root")
@pytest.mark.thorough
def test_the_built_gem_works_without_privileges(folder):
    run("/usr/bin/gem", "build", "takibi.gemspec", "-o", folder / "takibi.gem", cwd=ROOT)
    run(
        "/usr/bin/gem", "install", "--local", "--no-document", "--install-dir", "gems", "takibi.gem"
    )
    for script in ("single.rb", "clock.rb"):
        shutil.copy(SCRIPTS / script, folder)
    rules = [{"names": FORBIDDEN, "action": "SCMP_ACT_KILL_PROCESS"}]
    Path("seccomp.json").write_text(
        json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules})
    )
    root, options = containers.view_of_host()
    options += ["--user", 1000, "--cap-drop", "all", "-e", f"GEM_HOME={folder}/gems"]
    options += ["--security-opt", f"seccomp={folder}/seccomp.json"]
    tool = ["gems/bin/takibi-rb", "report", "--time-mode", "wall", "-o", "takibi.tkb"]
    containers.run_inside(root, *tool, "--", SYSTEM.program, "single.rb", 1, options=options)

    assert Path("takibi.tkb").stat().st_uid == 1000
    assert Recording().count("Single#allocates") > 5
    assert_enough(Recording().viewed("--frames", "all").count("rb_vm_exec"), 50)
    libraries = run("ldd", next(folder.glob("gems/extensions/**/takibi.so"))).stdout
    assert not any(name in libraries for name in ("libdw", "libelf", "libzstd", "libbpf"))


@pytest.mark.thorough
def test_a_gemfile_that_points_at_git(folder):
    """It takes the core ready built, since the test above compiles that."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "source" / name)
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    Path("Gemfile").write_text(f"gem 'takibi', git: 'file://{folder}/source'")
    env = {**os.environ, "BUNDLE_PATH": "bundle", "BUNDLE_USER_HOME": str(folder)}
    env["BUNDLE_BUILD__TAKIBI"] = f"--with-core={gems.CORE}"
    run("/usr/bin/bundle", "install", env=env)
    script = "Bundler.require; Takibi.profile(out: 'takibi.tkb') { 20_000_000.times { nil } }"
    run("/usr/bin/bundle", "exec", SYSTEM.program, "-e", script, env=env)

    assert_enough(Recording().count("Integer#times"), 10)
