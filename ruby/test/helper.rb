# frozen_string_literal: true

require "json"
require "minitest/autorun"
require "stringio"
require "takibi"
require "tmpdir"

# Work for a known amount of CPU time.
module Work
  def self.cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

  def self.spin(seconds)
    deadline = cpu + seconds
    2000.times { nil } while cpu < deadline
  end

  def self.first(seconds = 0.2) = spin(seconds)
  def self.second(seconds = 0.2) = spin(seconds)
end

# Each test has a folder of its own, and must leave no profile running.
class TakibiTest < Minitest::Test
  def run(...)
    Dir.mktmpdir { |folder| Dir.chdir(folder) { super } }
  end

  def teardown
    was_running = Takibi.running?
    Takibi.stop if was_running
    refute was_running
  end

  def total(profile, name) = profile[name]&.total || 0

  # tests/e2e/test_gem.py, which runs this suite, judges the line by its budget for false failures.
  def assert_share(truth, share, samples)
    puts "\nshare: #{share * samples} of #{samples} for #{truth}"
  end

  # The viewer's data.
  def data_of(profile)
    packed = profile.render(:html)[/<script id="data"[^>]*>([^<]*)/, 1]
    JSON.parse(Zlib.gunzip(packed.unpack1("m")))
  end

  def markers(profile, name) = data_of(profile)["markers"].select { |it| it["name"] == name }
end
