"""The gem, beside Stackprof."""

import json
import statistics

import gems
import rubies
from measure import Figure, beyond_alone, show
from support import run

from ruby import error_and_wholeness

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
# One process takes the profilers by turns, since a VM's speed drifts from second to second.
TURNS = """
takibi = ->(**options) { ->(&work) { Takibi.profile(**options, &work) } }
profilers = {
  "alone" => ->(&work) { work.call },
  "takibi" => takibi.call,
  "takibi, 250 Hz" => takibi.call(interval_ms: 4),
  "takibi, wall" => takibi.call(time_mode: :wall),
  "Stackprof, 250 Hz" => ->(&work) { StackProf.run(mode: :cpu, interval: 4000, raw: true, &work) }
}.slice("alone", *ARGV.drop(1))
numbers = profilers.transform_values { [] }
45.times { profilers.each { |name, profiler| profiler.call { numbers[name] << eval(ARGV.first) } } }
puts JSON.generate(numbers)
"""
DEEP = "descend { lost_in(0.04) && lost_in(0.06) / 0.06 * 100 }"  # The first warms up.
ALLOCATING = "before = Time.now; 200_000.times { |n| [n, Object.new] }; Time.now - before"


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
    names = ["takibi", "takibi, 250 Hz", "takibi, wall", "Stackprof, 250 Hz"]
    script = ["-rtakibi", "-rjson", f"-r{rubies.SCRIPTS}/gaps.rb", "-e", TURNS]
    for label, cores in {"a spare core": [], "one core": ["taskset", "-c", 0]}.items():
        done = run(*cores, *gem.command("-rstackprof", *script, DEEP, *names))
        lost = beyond_alone(json.loads(done.stdout))
        for name, value in lost.items():
            ratio = f"{value / lost[names[-1]]:.2f} of Stackprof"
            show(f"{label}: {name}", f"{value:.2f}", ratio if "takibi" in name else "")
    for ruby in (rubies.SYSTEM, *rubies.OTHERS):
        done = gems.built_for(ruby, build.folder).run(*script, ALLOCATING, "takibi")
        times = json.loads(done.stdout)
        percent = statistics.quantiles(times["alone"])[0] / 100
        show(f"a loop that allocates, {ruby}", f"{beyond_alone(times)['takibi'].per(percent):.1f}")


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
