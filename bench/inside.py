"""The gem, beside Stackprof."""

import statistics
from pathlib import Path

import gems
import rubies
from measure import Figure, beyond_alone, in_rounds, show

from ruby import error_and_wholeness, starting

ALLOCATIONS = """
def hashes = Array.new(6000) { {} }
def arrays = Array.new(3000) { [] }
def objects = Array.new(1000) { Object.new }
profile = Takibi.profile(mode: :allocations) { 50.times { hashes && arrays && objects } }
truth = { hashes: 60, arrays: 30, objects: 10 }
puts truth.map { |name, percent| (profile["Object##{name}"].total_percent - percent).abs }.max
"""
RESTARTS = """
now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond) }
50.times do
  took = -now.call
  Takibi.start(time_mode: :wall, interval_ms: 1)
  took += now.call
  100_000.times { nil }
  took -= now.call
  Takibi.stop
  puts took + now.call
end
"""
ALLOCATING = """
def round = Array.new(100_000) { [_1, +"text"] }
20.times do
  before = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  3.times { round }
  puts Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - before
end
"""


def gem_shares(build):
    """As ruby_shares, from inside, at 250 Hz for 6 s."""
    everyone = [gems.built_for(r, build.folder) for r in (rubies.SYSTEM, *rubies.OTHERS)]
    everyone.append(gems.built_for(rubies.COMPILING[-1], build.folder))
    for script in ("single.rb", "threads.rb", "extension.rb"):
        for mode in ("cpu", "wall"):
            figures = [
                error_and_wholeness(
                    mode, g.profile(mode, script, 6, options=g.ruby.extension(build))
                )
                for g in everyone
            ]
            errors, wholes = zip(*figures, strict=True)
            show(
                f"{script}, {mode}",
                f"{max(errors):.2f}  {min(wholes):.2f}",
                "at most 2; at least 99",
            )


def gem_allocations(build):
    """The worst error of a share of 500,000 allocations over all Rubies, in points."""
    everyone = [gems.built_for(r, build.folder) for r in (rubies.SYSTEM, *rubies.OTHERS)]
    error = max(float(gem.run("-rtakibi", "-e", ALLOCATIONS).stdout) for gem in everyone)
    show("one in 100", f"{error:.2f}", "at most 3")


def gem_overhead(build):
    """Percent of its time that a 165-frame stack loses, with a core to spare and with none."""
    gem = gems.built_for(rubies.SYSTEM, build.folder)
    profilers = {
        "takibi, default": starting("takibi", "Takibi.start"),
        "takibi, 250 Hz": starting("takibi", "Takibi.start(interval_ms: 4)"),
        "takibi, wall": starting("takibi", "Takibi.start(time_mode: :wall)"),
        "Stackprof, 250 Hz": starting(
            "stackprof", "StackProf.start(mode: :cpu, interval: 4000, raw: true)"
        ),
    }
    for label, cores in {"spare core": [], "one core": ["taskset", "-c", 0]}.items():
        command = [*cores, *gem.command(rubies.SCRIPTS / "gaps.rb")]
        numbers = in_rounds(profilers, *command, read=lambda _: Path("gaps").read_text(), rounds=4)
        lost = beyond_alone(numbers)
        for name, value in lost.items():
            ratio = f"{value / lost['Stackprof, 250 Hz']:.2f} of Stackprof"
            show(f"{label}: {name}", f"{value.per(1e4):.2f}", ratio if "takibi" in name else "")
    for ruby in (rubies.SYSTEM, *rubies.OTHERS):
        command = gems.built_for(ruby, build.folder).command("-e", ALLOCATING)
        times = in_rounds({"takibi": profilers["takibi, default"]}, *command, rounds=3)
        alone = statistics.quantiles(times["alone"])[0]
        show(
            f"a loop that only allocates, {ruby}",
            f"{beyond_alone(times)['takibi'].per(alone / 100):.1f}",
        )


def gem_restart(build):
    """Milliseconds for a start and a stop: the first, and the median of the rest."""
    gem = gems.built_for(rubies.SYSTEM, build.folder)
    for label, options in {
        "a script": [],
        "with Rails loaded": ["-rrails", "-ractive_record", "-rmysql2", "-ropenssl"],
    }.items():
        first, *rest = map(float, gem.run(*options, "-rtakibi", "-e", RESTARTS).stdout.split())
        show(label, f"{first:.1f}  {Figure(rest):.1f}", "at most 5 when warm")


BENCHES = (gem_shares, gem_allocations, gem_overhead, gem_restart)
