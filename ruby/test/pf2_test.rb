# frozen_string_literal: true

require_relative "helper"
require "takibi/pf2"
require "pf2"

class Pf2Test < TakibiTest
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
