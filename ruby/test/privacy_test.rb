# frozen_string_literal: true

require_relative "helper"

class PrivacyTest < TakibiTest
  # A page embeds this file, so the word cannot be written here.
  SECRET = Random.urandom(4).unpack1("H*")

  def mode_of(path) = File.stat(path).mode & 0o777

  def test_a_process_title_is_left_out
    before = $PROGRAM_NAME
    $PROGRAM_NAME = "#{SECRET * 9} --password=#{SECRET}"
    %i[time calls].each do |mode|
      profile = Takibi.profile(mode:, interval_ms: 1) { Work.first(0.03) }

      assert_equal Process.argv0, profile.summary[:target]
      refute_includes data_of(profile).to_s + profile.render(:folded), SECRET
    end
  ensure
    $PROGRAM_NAME = before
  end

  def test_a_page_embeds_only_what_was_recorded_and_is_as_private
    %i[time calls].each do |mode|
      File.write("own.rb", "def self.own = Work.first(0.05)\n")
      File.chmod(0o600, "own.rb")
      object = Object.new
      object.instance_eval(File.read("own.rb"), File.realpath("own.rb"))
      profile = Takibi.profile(mode:, interval_ms: 1, out: "#{mode}.html") { object.own }

      assert_equal 0o600, mode_of("#{mode}.html")
      assert(data_of(profile)["files"].find { |it| it["path"].end_with?("/own.rb") }["lines"])
      File.write("own.rb", SECRET)
      refute_includes data_of(profile)["files"].to_s, SECRET
    end
  end

  def test_an_output_is_as_private_as_its_input
    profile = Takibi.profile(out: "a.tkb") { Work.first(0.03) }
    File.chmod(0o600, "a.tkb")
    File.write("old.folded", "x" * 100_000)
    %w[new.folded old.folded].each do |path|
      (profile + Takibi::Profile.read("a.tkb")).write(path)

      assert_equal 0o600, mode_of(path)
    end
    assert_equal File.read("new.folded"), File.read("old.folded")
  end

  def test_a_profile_outlives_its_folder
    before = ENV.fetch("TMPDIR", nil)
    ENV["TMPDIR"] = Dir.pwd
    Dir.mkdir("d")
    error = assert_raises(ArgumentError) do
      Takibi.profile(out: "d/a.html") { Work.first.then { Dir.rmdir("d") } }
    end

    assert Takibi::Profile.read(error.message[/saved as (.*)/, 1])["Work.first"]
  ensure
    ENV["TMPDIR"] = before
  end
end
