# frozen_string_literal: true

require_relative "helper"
require "takibi/pf2"
require "pf2"
require "pf2/reporter"

class Pf2Test < TakibiTest
  def test_a_session_and_the_reporters
    session = Pf2::Session.new(interval_ms: 2)
    session.start
    Work.first
    profile = session.stop

    assert_equal({ interval_ms: 2, time_mode: :cpu }, session.configuration)
    assert_operator Gem::Version.new(Pf2::VERSION), :>=, Gem::Version.new("0.14")
    refute_empty JSON.parse(Pf2::Reporter::FirefoxProfilerSer2.new(profile).emit)["threads"]
    assert_includes Zlib.gunzip(Pf2::Reporter::Pprof.new(profile).emit), "Work.first"
    assert_output(/def self.first/) { Pf2::Reporter::Annotate.new(profile, ".").annotate }
  end

  def test_formats
    Pf2.profile(interval_ms: 4, time_mode: :wall, out: "firefox") { Work.first }
    Pf2.profile(out: stream = StringIO.new, format: :pprof) { Work.first }
    profile = Pf2.profile(out: "dumped", format: :pf2prof) { Work.first }

    refute_empty JSON.parse(File.read("firefox"))["threads"]
    # Zlib skips the header by characters, and its time of day can be UTF-8.
    assert_includes Zlib.gunzip(stream.string.b), "Work.first"
    assert_equal profile.stacks, Takibi::Profile.read("dumped").stacks
    assert_equal 111, profile.summary[:frequency_hz]
  end
end
